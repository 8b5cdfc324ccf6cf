"""Parses a patch into per-file changes for display. The result is redacted, so it must not be applied."""

import codecs
import difflib
import re
from dataclasses import dataclass

from orchestrator.domain.batches import Batch
from orchestrator.git.patches import Hunk, parse_hunks, split_patch_by_file
from orchestrator.redaction import redact_bytes

_KIND_BY_HEADER = {b"\nnew file mode": "added", b"\ndeleted file mode": "deleted", b"\nrename to ": "renamed"}
_NOTABLE_HEADER = re.compile(
    rb"(?m)^(GIT binary patch|rename from .*|(?:old|new) mode \d+|new file mode (?!100644)\d+)"
)


@dataclass(frozen=True, slots=True)
class FileChange:
    path: str
    kind: str  # added, deleted, renamed or modified
    hunks: list[Hunk]
    added_count: int
    removed_count: int
    notes: list[str]  # the patch's header lines for binary content, a rename or a file mode

    @property
    def added_lines(self) -> list[str]:
        return self.get_lines(b"+")

    def get_lines(self, *prefixes: bytes) -> list[str]:
        """Return the text of the hunk lines that start with one of `prefixes`."""
        lines = (line for hunk in self.hunks for line in hunk.lines if line.startswith(prefixes))
        return [line[1:].decode(errors="replace").removesuffix("\r") for line in lines]


def parse_file_changes(patch: bytes | None) -> list[FileChange]:
    return [_parse_file_change(file_patch) for file_patch in split_patch_by_file(redact_bytes(patch or b""))]


def diff_expectations(batch: Batch) -> str:
    """Return a unified diff from the characterization tests that passed before the fix to those in `batch.patch`."""
    changes_by_path = {change.path: change for change in parse_file_changes(batch.complete_patch)}
    diff_lines: list[str] = []
    for original_change in parse_file_changes(batch.pins):
        path, change = original_change.path, changes_by_path.get(original_change.path)
        old_lines, new_lines = original_change.added_lines, change.added_lines if change else []
        if change and change.kind == "modified":  # Another part of a split batch has added the file.
            old_lines, new_lines = change.get_lines(b" ", b"-"), change.get_lines(b" ", b"+")
        diff_lines += difflib.unified_diff(old_lines, new_lines, path, path, lineterm="")
    return "\n".join(diff_lines)


def _parse_file_change(file_patch: bytes) -> FileChange:
    header, hunks = file_patch.partition(b"\n@@ ")[0], parse_hunks(file_patch)
    prefixes = [line[:1] for hunk in hunks for line in hunk.lines]
    kind = next((kind for marker, kind in _KIND_BY_HEADER.items() if marker in header), "modified")
    notes = [note.decode(errors="replace") for note in _NOTABLE_HEADER.findall(header)]
    return FileChange(_parse_path(header), kind, hunks, prefixes.count(b"+"), prefixes.count(b"-"), notes)


def _parse_path(header: bytes) -> str:
    if rename_match := re.search(rb"(?m)^rename to (.*)", header):
        return _unquote_path(rename_match[1])
    # `path_pair` is `a/PATH b/PATH`. PATH may contain spaces, but both halves have the same length.
    path_pair = header.partition(b"\n")[0].removeprefix(b"diff --git ")
    return _unquote_path(path_pair[: len(path_pair) // 2]).removeprefix("a/")


def _unquote_path(path: bytes) -> str:
    if path.startswith(b'"'):
        path = codecs.decode(path[1:-1], "unicode_escape").encode("latin-1")
    return path.decode(errors="replace")
