"""Code patterns whose number of occurrences a patch must not increase."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.checks.guard.edit import FileEdit, format_excerpt
from orchestrator.checks.guard.source import Source
from orchestrator.domain.batches import Failure
from orchestrator.syntax import Language


@dataclass(frozen=True, slots=True)
class Marker:
    description: str  # completes the sentence "The patch ..."
    pattern: str
    suggestion: str
    matches_in_strings: bool = False  # also match in string literals; comments never match
    languages: tuple[str, ...] = ()  # empty means all languages
    may_repeat: bool = False  # a file that already has a match may gain more

    def find_matches(self, source: Source) -> list[re.Match[str]]:
        searched_text = source.uncommented_text if self.matches_in_strings else source.code
        matches = re.finditer(self.pattern, searched_text, re.MULTILINE)
        return [match for match in matches if not _is_inside_docstring(source, match.start())]


def _is_inside_docstring(source: Source, offset: int) -> bool:
    span_index = bisect_left(source.spans, offset, key=lambda span: span.start) - 1
    if source.language is not Language.PYTHON or span_index < 0 or source.spans[span_index].stop <= offset:
        return False
    start = source.spans[span_index].start
    line = source.lines[source.get_line_index(start)]
    return offset > start + 2 and line.lstrip().startswith(('"""', 'r"""'))


def find_added_markers(edit: FileEdit, markers: tuple[Marker, ...]) -> Iterator[Failure]:
    """Yield a failure for each of `markers` whose match count `edit` increases."""
    # Adjacent lines are included, because a match can span lines.
    nearby_indexes = sorted(
        {nearby_index for index in edit.added_indexes for nearby_index in (index - 1, index, index + 1)}
    )
    indexes = [index for index in nearby_indexes if 0 <= index < len(edit.new_source.lines)]
    code = "\n".join(edit.new_source.code_lines[index] for index in indexes)
    code_with_strings = "\n".join(edit.new_source.uncommented_lines[index] for index in indexes)
    for marker in markers:
        if marker.languages and edit.new_source.language_name not in marker.languages:
            continue
        if not re.search(marker.pattern, code_with_strings if marker.matches_in_strings else code, re.MULTILINE):
            continue
        old_matches, new_matches = marker.find_matches(edit.old_source), marker.find_matches(edit.new_source)
        if len(new_matches) > len(old_matches) and not (marker.may_repeat and old_matches):
            index = _find_first_added_index(edit, old_matches, new_matches)
            reason = f"{edit.path}:{index + 1} {marker.description}: {format_excerpt(edit.new_source.lines[index])}."
            origin_range = edit.origin_ranges[index]
            yield edit.create_failure(
                reason, marker.suggestion, edit.get_requests_at_lines(origin_range) if len(origin_range) == 1 else ()
            )


def _find_first_added_index(edit: FileEdit, old_matches: list[re.Match[str]], new_matches: list[re.Match[str]]) -> int:
    old_lines = Counter(
        edit.old_source.get_compact_line(edit.old_source.get_line_index(match.end() - 1)) for match in old_matches
    )
    indexes = [edit.new_source.get_line_index(match.end() - 1) for match in new_matches]
    return next((index for index in indexes if edit.new_source.get_compact_line(index) not in old_lines), indexes[-1])
