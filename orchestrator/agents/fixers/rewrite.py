"""Applies the fixes of selected diagnostics to one file in passes, then fixes the diagnostics that they introduce.

A linter's `--fix` cannot do this: it fixes every diagnostic of a rule, and ignores those that its edits cause.
"""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from operator import itemgetter

from orchestrator.agents.fixers.blank_lines import collapse_blank_lines
from orchestrator.agents.fixers.edits import Edit, apply_fixes, collect_edits, select_compatible_fixes

SYNTAX_ERROR = "invalid-syntax"
_MAX_PASSES = 100
_MAX_RESTARTS = 8


@dataclass(frozen=True, slots=True)
class Diagnostic:
    rule: str
    message: str
    line: int
    offset: int
    edits: tuple[Edit, ...]  # empty if there is no safe fix
    key: str | None = None  # key of the issue that matches or introduced this diagnostic; None if no fix is required
    column: int | None = None  # as the linter counts it, from 0


@dataclass(frozen=True, slots=True)
class RewriteResult:
    source: str
    fixed_keys: set[str] = field(default_factory=set)
    failure_reasons: dict[str, str] = field(default_factory=dict)  # by issue key
    applied_rules: set[str] = field(default_factory=set)


# The coroutine yields a file's source and receives its diagnostics, so that one linter process can check many files.
RewriteCoroutine = Generator[str, list[Diagnostic], RewriteResult]
# (source, diagnostic, all diagnostics of the source) -> edits for a diagnostic that has no fix of its own.
FallbackFixer = Callable[[str, Diagnostic, Sequence[Diagnostic]], tuple[Edit, ...]]


def rewrite_source(
    source: str, diagnostics: Sequence[Diagnostic], create_fallback_edits: FallbackFixer
) -> RewriteCoroutine:
    """Fix the `diagnostics` that have a key. If a fix leaves a new diagnostic, restart without that fix."""
    candidate_diagnostics, failure_reasons = list(diagnostics), dict[str, str]()
    for _ in range(_MAX_RESTARTS):
        result = yield from _run_fix_passes(source, candidate_diagnostics, create_fallback_edits)
        if not result.failure_reasons:
            failed_keys = failure_reasons.keys() - result.fixed_keys
            return replace(result, failure_reasons={key: failure_reasons[key] for key in failed_keys})
        failure_reasons |= result.failure_reasons
        for index in [
            index for index, candidate in enumerate(candidate_diagnostics) if candidate.key in result.failure_reasons
        ]:
            _discard_fix(candidate_diagnostics, index)
    return RewriteResult(source, failure_reasons=failure_reasons)


def _discard_fix(diagnostics: list[Diagnostic], failed_index: int) -> None:
    """Clear the fix at `failed_index`, and move its issue key to a diagnostic with equal line, rule and message."""
    failed_diagnostic = diagnostics[failed_index]
    diagnostics[failed_index] = replace(failed_diagnostic, key=None, edits=())
    failed_fields = (failed_diagnostic.line, failed_diagnostic.rule, failed_diagnostic.message)
    for index, diagnostic in enumerate(diagnostics):
        is_duplicate = (diagnostic.line, diagnostic.rule, diagnostic.message) == failed_fields
        if is_duplicate and diagnostic.edits and not diagnostic.key:
            diagnostics[index] = replace(diagnostic, key=failed_diagnostic.key)
            return


