"""The first half of the pipeline, in order, from CLAIMED to TESTING. `merge_train.py` has the second half.

analyze ⇄ review → ticket → [characterization tests] → develop → guard ⇄ review

Each step runs on a worker thread, stores its result, and returns the batches that have a next step.
`edit_steps.py` has the two steps that edit files.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from orchestrator.agents import AgentResult, AnalysisReply, AnalysisReview, Role
from orchestrator.domain.batches import Analysis, Batch, Failure
from orchestrator.domain.evidence import Review
from orchestrator.domain.issues import Issue, ReasonCode, State
from orchestrator.domain.steps import Step, get_next_step
from orchestrator.git.clone import Clone
from orchestrator.git.rebase import rebase_batches
from orchestrator.git.worktree import UnrecordableContentError
from orchestrator.pipeline.agent_invoker import AgentInvoker
from orchestrator.pipeline.coverage_test_writer import CoverageTestWriter
from orchestrator.pipeline.edit_steps import EditSteps
from orchestrator.pipeline.failure_handler import FailureHandler
from orchestrator.pipeline.failure_transitions import find_issues_to_analyze, find_subject_issues
from orchestrator.pipeline.integration_branch import BranchSnapshot, IntegrationBranch
from orchestrator.pipeline.issue_locator import IssueLocator
from orchestrator.pipeline.repair import AGENT_ERROR, mark_feedback_answered
from orchestrator.pipeline.run_store import RunStore
from orchestrator.ticket_sync import TicketSync
from orchestrator.workspace.progress import Progress, describe_issues


class RetryLater(Exception):
    """The step cannot finish yet. The scheduler retries it after a delay."""


@dataclass
class StepExecutor:
    _branch: IntegrationBranch
    _clone: Clone
    _locator: IssueLocator
    _invoker: AgentInvoker
    _edit_steps: EditSteps
    _coverage_test_writer: CoverageTestWriter
    _ticket_sync: TicketSync | None
    _failure_handler: FailureHandler
    _store: RunStore
    _progress: Progress

    def execute_step(self, batch: Batch, pending_batches: Sequence[Batch]) -> list[Batch]:
        """Execute the next step of `batch`. `pending_batches` have the unverified patches to its files."""
        create_snapshot = partial(self._branch.create_stacked_snapshot, pending_batches)
        handlers: dict[Step, Callable[[Batch], list[Batch]]] = {
            Step.START: self._start_batch,
            Step.ANALYZE: lambda batch: self._analyze_issues(batch, create_snapshot()),
            Step.REVIEW_ANALYSIS: lambda batch: self._review_analysis(batch, create_snapshot()),
            Step.CREATE_TICKET: self._create_ticket,
            Step.LOCK_EXTRA_FILES: self._lock_extra_files,
            Step.WRITE_CHARACTERIZATION: self._edit_steps.write_characterization_tests,
            Step.DEVELOP: lambda batch: self._develop_fix(batch, create_snapshot()),
            Step.REVIEW_FIX: self._review_fix,
            Step.WRITE_COVERAGE_TESTS: self._write_coverage_tests,
        }
        try:
            return handlers[get_next_step(batch)](batch)
        except UnrecordableContentError as error:
            role = Role.CHARACTERIZE if get_next_step(batch) is Step.WRITE_CHARACTERIZATION else Role.DEVELOP
            return self._failure_handler.record_failure(batch, Failure(str(error)), "guard", role)

    def _start_batch(self, batch: Batch) -> list[Batch]:
        """Move `batch` to ANALYZING, without the issues that were released or fixed since planning."""
        stored_issues = self._store.get_issues(batch.keys)
        issues = tuple(
            issue for issue in stored_issues if (issue.state, issue.assignee) == (State.CLAIMED, batch.owner)
        )
        return [self._store.save_batch(replace(batch, issues=issues), State.ANALYZING, reason=None)] if issues else []

    def _analyze_issues(self, batch: Batch, snapshot: BranchSnapshot) -> list[Batch]:
        new_issues = find_issues_to_analyze(batch)
        analyses: Sequence[Analysis] = []
        if batch.fixer:
            plan = f"Apply the deterministic fix of {batch.fixer}."
            analyses = [Analysis(key=issue.key, decision="fix", cause=issue.message, plan=plan) for issue in new_issues]
            batch = batch.with_signature(Role.ANALYZE, batch.fixer)
        elif new_issues:
            result = self._invoke_read_only_agent(Role.ANALYZE, batch, new_issues, snapshot.head_commit)
            if not isinstance(result.reply, AnalysisReply):
                failure = Failure(result.failure or "")
                return self._failure_handler.record_failure(batch, failure, AGENT_ERROR, Role.ANALYZE)
            analyses = result.reply.issues
            batch = mark_feedback_answered(batch, Role.ANALYZE).with_signature(Role.ANALYZE, result.actor)
        analyses_by_key = {analysis.key: analysis.model_dump() for analysis in analyses}
        issues = (replace(issue, analysis=analyses_by_key.get(issue.key, issue.analysis)) for issue in batch.issues)
        return [self._store.save_batch(replace(batch, issues=tuple(issues)), State.REVIEW_ANALYSIS)]

    def _review_analysis(self, batch: Batch, snapshot: BranchSnapshot) -> list[Batch]:
        """Review the analyses of `batch`, except those that passed a review in which other issues failed."""
        issues = find_subject_issues(batch, Role.REVIEW_ANALYSIS)
        result = self._request_review(Role.REVIEW_ANALYSIS, batch, issues, snapshot.head_commit)
        review = result.reply
        if isinstance(review, AnalysisReview):
            batch = _require_characterization(batch, review.tdd_keys)
        if not (isinstance(review, Review) and review.verdict == "PASS"):
            return self._record_failed_review(batch, result, Role.REVIEW_ANALYSIS, Role.ANALYZE)
        if len(issues) < len(batch.issues):
            keys = ", ".join(issue.key for issue in issues)
            reason = f"The revised analysis of {keys}: {review.reason} An earlier review found no fault in the others."
            review = review.model_copy(update={"reason": reason})
        batch = batch.with_evidence(analysis_review=review).with_signature(Role.REVIEW_ANALYSIS, result.actor)
        return [self._store.save_batch(batch, State.REVIEW_ANALYSIS, reason=None)]

    def _create_ticket(self, batch: Batch) -> list[Batch]:
        """Assign tickets to `batch`. Issues that the reviewed analysis declines are removed from it first."""
        declined_analyses = [analysis for analysis in batch.analyses if analysis.decision == "decline"]
        if declined_analyses:
            return self._decline_issues(
                batch, {analysis.key: analysis.cause or analysis.plan for analysis in declined_analyses}
            )
        ticketed_batch = self._ticket_sync.assign_tickets(batch) if self._ticket_sync else batch
        if ticketed_batch is None:
            raise RetryLater
        return [
            self._store.save_batch(
                ticketed_batch, State.JIRA_CREATED if ticketed_batch.ticket else State.REPORT_CREATED
            )
        ]

    def _lock_extra_files(self, batch: Batch) -> list[Batch]:
        deferred_keys = [issue.key for issue in batch.issues if not self._failure_handler.lock_files_or_defer(issue)]
        remaining_batches = _remove_issues(batch, deferred_keys)
        return [self._store.save_batch(remaining_batch, State.DEVELOPING) for remaining_batch in remaining_batches]

    def _develop_fix(self, batch: Batch, snapshot: BranchSnapshot) -> list[Batch]:
        # While the batch waited for its files, another patch may have fixed some of its issues.
        if fixed_keys := [issue.key for issue in self._store.get_issues(batch.keys) if issue.batch_id != batch.id]:
            return _remove_issues(batch, fixed_keys)
        return self._edit_steps.develop_fix(batch, snapshot)

    def _review_fix(self, batch: Batch) -> list[Batch]:
        commit = self._edit_steps.pop_unreviewed_commit(batch)
        if commit is None:  # The batch was resumed, so the head may have changed since its patch was stored.
            if batch.predecessor_digests:
                return [self._failure_handler.restart_stacked_batch(batch)]
            head_commit = self._branch.get_snapshot().head_commit
            rebased_batches = rebase_batches(self._clone, [batch], head_commit).open_batches
            commit = (
                self._clone.apply_patches(head_commit, [rebased_batches[0].patch or b""]) if rebased_batches else None
            )
            if commit is None:
                self._failure_handler.requeue_conflicts([batch])
                return []
            (batch,) = rebased_batches
        if not (batch.fixer or batch.evidence.fix_review):
            result = self._request_review(Role.REVIEW_FIX, batch, batch.issues, commit)
            if not (isinstance(result.reply, Review) and result.reply.verdict == "PASS"):
                return self._record_failed_review(batch, result, Role.REVIEW_FIX, Role.DEVELOP)
            batch = mark_feedback_answered(batch, Role.REVIEW_FIX)
            batch = batch.with_evidence(fix_review=result.reply).with_signature(Role.REVIEW_FIX, result.actor)
        return [self._store.save_batch(batch, State.TESTING)]

    def _write_coverage_tests(self, batch: Batch) -> list[Batch]:
        # If a predecessor has failed, the merge train would restart `batch` and discard the new tests.
        if not self._branch.get_snapshot().fix_digests.issuperset(batch.predecessor_digests):
            return [self._failure_handler.restart_stacked_batch(batch)]
        return self._coverage_test_writer.write_tests(batch)

    def _decline_issues(self, batch: Batch, reasons_by_key: Mapping[str, str]) -> list[Batch]:
        declined_batch = batch.select_issues(
            replace(
                issue, reason=reasons_by_key[issue.key] or "Analyst and reviewer agree that it should not be fixed."
            )
            for issue in batch.issues
            if issue.key in reasons_by_key
        )
        self._store.save_batch(declined_batch, State.DECLINED, reason_code=ReasonCode.DECLINED)
        self._progress.print_message(f"DECLINED {describe_issues(declined_batch.issues)}")
        return _remove_issues(batch, reasons_by_key)

    def _request_review(self, role: Role, batch: Batch, issues: Sequence[Issue], commit: str) -> AgentResult:
        result = self._invoke_read_only_agent(role, batch, issues, commit)
        # An invalid reply is not a failure of `batch`, so the call is retried once.
        return self._invoke_read_only_agent(role, batch, issues, commit) if result.failure else result

    def _record_failed_review(self, batch: Batch, result: AgentResult, role: Role, author_role: Role) -> list[Batch]:
        """Return `batch` to `author_role`, or only to the reviewer in `role` if `result` has no verdict."""
        review = result.reply
        if not isinstance(review, Review):
            failure = Failure(f"The reviewer gave no verdict. {result.failure}")
            return self._failure_handler.record_failure(batch, failure, AGENT_ERROR, role)
        failure = Failure(review.reason, frozenset(review.keys), suggestions=tuple(review.suggestions))
        return self._failure_handler.record_failure(mark_feedback_answered(batch, role), failure, role, author_role)

    def _invoke_read_only_agent(self, role: Role, batch: Batch, issues: Sequence[Issue], commit: str) -> AgentResult:
        with self._edit_steps.acquire_worktree(commit) as worktree:
            located_issues = self._locator.locate_issues(commit, issues)
            return self._invoker.invoke_agent(role, batch, located_issues, worktree, commit)


def _require_characterization(batch: Batch, keys: Collection[str]) -> Batch:
    """Set `tdd` in the analyses of `keys`. A stricter plan needs neither a new analysis nor another review."""
    changes = {"tdd": True, "tdd_reason": "The reviewer of the analysis requires tests."}
    issues = (
        replace(issue, analysis=issue.analysis | changes)
        if issue.key in keys and issue.analysis and not issue.analysis.get("tdd")
        else issue
        for issue in batch.issues
    )
    return replace(batch, issues=tuple(issues))


def _remove_issues(batch: Batch, keys: Collection[str]) -> list[Batch]:
    """Return a list of `batch` without the issues in `keys`, or an empty list if no issue remains."""
    issues = tuple(issue for issue in batch.issues if issue.key not in keys)
    return [replace(batch, issues=issues)] if issues else []
