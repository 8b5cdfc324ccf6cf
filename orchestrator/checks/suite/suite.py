"""The interface that the pipeline uses to set up and run one test suite."""

import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from orchestrator import redaction
from orchestrator.checks.suite.baseline import Baseline, BaselineError, NoTestsError
from orchestrator.checks.suite.coverage.model import Coverage
from orchestrator.checks.suite.discovery import SuiteSpec
from orchestrator.checks.suite.explain import explain_failure, get_log_excerpt
from orchestrator.checks.suite.plan import SuitePlan, create_plan
from orchestrator.checks.suite.results import SuiteResult
from orchestrator.checks.suite.run import SuiteRun
from orchestrator.checks.suite.setup import SetupRunner, get_sandbox_hint
from orchestrator.checks.suite.setup_state import compute_digest
from orchestrator.domain.batches import Failure
from orchestrator.errors import UsageError
from orchestrator.git.worktree import Worktree
from orchestrator.sandbox import Sandbox
from orchestrator.settings import Settings

_MAX_LISTED_FAILURES = 10
_MAX_FAST_SUITE_SECONDS = 60  # A faster suite gets a third baseline run, which detects more flaky tests.
_BASELINE_FORMAT_VERSION = 2  # A stored baseline of an older format lacks coverage, so it is recorded again.
_INSTRUMENTATION_ERROR = "The suite fails with coverage instrumentation, and passes without it."
_FAILED_TESTS_ERROR = "The lines of the suite's failing tests cannot be separated from those of its passing tests."
_SETUP_HINT = (
    "A worktree contains only committed files: make SETUP_COMMAND install or copy the tests' dependencies "
    '(cp "$REPO_PATH/local.cfg" .), or set VENV_PATH or TEST_COMMAND.'
)


