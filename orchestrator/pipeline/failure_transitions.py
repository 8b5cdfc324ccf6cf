"""Decides what follows a failure: a repair of the whole batch, a split if the repair fails too, or BLOCKED."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.agents import Role
from orchestrator.domain.batches import Batch, Failure
from orchestrator.domain.evidence import FailedCheck, RepairState
from orchestrator.domain.issues import MAX_ATTEMPTS, Issue, State
from orchestrator.domain.steps import Step, find_issues_to_characterize, get_next_step
from orchestrator.pipeline.previous_patch import keep_patch
from orchestrator.pipeline.repair import (
    AGENT_ERROR,
    add_failed_check,
    find_unanswered_checks,
    select_part,
    update_repair_state,
)
from orchestrator.store.transitions import get_attempt_number

_ANALYSIS_ROLES = (Role.ANALYZE, Role.REVIEW_ANALYSIS)


@dataclass(frozen=True, slots=True)
class FailureTransition:
    """The next state of some issues of a failed batch."""

    batch: Batch
    state: State
    failed_keys: frozenset[str] = frozenset()  # the issues of `batch` that certainly caused the failure


def plan_failure_transitions(
    batch: Batch, failure: Failure, error_kind: str, role: Role, *, has_model: bool
) -> Iterator[FailureTransition]:
    """Yield the next states of the issues of `batch`. `role` is the role whose work failed."""
    subject_keys = [issue.key for issue in find_subject_issues(batch, role, error_kind)]
    failed_keys = frozenset(subject_keys if len(subject_keys) == 1 else failure.keys.intersection(subject_keys))
    if batch.fixer:
        yield from _plan_fixer_transitions(batch, failure, failed_keys, has_model=has_model)
        return
    exhausted_issues = [
        issue for issue in batch.issues if issue.key in failed_keys and get_attempt_number(issue) >= MAX_ATTEMPTS
    ]
    if exhausted_issues:
        blocked_batch = batch.select_issues(exhausted_issues).with_evidence(repair=RepairState())
        yield FailureTransition(blocked_batch, State.BLOCKED, frozenset(blocked_batch.keys))

    failed_check = FailedCheck(
        role=role,
        kind=error_kind,
        keys=sorted(failed_keys or subject_keys),
        is_attributed=bool(failed_keys),
        messages=[failure.reason, *failure.suggestions],
    )
    issues = [issue for issue in batch.issues if issue not in exhausted_issues]
    groups = [issues]
    if _has_repair_failed(batch, failed_check):
        if not failed_keys:
            groups = split_issues(issues, failure.paths)
            failed_check = _narrow_failed_check(failed_check, groups[1], failure.paths, batch)
        elif role is Role.DEVELOP:
            groups = [
                [issue for issue in issues if (issue.key in failed_keys) is has_failed] for has_failed in (False, True)
            ]
    if error_kind == Role.REVIEW_ANALYSIS and failed_keys:
        batch = update_repair_state(batch, reviewed_keys=[key for key in batch.keys if key not in failed_keys])
    batch = add_failed_check(_reset_patch(batch), failed_check)
    for part in (select_part(batch, group) for group in groups if group):
        yield FailureTransition(part, _get_retry_state(part, role), failed_keys.intersection(part.keys))


def find_subject_issues(batch: Batch, role: Role, error_kind: str = "") -> list[Issue]:
    """Return the issues of `batch` that a step of `role` works on, or that the check of `error_kind` examines."""
    issues: Sequence[Issue] = ()
    if Role.REVIEW_ANALYSIS in (role, error_kind):
        issues = [issue for issue in batch.issues if issue.key not in batch.evidence.repair.reviewed_keys]
    elif role is Role.ANALYZE:
        issues = find_issues_to_analyze(batch)
    elif role is Role.CHARACTERIZE:
        issues = find_issues_to_characterize(batch)
    return list(issues or batch.issues)


def find_issues_to_analyze(batch: Batch) -> list[Issue]:
    failed_keys = {
        key for check in find_unanswered_checks(batch, Role.ANALYZE) if check.kind != AGENT_ERROR for key in check.keys
    }
    return [issue for issue in batch.issues if not issue.analysis or issue.key in failed_keys]


def split_issues(issues: Sequence[Issue], suspect_paths: frozenset[str]) -> list[list[Issue]]:
    """Split `issues` in two: by `suspect_paths`, or else into halves of the files, or else into halves of one file."""
    paths = list(dict.fromkeys(issue.path for issue in issues))
    if len(paths) == 1:
        return [list(issues[: len(issues) // 2]), list(issues[len(issues) // 2 :])]
    second_group_paths = suspect_paths.intersection(paths)
    if len(second_group_paths) in (0, len(paths)):
        second_group_paths = frozenset(paths[len(paths) // 2 :])
    return [
        [issue for issue in issues if (issue.path in second_group_paths) is is_second_group]
        for is_second_group in (False, True)
    ]


def _plan_fixer_transitions(
    batch: Batch, failure: Failure, failed_keys: frozenset[str], *, has_model: bool
) -> Iterator[FailureTransition]:
    """Yield the next states of a fixer's batch. A fixer is deterministic, so a failed issue leaves the batch."""
    other_issues = [issue for issue in batch.issues if issue.key not in failed_keys]
    for issues in [other_issues] if failed_keys else split_issues(other_issues, failure.paths):
        if issues:
            yield FailureTransition(batch.select_issues(issues).without_patch(), State.DEVELOPING)
    if failed_keys:
        failed_batch = batch.select_issues(issue for issue in batch.issues if issue.key in failed_keys)
        yield FailureTransition(failed_batch, State.CLAIMED if has_model else State.BLOCKED, failed_keys)


def _has_repair_failed(batch: Batch, failed_check: FailedCheck) -> bool:
    """Return whether the check of `failed_check` has failed for the same issues after their last allowed repair."""
    failure_count = sum(
        (check.role, check.kind, check.is_attributed)
        == (failed_check.role, failed_check.kind, failed_check.is_attributed)
        and not (check.is_attributed and {*check.keys}.isdisjoint(failed_check.keys))
        for check in batch.evidence.repair.failed_checks
    )
    # A repair of tests costs one agent run, and a split would discard them.
    return failure_count >= (2 if failed_check.role == Role.CHARACTERIZE else 1)


def _narrow_failed_check(
    failed_check: FailedCheck, second_group: Sequence[Issue], suspect_paths: frozenset[str], batch: Batch
) -> FailedCheck:
    """Limit `failed_check` to the part of a split that it points to. The other parts are checked as they are."""
    if {issue.path for issue in second_group} == suspect_paths & batch.flagged_paths != batch.flagged_paths:
        return failed_check.with_changes(keys=[issue.key for issue in second_group])
    return failed_check.with_changes(is_answered=True)


def _reset_patch(batch: Batch) -> Batch:
    if get_next_step(batch) is Step.VERIFY and (characterization := batch.evidence.pinning):
        # The base may have changed the tested behaviour, so the tests run again before the developer agent runs.
        batch = batch.with_evidence(pinning=characterization.with_changes(passed_before=False))
    return keep_patch(batch)


def _get_retry_state(batch: Batch, role: Role) -> State:
    if role not in _ANALYSIS_ROLES:
        return State.DEVELOPING
    return State.ANALYZING if find_issues_to_analyze(batch) else State.REVIEW_ANALYSIS
