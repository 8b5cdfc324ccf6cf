"""Runs a project's suites and quick check."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from filelock import FileLock

from orchestrator.checks.suite import Coverage, Suite, SuiteResult, discovery, merge_results
from orchestrator.checks.suite.discovery import SuiteSpec
from orchestrator.checks.suite.selection import SuiteSelector
from orchestrator.errors import SonarError
from orchestrator.git.worktree import Worktree
from orchestrator.process import ProcessResult
from orchestrator.verification.check_worktrees import SCAN_LOCK_NAME, CheckWorktrees, RecordUsage
from orchestrator.verification.suite_runner import SuiteRunner
from orchestrator.workspace.progress import Progress
from orchestrator.workspace.project import Project

_DEFAULT_WORKTREE_NAME = "tests"


@dataclass(frozen=True, slots=True)
class SuiteSelection:
    runners: list[SuiteRunner]
    untested_paths: list[str]  # changed paths that no detected suite can cover


class CheckRunner:
    def __init__(self, project: Project, base_commit: str, progress: Progress, record_usage: RecordUsage) -> None:
        clone, repository = project.clone, project.repository
        self._settings = project.settings
        self._sandbox = project.sandbox
        self._default_suite = project.suite
        self._subdirectory = repository.subdirectory
        self._cache_directory = clone.directory
        self._base_commit = base_commit
        self._print_message = progress.print_message
        self._worktrees = CheckWorktrees(project, base_commit, progress, record_usage)
        self._runners: dict[SuiteSpec | None, SuiteRunner] = {}

    @cached_property
    def suite_specs(self) -> list[SuiteSpec]:
        """The detected suites. Empty if TEST_COMMAND is set, which is assumed to cover every file."""
        if self._settings.test_command:
            return []
        with self._worktrees.acquire_worktree(
            _DEFAULT_WORKTREE_NAME, self._base_commit, "detecting test suites"
        ) as worktree:
            tracked_paths = worktree.list_tracked_paths()
            return discovery.discover_suites(worktree.root, self._subdirectory, tracked_paths)

    def get_runner(self, spec: SuiteSpec | None) -> SuiteRunner:
        """Return the runner of `spec`; None selects TEST_COMMAND or the default suite.

        Suites with the same set-up share a worktree.
        """
        spec = None if spec is None or spec.is_default else spec
        if spec not in self._runners:
            suite, worktree_name = self._default_suite, _DEFAULT_WORKTREE_NAME
            if spec:
                suite = Suite(self._settings, self._sandbox, spec)
                with self._worktrees.acquire_worktree(
                    _DEFAULT_WORKTREE_NAME, self._base_commit, "detecting test suites"
                ) as worktree:
                    if (setup_id := suite.get_setup_id(worktree)) != self._default_suite.get_setup_id(worktree):
                        worktree_name = f"{_DEFAULT_WORKTREE_NAME}-{setup_id}"
            self._runners[spec] = SuiteRunner(
                suite, self._worktrees, worktree_name, self._base_commit, self._cache_directory, self._print_message
            )
        return self._runners[spec]

    def select_suites(self, paths: Collection[str]) -> SuiteSelection:
        """Return the suites that cover `paths`, with baselines recorded. Raise if a suite cannot verify a patch."""
        specs, untested_paths = self._selector.select_suites(paths) if self.suite_specs else ([], [])
        runners = [self.get_runner(spec) for spec in specs if not self.is_run_by_enclosing_suite(spec, specs)]
        runners = runners or [self.get_runner(None)]
        for runner in runners:
            runner.get_baseline()
        # A detected Python suite always loads the import hooks. TEST_COMMAND and make may bypass them.
        if not specs or specs[0].ecosystem is discovery.MAKE:
            runners[0].require_worktree_imports(paths)
        return SuiteSelection(runners, untested_paths)

    def is_run_by_enclosing_suite(self, spec: SuiteSpec, specs: Sequence[SuiteSpec]) -> bool:
        """Return whether an enclosing suite in `specs`, such as a workspace root, passes the tests of `spec`."""
        for other_spec in specs[: specs.index(spec)]:
            if other_spec.contains_path(spec.directory) and not self.is_run_by_enclosing_suite(other_spec, specs):
                baseline = self.get_runner(other_spec).get_baseline()
                test_files = {test_id.partition("::")[0] for test_id in baseline.passed}
                if any(
                    spec.contains_path(path) and path.endswith(spec.ecosystem.source_suffixes) for path in test_files
                ):
                    return True
        return False

    def list_baseline_coverages(self) -> list[Coverage]:
        """Return the coverage of each suite that was selected so far. Thread-safe, because it runs nothing."""
        return [runner.baseline_coverage for runner in list(self._runners.values())]

    def run_test_files(self, commit: str, paths: Sequence[str], issue_count: int) -> SuiteResult:
        """Run only the test files in `paths` on `commit`, in the suites that can load them."""
        return merge_results(
            [runner.run_test_files(commit, issue_count, paths) for runner in self._select_runners(paths)]
        )

    def loads_test_files(self, commit: str, paths: Sequence[str]) -> bool:
        return any(runner.loads_test_files(commit, paths) for runner in self._select_runners(paths))

    def run_quick_check(self, worktree: Worktree) -> ProcessResult | None:
        """Run QUICK_CHECK_COMMAND, if it is set. Thread-safe, because it uses only the caller's `worktree`."""
        if not self._settings.quick_check_command:
            return None
        # The set-up's build output must match the worktree's current files.
        self._default_suite.prepare_worktree(worktree)
        return self._sandbox.run_command(
            self._settings.quick_check_command,
            worktree=worktree.root,
            cwd=worktree.directory,
            timeout=self._settings.test_timeout,
            is_agent=False,
        )

    def require_quick_check_pass(self, base_worktree: Worktree) -> None:
        if (result := self.run_quick_check(base_worktree)) and result.exit_code:
            raise SonarError(f"QUICK_CHECK_COMMAND fails before any fix. Fix or unset it.\n{result.get_output_tail()}")

    def kill_orphan_processes(self) -> None:
        """Kill the orphan processes of a killed run. The locks protect a concurrent `apply` or `doctor`."""
        self._cache_directory.mkdir(parents=True, exist_ok=True)
        with self._worktrees.acquire_lock(), FileLock(self._cache_directory / SCAN_LOCK_NAME):
            self._sandbox.kill_orphans()

    @cached_property
    def _selector(self) -> SuiteSelector:
        return SuiteSelector(self.suite_specs, self._require_baseline, self._print_message)

    def _require_baseline(self, spec: SuiteSpec, specs: Sequence[SuiteSpec]) -> None:
        if not self.is_run_by_enclosing_suite(spec, specs):
            self.get_runner(spec).get_baseline()

    def _select_runners(self, test_paths: Sequence[str]) -> list[SuiteRunner]:
        """Return, for each of `test_paths`, the innermost suite for its language, or else the first suite."""
        selected_specs: dict[SuiteSpec | None, None] = {}
        for path in test_paths:
            specs = self._selector.select_suites([path])[0]
            specs = [
                spec for spec in specs if spec.contains_path(path) and not self.is_run_by_enclosing_suite(spec, specs)
            ]
            specs = [spec for spec in specs if spec.can_load_path(path)][::-1] or specs
            innermost_spec = max(specs, key=lambda spec: len(spec.directory), default=None)
            selected_specs[innermost_spec or next(iter(self.suite_specs), None)] = None
        return [self.get_runner(spec) for spec in selected_specs]