class Suite:
    """The suite that `spec` describes. Without `spec`, TEST_COMMAND or the default suite."""

    def __init__(self, settings: Settings, sandbox: Sandbox, spec: SuiteSpec | None = None) -> None:
        self._settings = settings
        self._sandbox = sandbox
        self._spec = spec
        self._setup_runner = SetupRunner(settings, sandbox)

    def prepare_worktree(self, worktree: Worktree) -> None:
        """Makes the setup output match the tree in the index of `worktree`. Raises `SetupError` on failure."""
        plan, env = self._create_plan(worktree), self._build_environment(worktree)
        self._setup_runner.ensure_setup(worktree, plan.setup_command, plan.setup_directory, env)

    def find_python_environment(self, worktree: Worktree) -> Path | None:
        return self._create_plan(worktree).python_environment

    def get_setup_id(self, worktree: Worktree) -> str:
        """Returns a digest of the setup command and directory. Suites with equal ids can share a worktree."""
        plan = self._create_plan(worktree)
        directory = str(plan.setup_directory.relative_to(worktree.root))
        return compute_digest(plan.setup_command, plan.setup_command and directory)

    def compute_fingerprint(self, worktree: Worktree) -> str:
        """Returns a digest of the inputs, other than the commit, that can change the test results."""
        plan = self._create_plan(worktree)
        venv = plan.user_python_environment
        packages = sorted(path.name for path in venv.glob("lib/*/site-packages/*-info")) if venv else []
        command, directory = _require_command(plan), str(plan.directory.relative_to(worktree.root))
        return compute_digest(
            _BASELINE_FORMAT_VERSION,
            command,
            directory,
            plan.setup_command,
            plan.report_pattern,
            packages,
            self._sandbox.description,
        )

    def run_tests(
        self, worktree: Worktree, test_paths: Sequence[str] = (), *, measure_coverage: bool = False
    ) -> SuiteResult:
        """Runs `test_paths`, relative to the repository root.

        Runs all tests if `test_paths` is empty or the runner cannot select files.
        """
        plan = self._create_plan(worktree)
        with tempfile.TemporaryDirectory(prefix="sonar-tests-", ignore_cleanup_errors=True) as temporary_directory:
            run = SuiteRun(self._sandbox, worktree, _require_command(plan), plan, Path(temporary_directory))
            env = self._build_environment(worktree)
            return run.run_tests(test_paths, env, self._settings.test_timeout, measure_coverage=measure_coverage)

    def exclude_failed_tests(self, worktree: Worktree, result: SuiteResult) -> Coverage:
        """Returns the coverage of `result` that is certain to come from passing tests. `worktree` is at its commit.

        Most tools report one total for a run. The failed tests' files then run again, and their lines are removed.
        """
        if not result.has_coverage_of_failed_tests:
            return result.coverage
        test_paths = {result.cases[test_id].file or "" for test_id in result.failed_test_ids}
        if result.has_unexplained_failure or not test_paths or "" in test_paths:
            return Coverage(error=_FAILED_TESTS_ERROR)
        failure_run = self._rerun_tests(worktree, sorted(test_paths), measure_coverage=True)
        has_run_failed_tests = result.failed_test_ids <= failure_run.cases.keys()
        has_run_other_files = any(case.file not in test_paths for case in failure_run.cases.values())
        if has_run_other_files or not (has_run_failed_tests and failure_run.coverage.files):
            return Coverage(error=_FAILED_TESTS_ERROR)
        return result.coverage.exclude_failed_tests(failure_run.coverage)

    def create_baseline(self, worktree: Worktree, *, measure_coverage: bool = False) -> Baseline:
        """Runs the suite at the current commit. Raises `BaselineError` if the result cannot verify a patch."""
        runs, measured_run = self._run_baseline_tests(worktree, measure_coverage=measure_coverage)
        last_run = next((run for run in reversed(runs) if not run.has_unexplained_failure), runs[-1])
        if baseline_error := _find_baseline_error(last_run):
            setup_command = self._create_plan(worktree).setup_command
            setup_lines = [f"The setup command was `{redaction.redact(setup_command)}`."] if setup_command else []
            failure_lines = Baseline.from_runs([last_run]).describe_failures()[:_MAX_LISTED_FAILURES]
            details = "\n".join([*setup_lines, *failure_lines, get_log_excerpt(last_run.log)])
            raise (NoTestsError if last_run.has_no_tests else BaselineError)(
                f"The tests (`{last_run.command}`) cannot verify a patch: before any change, {baseline_error}"
                f"{get_sandbox_hint(self._settings)}\n{details}".rstrip()
            )
        baseline = Baseline.from_runs([*(run for run in runs if run is not last_run), last_run])
        coverage = (
            self.exclude_failed_tests(worktree, measured_run)
            if measured_run
            else Coverage(error=_INSTRUMENTATION_ERROR)
        )
        return baseline.model_copy(update={"coverage": coverage})

    @staticmethod
    def explain_failure(broken_tests: Collection[str], result: SuiteResult) -> Failure:
        return explain_failure(broken_tests, result)

    def _run_baseline_tests(
        self, worktree: Worktree, *, measure_coverage: bool
    ) -> tuple[list[SuiteResult], SuiteResult | None]:
        """Returns the baseline's runs and its measured run, which is None if instrumentation breaks the suite."""
        first_run = self.run_tests(worktree, measure_coverage=measure_coverage)
        if first_run.is_successful or (first_run.timed_out and not first_run.is_instrumented):
            return [first_run], first_run
        is_fast_failure = first_run.failed_test_ids and first_run.duration_seconds < _MAX_FAST_SUITE_SECONDS
        reruns = [self._rerun_tests(worktree) for _ in range(2 if is_fast_failure else 1)]
        uninstrumented_baseline = Baseline.from_runs(reruns)
        is_suspect = first_run.is_instrumented and not _find_baseline_error(reruns[-1])
        if not (is_suspect and uninstrumented_baseline.find_broken_tests(first_run)):
            return [first_run, *reruns], first_run
        # A second instrumented run distinguishes a flaky test from one that the instrumentation breaks.
        measured_run = first_run if first_run.timed_out else self._rerun_tests(worktree, measure_coverage=True)
        if uninstrumented_baseline.find_broken_tests(measured_run):
            return reruns, None
        return [first_run, *reruns, measured_run], measured_run

    def _rerun_tests(
        self, worktree: Worktree, test_paths: Sequence[str] = (), *, measure_coverage: bool = False
    ) -> SuiteResult:
        worktree.reset(worktree.get_head_commit())
        return self.run_tests(worktree, test_paths, measure_coverage=measure_coverage)

    def _create_plan(self, worktree: Worktree) -> SuitePlan:
        checkout = self._get_checkout_directory(worktree)
        return create_plan(
            self._settings,
            project_directory=worktree.directory,
            worktree_root=worktree.root,
            checkout_directory=checkout,
            spec=self._spec,
        )

    def _build_environment(self, worktree: Worktree) -> dict[str, str]:
        checkout = self._get_checkout_directory(worktree)
        return {"REPO_PATH": str(checkout)} if checkout else {}

    def _get_checkout_directory(self, worktree: Worktree) -> Path | None:
        """Returns the project directory in the user's checkout, if there is a checkout."""
        checkout = self._sandbox.checkout
        return checkout and checkout / worktree.directory.relative_to(worktree.root)


def _require_command(plan: SuitePlan) -> str:
    if plan.command is None:
        raise UsageError(
            "No test suite was found in the repository, and patches are not accepted untested. "
            "Set TEST_COMMAND to the command that tests, or at least builds, the project."
        )
    return plan.command


def _find_baseline_error(result: SuiteResult) -> str | None:
    """Returns the reason that `result` is not usable as a baseline, or None if it is usable."""
    executed_count = len(result.passed_test_ids) + len(result.failed_test_ids)
    if result.timed_out:
        return f"they time out after {result.duration_seconds:.0f} seconds. Raise TEST_TIMEOUT, or narrow TEST_COMMAND."
    if result.per_test and not executed_count:
        return f"no test ran, or none was reported. Check TEST_REPORTS if it is set. {_SETUP_HINT}"
    if len(result.failed_test_ids) * 2 > executed_count:
        return f"{len(result.failed_test_ids)} of {executed_count} fail. {_SETUP_HINT}"
    if result.has_unexplained_failure:
        return f"they exit with {result.exit_code}, but no test is reported as failed. {_SETUP_HINT}"
    return None
