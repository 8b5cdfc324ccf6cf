"""Runs one suite on commits, and owns its stored baseline."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.checks.suite import Baseline, Coverage, SetupError, Suite, SuiteResult, canary
from orchestrator.checks.suite.replacements import adjust_baseline
from orchestrator.domain.allowed_changes import NO_ALLOWED_CHANGES, AllowedChanges
from orchestrator.errors import ServiceUnavailableError, UsageError
from orchestrator.git.integrity import remove_path
from orchestrator.git.worktree import Worktree
from orchestrator.verification.build_store import BuildStore
from orchestrator.verification.check_worktrees import CheckWorktrees

_MAX_STORED_BASELINES = 32
_MAX_PRINTED_FAILURES = 20
_MAX_FLAKY_RERUNS = 4


class SuiteRunner:
    def __init__(
        self,
        suite: Suite,
        worktrees: CheckWorktrees,
        worktree_name: str,
        base_commit: str,
        cache_directory: Path,
        print_message: Callable[[str], None],
    ) -> None:
        self._suite = suite
        self._worktrees = worktrees
        self._worktree_name = worktree_name
        self._print_message = print_message
        self._cache_directory = cache_directory
        self._build_store = BuildStore(cache_directory)
        self._base_commit = base_commit
        self._baseline: Baseline | None = None
        self._imports_worktree = False

    @property
    def baseline_coverage(self) -> Coverage:
        """The baseline's coverage, if the baseline is loaded. Thread-safe, because it runs nothing."""
        return self._baseline.coverage if self._baseline else Coverage()

    def get_baseline(self) -> Baseline:
        """Return the stored baseline, or record a new one. The first call prints its failures."""
        if self._baseline is None:
            self._baseline = self.record_baseline(use_cache=True)
            failure_lines = self._baseline.describe_failures()
            for line in failure_lines[:_MAX_PRINTED_FAILURES]:
                self._print_message(f"Before any patch, {line}")
            if omitted_count := len(failure_lines[_MAX_PRINTED_FAILURES:]):
                self._print_message(f"... and {omitted_count:,} more. `sonar doctor tests` lists them all.")
        return self._baseline

    def record_baseline(self, *, use_cache: bool = False) -> Baseline:
        base_commit = self._base_commit
        with self._worktrees.acquire_worktree(self._worktree_name, base_commit, "baseline tests") as worktree:
            self._fingerprint = self._suite.compute_fingerprint(worktree)
            self._baseline_file = self._allocate_baseline_file(f"{base_commit}-{self._fingerprint}.json")
            self._suite.prepare_worktree(worktree)
            if use_cache:
                with suppress(OSError, ValueError):
                    return Baseline.model_validate_json(self._baseline_file.read_bytes())
            remove_path(self._baseline_file)
            with self._worktrees.record_duration("suite", 0), self._record_build(worktree):
                return self._store_baseline(self._suite.create_baseline(worktree, measure_coverage=True))

    def delete_baseline(self) -> None:
        """Delete the stored baseline, so that the next run records a new baseline."""
        remove_path(self._baseline_file)

    def run_tests(
        self, commit: str, issue_count: int, test_paths: Sequence[str] = (), *, measure_coverage: bool = False
    ) -> SuiteResult:
        """Run `test_paths`, or all tests. `measure_coverage` has an effect only if the baseline has coverage."""
        measure_coverage &= bool(self.baseline_coverage.files)
        with self._worktrees.acquire_worktree(
            self._worktree_name, commit, "characterization tests" if test_paths else "tests"
        ) as worktree:
            self._suite.prepare_worktree(worktree)
            with (
                self._worktrees.record_duration("pinning" if test_paths else "suite", issue_count),
                nullcontext() if test_paths else self._record_build(worktree),
            ):
                return self._suite.run_tests(worktree, test_paths, measure_coverage=measure_coverage)

    def find_build_archive(self, tree: str) -> Path | None:
        """Return the archived class files of a run on `tree`, if there is one. The baseline must be loaded."""
        return self._build_store.find_archive(tree, self._fingerprint)

    def compile_sources(self, commit: str, source_paths: Sequence[str]) -> None:
        """Archive the class files of `commit`. Only the tests in `source_paths` run, which are usually none."""
        with self._worktrees.acquire_worktree(self._worktree_name, commit, "build") as worktree:
            self._suite.prepare_worktree(worktree)
            with self._record_build(worktree):
                self._suite.run_tests(worktree, source_paths)

    def run_test_files(self, commit: str, issue_count: int, test_paths: Sequence[str]) -> SuiteResult:
        """Run `test_paths`. The result has the coverage of its passing tests. A failure is confirmed uninstrumented."""
        result = self.run_tests(commit, issue_count, test_paths, measure_coverage=True)
        has_failed = result.has_unexplained_failure or result.failed_test_ids & result.find_tests_in_files(test_paths)
        if has_failed and result.is_instrumented:
            return self._rerun_test_files(commit, test_paths)
        return replace(result, coverage=self.exclude_failed_tests(commit, result))

    def exclude_failed_tests(self, commit: str, result: SuiteResult) -> Coverage:
        """Return the coverage of the passing tests of `result`, a run on `commit`."""
        if not result.has_coverage_of_failed_tests:
            return result.coverage
        with self._worktrees.acquire_worktree(self._worktree_name, commit, "coverage of failing tests") as worktree:
            self._suite.prepare_worktree(worktree)
            return self._suite.exclude_failed_tests(worktree, result)

    def find_broken_tests(
        self, commit: str, result: SuiteResult, allowed_changes: AllowedChanges = NO_ALLOWED_CHANGES
    ) -> frozenset[str]:
        """Return the ids of the broken tests in `result`, a run on `commit`, which contains `allowed_changes`.

        A test that failed in the baseline is exempt only if a rerun passes on `commit` or fails on the base commit.
        """
        stored_baseline = self.get_baseline()
        baseline = adjust_baseline(stored_baseline, result, allowed_changes)
        if broken_tests := baseline.find_broken_tests(result):
            return broken_tests
        base_commit, exempt_tests = self._base_commit, baseline.find_known_failures(result)
        failing_flaky_tests = self._find_always_failing_tests(commit, exempt_tests & baseline.flaky, result)
        if broken_tests := failing_flaky_tests - self._find_always_failing_tests(
            base_commit, failing_flaky_tests, result
        ):
            return broken_tests
        exempt_tests -= baseline.flaky
        if not exempt_tests:
            return frozenset()
        partial_run = self._rerun_tests(base_commit, exempt_tests, result)
        if all(partial_run.has_same_failure(result, test_id) for test_id in exempt_tests):
            return frozenset()
        # A test's result in isolation may differ from that in the full suite, so only a full run updates the baseline.
        full_run = self.run_tests(base_commit, 0)
        if full_run.has_unexplained_failure or not full_run.passed_test_ids:
            self.delete_baseline()
            raise ServiceUnavailableError(
                f"The tests (`{full_run.command}`) no longer complete at the base, so their old failures cannot "
                f"be confirmed. Fix the test environment, then run again.\n{full_run.log[-1000:]}"
            )
        revised_baseline = stored_baseline.with_current_failures(full_run)
        if revised_baseline.passed != stored_baseline.passed:
            remove_path(self._cache_directory / "last-passed")  # Finished patches passed against the old baseline.
        self._store_baseline(revised_baseline)
        return adjust_baseline(revised_baseline, result, allowed_changes).find_broken_tests(result)

    def loads_test_files(self, commit: str, paths: Sequence[str]) -> bool:
        """Return whether the test command, which must pass on `commit`, fails when `paths` cannot be loaded."""
        with self._worktrees.acquire_worktree(self._worktree_name, commit, "characterization tests") as worktree:
            canary.write_canaries(worktree, paths)
            try:
                self._suite.prepare_worktree(worktree)
            except SetupError:
                return True  # The set-up compiles the files in `paths`.
            result = self._suite.run_tests(worktree, paths)
        return result.exit_code != 0 and not result.timed_out

    def require_worktree_imports(self, changed_paths: Collection[str]) -> None:
        """Raise if the tests pass although the Python modules are broken, unless a hook confirmed the import path."""
        baseline = self.get_baseline()
        has_python_changes = any(path.endswith(".py") for path in changed_paths)
        if self._imports_worktree or not (baseline.may_import_checkout and has_python_changes):
            return
        with self._worktrees.acquire_worktree(self._worktree_name, self._base_commit, "import check") as worktree:
            self._suite.prepare_worktree(worktree)
            if not (module_paths := canary.list_python_modules(worktree, changed_paths)):
                return
            canary.write_canaries(worktree, module_paths)
            result = self._suite.run_tests(worktree)
        if not baseline.find_broken_tests(result):
            raise UsageError(
                f"`{result.command}` passes even when {module_paths[0]} cannot be imported from the worktree, so it "
                "cannot verify a patch. It probably imports your checkout, which is installed in its Python "
                "environment. Remove `python -I` or `-E`, add to PYTHONPATH instead of replacing it, or set "
                "TEST_COMMAND to a command that tests this code."
            )
        self._imports_worktree = True

    def _find_always_failing_tests(self, commit: str, test_ids: frozenset[str], result: SuiteResult) -> frozenset[str]:
        for _ in range(_MAX_FLAKY_RERUNS):
            if test_ids:
                test_ids -= self._rerun_tests(commit, test_ids, result).passed_test_ids
        return test_ids

    def _rerun_tests(self, commit: str, test_ids: Collection[str], result: SuiteResult) -> SuiteResult:
        """Rerun the files of `test_ids` on `commit`, or the full suite if `result` lacks the file of any test."""
        test_paths = {case_result.file if (case_result := result.cases.get(test_id)) else None for test_id in test_ids}
        return self._rerun_test_files(commit, [] if None in test_paths else sorted(filter(None, test_paths)))

    def _rerun_test_files(self, commit: str, test_paths: Sequence[str]) -> SuiteResult:
        with self._worktrees.acquire_worktree(self._worktree_name, commit, "failed tests") as worktree:
            self._suite.prepare_worktree(worktree)
            return self._suite.run_tests(worktree, test_paths)

    def _record_build(self, worktree: Worktree) -> AbstractContextManager[None]:
        return self._build_store.record_build(worktree, self._fingerprint)

    def _store_baseline(self, baseline: Baseline) -> Baseline:
        self._baseline_file.write_bytes(baseline.model_dump_json().encode())
        self._baseline = baseline
        return baseline

    def _allocate_baseline_file(self, file_name: str) -> Path:
        directory = self._cache_directory / "baselines"
        if not directory.is_dir():
            remove_path(directory)
            directory.mkdir()
        for old_file in sorted(directory.iterdir(), key=lambda file: file.lstat().st_mtime)[:-_MAX_STORED_BASELINES]:
            remove_path(old_file)
        return directory / file_name
