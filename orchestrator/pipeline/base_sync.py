"""Updates stored patches for the current base: marks merged patches, requeues conflicts, re-verifies the rest."""

from dataclasses import dataclass, replace

from orchestrator.checks.rescan import normalize_rule_key
from orchestrator.domain.batches import Batch, Failure
from orchestrator.domain.issues import OPEN_PATCH, State
from orchestrator.errors import UsageError
from orchestrator.git.clone import Clone
from orchestrator.git.command import Git
from orchestrator.git.rebase import rebase_batches
from orchestrator.git.repository import Repository
from orchestrator.pipeline.failure_handler import FailureHandler
from orchestrator.pipeline.integration_branch import IntegrationBranch
from orchestrator.pipeline.run_store import RunStore
from orchestrator.verification.check_runner import CheckRunner
from orchestrator.verification.rescanner import Rescanner
from orchestrator.verification.suite_verifier import SuiteVerifier
from orchestrator.workspace.progress import Progress, describe_issues

_CONFLICT_REASON = "The lines that its patch modifies have changed, so a new fix is required."


@dataclass
class BaseSync:
    _project_name: str
    _repository: Repository
    _clone: Clone
    _branch: IntegrationBranch
    _check_runner: CheckRunner
    _suite_verifier: SuiteVerifier
    _rescanner: Rescanner
    _failure_handler: FailureHandler
    _store: RunStore
    _progress: Progress

    def sync_patches(self, reverted_batches: list[Batch]) -> None:
        """Rebase and verify the stored patches. `reverted_batches` are those that `track_base` found reverted."""
        for batch in reverted_batches:
            self._progress.track_issues(batch.issues)
            self._progress.print_message(f"reverted {describe_issues(batch.issues)}: the base no longer has the fix")
        self._rebase_patches(self._branch.get_snapshot().base_commit)
        self._rebuild_branch()
        self._close_obsolete_reverts()
        self._verify_head()

    def _rebase_patches(self, base_commit: str) -> None:
        """Mark any member's merged batches as MERGED. Rebase the owner's other batches, and set them to TESTING."""
        owner = self._store.owner
        stored_batches = self._store.find_batches(OPEN_PATCH | {State.TESTING}, self._project_name, any_owner=True)
        stored_batches = [batch for batch in stored_batches if batch.owner == owner or batch.state in OPEN_PATCH]
        rebase_result = rebase_batches(self._clone, stored_batches, base_commit)
        self._require_same_branch(
            [batch for batch in rebase_result.conflicting_batches if batch.owner == owner], base_commit
        )
        # A patch also changes on the same base, when an earlier patch to its file is rejected.
        verified_patches = {batch.id: (batch.base, batch.patch) for batch in stored_batches}
        outdated_batches = [
            batch
            for batch in rebase_result.open_batches
            if batch.owner == owner and verified_patches[batch.id] != (base_commit, batch.patch)
        ]
        if outdated_batches:
            # Raises while the base's tests fail, which leaves the patches unchanged and available to `apply`.
            self._check_runner.select_suites({path for batch in outdated_batches for path in batch.paths})
        merged_batches = [batch for batch in rebase_result.merged_batches if batch.sequence]
        unverified_batches = [batch for batch in rebase_result.merged_batches if not batch.sequence]
        conflicting_batches = [
            batch for batch in (*rebase_result.conflicting_batches, *unverified_batches) if batch.owner == owner
        ]

        def save_renames(batch: Batch) -> Batch:
            return replace(self._store.save_renames(batch, rebase_result.renames.get(batch.id)), base=base_commit)

        # One transaction, because the patches to a file depend on each other.
        with self._store.begin_transaction():
            for batch in merged_batches:
                self._store.save_batch(save_renames(batch), State.MERGED, reason=None)
            for batch in outdated_batches:
                self._store.save_batch(save_renames(batch), State.TESTING)
            for batch in conflicting_batches:
                self._store.requeue_batch(save_renames(batch), _CONFLICT_REASON)
        for label, batches in (("MERGED", merged_batches), ("conflict", conflicting_batches)):
            for batch in batches:
                self._progress.print_message(f"{label:<8} {describe_issues(batch.issues)}")

    def _require_same_branch(self, conflicting_batches: list[Batch], base_commit: str) -> None:
        """Raise if a branch switch caused `conflicting_batches`, so that their patches are not discarded.

        Without a remote, the base is the checked-out branch.
        """
        checkout = self._repository.checkout
        if checkout is None or self._repository.branch is not None or self._repository.url != str(checkout):
            return
        for old_base_commit in {batch.base for batch in conflicting_batches if batch.base}:
            # After a reset, or once a trial branch is deleted, there is no branch to switch back to.
            options = ("--count=1", "--format=%(refname:short)", "--contains", old_base_commit)
            branch = Git(checkout).run_optional("for-each-ref", *options, "refs/heads")
            if branch and not self._clone.is_ancestor(old_base_commit, base_commit):
                raise UsageError(
                    f"The patches of {self._project_name} were made on the branch {branch}, and conflict with the one "
                    "that is checked out. Check out {branch}, or set REPO_BRANCH to the base branch."
                )

    def _rebuild_branch(self) -> None:
        conflicting_batches = self._branch.rebuild_head(self._store.find_batches(OPEN_PATCH, self._project_name))
        self._failure_handler.requeue_conflicts(conflicting_batches)

    def _close_obsolete_reverts(self) -> None:
        """Close reverted issues that the scanner no longer reports, such as a restored import that is now used."""
        pending_batches = self._store.find_batches([State.TESTING], self._project_name)
        reverted_batches = [batch for batch in pending_batches if batch.evidence.is_reverted and batch.rescanned]
        scan = self._rescanner.get_scan(self._branch.get_snapshot().head_commit) if reverted_batches else None
        for batch in reverted_batches:
            if scan and not any(
                scan.count_findings((normalize_rule_key(issue.rule), issue.path)) for issue in batch.issues
            ):
                reason = "The base has reverted its fix, but the scanner no longer reports it."
                with self._store.begin_transaction():
                    self._store.transition_issues(self._store.requeue_batch(batch, reason), State.CLOSED)

    def _verify_head(self) -> None:
        """Test the head commit, because a rejection may remove code that a patch to another file needs.

        On failure all open patches return to TESTING, so that a merge train finds the dependent patch.
        """
        if self._branch.has_head_passed():
            return
        snapshot = self._branch.get_snapshot()
        verification_result = self._suite_verifier.verify_batches(
            snapshot.base_commit, snapshot.head_commit, [], landed_changes=snapshot.allowed_changes
        )
        if not isinstance(verification_result, Failure):
            self._branch.mark_head_passed()
            return
        with self._store.begin_transaction():
            for batch in self._store.find_batches(OPEN_PATCH, self._project_name):
                self._store.save_batch(batch, State.TESTING)
        self._rebuild_branch()
