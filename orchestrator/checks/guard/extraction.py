"""Recognizes a suppression annotation that follows its code into an extracted method or a narrower scope."""

from bisect import bisect_left
from collections.abc import Iterable

from orchestrator.checks.guard.directives import Directive
from orchestrator.checks.guard.edit import FileEdit
from orchestrator.checks.guard.source import IDENTIFIER, Source

_MAX_CANDIDATES = 20  # the number of old annotations that a new one is compared with, in each direction
_MAX_EXTRACTED_LINES = 500


class ExtractionMatcher:
    def __init__(self, edit: FileEdit, old_directives: list[Directive]) -> None:
        self._edit = edit
        self._old_annotations = [directive for directive in old_directives if directive.is_annotation]
        self._removed_words: dict[Directive, set[str]] = {}

    def is_extracted_with_code(self, directive: Directive) -> bool:
        """Whether `directive` annotates code that comes from a block which had the same annotation."""
        edit = self._edit
        new_range = edit.new_source.get_block_range(directive.target_index)
        if not directive.is_annotation or directive.opens_region or len(new_range) > _MAX_EXTRACTED_LINES:
            return False
        definition = edit.new_source.find_definition(new_range.start)
        if definition and edit.old_source.name_counts[definition.name]:
            return False
        if definition and len(new_range) > 1:
            new_range = new_range[1:]  # the signature is new
        new_words = _collect_words(edit.new_source, new_range)
        origin_index = edit.origin_ranges[directive.line_index].start
        index = bisect_left(self._old_annotations, origin_index, key=lambda annotation: annotation.line_index)
        for annotation in self._old_annotations[max(index - _MAX_CANDIDATES, 0) : index + _MAX_CANDIDATES]:
            old_range = edit.old_source.get_block_range(annotation.target_index)
            if not annotation.covers_directive(directive) or self._has_other_flagged_line(new_range, old_range):
                continue
            if not definition and edit.origin_ranges[new_range.start].start in old_range:
                return True  # a variable inside the annotated block
            if 2 * len(new_words & self._get_removed_words(annotation, old_range)) > len(new_words):
                return True
        return False

    def _get_removed_words(self, annotation: Directive, old_range: range) -> set[str]:
        if annotation not in self._removed_words:
            removed_indexes = filter(self._edit.is_line_removed, old_range)
            self._removed_words[annotation] = _collect_words(self._edit.old_source, removed_indexes)
        return self._removed_words[annotation]

    def _has_other_flagged_line(self, new_range: range, old_range: range) -> bool:
        """Whether `new_range` has a flagged line that was not in `old_range`, and so was not suppressed."""
        edit = self._edit
        for compact_line in map(edit.new_source.get_compact_line, new_range):
            old_indexes = edit.old_source.indexes_by_compact_line.get(compact_line, [])[:_MAX_CANDIDATES]
            is_from_block = len(compact_line) <= 3 or any(index in old_range for index in old_indexes)
            if not is_from_block and edit.get_requests_at_lines(old_indexes):
                return True
        return False


def _collect_words(source: Source, indexes: Iterable[int]) -> set[str]:
    return {word for index in indexes for word in IDENTIFIER.findall(source.uncommented_lines[index][:2000])}