def _run_fix_passes(
    source: str, diagnostics: list[Diagnostic], create_fallback_edits: FallbackFixer
) -> RewriteCoroutine:
    original_source, issue_keys = source, {diagnostic.key for diagnostic in diagnostics if diagnostic.key}
    applied_rules: set[str] = set()
    for _ in range(_MAX_PASSES):
        diagnostics_to_fix = [diagnostic for diagnostic in diagnostics if diagnostic.key]
        fixes = select_compatible_fixes(diagnostics_to_fix) or select_compatible_fixes(
            [
                replace(diagnostic_to_fix, edits=create_fallback_edits(source, diagnostic_to_fix, diagnostics))
                for diagnostic_to_fix in diagnostics_to_fix
            ]
        )
        if not fixes:
            break
        new_diagnostics = yield apply_fixes(source, fixes)
        # Two deletions that are valid separately can together leave a block empty.
        while len(fixes) > 1 and any(diagnostic.rule == SYNTAX_ERROR for diagnostic in new_diagnostics):
            fixes = fixes[::2]
            new_diagnostics = yield apply_fixes(source, fixes)
        applied_rules.update(fix.rule for fix in fixes)
        source, diagnostics = apply_fixes(source, fixes), _propagate_keys(diagnostics, fixes, new_diagnostics)
    collapsed_source = collapse_blank_lines(original_source, source)
    # Some rules require the extra blank lines, so those lines are kept if their removal adds a diagnostic.
    if collapsed_source != source and len((yield collapsed_source)) <= len(diagnostics):
        source = collapsed_source
    failure_reasons = {
        diagnostic.key: f"it would leave {diagnostic.rule} ({diagnostic.message})"
        for diagnostic in diagnostics
        if diagnostic.key
    }
    return RewriteResult(source, issue_keys - failure_reasons.keys(), failure_reasons, applied_rules)


def _propagate_keys(
    old_diagnostics: Sequence[Diagnostic], fixes: Sequence[Diagnostic], new_diagnostics: Sequence[Diagnostic]
) -> list[Diagnostic]:
    """Assign keys to `new_diagnostics`: the previous key if a diagnostic existed, else the nearest fix's key."""
    edits = collect_edits(fixes)
    offset_shifts = accumulate((len(edit.replacement) - edit.end + edit.start for edit in edits), initial=0)
    old_spans = [(edit.start, edit.end) for edit in edits]
    new_spans = [
        (edit.start + shift, edit.start + shift + len(edit.replacement))
        for edit, shift in zip(edits, offset_shifts, strict=False)
    ]
    fix_identities = {(fix.rule, fix.offset, fix.message) for fix in fixes}
    unfixed_diagnostics = [
        diagnostic
        for diagnostic in old_diagnostics
        if (diagnostic.rule, diagnostic.offset, diagnostic.message) not in fix_identities
    ]
    old_index_by_new_index = _match_fingerprints(
        [_get_fingerprint(diagnostic, old_spans) for diagnostic in unfixed_diagnostics],
        [_get_fingerprint(diagnostic, new_spans) for diagnostic in new_diagnostics],
    )
    key_by_edit = {edit: fix.key for fix in fixes for edit in fix.edits}

    def get_issue_key(index: int) -> str | None:
        if index in old_index_by_new_index:
            return unfixed_diagnostics[old_index_by_new_index[index]].key
        offset = new_diagnostics[index].offset
        distances = [max(start - offset, offset - end) for start, end in new_spans]
        return key_by_edit[edits[distances.index(min(distances))]]

    return [replace(diagnostic, key=get_issue_key(index)) for index, diagnostic in enumerate(new_diagnostics)]


def _get_fingerprint(diagnostic: Diagnostic, edit_spans: Sequence[tuple[int, int]]) -> tuple[Hashable, ...]:
    """Return (rule, message, position). The position is relative to the preceding edit, so edits do not shift it."""
    preceding_count = bisect_right(edit_spans, diagnostic.offset, key=itemgetter(0))
    preceding_end = edit_spans[preceding_count - 1][1] if preceding_count else 0
    return diagnostic.rule, diagnostic.message, (preceding_count, max(diagnostic.offset - preceding_end, -1))


def _match_fingerprints(
    old_fingerprints: Sequence[tuple[Hashable, ...]], new_fingerprints: Sequence[tuple[Hashable, ...]]
) -> dict[int, int]:
    """Map new indexes to old indexes, pairing in order: first on all three fingerprint fields, then on fewer."""
    old_index_by_new_index: dict[int, int] = {}
    for get_fields in (itemgetter(0, 1, 2), itemgetter(0, 2), itemgetter(0, 1), itemgetter(0)):
        matched_indexes = set(old_index_by_new_index.values())
        unmatched_indexes: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for index, fingerprint in enumerate(old_fingerprints):
            if index not in matched_indexes:
                unmatched_indexes[get_fields(fingerprint)].append(index)
        for index, fingerprint in enumerate(new_fingerprints):
            if index not in old_index_by_new_index and (
                candidate_indexes := unmatched_indexes[get_fields(fingerprint)]
            ):
                old_index_by_new_index[index] = candidate_indexes.popleft()
    return old_index_by_new_index
