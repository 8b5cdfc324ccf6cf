"""Normalizes field values from an external source for storage."""

import posixpath

from orchestrator.store.database import to_storable_text


def to_stored_text(value: object) -> str:
    """Return `value` as the database stores it, so that the next intake does not detect a change."""
    if not isinstance(value, str):
        raise TypeError(f"expected a string, got {type(value).__name__}")
    return value if value.isprintable() else to_storable_text(value)


def to_repository_path(subdirectory: str, path: str) -> str:
    """Join `subdirectory` and `path`. A path outside the repository is accepted here; the pipeline blocks its issue."""
    return posixpath.normpath(posixpath.join(subdirectory, path.replace("\\", "/"))) if path else ""
