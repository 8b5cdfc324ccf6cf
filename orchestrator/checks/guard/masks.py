"""Detects a redaction mask that an agent copied from its prompt into a file."""

import re
from collections.abc import Iterator, Sequence

from orchestrator.checks.guard.edit import FileEdit
from orchestrator.domain.batches import Failure
from orchestrator.redaction import MASK, redact

_MASK_PATTERN = re.compile(rf"(?<!\*){re.escape(MASK)}(?!\*)")  # not part of a comment banner


def find_copied_masks(edits: Sequence[FileEdit]) -> Iterator[Failure]:
    """Detect a `MASK` that replaced a secret in `edits`. A redacted diff does not show that replacement."""
    added_counts = [_count_masks(edit.new_source.text) - _count_masks(edit.old_source.text) for edit in edits]
    if sum(added_counts) <= 0 or all(redact(edit.old_source.text) == edit.old_source.text for edit in edits):
        return
    for edit, added_count in zip(edits, added_counts, strict=True):
        if added_count > 0:
            yield edit.create_failure(
                f"{edit.path} now contains {MASK}, which is how the prompt masks a secret in the changed files.",
                "Read the file and keep its real value. If the fix needs a placeholder, use different text.",
            )


def _count_masks(text: str) -> int:
    return len(_MASK_PATTERN.findall(text))
