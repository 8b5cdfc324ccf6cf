"""Records which of a patch's changed lines passing tests executed: removed lines before it, added lines after it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from orchestrator.checks.suite import Coverage, SetupError, SuiteResult
from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import ChangedLines, FileCoverage
from orchestrator.domain.issues import Issue
from orchestrator.git.changed_lines import list_changed_line_numbers, select_changed_lines
from orchestrator.git.clone import Clone
from orchestrator.git.patches import FileDiff, parse_patch
from orchestrator.verification.check_runner import CheckRunner
from orchestrator.verification.measurement import LineStates, Measurement, merge_line_states


class _MeasuredRun(NamedTuple):
    commit: str
    coverage: Coverage


class CoverageTracker:
    """Workers may call `classify_flagged_lines`. Only the merge train calls the other methods."""

    def __init__(self, clone: Clone, check_runner: CheckRunner, base_commit: str) -> None:
        self._clone = clone
        self._check_runner = check_runner
        self._base_commit = base_commit
        self._head_run = _MeasuredRun(base_commit, Coverage())  # the last merge train, which has the finished patches
        # The runs of characterization tests alone, by test path.
        self._runs_before_fix: dict[str, _MeasuredRun] = {}
        self._runs_after_fix: dict[str, _MeasuredRun] = {}

    def classify_flagged_lines(self, commit: str, issues: Sequence[Issue]) -> dict[str, bool]:
        """Return by key whether passing tests execute the line of each issue in `commit`, where that is known."""
        measurements = self._list_suite_measurements()
        if not measurements:
            return {}
        contents = self._clone.read_files(commit, {issue.path for issue in issues})
        states_by_path = {}
        for path, content in contents.items():
            lines = [issue.line for issue in issues if issue.path == path and issue.line]
            states_by_path[path] = _classify_lines(measurements, path, content, lines)
        states = {issue.key: (states_by_path.get(issue.path) or {}).get(issue.line or 0) for issue in issues}
        return {key: state for key, state in states.items() if state is not None}

    def executes_any_line(self, commit: str, coverage: Coverage, lines_by_path: Mapping[str, Sequence[int]]) -> bool:
        """Return whether `coverage`, a measurement of `commit`, has an executed line among `lines_by_path`."""
        measurement = Measurement(self._clone, commit, coverage)
        return any(
            any((measurement.classify_lines(path, content, lines_by_path[path]) or {}).values())
            for path, content in self._clone.read_files(commit, lines_by_path).items()
        )

    def record_test_run(self, paths: Sequence[str], commit: str, coverage: Coverage, *, is_fixed: bool) -> None:
        """Keep the `coverage` of a run of only the characterization tests in `paths`."""
        runs = self._runs_after_fix if is_fixed else self._runs_before_fix
        runs.update(dict.fromkeys(paths, _MeasuredRun(commit, coverage)))

    def advance_head(self, commit: str, coverage: Coverage, landed_batches: Sequence[Batch]) -> None:
        self._head_run = _MeasuredRun(commit, coverage)
        self._runs_after_fix.clear()
        for path in (path for batch in landed_batches for path in batch.characterization_paths):
            self._runs_before_fix.pop(path, None)

    def record_removed_lines(self, head_commit: str, batches: Sequence[Batch]) -> list[Batch]:
        """Replace the coverage of `batches`, which are rebased on `head_commit`, with that of their removed lines."""
        self._check_runner.select_suites({path for batch in batches for path in batch.paths})
        measurements = self._list_suite_measurements()
        recorded_batches = []
        for batch in batches:
            records = self._classify_patch(batch, measurements, is_fixed=False)
            if batch.pins and _has_unexecuted_lines(records):
                if not all(path in self._runs_before_fix for path in batch.characterization_paths):
                    self._run_tests(self._clone.apply_test_patches(head_commit, [batch.pins]), batch, is_fixed=False)
                test_measurements = self._list_test_measurements(batch, self._runs_before_fix)
                records = self._classify_patch(batch, [*measurements, *test_measurements], is_fixed=False)
            recorded_batches.append(batch.with_evidence(coverage=records, coverage_error=""))
        return recorded_batches

    def record_added_lines(self, patched_commit: str, batches: Sequence[Batch], result: SuiteResult) -> list[Batch]:
        """Complete the records of `record_removed_lines` from `result`, the passing run on `patched_commit`."""
        measurements = self._create_measurements([_MeasuredRun(patched_commit, result.coverage)])
        errors = (coverage.error for coverage in (result.coverage, *self._check_runner.list_baseline_coverages()))
        error = next(filter(None, errors), "")
        self._runs_after_fix = {path: run for path, run in self._runs_after_fix.items() if run.commit == patched_commit}
        recorded_batches = []
        for batch in batches:
            added_records = self._classify_patch(batch, measurements, is_fixed=True)
            if batch.pins and _has_unexecuted_lines(added_records):
                # A line that a failed test executes was removed from `result`, even if these tests execute it too.
                is_measured = all(path in self._runs_after_fix for path in batch.characterization_paths)
                if result.has_coverage_of_failed_tests and not is_measured:
                    self._run_tests(patched_commit, batch, is_fixed=True)
                test_measurements = self._list_test_measurements(batch, self._runs_after_fix)
                added_records = self._classify_patch(batch, [*measurements, *test_measurements], is_fixed=True)
            records = {
                path: _join_records(removed_record, added_records[path])
                for path, removed_record in batch.evidence.coverage.items()
                if path in added_records
            }
            is_complete = {*batch.paths} <= {*records, *batch.characterization_paths}
            recorded_batches.append(batch.with_evidence(coverage=records, coverage_error="" if is_complete else error))
        return recorded_batches

    def _run_tests(self, commit: str | None, batch: Batch, *, is_fixed: bool) -> None:
        with suppress(SetupError):  # The merge train's suite run reports it.
            if commit:
                result = self._check_runner.run_test_files(commit, batch.characterization_paths, len(batch.issues))
                self.record_test_run(batch.characterization_paths, commit, result.coverage, is_fixed=is_fixed)

    def _classify_patch(
        self, batch: Batch, measurements: Sequence[Measurement], *, is_fixed: bool
    ) -> dict[str, FileCoverage]:
        """Return a record for each measured file of `batch`: of its added lines if `is_fixed`, else of its removed."""
        if not measurements:
            return {}
        diffs = [diff for diff in parse_patch(batch.patch) if diff.path not in batch.characterization_paths]
        object_ids = {diff.path: diff.new_id if is_fixed else diff.old_id for diff in diffs}
        blobs = self._clone.read_blobs(object_ids.values())
        for measurement in measurements:
            measurement.load_files(object_ids)
        records = {}
        for diff in diffs:
            lines = list_changed_line_numbers(diff)[is_fixed]
            states = _classify_lines(measurements, diff.path, blobs.get(object_ids[diff.path], b""), lines)
            executions = filter(None, (measurement.coverage.find_execution(diff.path) for measurement in measurements))
            if states is not None and not diff.is_binary:
                records[diff.path] = FileCoverage(
                    tool=next(executions).tool,
                    executed=_select_lines(diff, {line for line in lines if states.get(line)}, is_fixed),
                    unexecuted=_select_lines(diff, {line for line in lines if states.get(line) is False}, is_fixed),
                )
        return records

    def _list_suite_measurements(self) -> list[Measurement]:
        coverages = self._check_runner.list_baseline_coverages()
        baseline_runs = [_MeasuredRun(self._base_commit, coverage) for coverage in coverages]
        return self._create_measurements([*baseline_runs, self._head_run])

    def _list_test_measurements(self, batch: Batch, runs: Mapping[str, _MeasuredRun]) -> list[Measurement]:
        batch_runs = {id(runs[path]): runs[path] for path in batch.characterization_paths if path in runs}
        return self._create_measurements(list(batch_runs.values()))

    def _create_measurements(self, runs: Sequence[_MeasuredRun]) -> list[Measurement]:
        return [Measurement(self._clone, run.commit, run.coverage) for run in runs if run.coverage.files]


def _classify_lines(
    measurements: Sequence[Measurement], path: str, content: bytes, lines: Sequence[int]
) -> LineStates | None:
    return merge_line_states(measurement.classify_lines(path, content, lines) for measurement in measurements)


def _select_lines(diff: FileDiff, line_numbers: set[int], is_fixed: bool) -> ChangedLines:
    return select_changed_lines(diff, () if is_fixed else line_numbers, line_numbers if is_fixed else ())


def _has_unexecuted_lines(records: Mapping[str, FileCoverage]) -> bool:
    return any(record.unexecuted for record in records.values())


def _join_records(removed_record: FileCoverage, added_record: FileCoverage) -> FileCoverage:
    return added_record.with_changes(
        executed=ChangedLines(removed=removed_record.executed.removed, added=added_record.executed.added),
        unexecuted=ChangedLines(removed=removed_record.unexecuted.removed, added=added_record.unexecuted.added),
    )
