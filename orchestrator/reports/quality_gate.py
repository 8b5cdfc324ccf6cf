"""Describes what SonarQube's quality gate would report for patches."""

from collections.abc import Sequence

from orchestrator.domain.batches import Batch, get_patch_sort_key
from orchestrator.domain.evidence import NewIssue
from orchestrator.domain.issues import SONARQUBE_SOURCE
from orchestrator.domain.quality_gate import (
    ConditionResult,
    GateStatus,
    NewCode,
    evaluate_condition,
    evaluate_gate,
    is_coverage_condition,
)
from orchestrator.git.changed_lines import list_changed_line_numbers
from orchestrator.git.patches import parse_patch
from orchestrator.reports.text import format_count, join_names

_MAX_LISTED_ISSUES = 10


def describe_gate_prediction(batches: Sequence[Batch]) -> list[str]:
    """Return the lines that predict the gate for `batches`, which belong to one project, as one change."""
    gate_records = [batch.evidence.gate for batch in sorted(batches, key=get_patch_sort_key)]
    if not all(gate_records):
        has_server_issues = any(issue.source == SONARQUBE_SOURCE for batch in batches for issue in batch.issues)
        return ["Quality gate: not predicted, because not every patch had a local re-scan."] * has_server_issues
    new_code = measure_new_code(batches)
    issue_lines = [f"  {_describe_new_issue(issue)}" for issue in new_code.issues[:_MAX_LISTED_ISSUES]]
    if hidden_count := len(new_code.issues) - len(issue_lines):
        issue_lines.append(f"  and {hidden_count:,} more")
    issue_summary = f"SonarQube would report {format_count(len(new_code.issues), 'new issue')}"
    issue_lines.insert(0, issue_summary + (":" if issue_lines else "."))
    quality_gate = gate_records[-1] and gate_records[-1].quality_gate
    if not quality_gate:
        return ["Quality gate: not predicted, because the server did not return its conditions.", *issue_lines]
    results = evaluate_gate(quality_gate, new_code)
    failures = [_describe_failure(result) for result in results if result.status is GateStatus.FAILED]
    unknown_metrics = [result.condition.metric for result in results if result.status is GateStatus.UNKNOWN]
    verdict = f"predicted to fail: {'; '.join(failures)}." if failures else "predicted to pass."
    if unknown_metrics:
        verdict += f" Not predicted: {join_names(unknown_metrics)}."
    return [f'Quality gate "{quality_gate.name}": {verdict}', *issue_lines]


def list_gate_warnings(batch: Batch) -> list[str]:
    """Return a sentence if `batch` has new issues, and one if its new code misses the gate's coverage.

    The exemption for small changes is not applied, because the patch may be delivered with others.
    """
    if not (gate := batch.evidence.gate):
        return []
    new_code = measure_new_code([batch])
    warnings = []
    if new_code.issues:
        descriptions = [_describe_new_issue(issue).rstrip(".") for issue in new_code.issues]
        warnings.append(f"SonarQube would report as new: {join_names(descriptions, _MAX_LISTED_ISSUES)}.")
    conditions = gate.quality_gate.conditions if gate.quality_gate else []
    results = [evaluate_condition(condition, new_code) for condition in filter(is_coverage_condition, conditions)]
    return warnings + [
        f"Tests executed {result.value:.0f}% of the new code, and the gate requires {result.condition.threshold:g}%."
        for result in results
        if result.status is GateStatus.FAILED
    ]


def measure_new_code(batches: Sequence[Batch]) -> NewCode:
    """Sum the evidence of `batches`. A patch's new issues include those of earlier patches to the same file."""
    issues_by_path: dict[str, list[NewIssue]] = {}
    line_count = executed_count = unexecuted_count = 0
    is_coverage_measured = True
    for batch in sorted(batches, key=get_patch_sort_key):
        if not (gate := batch.evidence.gate):
            continue
        issues_by_path |= {path: [issue for issue in gate.new_issues if issue.path == path] for path in batch.paths}
        for diff in parse_patch(batch.patch or b""):
            added_count = len(list_changed_line_numbers(diff)[1])
            line_count += added_count  # the server counts the new lines of test files too
            if diff.path not in gate.main_paths or not added_count:
                continue
            if coverage := batch.evidence.coverage.get(diff.path):
                executed_count += len(coverage.executed.added)
                unexecuted_count += len(coverage.unexecuted.added)
            else:
                is_coverage_measured = False
    issues = [issue for path in sorted(issues_by_path) for issue in issues_by_path[path]]
    return NewCode(issues, line_count, executed_count, unexecuted_count, is_coverage_measured)


def _describe_new_issue(issue: NewIssue) -> str:
    location = f"{issue.path}:{issue.line}" if issue.line else issue.path
    return f"{issue.rule} at {location}: {issue.message}"


def _describe_failure(result: ConditionResult) -> str:
    limit = "maximum" if result.condition.operator == "GT" else "minimum"
    return f"{result.condition.metric} is {round(result.value or 0, 1):g} ({limit} {result.condition.threshold:g})"
