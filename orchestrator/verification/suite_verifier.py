"""Runs the suites on patches, and confirms a failure with reruns before it is attributed to a patch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from orchestrator.checks.suite import WHOLE_SUITE, SetupError, Suite, SuiteResult, merge_results
from orchestrator.checks.suite.replacements import adjust_baseline
from orchestrator.domain.allowed_changes import NO_ALLOWED_CHANGES, AllowedChanges
from orchestrator.domain.batches import Batch, Failure
from orchestrator.domain.evidence import SuiteEvidence
from orchestrator.errors import ServiceUnavailableError
from orchestrator.git.clone import Clone
from orchestrator.verification.check_runner import CheckRunner
from orchestrator.verification.suite_runner import SuiteRunner
from orchestrator.workspace.project import Project

_MAX_RUNS = 2
_MAX_RUNS_FOR_FLAKY_TESTS = 5
_MAX_LOG_CHARACTERS = 2000
_REPLACEMENT_HINT = "A test that replaces other tests must run and pass, with one case for each case that it replaces."


@dataclass(frozen=True, slots=True)
class SuitePass:
    result: SuiteResult  # with the coverage of its passing tests
    evidence: SuiteEvidence


@dataclass(frozen=True, slots=True)
class _Candidate:
    """The code to verify: `patched_commit` is `parent_commit` with `patch_count` patches that change `paths`."""

    parent_commit: str
    patched_commit: str
    paths: Collection[str]
    issue_count: int
    patch_count: int
    parent_changes: AllowedChanges  # between the base and `parent_commit`
    allowed_changes: AllowedChanges  # between the base and `patched_commit`


class SuiteVerifier:
    def __init__(self, project: Project, check_runner: CheckRunner) -> None:
        self._project_name = project.name
        self._clone = project.clone
        self._sandbox = project.sandbox
        self._check_runner = check_runner
        self._verifiers: dict[SuiteRunner, _SingleSuiteVerifier] = {}

    def clear_results(self) -> None:
        """Clear the cached results. Call before each merge train, because the environment may have changed."""
        for verifier in self._verifiers.values():
            verifier.clear_results()

    def verify_batches(
        self,
        parent_commit: str,
        patched_commit: str,
        batches: Sequence[Batch],
        *,
        patch_count: int = 1,
        landed_changes: AllowedChanges = NO_ALLOWED_CHANGES,
    ) -> SuitePass | Failure:
        """Run every suite that covers `batches` on `patched_commit`, which is `parent_commit` with their patches.

        With a `patch_count` above 1 the caller can bisect, so a failure is confirmed with fewer reruns.
        `landed_changes` are those of the patches in `patched_commit` that precede `batches`.
        """
        paths = {path for batch in batches for path in batch.paths}
        issue_count, allowed_changes = sum(len(batch.issues) for batch in batches), landed_changes.with_batches(batches)
        candidate = _Candidate(
            parent_commit, patched_commit, paths, issue_count, patch_count, landed_changes, allowed_changes
        )
        selection = self._check_runner.select_suites(
            paths or self._clone.list_changed_paths(parent_commit, patched_commit)
        )
        suite_passes = []
        for runner in selection.runners:
            if runner not in self._verifiers:
                self._verifiers[runner] = _SingleSuiteVerifier(self._project_name, self._clone, runner)
            verification_result = self._verifiers[runner].verify_candidate(candidate)
            if isinstance(verification_result, Failure):
                return verification_result
            suite_passes.append(verification_result)
        result = merge_results([suite_pass.result for suite_pass in suite_passes])
        evidence = SuiteEvidence(
            command=result.command,
            per_test=result.per_test,
            passed=len(result.passed_test_ids),
            old_failures=sorted(test_id for suite_pass in suite_passes for test_id in suite_pass.old_failures),
            flaky=sorted(test_id for suite_pass in suite_passes for test_id in suite_pass.flaky_tests),
            passed_on_rerun=sorted(test_id for suite_pass in suite_passes for test_id in suite_pass.new_flaky_tests),
            untested_paths=selection.untested_paths,
            log=result.log[-_MAX_LOG_CHARACTERS:],
            seconds=result.duration_seconds,
            patches_in_train=patch_count,
            sandbox=self._sandbox.description,
        )
        return SuitePass(result, evidence)


@dataclass(frozen=True, slots=True)
class _SingleSuitePass:
    result: SuiteResult
    old_failures: frozenset[str]
    flaky_tests: frozenset[str]
    new_flaky_tests: frozenset[str]


@dataclass(frozen=True, slots=True)
class _RunHistory:
    """The runs of one suite on one tree."""

    broken_tests_by_run: tuple[frozenset[str], ...]
    last_result: SuiteResult
    first_result: SuiteResult  # the only run that measures coverage, so that no patch is blamed for instrumentation

    @property
    def always_broken_tests(self) -> frozenset[str]:
        return frozenset.intersection(*self.broken_tests_by_run)

    @property
    def sometimes_broken_tests(self) -> frozenset[str]:
        return frozenset.union(*self.broken_tests_by_run) - self.always_broken_tests


class _SingleSuiteVerifier:
    """Tracks the reruns and the flaky tests of one suite."""

    def __init__(self, project_name: str, clone: Clone, runner: SuiteRunner) -> None:
        self._project_name = project_name
        self._clone = clone
        self._runner = runner
        self._flaky_tests = set(runner.get_baseline().flaky)
        self.clear_results()

    def clear_results(self) -> None:
        self._failed_runs: dict[str, _RunHistory] = {}  # keyed by tree id, because bisection can reach a tree twice
        self._has_passing_run = False

    def verify_candidate(self, candidate: _Candidate) -> _SingleSuitePass | Failure:
        try:
            return self._run_suite_with_retries(candidate)
        except SetupError as error:
            self._require_passing_suite(candidate, frozenset([WHOLE_SUITE]))
            return Failure(f"The project's setup fails only with the patch applied. {error}")

    def _run_suite_with_retries(self, candidate: _Candidate) -> _SingleSuitePass | Failure:
        tree = self._clone.get_tree(candidate.patched_commit)
        is_first_failure, is_single_patch = not self._failed_runs, candidate.patch_count == 1
        history = self._failed_runs.get(tree) or self._run_suite(candidate, None)
        # Only a run with no broken test passes, because a patch may break a different test each time.
        while history.broken_tests_by_run[-1]:
            self._failed_runs[tree] = history
            broken_tests = history.always_broken_tests or history.broken_tests_by_run[-1]
            failure = Suite.explain_failure(broken_tests, history.last_result)
            names_changed_path = not failure.paths.isdisjoint(candidate.paths)
            # A merge train whose failure names no changed file is rerun too: a flaky test is the likelier cause.
            may_rerun = is_single_patch or (is_first_failure and not names_changed_path)
            max_run_count = _MAX_RUNS_FOR_FLAKY_TESTS if history.always_broken_tests <= self._flaky_tests else _MAX_RUNS
            if may_rerun and len(history.broken_tests_by_run) < max_run_count:
                history = self._run_suite(candidate, history)
                continue
            if is_single_patch and not (names_changed_path or self._has_passing_run):
                self._require_passing_suite(candidate, broken_tests)
            if candidate.allowed_changes != candidate.parent_changes:
                return replace(failure, suggestions=(*failure.suggestions, _REPLACEMENT_HINT))
            return failure
        self._has_passing_run = True
        new_flaky_tests = history.sometimes_broken_tests - self._flaky_tests
        self._flaky_tests |= new_flaky_tests
        baseline = adjust_baseline(self._runner.get_baseline(), history.last_result, candidate.allowed_changes)
        old_failures = (history.last_result.failed_test_ids & baseline.failed) - self._flaky_tests
        coverage = self._runner.exclude_failed_tests(candidate.patched_commit, history.first_result)
        result = replace(history.last_result, coverage=coverage)
        return _SingleSuitePass(result, old_failures, frozenset(self._flaky_tests), new_flaky_tests)

    def _run_suite(self, candidate: _Candidate, history: _RunHistory | None) -> _RunHistory:
        result = self._runner.run_tests(candidate.patched_commit, candidate.issue_count, measure_coverage=not history)
        broken_tests = self._runner.find_broken_tests(candidate.patched_commit, result, candidate.allowed_changes)
        if history is None:
            return _RunHistory((broken_tests,), result, result)
        return _RunHistory((*history.broken_tests_by_run, broken_tests), result, history.first_result)

    def _require_passing_suite(self, candidate: _Candidate, failed_tests: frozenset[str]) -> None:
        """Raise if `failed_tests` also fail on the parent commit, for example because a database is down."""
        result = self._runner.run_tests(candidate.parent_commit, 0)
        baseline = adjust_baseline(self._runner.get_baseline(), result, candidate.parent_changes)
        broken_tests = baseline.find_broken_tests(result)
        if WHOLE_SUITE in broken_tests or failed_tests <= broken_tests:
            self._flaky_tests |= broken_tests - {WHOLE_SUITE}
            self._runner.delete_baseline()
            raise ServiceUnavailableError(
                f"The tests of {self._project_name} now fail without the patch too. "
                f"Fix the test environment, then run again. {Suite.explain_failure(broken_tests, result).reason}"
            )
        self._has_passing_run = True
