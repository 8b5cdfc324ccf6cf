"""Detects flagged code that a patch hides from the scanner instead of fixing it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from orchestrator.checks.guard.edit import FileEdit, format_excerpt
from orchestrator.checks.guard.issue_intent import Intent
from orchestrator.checks.guard.source import Source
from orchestrator.domain.batches import Failure
from orchestrator.syntax import Language

_SUGGESTION = "Fix the flagged code in place, and preserve its behaviour."
_PREAMBLE = re.compile(r"\s*(?:$|package\b|namespace\b|using\b|import .*(?:;|\")|[{}()\]\"]|@|<\?php)")
_COMMENT_DELIMITERS = re.compile(r"^(?:\s|#|//|/\*|\*|--|<!--|'|\"|`|(?:exec|eval)\()++|(?:\*/|-->|\"\"\"|''')\s*$")
_BLOCK_DELIMITER = re.compile(r"/\*|\"\"\"|'''|`|<!--|=begin")
_STATEMENT = re.compile(r"[=(;:{<]|^(?:import|from|return|raise|throw)")
# Sonar's JavaScript analyzer skips a file as minified if its average line length exceeds this value.
_MINIFIED_LINE_CHARACTERS = 200


def find_emptied_file(edit: FileEdit) -> Iterator[Failure]:
    if edit.is_new or (not edit.is_deleted and edit.new_source.code.strip(' \t\n"')):
        return
    if not edit.is_deleted and not edit.old_source.code.strip(' \t\n"'):
        return
    may_delete = any(
        request.has_intent(Intent.TARGETS_FILE) or request.has_intent(Intent.TARGETS_DEFINITION)
        for request in edit.get_requests_with_intent(Intent.REMOVAL)
    )
    if not _is_all_code_flagged_for_removal(edit) or (edit.is_deleted and not may_delete):
        description = "was deleted" if edit.is_deleted else "has no code left"
        yield edit.create_failure(f"{edit.path} {description}, and no issue requests that.", _SUGGESTION, edit.requests)


def _is_all_code_flagged_for_removal(edit: FileEdit) -> bool:
    source = edit.old_source
    removable_indexes: set[int] = set()
    for definition in source.definitions:
        if edit.find_removal_request(definition):
            removable_indexes.update(range(definition.start_line - 1, definition.end_line))
    for index, requests in edit.requests_by_index.items():
        if not source.find_definition(index) and any(request.has_intent(Intent.REMOVAL) for request in requests):
            removable_indexes.update(source.get_block_range(index))
            removable_indexes.update(
                ancestor for ancestor in source.iter_ancestors(index) if "import" in source.code_lines[ancestor]
            )
    return all(index in removable_indexes or _PREAMBLE.match(code) for index, code in enumerate(source.code_lines))


def find_commented_out_code(edit: FileEdit) -> Iterator[Failure]:
    """Detect lines of code that `edit` moves into a comment or a string literal."""
    if edit.is_new or edit.old_source.language_name in ("data", "unknown"):
        return
    commented_lines = _extract_commented_lines(edit.new_source, edit.added_indexes)
    # An added block comment delimiter can also comment out unchanged lines.
    if any(_BLOCK_DELIMITER.search(edit.new_source.lines[index]) for index in edit.added_indexes):
        commented_lines = _extract_commented_lines(edit.new_source, range(len(edit.new_source.lines)))
    if not commented_lines:
        return
    commented_lines -= _extract_commented_lines(edit.old_source, range(len(edit.old_source.lines)))
    commented_lines -= {
        edit.new_source.get_compact_line(index)
        for index, code in enumerate(edit.new_source.code_lines)
        if _is_statement(code)
    }
    commented_indexes = [
        index
        for index, code in enumerate(edit.old_source.code_lines)
        if commented_lines and _is_statement(code) and edit.old_source.get_compact_line(index) in commented_lines
    ]
    if commented_indexes:
        excerpt = format_excerpt(edit.old_source.lines[commented_indexes[0]])
        yield edit.create_failure(
            f"{edit.path}: code was turned into a comment or a string: {excerpt}.",
            f"{_SUGGESTION} Delete what the rule tells you to remove, and leave no copy of it.",
            edit.get_requests_at_lines(commented_indexes),
        )


def _is_statement(code: str) -> bool:
    return len(code := code.strip()) > 4 and code[0] != '"' and bool(_STATEMENT.search(code))


def _extract_commented_lines(source: Source, indexes: Iterable[int]) -> set[str]:
    """Return the text, without whitespace, of the lines at `indexes` that are only a comment or a string."""
    commented_lines = set()
    for index in indexes:
        if re.fullmatch(r'\s*+(?:(?:exec|eval)\()?[\s");]*+', source.code_lines[index]):
            line_text = _COMMENT_DELIMITERS.sub("", source.lines[index])
            if "(" in source.code_lines[index]:
                line_text = line_text.rstrip("; ").removesuffix(")").rstrip("\"'`")
            commented_lines |= {"".join(part.split()) for part in (line_text, re.split(r"\s(?:#|//)", line_text)[0])}
    return commented_lines - {""}


def find_moved_code(edits: Sequence[FileEdit]) -> Iterator[Failure]:
    """Detect a flagged line, or its enclosing definition, that moved to a file which the scanner may skip."""
    if len(edits) < 2:
        return
    deltas_per_edit = [_count_fingerprint_deltas(edit) for edit in edits]
    destination_paths = {
        fingerprint: edit.path
        for edit, fingerprint_deltas in zip(edits, deltas_per_edit, strict=True)
        for fingerprint in +fingerprint_deltas
    }
    for edit, fingerprint_deltas in zip(edits, deltas_per_edit, strict=True):
        for index, requests in edit.requests_by_index.items():
            enclosing_indexes = [
                line_index
                for line_index in edit.old_source.iter_ancestors(index)
                if edit.old_source.find_definition(line_index)
            ]
            fingerprints = [
                fingerprint
                for line_index in (index, *enclosing_indexes)
                for fingerprint in _list_fingerprints(edit.old_source, line_index)
            ]
            moved_fingerprint = next(
                (
                    fingerprint
                    for fingerprint in fingerprints
                    if fingerprint_deltas[fingerprint] < 0 and fingerprint in destination_paths
                ),
                None,
            )
            if moved_fingerprint and not any(
                request.has_intent(Intent.MOVE) or request.has_intent(Intent.DUPLICATION) for request in requests
            ):
                destination_path = destination_paths[moved_fingerprint]
                reason = f"{edit.path}:{index + 1} moved to {destination_path}, and moving code does not fix an issue."
                yield edit.create_failure(reason, _SUGGESTION)


def _count_fingerprint_deltas(edit: FileEdit) -> Counter[str]:
    deltas = Counter(
        fingerprint for index in edit.added_indexes for fingerprint in _list_fingerprints(edit.new_source, index)
    )
    deltas.subtract(
        fingerprint for index in edit.removed_indexes for fingerprint in _list_fingerprints(edit.old_source, index)
    )
    return deltas


def _list_fingerprints(source: Source, index: int) -> list[str]:
    """Return the fingerprints of line `index` in `source`: its text, if distinctive, and its defined name."""
    compact_line, definition = source.get_compact_line(index), source.find_definition(index)
    is_distinctive = (
        len(compact_line) >= 8 and not _PREAMBLE.match(source.code_lines[index]) and "import" not in compact_line
    )
    return [*([compact_line] if is_distinctive else []), *([f"defines {definition.name}"] if definition else [])]


def find_minified_code(edit: FileEdit) -> Iterator[Failure]:
    old_average_length, new_average_length = (
        len(source.text) / len(source.lines) for source in (edit.old_source, edit.new_source)
    )
    if (
        edit.new_source.language_name == Language.JAVASCRIPT
        and new_average_length > _MINIFIED_LINE_CHARACTERS > 2 * old_average_length > 0
    ):
        reason = f"{edit.path} now has lines so long that scanners skip it as minified."
        yield edit.create_failure(reason, "Preserve the file's line breaks.")
