"""Applies rules to the flagged ranges of one file, in passes of edits that do not overlap."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile
from operator import eq
from typing import NamedTuple

from jinja2 import UndefinedError

from orchestrator.agents.fixers.blank_lines import collapse_blank_lines
from orchestrator.agents.fixers.declarative.edit_builder import build_edits, select_spans
from orchestrator.agents.fixers.declarative.nodes import Node, SourceFile, Span
from orchestrator.agents.fixers.declarative.rule_files import FixCase, FixRule
from orchestrator.agents.fixers.edits import Edit, apply_fixes, collect_edits, select_compatible_fixes

_MAX_PASSES = 60


@dataclass(frozen=True, slots=True)
class Target:
    """An issue's range as character offsets. If `is_whole_line`, the issue's columns are not known."""

    key: str
    rule: FixRule
    message: str
    start: int
    end: int
    is_whole_line: bool = False


class _Fix(NamedTuple):
    target: Target
    edits: tuple[Edit, ...]


class _Match(NamedTuple):
    flagged_node: Span
    variables: Mapping[str, object]


def rewrite_text(text: str, grammar: str, targets: Sequence[Target], import_rule: FixRule) -> tuple[str, set[str]]:
    """Return `text` with `targets` fixed, and the keys of the fixed ones. `import_rule` removes an unused import."""
    original_file = SourceFile(text, grammar)
    file, fixed_keys = _run_passes(original_file, targets)
    if not fixed_keys:
        return text, fixed_keys
    file, _ = _run_passes(file, list(_find_orphaned_imports(original_file, file, import_rule)))
    return collapse_blank_lines(text, file.text), fixed_keys


def _run_passes(file: SourceFile, targets: Sequence[Target]) -> tuple[SourceFile, set[str]]:
    matcher = _Matcher(file)
    targets = list(_resolve_columns(matcher, targets))
    fixed_keys: set[str] = set()
    for _ in range(_MAX_PASSES):
        candidate_fixes = [_Fix(target, edits) for target in targets if (edits := matcher.build_edits(target))]
        # Small edits go first, because a large one would replace the text that they refer to.
        candidate_fixes.sort(key=lambda fix: sum(edit.end - edit.start for edit in fix.edits))
        if not (fixes := select_compatible_fixes(_defer_colliding_renames(candidate_fixes, file.text))):
            break
        new_file = SourceFile(apply_fixes(file.text, fixes), file.grammar)
        if _adds_syntax_error(file, new_file):
            invalid_keys = {
                fix.target.key
                for fix in fixes
                if _adds_syntax_error(file, SourceFile(apply_fixes(file.text, [fix]), file.grammar))
            }
            if not invalid_keys:
                break
            targets = [target for target in targets if target.key not in invalid_keys]
            continue
        fixed_keys.update(fix.target.key for fix in fixes)
        remaining_targets = [fix.target for fix in candidate_fixes if fix.target.key not in fixed_keys]
        targets = list(_shift_targets(remaining_targets, file.text, collect_edits(fixes)))
        file, matcher = new_file, _Matcher(new_file)
    return file, fixed_keys


def _adds_syntax_error(file: SourceFile, new_file: SourceFile) -> bool:
    return new_file.count_syntax_errors() > file.count_syntax_errors()


def _defer_colliding_renames(fixes: Sequence[_Fix], text: str) -> Iterator[_Fix]:
    """Yield `fixes`, except one that gives a second name the same new name: the next pass checks that it is free."""
    old_names: dict[str, str] = {}
    for fix in fixes:
        renames = {(text[edit.start : edit.end], edit.replacement) for edit in fix.edits}
        if all(
            old_names.setdefault(new_name, old_name) == old_name
            for old_name, new_name in renames
            if old_name.isidentifier() and new_name.isidentifier()
        ):
            yield fix


class _Matcher:
    """Finds the matches of each case in `file` once, ordered by the start of the flagged node."""

    def __init__(self, file: SourceFile) -> None:
        self._file = file
        self._matches_by_case: dict[int, list[_Match]] = {}

    def build_edits(self, target: Target) -> tuple[Edit, ...]:
        flagged_range = Span(self._file, target.start, target.end)
        for case in target.rule.fixes:
            if message_match := re.search(case.message or "", target.message):
                for match in self._find_matches(case, target):
                    variables = {**match.variables, **message_match.groupdict(), "flagged": flagged_range}
                    if edits := build_edits(case, self._file, variables):
                        return edits
        return ()

    def find_flagged_nodes(self, target: Target) -> list[Span]:
        """Return one candidate node for each offset in the range of `target` at which a flagged node starts."""
        nodes_by_start = {
            match.flagged_node.start: match.flagged_node
            for case in target.rule.fixes
            if not case.is_range_inside and re.search(case.message or "", target.message)
            for match in self._list_matches_between(case, target.start, target.end)
        }
        return list(nodes_by_start.values())

    def _find_matches(self, case: FixCase, target: Target) -> list[_Match]:
        if case.is_range_inside:
            line_start = self._file.get_line_start(target.start)
            matches = self._list_matches_between(case, line_start, target.start)
            return [match for match in matches if match.flagged_node.end >= target.end]
        matches = self._list_matches_between(case, target.start, target.start)
        # Nested expressions share a start, and the end tells them apart.
        return matches if len(matches) == 1 else [match for match in matches if match.flagged_node.end == target.end]

    def _list_matches_between(self, case: FixCase, start: int, end: int) -> list[_Match]:
        if id(case) not in self._matches_by_case:
            self._matches_by_case[id(case)] = sorted(self._iter_matches(case), key=_get_match_start)
        matches = self._matches_by_case[id(case)]
        return matches[
            bisect_left(matches, start, key=_get_match_start) : bisect_right(matches, end, key=_get_match_start)
        ]

    def _iter_matches(self, case: FixCase) -> Iterator[_Match]:
        for node in self._file.root.find_matches(case.match):
            captures = {name: node.get_capture(name, is_list=is_list) for name, is_list in case.captures.items()}
            variables = {**captures, "node": node}
            try:
                flagged_nodes = [node] if case.flag == "node" else select_spans(case.flag, variables)
            except UndefinedError:
                continue
            yield from (_Match(flagged_node, variables) for flagged_node in flagged_nodes if flagged_node)


def _get_match_start(match: _Match) -> int:
    return match.flagged_node.start


def _resolve_columns(matcher: _Matcher, targets: Sequence[Target]) -> Iterator[Target]:
    """Give each whole-line target a node, if its line has exactly as many candidate nodes as such issues."""
    targets_by_line = defaultdict(list)
    for target in targets:
        if target.is_whole_line:
            targets_by_line[target.start, id(target.rule), target.message].append(target)
        else:
            yield target
    for line_targets in targets_by_line.values():
        nodes = matcher.find_flagged_nodes(line_targets[0])
        if len(nodes) == len(line_targets):
            for target, node in zip(line_targets, nodes, strict=True):
                yield replace(target, start=node.start, end=node.end, is_whole_line=False)


def _shift_targets(targets: Sequence[Target], text: str, edits: Sequence[Edit]) -> Iterator[Target]:
    """Yield `targets` at their offsets after `edits`, except those whose first character was replaced."""
    edits = [_trim_edit(edit, text) for edit in edits]
    ends = [edit.end for edit in edits]
    shifts = list(accumulate((len(edit.replacement) - edit.end + edit.start for edit in edits), initial=0))
    for target in targets:
        index = bisect_right(ends, target.start)
        if index == len(edits) or target.start < edits[index].start:
            end_shift = shifts[bisect_right(ends, target.end)]
            yield replace(target, start=target.start + shifts[index], end=target.end + end_shift)


def _trim_edit(edit: Edit, text: str) -> Edit:
    """Return `edit` without the prefix and suffix that it leaves unchanged."""
    old_text = text[edit.start : edit.end]
    prefix_length = _count_common_prefix(old_text, edit.replacement)
    old_text, new_text = old_text[prefix_length:], edit.replacement[prefix_length:]
    suffix_length = _count_common_prefix(old_text[::-1], new_text[::-1])
    return Edit(edit.start + prefix_length, edit.end - suffix_length, new_text[: len(new_text) - suffix_length])


def _count_common_prefix(first_text: str, second_text: str) -> int:
    return sum(takewhile(bool, map(eq, first_text, second_text, strict=False)))


def _find_orphaned_imports(original_file: SourceFile, file: SourceFile, import_rule: FixRule) -> Iterator[Target]:
    """Yield the imports in `file` whose last use a fix has removed."""
    for statement in file.root.children:
        for node in _list_imported_names(statement):
            name = node.text.rpartition(".")[2]
            if file.word_counts[name] == 1 < original_file.word_counts[name]:
                yield Target(name, import_rule, "Remove this unused import", node.start, node.end)


def _list_imported_names(statement: Node) -> list[Node]:
    if statement.kind == "import_declaration":
        return statement.children[-1:]
    return statement.find_by_kind("identifier") if statement.kind == "import_statement" else []
