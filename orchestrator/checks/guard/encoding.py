"""Restores line endings, indentation, BOM, mode and encoding after an edit, and detects irreversible corruption."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from orchestrator.checks.guard.alignment import compute_hunks
from orchestrator.checks.guard.edit import REGULAR_MODES, FileEdit
from orchestrator.checks.guard.indentation import restore_indentation
from orchestrator.checks.guard.issue_intent import Intent, IssueRequest
from orchestrator.checks.guard.source import split_bom
from orchestrator.domain.batches import Failure
from orchestrator.domain.issues import Issue
from orchestrator.git.patches import Change

_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_NON_ASCII_OR_PLACEHOLDER = re.compile(r"[^\x00-\x7f]+|\?")
_UNDECODABLE_BYTE = re.compile("[\udc80-\udcff]")
_INVALID_CHARACTERS = {
    "replacement characters (U+FFFD)": "\ufffd",
    "NUL bytes": "\x00",
    "characters that reverse the direction of text": "\u202a\u202b\u202d\u202e\u2066\u2067\u2068",
}


def restore_file_format(change: Change, issues: Sequence[Issue] = ()) -> Change:
    """Return `change` with the original line endings, indentation, BOM and mode, unless `issues` ask otherwise."""
    if change.before is None or change.after is None:
        return change
    if not {change.mode_before, change.mode_after} <= REGULAR_MODES:
        return change
    requests = [IssueRequest(issue) for issue in issues if issue.path == change.path]
    format_intents = (Intent.MODE, Intent.BOM, Intent.LINE_ENDINGS, Intent.FINAL_NEWLINE, Intent.INDENTATION)
    intents = {intent for intent in format_intents if any(request.has_intent(intent) for request in requests)}
    mode = change.mode_after if Intent.MODE in intents else change.mode_before
    try:
        return replace(change, after=_restore_bytes(change.path, change.before, change.after, intents), mode_after=mode)
    except UnicodeError:  # `find_encoding_errors` refuses this change
        return replace(change, mode_after=mode)


def _restore_bytes(path: str, old_bytes: bytes, new_bytes: bytes, intents: set[Intent]) -> bytes:
    (old_bom, old_codec, old_content), (new_bom, new_codec, new_content) = split_bom(old_bytes), split_bom(new_bytes)
    old_content, new_content = _transcode(old_content, old_codec, "utf-8"), _transcode(new_content, new_codec, "utf-8")
    if not old_content or not new_content or b"\0" in old_content or b"\0" in new_content:
        return new_bytes
    if Intent.LINE_ENDINGS not in intents:
        new_content = restore_line_endings(old_content, new_content)
    if Intent.FINAL_NEWLINE not in intents:
        new_content = _restore_final_newline(old_content, new_content)
    if Intent.INDENTATION not in intents:
        new_content = restore_indentation(path, old_content, new_content)
    bom, codec = (new_bom, new_codec) if Intent.BOM in intents else (old_bom, old_codec)
    return bom + _transcode(new_content, "utf-8", codec)


def _transcode(content: bytes, source_codec: str, target_codec: str) -> bytes:
    return content if source_codec == target_codec else content.decode(source_codec).encode(target_codec)


def restore_line_endings(old_content: bytes, new_content: bytes) -> bytes:
    if b"\r" not in old_content and b"\r" not in new_content:
        return new_content
    old_lines, new_lines = old_content.splitlines(), new_content.splitlines()
    old_endings = [
        full_line[len(line) :] for line, full_line in zip(old_lines, old_content.splitlines(True), strict=True)
    ]
    default_ending = _find_most_common_line_ending(old_content)
    endings: list[bytes] = []
    old_index = 0
    for old_range, new_range in compute_hunks(old_lines, new_lines):
        endings += old_endings[old_index : old_range.start]
        # A changed line keeps the line ending of the line that it replaces.
        replaced_endings = old_endings[old_range.start : old_range.stop][: len(new_range)]
        endings += replaced_endings + [default_ending] * (len(new_range) - len(replaced_endings))
        old_index = old_range.stop
    endings = [ending or default_ending for ending in endings + old_endings[old_index:]]
    if not new_content.endswith((b"\n", b"\r")):
        endings[-1] = b""
    restored_content = b"".join(line + ending for line, ending in zip(new_lines, endings, strict=True))
    # A CR followed by an empty line's LF would merge into one CRLF and lose a line.
    return restored_content if restored_content.splitlines() == new_lines else new_content


def _find_most_common_line_ending(content: bytes) -> bytes:
    crlf_count = content.count(b"\r\n")
    counts_by_ending = {
        b"\n": content.count(b"\n") - crlf_count,
        b"\r\n": crlf_count,
        b"\r": content.count(b"\r") - crlf_count,
    }
    return max(counts_by_ending, key=counts_by_ending.__getitem__)


def _restore_final_newline(old_content: bytes, new_content: bytes) -> bytes:
    had_newline, has_newline = (content.endswith((b"\n", b"\r")) for content in (old_content, new_content))
    if had_newline and not has_newline:
        return new_content + (b"\r\n" if old_content.endswith(b"\r\n") else old_content[-1:])
    if has_newline and not had_newline and old_content.splitlines()[-1] == new_content.splitlines()[-1]:
        return new_content.removesuffix(b"\n").removesuffix(b"\r")
    return new_content


def find_encoding_errors(edit: FileEdit) -> Iterator[Failure]:
    if "\0" in edit.old_source.text or not edit.old_source.text:
        return
    if corruption := _describe_corruption(edit):
        yield edit.create_failure(
            f"{edit.path} was corrupted when it was saved: {corruption}.",
            "Keep the file's encoding. Edit it as bytes, so that everything outside the fix is unchanged.",
        )


def _describe_corruption(edit: FileEdit) -> str | None:
    old_text, new_text = edit.old_source.text, edit.new_source.text
    for description, characters in _INVALID_CHARACTERS.items():
        if any(
            character in new_text and new_text.count(character) > old_text.count(character) for character in characters
        ):
            return f"it now contains {description}"
    if old_text.isascii() and new_text.isascii():
        return None
    if _UNDECODABLE_BYTE.search(new_text) and not _UNDECODABLE_BYTE.search(old_text):
        return "it is no longer valid Unicode"
    exempt_indexes = {
        index
        for index, requests in edit.requests_by_index.items()
        if any(request.has_intent(Intent.CHARACTERS) for request in requests)
    }
    removed_lines = [
        line
        for index in edit.removed_indexes
        if index not in exempt_indexes and not (line := edit.old_source.lines[index]).isascii()
    ]
    added_lines = [edit.new_source.lines[index] for index in edit.added_indexes]
    if (
        _UNDECODABLE_BYTE.search("".join(removed_lines))
        and not _UNDECODABLE_BYTE.search(new_text)
        and not "".join(added_lines).isascii()
    ):
        return "it was converted to UTF-8"
    return _describe_changed_characters(removed_lines, added_lines)


def _describe_changed_characters(removed_lines: list[str], added_lines: list[str]) -> str | None:
    removed_sequences = Counter(_NON_ASCII.findall("\n".join(removed_lines))) - Counter(
        _NON_ASCII.findall("\n".join(added_lines))
    )
    added_ascii_lines = {_NON_ASCII_OR_PLACEHOLDER.sub("", line) for line in set(added_lines) - set(removed_lines)}
    for line in set(removed_lines) - set(added_lines):
        ascii_line = _NON_ASCII_OR_PLACEHOLDER.sub("", line)
        if (
            ascii_line.strip()
            and ascii_line in added_ascii_lines
            and any(sequence in removed_sequences for sequence in _NON_ASCII.findall(line))
        ):
            return "characters outside ASCII were changed on a line that is otherwise the same"
    added_sequences = set(_NON_ASCII.findall("\n".join(added_lines)))
    for sequence in removed_sequences:
        sequence_bytes = sequence.encode(errors="surrogateescape")
        if any(codecs.decode(sequence_bytes, codec, "replace") in added_sequences for codec in ("latin-1", "cp1252")):
            return "its text was read in one encoding and written in another"
    return None
