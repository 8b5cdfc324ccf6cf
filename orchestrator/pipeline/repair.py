"""Reads and updates a batch's `RepairState`: which role has which feedback, and what a part of a batch inherits."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from orchestrator.agents import Role
from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import FailedCheck
from orchestrator.domain.issues import Issue
from orchestrator.domain.steps import find_issues_to_characterize

AGENT_ERROR = "agent"  # the error kind of a timeout, a crash or an invalid reply


def update_repair_state(batch: Batch, **changes: object) -> Batch:
    return batch.with_evidence(repair=batch.evidence.repair.with_changes(**changes))


def add_failed_check(batch: Batch, failed_check: FailedCheck) -> Batch:
    """Append `failed_check`, which supersedes an unanswered agent error of its role."""
    failed_checks = [
        check.with_changes(is_answered=True) if (check.role, check.kind) == (failed_check.role, AGENT_ERROR) else check
        for check in batch.evidence.repair.failed_checks
    ]
    return update_repair_state(batch, failed_checks=[*failed_checks, failed_check])


def mark_feedback_answered(batch: Batch, role: Role) -> Batch:
    failed_checks = [
        check.with_changes(is_answered=True) if check.role == role else check
        for check in batch.evidence.repair.failed_checks
    ]
    return update_repair_state(batch, failed_checks=failed_checks)


def find_unanswered_checks(batch: Batch, role: Role) -> list[FailedCheck]:
    return [
        check
        for check in batch.evidence.repair.failed_checks
        if check.role == role and not check.is_answered and not {*check.keys}.isdisjoint(batch.keys)
    ]


def collect_feedback(batch: Batch, role: Role, issues: Sequence[Issue]) -> dict[str, list[str]]:
    """Map each feedback message for `role` to the keys of the `issues` that it concerns."""
    # A reviewer gets its role's last objection, so that a defect that was not repaired cannot pass by chance.
    last_objection = [check for check in batch.evidence.repair.failed_checks if check.kind == role][-1:]
    failed_checks = [*last_objection, *find_unanswered_checks(batch, role)]
    keys_by_message: dict[str, list[str]] = {}
    for issue in issues:
        # `issue.feedback` is why an earlier batch failed, which only the roles that design the fix can use.
        messages = [*issue.feedback] if role in (Role.ANALYZE, Role.DEVELOP) else []
        messages += [message for check in failed_checks if issue.key in check.keys for message in check.messages]
        for message in dict.fromkeys(messages):
            keys_by_message.setdefault(message, []).append(issue.key)
    return keys_by_message


def select_part(batch: Batch, issues: Iterable[Issue]) -> Batch:
    """Return a batch of `issues` that reuses the previous patch of `batch`, and its tests if `issues` need them."""
    part = batch.select_issues(issues)
    if part.id == batch.id:
        return part
    part = part.with_evidence(repair=batch.evidence.repair.with_changes(previous_tests=b"", passed_review=None))
    tested_issues = find_issues_to_characterize(batch) or batch.issues
    if batch.pins and any(issue.key in part.keys for issue in tested_issues):
        part = replace(part, pins=batch.pins).with_evidence(pinning=batch.evidence.pinning)
        part = update_repair_state(part, has_shared_tests=True)
    return part
