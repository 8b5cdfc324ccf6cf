"""Invokes an agent: checks the budget, records the cost, and verifies that a read-only role changed nothing."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.agents import Agent, AgentResult, ContextProvider, Role, Task, write_history
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import Issue, Rule
from orchestrator.errors import SonarError, UsageError
from orchestrator.git.worktree import Worktree
from orchestrator.pipeline.budget import Budget
from orchestrator.pipeline.repair import collect_feedback, find_unanswered_checks
from orchestrator.pipeline.run_store import RunStore
from orchestrator.redaction import redact, redact_json
from orchestrator.store.history import UsageRecord
from orchestrator.store.transitions import get_attempt_number
from orchestrator.verification.coverage_tracker import CoverageTracker
from orchestrator.workspace.progress import Progress, describe_issues

# This number of consecutive calls without a valid reply indicates an agent failure that is not specific to an issue.
_MAX_CONSECUTIVE_FAILURES = 50
_ROLES_WITH_COVERAGE = (Role.ANALYZE, Role.REVIEW_ANALYSIS, Role.CHARACTERIZE)
_IDENTIFIER_FIELDS = ("key", "keys", "files", "tests", "tdd_keys", "decision", "verdict")


@dataclass
class AgentInvoker:
    _agent: Agent | None
    _budget: Budget
    _store: RunStore
    _progress: Progress
    _rules: Mapping[str, Rule]
    _context_provider: ContextProvider
    _coverage_tracker: CoverageTracker
    _get_history_directory: Callable[[str], Path] | None  # called with an issue key; None without DEBUG_MODE
    _lock: threading.Lock = field(default_factory=threading.Lock)  # guards the two fields below
    _consecutive_failures: int = 0
    _has_registered_secrets: bool = False

    @property
    def has_shell(self) -> bool:
        return self._agent is not None and self._agent.has_shell

    def invoke_agent(
        self,
        role: Role,
        batch: Batch,
        issues: list[Issue],
        worktree: Worktree,
        commit: str,
        previous_patch: bytes = b"",
        *,
        unexecuted_changes: str = "",
    ) -> AgentResult:
        """Run the agent in `role`. The lines of `issues` refer to `worktree`: `commit` with `previous_patch`."""
        if self._agent is None:
            raise UsageError(f"{batch.keys[0]} was started by a model and needs one to continue. Set AGENT_CLI.")
        self._register_flagged_secrets(batch.project, worktree)
        task = self._create_task(role, batch, issues, worktree, previous_patch)
        task = self._context_provider.add_context(task, batch, commit)
        if role in _ROLES_WITH_COVERAGE:
            task = replace(task, flagged_line_states=self._coverage_tracker.classify_flagged_lines(commit, issues))
        if unexecuted_changes:
            feedback = [*task.feedback, *filter(None, [batch.evidence.coverage_tests.feedback])]
            task = replace(task, unexecuted_changes=unexecuted_changes, feedback=feedback)
        with self._progress.track_activity(role.replace("_", " "), describe_issues(issues)):
            result = _redact_result(self._agent.run_task(task))
        self._record_result(task, batch, result)
        if result.fatal_error:
            raise result.fatal_error
        if not (role.may_edit or result.failure or worktree.matches_commit(commit)):
            message = f"The {role} role is read-only, but it changed the worktree. Its reply was discarded."
            result = replace(result, reply=None, failure=message)
        with self._lock:
            self._consecutive_failures = self._consecutive_failures + 1 if result.failure else 0
            if self._consecutive_failures >= _MAX_CONSECUTIVE_FAILURES:
                raise SonarError(
                    f"The agent failed repeatedly. Test it with `sonar doctor`. Last failure: {result.failure}"
                )
        return result

    def _register_flagged_secrets(self, project_name: str, worktree: Worktree) -> None:
        """Register the flagged secrets in `worktree` for redaction, once per invoker.

        The checkout may be absent or on another branch, and an intake may have run since the store was opened.
        """
        with self._lock:
            if not self._has_registered_secrets:
                self._store.register_flagged_secrets(project_name, worktree.root)
                self._has_registered_secrets = True

    def _create_task(
        self, role: Role, batch: Batch, issues: list[Issue], worktree: Worktree, previous_patch: bytes
    ) -> Task:
        is_fix_review = role is Role.REVIEW_FIX
        failure_feedback = collect_feedback(batch, role, issues)
        # A failure that names no issue consumes no attempt, but its repair is not a first attempt.
        min_attempt = 2 if find_unanswered_checks(batch, role) else 1
        rejection_feedback = (rejection.text for issue in issues for rejection in issue.rejections)
        return Task(
            role=role,
            worktree=worktree,
            issues=issues,
            rules={issue.rule: self._rules[issue.rule] for issue in issues if issue.rule in self._rules},
            attempt=max(min_attempt, *map(get_attempt_number, issues)),
            feedback=list(dict.fromkeys([*rejection_feedback, *failure_feedback])),
            feedback_keys=failure_feedback,
            previous_patch=previous_patch,
            analyses=replace(batch, issues=tuple(issues)).analyses,
            characterization_paths=batch.characterization_paths,
            patch=batch.patch if is_fix_review else None,
            summary=batch.evidence.summary if is_fix_review or previous_patch else "",
            budget_usd=self._budget.get_remaining_usd(),
        )

    def _record_result(self, task: Task, batch: Batch, result: AgentResult) -> None:
        usage = UsageRecord(
            project=batch.project,
            owner=batch.owner,
            kind=task.role,
            issues=len(task.issues),
            seconds=result.duration_seconds,
            cost_usd=result.cost_usd,
            prompt_bytes=result.prompt_bytes,
        )
        self._budget.record_usage(usage, is_metered=result.is_metered)
        self._progress.record_agent_run(result.cost_usd)
        if self._get_history_directory:
            for issue in task.issues:
                write_history(self._get_history_directory(issue.key), task, result)


def _redact_result(result: AgentResult) -> AgentResult:
    """Redact `result` before it is stored, because a later process may not know a secret that the agent has read."""
    reply = result.reply and type(result.reply).model_validate(
        redact_json(result.reply.model_dump(), except_keys=_IDENTIFIER_FIELDS)
    )
    return replace(result, reply=reply, failure=result.failure and redact(result.failure))
