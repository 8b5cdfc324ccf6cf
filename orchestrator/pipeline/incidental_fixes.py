"""Finds issues that a patch for other issues has also fixed, so that they need no agent call."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.checks.rescan import ScanComparison
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import Issue, State
from orchestrator.errors import ServiceUnavailableError
from orchestrator.git.clone import Clone
from orchestrator.pipeline.issue_locator import IssueLocator
from orchestrator.pipeline.run_store import RunStore
from orchestrator.store.issue_queries import IssueFilter


@dataclass
class IncidentalFixFinder:
    _clone: Clone
    _locator: IssueLocator
    _store: RunStore

    def claim_fixed_issues(
        self, comparison: ScanComparison | None, head_commit: str, patched_commit: str, batches: Sequence[Batch]
    ) -> list[Issue]:
        """Claim and return the other issues that `batches` fix. `patched_commit` is `head_commit` plus `batches`."""
        new_paths = {path for batch in batches if not batch.sequence for path in batch.paths}
        if comparison is None or not (paths := comparison.find_paths_with_extra_fixes() & new_paths):
            return []
        candidate_issues = self._store.find_unpatched_issues(batches[0].project, paths)
        unfixable_reasons = self._locator.resolve_base_lines(candidate_issues)
        scan_before = comparison.scan_before
        reported_issues = [
            issue
            for issue in self._locator.locate_issues(head_commit, candidate_issues)
            if issue.key not in unfixable_reasons and scan_before.has_finding_at_issue_line(issue)
        ]
        fixed_keys = {
            issue.key
            for issue in comparison.find_incidentally_fixed_issues(
                self._locator.locate_issues(patched_commit, reported_issues)
            )
        }
        # The finding count may have decreased for another finding, so the patch must also change the flagged code.
        target_issues = [issue for batch in batches for issue in batch.issues if issue.path in paths]
        target_issues = self._locator.locate_issues(head_commit, target_issues)
        target_issues += [issue for issue in reported_issues if issue.key in fixed_keys]
        old_files, new_files = self._clone.read_files(head_commit, paths), self._clone.read_files(patched_commit, paths)
        for failure in comparison.find_wrong_line_fixes(target_issues, old_files, new_files):
            fixed_keys -= failure.keys
        return self._claim_issues([issue for issue in candidate_issues if issue.key in fixed_keys])

    def _claim_issues(self, issues: list[Issue]) -> list[Issue]:
        claimed_issues = [issue for issue in issues if issue.state is State.CLAIMED]
        if started_issues := [issue for issue in issues if issue.state is State.DEVELOPING]:
            claimed_issues += self._store.detach_issues(started_issues, State.CLAIMED, "Another patch has fixed it.")
        if waiting_keys := [issue.key for issue in issues if issue.state is State.WAITING]:
            with suppress(ServiceUnavailableError):  # The first intake after the merge closes unclaimed issues.
                claimed_issues += self._store.claim_issues(IssueFilter(keys=waiting_keys), None)
        return claimed_issues
