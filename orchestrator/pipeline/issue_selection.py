"""Selects and claims the issues of a run: started issues first, then by severity, up to its limit."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from orchestrator.domain.issues import IN_PROGRESS, Issue, State
from orchestrator.errors import ServiceUnavailableError
from orchestrator.pipeline.planner import Plan
from orchestrator.pipeline.run_store import RunStore
from orchestrator.store.database import split_into_chunks
from orchestrator.store.issue_queries import IssueFilter

_PLANNED_ISSUE_COUNT = 500  # the number of issues that the fixers examine at a time


@dataclass(kw_only=True)
class IssueSelector:
    store: RunStore
    issue_filter: IssueFilter
    limit: int | None
    claim_waiting: bool
    has_model: Callable[[str], bool]  # takes a project name
    create_plan: Callable[[str, Sequence[Issue]], Plan]
    print_message: Callable[[str], None]
    # The issues that the limit did not count, because they need a model and none is configured.
    skipped_issues: list[Issue] = field(default_factory=list, init=False)

    def claim_keys(self) -> set[str]:
        """Return the keys to process, after claiming those that are waiting."""
        if self._counts_only_fixable_issues():
            issues = self.preview_issues()
            for keys in split_into_chunks([issue.key for issue in issues if issue.state is State.WAITING]):
                self._claim_issues(replace(self.issue_filter, keys=keys), None)
            return {issue.key for issue in issues}
        owned_keys = self._list_owned_keys()
        # A claimed issue may no longer match the filter, as with `--state WAITING`.
        claimed_issues = self._claim_issues(self.issue_filter, self._get_claim_limit()) if self.claim_waiting else []
        return {*owned_keys, *(issue.key for issue in claimed_issues)}

    def preview_issues(self) -> list[Issue]:
        """Return the issues to process, without claiming any."""
        counts_only_fixable_issues = self._counts_only_fixable_issues()
        issues = self.store.get_issues(self._list_owned_keys(is_limited=not counts_only_fixable_issues))
        if self.claim_waiting:
            claim_limit = None if counts_only_fixable_issues else self._get_claim_limit()
            issues += self.store.find_claimable_issues(self.issue_filter, claim_limit)
        return self._select_fixable_issues(issues) if counts_only_fixable_issues else issues

    def _counts_only_fixable_issues(self) -> bool:
        return self.limit is not None and not all(map(self.has_model, self.store.list_projects(self.issue_filter)))

    def _select_fixable_issues(self, issues: Sequence[Issue]) -> list[Issue]:
        """Return the first `limit` of `issues` that a run can fix. The fixers examine no more issues than necessary."""
        unplanned_issues = defaultdict(list)  # by project
        for issue in issues:
            if issue.state not in IN_PROGRESS and not self.has_model(issue.project):
                unplanned_issues[issue.project].append(issue)
        undecided_keys = {issue.key for project_issues in unplanned_issues.values() for issue in project_issues}
        unfixable_keys: set[str] = set()
        model_keys: set[str] = set()

        def is_fixable(issue: Issue) -> bool:
            if issue.key in undecided_keys:
                chunk = unplanned_issues[issue.project][:_PLANNED_ISSUE_COUNT]
                del unplanned_issues[issue.project][:_PLANNED_ISSUE_COUNT]
                plan, keys = self.create_plan(issue.project, chunk), {chunk_issue.key for chunk_issue in chunk}
                undecided_keys.difference_update(keys)
                unfixable_keys.update(keys.difference(*(batch.keys for batch in plan.batches)))
                model_keys.update(model_issue.key for model_issue in plan.issues_needing_model)
            if issue.key in model_keys:
                self.skipped_issues.append(issue)
            return issue.key not in unfixable_keys

        return list(islice(filter(is_fixable, issues), self.limit))

    def _list_owned_keys(self, *, is_limited: bool = True) -> list[str]:
        rows = self.store.read_unfinished_rows(self.issue_filter, "key", "state", "rank")
        priorities = {key: (state not in IN_PROGRESS, rank) for key, state, rank in rows}
        return sorted(priorities, key=priorities.__getitem__)[: self.limit if is_limited else None]

    def _get_claim_limit(self) -> int | None:
        return None if self.limit is None else self.limit - len(self._list_owned_keys())

    def _claim_issues(self, issue_filter: IssueFilter, limit: int | None) -> list[Issue]:
        try:
            return [] if limit == 0 else self.store.claim_issues(issue_filter, limit)
        except ServiceUnavailableError as error:
            if not self._list_owned_keys():
                raise
            self.print_message(f"Continuing with the issues that are already claimed. {error}")
            return []
