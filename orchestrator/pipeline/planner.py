"""Resumes a project's started batches, and packs its claimed issues into new batches."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.agents import Fixer
from orchestrator.domain.batches import Batch, generate_batch_id
from orchestrator.domain.issues import IN_PROGRESS, Issue, Reason, ReasonCode, State
from orchestrator.domain.packing import pack_issues
from orchestrator.domain.steps import Step, get_next_step
from orchestrator.errors import UsageError
from orchestrator.pipeline.failure_handler import FailureHandler
from orchestrator.pipeline.integration_branch import BranchSnapshot
from orchestrator.pipeline.issue_locator import IssueLocator
from orchestrator.pipeline.run_store import RunStore
from orchestrator.workspace.progress import Progress
from orchestrator.workspace.worktree_pool import WorktreePool

# If no issue is found and this many files are missing, the settings name the wrong repository.
_MIN_MISSING_FILES_FOR_ERROR = 20


@dataclass(frozen=True, slots=True)
class Plan:
    batches: list[Batch]
    blocked_issues: dict[Reason, list[Issue]]  # issues that cannot be fixed in the base, keyed by reason
    issues_needing_model: list[Issue]  # issues that no fixer supports, if no agent is configured


@dataclass
class Planner:
    _project_name: str
    _get_snapshot: Callable[[], BranchSnapshot]
    _locator: IssueLocator
    _worktree_pool: WorktreePool
    _fixers: Mapping[str, Fixer]
    _failure_handler: FailureHandler
    _store: RunStore
    _progress: Progress
    _has_model: bool
    _max_batch_size: int

    def resume_batches(self, selected_keys: set[str]) -> list[Batch]:
        """Return the in-progress batches of `selected_keys`, and all VERIFY batches, which the head commit needs."""
        batches = [
            batch
            for batch in self._store.find_batches(IN_PROGRESS, self._project_name)
            if get_next_step(batch) is Step.VERIFY or not selected_keys.isdisjoint(batch.keys)
        ]
        unfixable_reasons = self._locator.resolve_base_lines(issue for batch in batches for issue in batch.issues)
        resumed_batches = []
        for batch in batches:
            if get_next_step(batch) is Step.VERIFY or unfixable_reasons.keys().isdisjoint(batch.keys):
                resumed_batches.append(batch)
            else:
                self._store.requeue_batch(batch, "The code has changed since the batch started.")
        return resumed_batches

    def plan_claimed_issues(self, selected_keys: set[str]) -> Plan:
        """Plan the issues in `selected_keys` that have no batch, and store the unfixable issues as BLOCKED."""
        issues = self._store.find_unfinished_issues(self._project_name)
        issues = [issue for issue in issues if issue.key in selected_keys and not issue.batch_id]
        # An in-progress issue with no batch was started in another workspace, or imported from a legacy sheet.
        orphaned_issues = [issue for issue in issues if issue.state is not State.CLAIMED]
        issues = [issue for issue in issues if issue.state is State.CLAIMED]
        issues += self._store.detach_issues(
            orphaned_issues, State.CLAIMED, "Its work in progress is not in this workspace."
        )
        plan = self.create_plan([issue for issue in issues if self._failure_handler.lock_files_or_defer(issue)])
        for reason, blocked_issues in plan.blocked_issues.items():
            self._store.detach_issues(blocked_issues, State.BLOCKED, reason.text, reason.code)
            suffix = f" and {len(blocked_issues) - 1} more" if blocked_issues[1:] else ""
            self._progress.print_message(f"BLOCKED  {blocked_issues[0].key}{suffix}: {reason.text}")
        return plan

    def create_plan(self, issues: Sequence[Issue]) -> Plan:
        """Return the plan for `issues` without changing any issue, so that a dry run can print it."""
        unfixable_reasons = self._locator.resolve_base_lines(issues)
        located_issues = [issue for issue in issues if issue.key not in unfixable_reasons]
        blocked_issues = defaultdict(list)
        for issue in issues:
            if issue.key in unfixable_reasons:
                blocked_issues[unfixable_reasons[issue.key]].append(issue)
        missing_file_count = sum(reason.code is not ReasonCode.GENERATED for reason in blocked_issues)
        if not located_issues and missing_file_count >= _MIN_MISSING_FILES_FOR_ERROR:
            raise UsageError(
                f"None of the issues of {self._project_name}, such as the one in {issues[0].path}, can be found in its "
                f"repository. Check REPO_PATH and REPO_BRANCH, in .env or projects/{self._project_name}.env."
            )
        fixer_names = self._assign_fixers(located_issues)
        fixable_issues = [issue for issue in located_issues if self._has_model or issue.key in fixer_names]
        issues_needing_model = [
            issue for issue in located_issues if not self._has_model and issue.key not in fixer_names
        ]
        return Plan(self._create_batches(fixable_issues, fixer_names), blocked_issues, issues_needing_model)

    def _assign_fixers(self, issues: Sequence[Issue]) -> dict[str, str]:
        """Return, by issue key, the name of the first fixer that supports the issue."""
        # A fixer would repeat its failed fix, so a retry uses the model. Without a model, it runs the fixer again.
        candidate_issues = [issue for issue in issues if not (issue.rejections or (self._has_model and issue.feedback))]
        fixer_names: dict[str, str] = {}
        if candidate_issues and self._fixers:
            head_commit = self._get_snapshot().head_commit
            candidate_issues = self._locator.locate_issues(head_commit, candidate_issues)
            with self._worktree_pool.acquire_worktree(head_commit) as worktree:
                for fixer_name, fixer in self._fixers.items():
                    unassigned_issues = [issue for issue in candidate_issues if issue.key not in fixer_names]
                    fixer_names |= dict.fromkeys(fixer.find_fixable_keys(worktree, unassigned_issues), fixer_name)
            self._store.save_fixer_support(self._project_name, candidate_issues, fixer_names)
        return fixer_names

    def _create_batches(self, issues: Iterable[Issue], fixer_names: Mapping[str, str]) -> list[Batch]:
        """Pack `issues` into batches, fixer batches first. The issues of a batch have the same fixer and ticket."""
        groups: dict[tuple[str | None, str | None], list[Issue]] = defaultdict(list)
        for issue in issues:
            groups[fixer_names.get(issue.key), issue.ticket].append(issue)
        return [
            Batch(
                id=generate_batch_id(),
                project=self._project_name,
                owner=self._store.owner,
                state=State.CLAIMED,
                issues=batch_issues,
                fixer=fixer_name,
                ticket=ticket,
            )
            for (fixer_name, ticket), group in sorted(groups.items(), key=lambda item: item[0][0] is None)
            for batch_issues in pack_issues(group, self._max_batch_size)
        ]
