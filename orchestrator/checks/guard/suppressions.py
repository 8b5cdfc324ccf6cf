"""Detects added, widened and moved suppressions. A patch may keep, narrow or remove one."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, islice

from orchestrator.checks.guard.directives import Directive, count_directives_in_strings, find_directives
from orchestrator.checks.guard.edit import FileEdit, format_excerpt
from orchestrator.checks.guard.extraction import ExtractionMatcher
from orchestrator.checks.guard.issue_intent import IssueRequest
from orchestrator.checks.guard.source import Source
from orchestrator.domain.batches import Failure

_SUGGESTION = (
    "Change the code so that the rule no longer applies, and do not change suppressions. "
    "If the finding is a false positive, state that in your summary for the user to decide."
)
_DOCUMENTATION_SUFFIXES = (".md", ".rst", ".txt", ".adoc")
_MAX_CANDIDATE_LINES = 20  # the number of old lines that an edited line is compared with, in each direction
_MAX_FAILURES = 25


def find_new_suppressions(edit: FileEdit) -> Iterator[Failure]:
    if edit.path.endswith(_DOCUMENTATION_SUFFIXES) and not edit.requests:
        return
    failures = _compare_directives(edit, use_pygments=False)
    if not failures and not edit.new_source.is_fully_parsed and _adds_directive_in_string(edit):
        # Without a tree, a quote inside a regular expression, for example, can make a comment look like a string.
        failures = _compare_directives(edit, use_pygments=True)
    yield from failures


def _adds_directive_in_string(edit: FileEdit) -> bool:
    added_source = Source(
        "lines", "\n".join(edit.new_source.lines[index] for index in edit.added_indexes).encode(errors="replace")
    )
    if not find_directives(added_source):
        return False
    return count_directives_in_strings(edit.new_source) > count_directives_in_strings(edit.old_source)


def _compare_directives(edit: FileEdit, *, use_pygments: bool) -> list[Failure]:
    new_directives = find_directives(edit.new_source, use_pygments=use_pygments)
    if not new_directives:
        return []
    old_directives = find_directives(edit.old_source, use_pygments=use_pygments)
    failures = list(islice(_find_unmatched_directives(edit, old_directives, new_directives), _MAX_FAILURES))
    return failures or list(islice(_find_extended_regions(edit, old_directives, new_directives), _MAX_FAILURES))


def _find_unmatched_directives(
    edit: FileEdit, old_directives: list[Directive], new_directives: list[Directive]
) -> Iterator[Failure]:
    available_directives = defaultdict(list)
    for directive in old_directives:
        available_directives[directive.kind, edit.old_source.get_compact_line(directive.target_index)].append(directive)
    unsuppressed_indexes = edit.requests_by_index.keys() - {directive.target_index for directive in old_directives}
    changed_indexes = set(edit.added_indexes)
    unmatched_directives = []
    # Directives on unchanged lines are matched first, so that a copy is reported instead of its original.
    for directive in sorted(
        new_directives, key=lambda candidate: (candidate.line_index in changed_indexes, -candidate.line_index)
    ):
        candidates = available_directives[directive.kind, edit.new_source.get_compact_line(directive.target_index)]
        candidate_index = next(
            (
                candidate_index
                for candidate_index in reversed(range(len(candidates)))
                if candidates[candidate_index].covers_directive(directive)
            ),
            None,
        )
        if candidate_index is None or _find_old_index(edit, directive.target_index) in unsuppressed_indexes:
            unmatched_directives.append(directive)
        else:
            del candidates[candidate_index]
    matcher = _EditedLineMatcher(
        edit, [directive for candidates in available_directives.values() for directive in candidates]
    )
    extraction_matcher = ExtractionMatcher(edit, old_directives)
    for directive in sorted(unmatched_directives, key=lambda candidate: candidate.line_index):
        if directive.closes_region or matcher.match_directive(directive):
            continue
        if not extraction_matcher.is_extracted_with_code(directive):
            location = f"{edit.path}:{directive.line_index + 1}"
            reason = f"{location} adds, widens or moves a suppression: {format_excerpt(directive.text)}."
            yield edit.create_failure(reason, _SUGGESTION, _list_suppressed_requests(edit, directive))


def _find_old_index(edit: FileEdit, new_index: int) -> int | None:
    """Return the old index of the line at `new_index`. Identical lines are matched by their order."""
    compact_line = edit.new_source.get_compact_line(new_index)
    old_indexes, new_indexes = (
        edit.old_source.indexes_by_compact_line.get(compact_line, []),
        edit.new_source.indexes_by_compact_line[compact_line],
    )
    if len(old_indexes) == len(new_indexes):
        return old_indexes[bisect_left(new_indexes, new_index)]
    origin_range = edit.origin_ranges[new_index]
    return (
        origin_range[0]
        if len(origin_range) == 1 and edit.old_source.get_compact_line(origin_range[0]) == compact_line
        else None
    )


class _EditedLineMatcher:
    """Matches new directives to the old directives whose target line was edited or removed."""

    def __init__(self, edit: FileEdit, directives: list[Directive]) -> None:
        self._edit = edit
        self._directives_by_index = defaultdict(list)
        for directive in directives:
            self._directives_by_index[directive.line_index].append(directive)
            if directive.target_index != directive.line_index:
                self._directives_by_index[directive.target_index].append(directive)
        self._indexes = sorted(self._directives_by_index)
        self._words_by_index = {
            directive.target_index: _extract_words(directive.source, directive.target_index) for directive in directives
        }
        self._matched_directives: set[Directive] = set()
        self._last_matched_index = 0  # calls come in line order, so the search window advances through a long hunk

    def match_directive(self, new_directive: Directive) -> bool:
        """Whether `new_directive` corresponds to an old directive, which is then marked as matched."""
        insertion_index = bisect_left(
            self._indexes, max(self._edit.origin_ranges[new_directive.line_index].start, self._last_matched_index)
        )
        nearby_indexes = self._indexes[
            max(insertion_index - _MAX_CANDIDATE_LINES, 0) : insertion_index + _MAX_CANDIDATE_LINES
        ]
        candidates = [
            old_directive
            for index in nearby_indexes
            for old_directive in self._directives_by_index[index]
            if old_directive.covers_directive(new_directive)
        ]
        words = _extract_words(new_directive.source, new_directive.target_index)
        candidates.sort(
            key=lambda old_directive: -_compute_similarity(words, self._words_by_index[old_directive.target_index])
        )
        for old_directive in candidates:
            is_split_line = words <= self._words_by_index[old_directive.target_index]
            if (is_split_line or old_directive not in self._matched_directives) and self._is_same_directive(
                old_directive, new_directive
            ):
                self._matched_directives.add(old_directive)
                self._last_matched_index = old_directive.line_index
                return True
        return False

    def _is_same_directive(self, old_directive: Directive, new_directive: Directive) -> bool:
        edit = self._edit
        is_at_same_position = old_directive.line_index in edit.origin_ranges[new_directive.line_index]
        if old_directive.opens_region or new_directive.opens_region or old_directive.is_file_level:
            return is_at_same_position and old_directive.opens_region == new_directive.opens_region
        words = _extract_words(new_directive.source, new_directive.target_index)
        similarity = _compute_similarity(words, self._words_by_index[old_directive.target_index])
        origin_range = edit.origin_ranges[new_directive.target_index]
        if old_directive.target_index not in origin_range and not is_at_same_position and similarity < 0.5:
            return False
        if (
            edit.old_source.get_compact_line(old_directive.target_index)
            == edit.new_source.get_compact_line(new_directive.target_index)
            and old_directive.target_index not in origin_range
        ):
            return False  # `_find_unmatched_directives` identified the target as a different line with the same text
        # The directive moved if its new target is more similar to another old line than to its old target.
        nearby_indexes = origin_range[max(old_directive.target_index - origin_range.start - _MAX_CANDIDATE_LINES, 0) :][
            : 2 * _MAX_CANDIDATE_LINES
        ]
        other_origin_indexes = [
            index
            for index in nearby_indexes or origin_range[-_MAX_CANDIDATE_LINES:]
            if index in edit.requests_by_index or len(origin_range) == 1
        ]
        if any(
            _compute_similarity(words, _extract_words(edit.old_source, index)) > similarity
            for index in other_origin_indexes
        ):
            return False
        # The directive also counts as moved if a flagged line was joined to its target.
        old_line, new_line = (
            edit.old_source.get_compact_line(old_directive.target_index),
            edit.new_source.get_compact_line(new_directive.target_index),
        )
        other_lines = [
            edit.old_source.get_compact_line(index)
            for index in other_origin_indexes
            if index != old_directive.target_index
        ]
        return not any(
            len(other_line) > 3 and other_line in new_line and other_line not in old_line for other_line in other_lines
        )


def _extract_words(source: Source, index: int) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", source.uncommented_lines[index][:2000]))


def _compute_similarity(left_words: frozenset[str], right_words: frozenset[str]) -> float:
    return len(left_words & right_words) / (len(left_words | right_words) or 1)


def _list_suppressed_requests(edit: FileEdit, directive: Directive) -> list[IssueRequest]:
    """Return the issues on the target line of `directive`, or in the definition that it annotates."""
    source, target_index = directive.source, directive.target_index
    definition = source.find_definition(target_index)
    covers_body = definition and (directive.is_annotation or directive.line_index != target_index)
    indexes = source.get_block_range(target_index) if covers_body else range(target_index, target_index + 1)
    compact_lines = {source.get_compact_line(index) for index in indexes}
    origin_indexes = {
        index for origin_range in {edit.origin_ranges[index] for index in indexes} for index in origin_range
    }
    # In a multi-line hunk, only an old line with identical text is certain to be the target.
    if len(origin_indexes) > len(indexes):
        origin_indexes = {index for index in origin_indexes if edit.old_source.get_compact_line(index) in compact_lines}
    return edit.get_requests_at_lines(origin_indexes)


def _find_extended_regions(
    edit: FileEdit, old_directives: list[Directive], new_directives: list[Directive]
) -> Iterator[Failure]:
    """Detect an existing suppression that covers more lines after `edit`."""
    if _count_unclosed_regions(new_directives) > max(_count_unclosed_regions(old_directives), 0):
        yield edit.create_failure(
            f"{edit.path} no longer has the directive that ends a suppressed region.", _SUGGESTION
        )
        return
    old_depths = _compute_suppression_depths(edit.old_source, old_directives)
    new_depths = _compute_suppression_depths(edit.new_source, new_directives)
    if not any(new_depths):
        return
    for flagged_line in {edit.old_source.get_compact_line(index) for index in edit.requests_by_index}:
        old_line_depths = [old_depths[index] for index in edit.old_source.indexes_by_compact_line[flagged_line]]
        new_line_depths = [new_depths[index] for index in edit.new_source.indexes_by_compact_line.get(flagged_line, [])]
        if (
            len(flagged_line) > 3
            and sum(new_line_depths) > sum(old_line_depths)
            and min(new_line_depths) > min(old_line_depths)
        ):
            reason = f"{edit.path}: a suppression now covers flagged code: {format_excerpt(flagged_line)}."
            yield edit.create_failure(
                reason, _SUGGESTION, edit.get_requests_at_lines(edit.old_source.indexes_by_compact_line[flagged_line])
            )


def _count_unclosed_regions(directives: list[Directive]) -> int:
    opened_rules = [directive.rules for directive in directives if directive.opens_region]
    # `eslint-enable semi` does not end a bare `eslint-disable`.
    closing_rules = {frozenset(), *opened_rules}
    return len(opened_rules) - sum(
        directive.closes_region and directive.rules in closing_rules for directive in directives
    )


def _compute_suppression_depths(source: Source, directives: list[Directive]) -> list[int]:
    """Return, for each line, the number of suppressed regions and annotated blocks that cover it."""
    deltas = [0] * (len(source.lines) + 1)
    open_region_count = 0
    for directive in directives:
        if directive.opens_region or (directive.closes_region and open_region_count):
            delta = -1 if directive.closes_region else 1
            open_region_count += delta
            deltas[directive.line_index] += delta
        elif directive.is_annotation and not directive.closes_region:
            block_range = source.get_block_range(directive.target_index)
            deltas[block_range.start] += 1
            deltas[block_range.stop] -= 1
    return list(accumulate(deltas))
