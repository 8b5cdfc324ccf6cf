"""Explains a patch's evidence level, for the reports, the pull-request text and the review UI."""

from dataclasses import dataclass

from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import ChangedLines, Evidence
from orchestrator.domain.levels import LEVEL_DESCRIPTIONS, EvidenceLevel, derive_file_levels, get_differing_coverage
from orchestrator.git.changed_lines import list_changed_line_numbers
from orchestrator.git.patches import FileDiff, parse_patch
from orchestrator.reports.text import format_count, join_names

_MAX_LISTED_LINE_COUNT = 12


@dataclass(frozen=True, slots=True)
class FileLevel:
    level: EvidenceLevel
    detail: str


def describe_level(batch: Batch) -> str:
    """Return the sentences that say what the level of `batch` shows, and what it does not."""
    evidence, level = batch.evidence, batch.evidence_level
    paths = [path for path, file_level in derive_file_levels(evidence, batch.paths).items() if file_level is level]
    match level:
        case EvidenceLevel.EQUIVALENT:
            methods = sorted({evidence.equivalence[path].method for path in paths})
            return f"{LEVEL_DESCRIPTIONS[level]} Compared: {join_names(methods)}."
        case EvidenceLevel.UNCOVERED if batch.untested_paths:
            return f"No detected test suite covers {join_names(batch.untested_paths)}."
        case EvidenceLevel.UNCOVERED:
            coverages = list(filter(None, (get_differing_coverage(evidence, path) for path in batch.paths)))
            unexecuted_count = sum(len(coverage.unexecuted) for coverage in coverages)
            total_count = unexecuted_count + sum(len(coverage.executed) for coverage in coverages)
            total_text = format_count(total_count, "changed executable line")
            return f"No passing test executed {unexecuted_count:,} of {total_text}."
        case EvidenceLevel.UNKNOWN:
            return f"{LEVEL_DESCRIPTIONS[level]} {evidence.coverage_error}".rstrip()
        case EvidenceLevel.COVERED:
            return LEVEL_DESCRIPTIONS[level]


def describe_file_levels(batch: Batch) -> dict[str, FileLevel]:
    """Return the level of each file of the fix, by path, with the measurement that determines it."""
    levels = derive_file_levels(batch.evidence, batch.paths)
    return {
        diff.path: FileLevel(levels[diff.path], _describe_file(batch.evidence, diff, levels[diff.path]))
        for diff in parse_patch(batch.patch)
        if diff.path in levels
    }


def describe_api_changes(batch: Batch) -> list[str]:
    return [f"{change.member} {change.change}" for change in batch.evidence.api_changes]


def _describe_file(evidence: Evidence, diff: FileDiff, level: EvidenceLevel) -> str:
    equivalence, coverage = evidence.equivalence.get(diff.path), get_differing_coverage(evidence, diff.path)
    if equivalence and equivalence.is_equivalent:
        return f"Equal before and after: {equivalence.method}."
    if coverage is None:
        sentence = "No detected test suite covers it." if level is EvidenceLevel.UNCOVERED else "Coverage not measured."
    elif coverage.unexecuted:
        sentence = f"Not executed, according to {coverage.tool}: {_format_line_numbers(diff, coverage.unexecuted)}."
    elif coverage.executed:
        sentence = f"{format_count(len(coverage.executed), 'changed line')} executed, according to {coverage.tool}."
    else:
        sentence = f"{coverage.tool} reports no executable line in the change."
    if equivalence and equivalence.difference:
        return f"{sentence} Not shown to be equivalent: {equivalence.difference.rstrip('.')}."
    return sentence


def _format_line_numbers(diff: FileDiff, lines: ChangedLines) -> str:
    removed_numbers, added_numbers = list_changed_line_numbers(diff)
    sides = (("removed", removed_numbers, {*lines.removed}), ("added", added_numbers, {*lines.added}))
    return "; ".join(
        f"{side} line{'s' * (len(indexes) > 1)} "
        + join_names(
            [str(number) for index, number in enumerate(line_numbers) if index in indexes], _MAX_LISTED_LINE_COUNT
        )
        for side, line_numbers, indexes in sides
        if indexes
    )
