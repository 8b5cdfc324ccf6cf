"""Predicts SonarQube's quality gate for a change that consists of some patches, from their evidence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from orchestrator.domain.evidence import GateCondition, NewIssue, QualityGate

_MIN_LINES_FOR_COVERAGE = 20  # by default, the server ignores coverage and duplication in a smaller change
_COVERAGE_METRICS = ("new_coverage", "new_line_coverage")
_SMALL_CHANGE_METRIC = re.compile(r"new_.*(?:cover|duplicat).*")
_ISSUE_METRIC = re.compile(
    r"new_.*(?:violations|issues|bugs|vulnerabilities|code_smells|_rating|debt|effort|hotspots).*"
)
_HOTSPOT = "SECURITY_HOTSPOT"
_TYPES_BY_COUNT_METRIC = {"new_bugs": "BUG", "new_vulnerabilities": "VULNERABILITY", "new_code_smells": "CODE_SMELL"}
_TYPES_BY_RATING_METRIC = {"new_reliability_rating": "BUG", "new_security_rating": "VULNERABILITY"}
_RATINGS_BY_SEVERITY = {"INFO": 1, "MINOR": 2, "MAJOR": 3, "CRITICAL": 4, "BLOCKER": 5}  # 1 is A and 5 is E
_SEVERITIES_BY_METRIC = {f"new_{severity.lower()}_violations": severity for severity in _RATINGS_BY_SEVERITY}


class GateStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNKNOWN = "not predicted"


@dataclass(frozen=True, slots=True)
class NewCode:
    """What the server would measure on the added lines of a change."""

    issues: Sequence[NewIssue]
    line_count: int
    executed_line_count: int
    unexecuted_line_count: int
    is_coverage_measured: bool  # for every main file with added lines

    @property
    def coverage_percent(self) -> float | None:
        executable_count = self.executed_line_count + self.unexecuted_line_count
        return 100 * self.executed_line_count / executable_count if executable_count else None


@dataclass(frozen=True, slots=True)
class ConditionResult:
    condition: GateCondition
    status: GateStatus
    value: float | None = None


def evaluate_gate(quality_gate: QualityGate, new_code: NewCode) -> list[ConditionResult]:
    is_small_change = quality_gate.ignores_small_changes and new_code.line_count < _MIN_LINES_FOR_COVERAGE
    return [
        ConditionResult(condition, GateStatus.PASSED)
        if is_small_change and _SMALL_CHANGE_METRIC.fullmatch(condition.metric)
        else evaluate_condition(condition, new_code)
        for condition in quality_gate.conditions
    ]


def evaluate_condition(condition: GateCondition, new_code: NewCode) -> ConditionResult:
    if is_coverage_condition(condition):
        if not new_code.is_coverage_measured:
            return ConditionResult(condition, GateStatus.UNKNOWN)
        value = new_code.coverage_percent
    elif not _ISSUE_METRIC.fullmatch(condition.metric):
        return ConditionResult(condition, GateStatus.UNKNOWN)
    elif not new_code.issues:
        value = None
    elif (value := _measure_issues(condition.metric, new_code.issues)) is None:
        return ConditionResult(condition, GateStatus.UNKNOWN)
    if value is None:  # a condition without a measure passes
        return ConditionResult(condition, GateStatus.PASSED)
    is_failed = value > condition.threshold if condition.operator == "GT" else value < condition.threshold
    return ConditionResult(condition, GateStatus.FAILED if is_failed else GateStatus.PASSED, value)


def is_coverage_condition(condition: GateCondition) -> bool:
    return condition.metric in _COVERAGE_METRICS


def _measure_issues(metric: str, new_issues: Sequence[NewIssue]) -> float | None:
    """Return the value of `metric`, or None if `new_issues` do not determine it."""
    issues = [issue for issue in new_issues if issue.type != _HOTSPOT]
    if metric == "new_violations":
        return len(issues)
    if severity := _SEVERITIES_BY_METRIC.get(metric):
        return sum(issue.severity == severity for issue in issues)
    if any(issue.type is None for issue in issues):
        return None
    if metric == "new_security_hotspots_reviewed":
        return 100 if len(issues) == len(new_issues) else 0
    if issue_type := _TYPES_BY_COUNT_METRIC.get(metric):
        return sum(issue.type == issue_type for issue in issues)
    if issue_type := _TYPES_BY_RATING_METRIC.get(metric):
        return max((_RATINGS_BY_SEVERITY[issue.severity] for issue in issues if issue.type == issue_type), default=1)
    return None
