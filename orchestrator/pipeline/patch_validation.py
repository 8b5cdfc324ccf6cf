"""Turns the edits in a worktree into a patch, if they pass the guard, the quick check and the style checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from orchestrator.checks import guard
from orchestrator.checks.suite import SetupError
from orchestrator.checks.suite.explain import get_log_excerpt
from orchestrator.domain.batches import Batch, Failure
from orchestrator.domain.issues import Issue, Rule
from orchestrator.git import patches
from orchestrator.git.clone import Clone
from orchestrator.git.patches import Change
from orchestrator.git.worktree import Worktree
from orchestrator.settings import Settings
from orchestrator.verification.check_runner import CheckRunner
from orchestrator.verification.project_tools import ProjectTools
from orchestrator.workspace.worktree_pool import WorktreePool

_MAX_CHANGED_FILE_BYTES = 20_000_000


class ValidPatch(NamedTuple):
    batch: Batch  # the batch with its new patch and evidence
    tree: str


class InvalidPatch(NamedTuple):
    failure: Failure
    error_kind: str  # the error kind of the check that failed


@dataclass
class PatchValidator:
    _clone: Clone
    _worktree_pool: WorktreePool
    _check_runner: CheckRunner
    _project_tools: ProjectTools
    _settings: Settings
    _rules: Mapping[str, Rule]

    @property
    def needs_setup(self) -> bool:
        return bool(self._settings.quick_check_command)

    def validate_edits(
        self, batch: Batch, issues: Sequence[Issue], worktree: Worktree, start_commit: str, head_commit: str
    ) -> ValidPatch | InvalidPatch:
        """Validate the edits since `start_commit`, which is `head_commit` with the batch's characterization tests."""
        # `extra_paths` are forced, because a source directory may have an ignored name, like `build`.
        tree = worktree.create_snapshot(forced_paths=batch.extra_paths)
        raw_changes = self._clone.get_changes(start_commit, tree)
        changes = [guard.restore_file_format(change, issues) for change in raw_changes]
        restored_changes = [
            change for change, raw_change in zip(changes, raw_changes, strict=True) if change != raw_change
        ]
        if restored_changes:
            for change in restored_changes:
                worktree.write_change(change)
            tree = worktree.create_snapshot()
            changes = self._clone.get_changes(start_commit, tree)
        if failures := _find_oversized_files(changes):
            return InvalidPatch(Failure.merge_all(failures), "guard")
        tree, formatters, formatted_paths = self._project_tools.format_worktree(worktree, tree, changes)
        changes = self._clone.get_changes(start_commit, tree) if formatted_paths else changes
        paths = [change.path for change in changes]

        inspection = guard.inspect_fix(changes, self._get_scope(batch, issues))
        if failures := inspection.failures:
            if batch.evidence.summary and not batch.flagged_paths <= {*paths}:
                failures.append(Failure(f"Summary of the fix: {batch.evidence.summary[:600]}"))
            return InvalidPatch(Failure.merge_all(failures), "guard")
        if failure := self._run_quick_check(worktree, paths, head_commit):
            return InvalidPatch(failure, "quick_check")
        style_checks = self._project_tools.check_style(worktree, tree, paths, head_commit)
        if isinstance(style_checks, Failure):
            return InvalidPatch(style_checks, "style")

        characterization = batch.evidence.pinning
        if characterization and not {*characterization.paths}.isdisjoint(paths):
            characterization = characterization.with_changes(expectations_changed=True)
        batch = batch.with_evidence(
            lines={issue.key: issue.line for issue in issues},
            restored=[change.path for change in restored_changes],
            test_changes=inspection.test_changes,
            renamed_files=inspection.renamed_files,
            unparsed_paths=inspection.unparsed_paths,
            formatters=formatters,
            formatted=formatted_paths,
            style_checks=style_checks,
            quick_check=self._settings.quick_check_command,
            pinning=characterization,
        )
        patch = self._clone.create_patch(head_commit, tree)
        all_paths = tuple(sorted({*paths, *batch.characterization_paths}))
        return ValidPatch(replace(batch, patch=patch, paths=all_paths, digest=patches.compute_digest(patch)), tree)

    def validate_tests(
        self, worktree: Worktree, declared_paths: Sequence[str], head_commit: str
    ) -> tuple[str, InvalidPatch | None]:
        """Format and validate the characterization tests in `worktree`. Return their tree, and any failure."""
        tree = worktree.create_snapshot(forced_paths=declared_paths)
        changes = self._clone.get_changes(head_commit, tree)
        tree, _, formatted_paths = self._project_tools.format_worktree(worktree, tree, changes)
        changes = self._clone.get_changes(head_commit, tree) if formatted_paths else changes
        if failures := guard.inspect_characterization_tests(changes, declared_paths):
            return tree, InvalidPatch(Failure.merge_all(failures), "guard")
        failure = self._project_tools.check_new_tests(worktree, tree, [change.path for change in changes], head_commit)
        return tree, InvalidPatch(failure, "style") if failure else None

    def _get_scope(self, batch: Batch, issues: Sequence[Issue]) -> guard.Scope:
        settings = self._settings
        commands = (settings.setup_command, settings.quick_check_command, settings.test_command, settings.scan_command)
        return guard.Scope(
            issues=issues,
            analyses=batch.analyses,
            characterization_paths=batch.characterization_paths,
            rules=self._rules,
            commands=[command for command in commands if command],
        )

    def _run_quick_check(self, worktree: Worktree, paths: Sequence[str], head_commit: str) -> Failure | None:
        try:
            result = self._check_runner.run_quick_check(worktree)
        except SetupError as error:
            self._worktree_pool.prepare_worktree(worktree, head_commit)  # Raises if the set-up fails on the head too.
            return Failure(f"The project's setup fails only with the patch applied. {error}")
        if result is None or not result.exit_code:
            return None
        output = get_log_excerpt(result.get_output_tail(20_000).replace(f"{worktree.root}/", ""))
        reason = f"QUICK_CHECK_COMMAND {'timed out' if result.timed_out else 'failed'}:\n{output}"
        return Failure(reason).with_mentioned_paths(paths)


def _find_oversized_files(changes: Sequence[Change]) -> list[Failure]:
    return [
        Failure(f"{change.path} is larger than the 20 MB that a patch may change.", paths=frozenset([change.path]))
        for change in changes
        if len(change.after or b"") > _MAX_CHANGED_FILE_BYTES
    ]
