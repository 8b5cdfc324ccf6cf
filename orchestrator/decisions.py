"""User decisions from the CLI, the review UI, the sheet or Jira: approve, reject, retry and release."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from orchestrator import reports
from orchestrator.domain.batches import Batch, Decision, get_patch_sort_key
from orchestrator.domain.issues import FILE_OWNING, OPEN_PATCH, Issue, ReasonCode, Rejection, State
from orchestrator.errors import SonarError, UsageError
from orchestrator.rejections import preview_rejection, record_rejected_patch, record_rejected_patches
from orchestrator.store import batches, issue_queries
from orchestrator.store.database import Database
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.store.transitions import LoggedError
from orchestrator.workspace.workspace import Workspace

_RETRIABLE_STATES = (State.BLOCKED, State.DECLINED)


def get_issue_patches(workspace: Workspace, issues: Sequence[Issue]) -> list[Batch]:
    """Return the verified batches of `issues` in patch order. Raise if an issue has no patch in this workspace."""
    issue_batches = _load_batches(workspace.database, [issue.batch_id for issue in issues])
    verified_ids = {batch.id for batch in issue_batches if batch.patch and batch.sequence}
    for issue in issues:
        if issue.batch_id not in verified_ids:
            is_in_other_workspace = issue.state in OPEN_PATCH
            detail = f"Its patch is in {issue.assignee}'s workspace." if is_in_other_workspace else "It has no patch."
            raise SonarError(f"{issue.key} is {issue.state}. {detail} See `sonar show {issue.key}`.")
    return issue_batches


def find_matching_patches(workspace: Workspace, issue_filter: IssueFilter, state: State) -> list[Batch]:
    """Return the batches in `state` whose issues all match `issue_filter`, so that no unlisted issue is affected."""
    database = workspace.database
    with database.connect() as connection:
        candidate_batches = batches.find_batches_by_states(connection, [state])
        if not issue_filter.build_conditions():
            return candidate_batches
        matching_keys = {key for (key,) in issue_queries.read_columns(connection, issue_filter, "key")}
    return [batch for batch in candidate_batches if matching_keys.issuperset(batch.keys)]


def create_decision(batch: Batch, *, approved: bool, actor: str, via: str, reason: str | None = None) -> Decision:
    """Create a decision bound to `batch.digest`. Applying it fails if the patch has changed since its creation."""
    return Decision(batch_id=batch.id, digest=batch.digest or "", approved=approved, by=actor, via=via, reason=reason)


def apply_decisions(workspace: Workspace, decisions: Sequence[Decision]) -> list[Batch]:
    """Apply `decisions` in one transaction, and return the updated batches."""
    if any(not (decision.approved or (decision.reason or "").strip()) for decision in decisions):
        raise UsageError("A rejection needs a reason, which the next attempt receives as feedback.")
    database = workspace.database
    rejected_ids = {decision.batch_id for decision in decisions if not decision.approved}
    # Maps the id of each dependent batch to discard to the first key of the rejected batch on which it depends.
    rejected_key_by_dependent_id = {
        dependent_batch.id: batch.keys[0]
        for batch in _load_batches(database, rejected_ids)
        for dependent_batch in preview_rejection(workspace, batch, rejected_ids).discarded
    }
    with database.begin_transaction() as connection:
        batch_ids = [decision.batch_id for decision in decisions]
        batches_by_id = {batch.id: batch for batch in batches.find_batches_by_ids(connection, batch_ids)}
        for decision in decisions:
            _require_decidable(batches_by_id.get(decision.batch_id), decision)
        decided_batches = [
            _apply_decision(connection, batches_by_id[decision.batch_id], decision)
            for decision in sorted(decisions, key=lambda decision: get_patch_sort_key(batches_by_id[decision.batch_id]))
        ]
        for batch in batches.find_batches_by_ids(connection, rejected_key_by_dependent_id):
            if batch.sequence and batch.state in OPEN_PATCH | {State.TESTING}:
                reason = f"It changes lines of the rejected patch of {rejected_key_by_dependent_id[batch.id]}."
                batches.requeue_batch(connection, batch, reason, decisions[0].by)
    reports.record_decisions(workspace, decided_batches)
    return decided_batches


def apply_current_decisions(workspace: Workspace, decisions: Iterable[Decision]) -> list[Batch]:
    """Apply `decisions` from the sheet or Jira, skipping those whose patch has since changed or been deleted."""
    decided_batches = []
    for decision in decisions:
        for batch in _load_batches(workspace.database, [decision.batch_id]):
            if _is_decidable(batch, decision) and not (decision.approved and batch.state is State.APPROVED):
                decided_batches += apply_decisions(workspace, [decision])
    return decided_batches


def retry_issues(workspace: Workspace, issues: Sequence[Issue], *, keep_owner: bool = False) -> list[Issue]:
    for issue in issues:
        if issue.state not in _RETRIABLE_STATES and issue.reason_code is not ReasonCode.STILL_REPORTED:
            raise SonarError(f"{issue.key} is {issue.state}. Only a BLOCKED or DECLINED issue can be retried.")
    require_included_rules(workspace, issues)
    database, backlog = workspace.database, workspace.backlog
    with database.begin_transaction() as connection:
        record_rejected_patches(connection, issues)
    return backlog.retry_issues(issues, workspace.current_user, keep_owner=keep_owner)


def require_included_rules(workspace: Workspace, issues: Sequence[Issue]) -> None:
    for issue in workspace.find_excluded_issues(issues):
        raise SonarError(f"{issue.key} has the rule {issue.rule}. To process it, remove that from EXCLUDE_RULES.")


def release_issues(workspace: Workspace, issues: Sequence[Issue]) -> None:
    for issue in issues:
        # Without `batch_id`, the patch is on another member's machine, which may stay offline, so release is allowed.
        if issue.state in OPEN_PATCH and issue.batch_id:
            raise SonarError(f"{issue.key} has a finished patch. To discard it, `sonar reject` it first.")
        if issue.has_finished_patch and issue.batch_id:
            raise SonarError(
                f"{issue.key} has a finished patch that awaits verification, which {issue.assignee}'s next "
                "`sonar sync` runs. To discard it, `sonar reject` it first."
            )
        if issue.state not in FILE_OWNING and issue.state not in _RETRIABLE_STATES:
            raise SonarError(f"{issue.key} is {issue.state}, so it has no owner. See `sonar list`.")
    backlog = workspace.backlog
    backlog.release_issues(issues, workspace.current_user)


def _load_batches(database: Database, batch_ids: Iterable[str | None]) -> list[Batch]:
    with database.connect() as connection:
        return batches.find_batches_by_ids(connection, batch_ids)


def _is_decidable(batch: Batch, decision: Decision) -> bool:
    """Return whether `decision` applies to `batch`. A patch that awaits re-verification can only be rejected."""
    awaits_verification = batch.state is State.TESTING and batch.sequence is not None
    return (
        batch.state in OPEN_PATCH or (awaits_verification and not decision.approved)
    ) and batch.digest == decision.digest


def _require_decidable(batch: Batch | None, decision: Decision) -> None:
    if batch is None or batch.digest != decision.digest:
        raise SonarError("The patch has changed since it was displayed. Review it again, then approve or reject it.")
    if not _is_decidable(batch, decision):
        raise SonarError(
            f"{batch.keys[0]} is {batch.state}. Only a DONE or APPROVED patch can be approved or rejected."
        )


def _apply_decision(connection: Connection, batch: Batch, decision: Decision) -> Batch:
    if decision.approved and batch.state is State.APPROVED:
        return batch
    batches.record_decision(connection, decision)
    if decision.approved:
        return batches.save_batch(connection, batch, State.APPROVED, actor=decision.by)
    record_rejected_patch(connection, batch)
    reason = f"Rejected by {decision.by}: {decision.reason}"
    rejection = Rejection(reason, decision.digest)
    issues = tuple(replace(issue, rejections=(*issue.rejections, rejection)) for issue in batch.issues)
    return batches.save_batch(
        connection,
        replace(batch, issues=issues),
        State.BLOCKED,
        actor=decision.by,
        error=LoggedError("rejected", reason),
        reason=reason,
        reason_code=ReasonCode.REJECTED,
        feedback=(),
    )
