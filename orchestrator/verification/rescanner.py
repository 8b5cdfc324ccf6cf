"""Scans the code before and after patches, and derives failures from the comparison."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace

from orchestrator.checks.rescan import Scan, ScanComparison
from orchestrator.checks.scanners import ScanFailedError
from orchestrator.domain.allowed_changes import NO_ALLOWED_CHANGES
from orchestrator.domain.batches import Batch, Failure
from orchestrator.domain.issues import Issue
from orchestrator.errors import ServiceUnavailableError
from orchestrator.git.clone import Clone
from orchestrator.verification.scan_runner import ScanRunner


@dataclass
class Rescanner:
    _scan_runner: ScanRunner
    _clone: Clone
    # Maps issues to their paths and lines in a commit, which is the head with the patches of the given batches.
    _locate_issues: Callable[[str, Sequence[Issue], Sequence[Batch]], list[Issue]]
    # The scan is cached for this run only: after a scanner rule change, an older scan would produce false results.
    _cached_scan: tuple[str, Scan | None] | None = None
    # One thread, because scans share a worktree. The pool starts it at the first background scan.
    _executor: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "scan"))
    _background_scans: dict[str, Future[Scan | None]] = field(default_factory=dict)  # at most one, by commit

    def get_scan(self, commit: str) -> Scan | None:
        """Return the cached or new scan of `commit`, or None if the project has no scanner."""
        if self._cached_scan is None or self._cached_scan[0] != commit:
            self._cached_scan = commit, self._scan_runner.scan_commit(commit)
        return self._cached_scan[1]

    def cache_scan(self, commit: str, scan: Scan) -> None:
        self._cached_scan = commit, scan

    def start_scan(self, head_commit: str, patched_commit: str, batches: Sequence[Batch]) -> None:
        """Start the scan that `compare_scans` needs in the background, if the local re-scan is in use.

        Other scanners read the whole project, which is too slow to waste on a merge train whose tests fail.
        """
        if not self._scan_runner.local_scanner:
            return
        self.get_scan(head_commit)
        for outdated_scan in self._background_scans.values():
            outdated_scan.cancel()
        issue_count = sum(len(batch.issues) for batch in batches)
        self._background_scans = {
            patched_commit: self._executor.submit(self._scan_runner.scan_commit, patched_commit, issue_count)
        }

    def wait_for_scans(self) -> None:
        """Wait for a background scan whose result was not needed, because its merge train failed earlier."""
        wait(self._background_scans.values())
        self._background_scans = {}

    def compare_scans(
        self, head_commit: str, patched_commit: str, batches: Sequence[Batch]
    ) -> ScanComparison | Failure | None:
        """Compare the scans of `head_commit` and `patched_commit`, which adds the patches of `batches`."""
        scan_before = self.get_scan(head_commit)
        if scan_before is None:
            return None
        scan_before = scan_before.with_renames(NO_ALLOWED_CHANGES.with_batches(batches).renamed_files)
        issues = self._list_target_issues(batches)
        # The patches are the cause only if the scan fails on them twice, and succeeds without them in between.
        for is_retry in (False, True):
            if is_retry:
                self._require_working_scanner(head_commit)
            try:
                scan_after = self._finish_scan(patched_commit, len(issues))
                assert scan_after is not None
                return ScanComparison(scan_before, scan_after, self._locate_issues(patched_commit, issues, batches))
            except ScanFailedError as error:
                failure = Failure(f"The scanner fails on the patched code. {error}")
        return failure

    def find_failures(
        self, comparison: ScanComparison, head_commit: str, patched_commit: str, batches: Sequence[Batch]
    ) -> list[Failure]:
        # The developer agent may not edit characterization tests, so findings in them are reported but pass.
        test_paths = {path for batch in batches for path in batch.characterization_paths}
        failures = [*comparison.find_unfixed_issues(), *comparison.find_new_findings(exempt_paths=test_paths)]
        if paths := comparison.find_paths_with_untargeted_findings():
            new_paths = NO_ALLOWED_CHANGES.with_batches(batches).renamed_files
            issues = self._locate_issues(head_commit, self._list_target_issues(batches), ())
            issues = [issue for issue in issues if new_paths.get(issue.path, issue.path) in paths]
            old_sources = self._clone.read_files(head_commit, {issue.path for issue in issues})
            failures += comparison.find_wrong_line_fixes(
                [replace(issue, path=new_paths.get(issue.path, issue.path)) for issue in issues],
                {new_paths.get(path, path): content for path, content in old_sources.items()},
                self._clone.read_files(patched_commit, paths),
            )
        return failures

    def add_gate_evidence(self, batch: Batch, patched_commit: str, renames: Mapping[str, str]) -> Batch:
        """Add the issues that SonarQube would report as new. `renames` are those since the base, by old path."""
        scanner = self._scan_runner.local_scanner
        return batch.with_evidence(gate=scanner and scanner.build_gate_evidence(patched_commit, batch.paths, renames))

    def add_scan_evidence(self, batch: Batch, comparison: ScanComparison | None) -> Batch:
        scan = comparison.build_evidence(batch.issues, new_files=batch.characterization_paths) if comparison else None
        target_keys = {issue.key for issue in self._list_target_issues([batch])}
        verified_keys = target_keys.difference(scan.unseen) if scan else set()
        scan = scan and scan.with_changes(unseen=[key for key in batch.keys if key not in verified_keys])
        issues = tuple(replace(issue, rescanned=issue.key in verified_keys) for issue in batch.issues)
        # The lines after the first are the scanner's output.
        error = "" if len(verified_keys) == len(issues) else self.describe_limitation().partition(":\n")[0]
        return replace(batch, issues=issues).with_evidence(scan=scan, rescan_error=error)

    def describe_limitation(self) -> str:
        return self._scan_runner.describe_limitation()

    def _list_target_issues(self, batches: Sequence[Batch]) -> list[Issue]:
        """Return the issues of `batches`, without those that the local scan of the base did not reproduce."""
        local_scanner = self._scan_runner.local_scanner
        excluded_keys = local_scanner.calibration.unreproduced_keys if local_scanner else frozenset()
        return [issue for batch in batches for issue in batch.issues if issue.key not in excluded_keys]

    def _finish_scan(self, commit: str, issue_count: int) -> Scan | None:
        """Return the result of the background scan of `commit`. Without one, scan it now."""
        if background_scan := self._background_scans.pop(commit, None):
            return background_scan.result()
        return self._scan_runner.scan_commit(commit, issue_count)

    def _require_working_scanner(self, commit: str) -> None:
        try:
            self._scan_runner.scan_commit(commit)
        except ScanFailedError as error:
            raise ServiceUnavailableError(str(error)) from None
