"""Derives the analysis of a commit from that of its nearest analyzed ancestor, and a scan of the changed files."""

import re
from collections import Counter
from dataclasses import replace

from orchestrator.checks.scanners.launch import create_scan_error_finding
from orchestrator.checks.scanners.local.analyzer import Analyzer
from orchestrator.checks.scanners.local.report import Analysis, FileAnalysis
from orchestrator.checks.scanners.local.scope import changes_build, find_similar_path, select_files
from orchestrator.git.clone import Clone
from orchestrator.git.worktree import Worktree
from orchestrator.sarif import SCAN_ERROR

# Rules that decide at the end of an analysis, from all its files: those of the Java analyzer, and the data-flow and
# architecture engines of the commercial editions.
_CROSS_FILE_RULE = re.compile(
    r"java:S(?:120|1228|4032|4605|5693|6541|8694|9352)|\w+(?:security|bugs|architecture)\w*:.*"
)


class IncrementalAnalyzer:
    def __init__(
        self, analyzer: Analyzer, clone: Clone, base_commit: str, base_analysis: Analysis, *, has_class_files: bool
    ) -> None:
        self._analyzer = analyzer
        self._clone = clone
        self._base_commit = base_commit
        self._has_class_files = has_class_files
        self._analyses = {base_commit: base_analysis}  # by commit: the base, the latest commit and its ancestor
        self._has_failed = False  # whether the latest scan failed

    def analyze_worktree(self, worktree: Worktree) -> Analysis:
        commit = worktree.get_head_commit()
        recent_commits = self._clone.git.get_output("rev-list", f"{self._base_commit}..{commit}").split()
        ancestor = next(filter(self._analyses.__contains__, recent_commits), self._base_commit)
        analysis = self._analyze_changes(worktree, ancestor, commit)
        self._analyses = {key: self._analyses[key] for key in (self._base_commit, ancestor)} | {commit: analysis}
        return analysis

    def get_analysis(self, commit: str) -> Analysis:
        """Return the analysis of `commit`, which must be the latest analyzed commit."""
        return self._analyses[commit]

    def _analyze_changes(self, worktree: Worktree, old_commit: str, new_commit: str) -> Analysis:
        old_analysis, changes = self._analyses[old_commit], self._clone.get_changes(old_commit, new_commit)
        deleted_paths = {change.path for change in changes if change.after is None}
        remaining_files = {path: file for path, file in old_analysis.items() if path not in deleted_paths}
        is_test_by_path = select_files(worktree, changes, old_analysis, has_class_files=self._has_class_files)
        # The caller tests the scanner by scanning unpatched code after a failure, so that scan must start it.
        requires_full_scan = changes_build(changes) or (self._has_failed and not is_test_by_path)
        if not (is_test_by_path or requires_full_scan):
            return remaining_files
        self._has_failed = True
        scanned_files: Analysis = {}
        if not requires_full_scan:
            has_tests = any(is_test_by_path.values()) or any(file.is_test for file in old_analysis.values())
            scanned_files = self._analyzer.analyze_files(worktree, is_test_by_path, has_tests=has_tests)
            scanned_files = {path: file for path, file in scanned_files.items() if path in is_test_by_path}
            # The scanner skips a new file that is in the wrong list, and with it any issue that a patch moved there.
            skipped_new_paths = is_test_by_path.keys() - old_analysis.keys() - scanned_files.keys()
            requires_full_scan = any(find_similar_path(path, old_analysis) for path in skipped_new_paths)
        expected_paths = is_test_by_path.keys() & remaining_files.keys()
        if requires_full_scan or _changes_cross_file_findings(old_analysis, scanned_files):
            scanned_files, expected_paths = self._analyzer.analyze_project(worktree), set(remaining_files)
        self._has_failed = False
        return (
            remaining_files
            | scanned_files
            | {path: _check_file(path, remaining_files[path], scanned_files.get(path)) for path in expected_paths}
        )


def _changes_cross_file_findings(old_analysis: Analysis, scanned_files: Analysis) -> bool:
    """Return whether a cross-file rule's count changed in a file. The partial scan itself may be the cause."""
    for path, new_file in scanned_files.items():
        old_file = old_analysis.get(path) or replace(new_file, findings=())
        old_counts, new_counts = (Counter(finding.rule for finding in file.findings) for file in (old_file, new_file))
        for rule in (old_counts - new_counts) + (new_counts - old_counts):
            if _CROSS_FILE_RULE.fullmatch(rule) or rule in old_file.cross_file_rules:
                return True
    return False


def _check_file(path: str, old_file: FileAnalysis, new_file: FileAnalysis | None) -> FileAnalysis:
    """Return `new_file`, or a scan error if the scanner skipped it, cannot parse it or reclassified it as a test."""
    had_result = old_file.is_parsed or any(finding.rule == SCAN_ERROR for finding in old_file.findings)
    # Most rules do not run on test files.
    if new_file and (new_file.is_parsed or not had_result) and (old_file.is_test or not new_file.is_test):
        return new_file
    return FileAnalysis(old_file.is_test, is_parsed=False, findings=(create_scan_error_finding(path),))
