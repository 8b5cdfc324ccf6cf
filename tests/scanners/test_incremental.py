"""Partial scans, with prepared results or a shell command in place of the scanner."""

from unittest.mock import Mock

import pytest

from orchestrator.checks.scanners import ScanFailedError
from orchestrator.checks.scanners.local.analyzer import Analyzer
from orchestrator.checks.scanners.local.incremental import IncrementalAnalyzer
from orchestrator.checks.scanners.local.proxy import ScannerProxy
from orchestrator.checks.scanners.local.report import FileAnalysis
from orchestrator.git.patches import Change
from orchestrator.sarif import SCAN_ERROR, Finding

MAIN_FILE, TEST_FILE = FileAnalysis(is_test=False, is_parsed=True), FileAnalysis(is_test=True, is_parsed=True)
BASE_ANALYSIS = {"src/cart.ts": MAIN_FILE, "test/cart.test.ts": TEST_FILE}


def analyze_change(change, partial_analysis, full_analysis=None):
    analyzer = Mock(**{"analyze_files.return_value": partial_analysis, "analyze_project.return_value": full_analysis})
    clone = Mock(**{"git.get_output.return_value": "head", "get_changes.return_value": [change]})
    worktree = Mock(**{"get_head_commit.return_value": "head"})
    return IncrementalAnalyzer(analyzer, clone, "base", BASE_ANALYSIS, has_class_files=False).analyze_worktree(worktree)


def test_new_file_that_a_partial_scan_skips_causes_a_full_scan():
    path = "src/prices.test.ts"
    new_file = FileAnalysis(is_test=False, is_parsed=True, findings=(Finding("ts:S1", path, 1, "Moved.", "MAJOR"),))
    assert analyze_change(Change(path, None, b"g();"), {}, BASE_ANALYSIS | {path: new_file})[path] == new_file


def test_main_file_that_is_analyzed_as_a_test_is_a_scan_error():
    analysis = analyze_change(Change("src/cart.ts", b"g();", b"h();"), {"src/cart.ts": TEST_FILE})
    assert [finding.rule for finding in analysis["src/cart.ts"].findings] == [SCAN_ERROR]


def test_token_in_jvm_options_does_not_reach_the_scanner(create_scanner_harness, monkeypatch):
    harness = create_scanner_harness({"a.py": ""}, SONARQUBE_TOKEN="squ_made_up_for_this_test")
    monkeypatch.setenv("JDK_JAVA_OPTIONS", "-Dsonar.token=squ_made_up_for_this_test")
    command = ["sh", "-c", 'echo "options: $JDK_JAVA_OPTIONS."']
    analyzer = Analyzer(command, "shop", ScannerProxy(Mock(), "shop"), harness.sandbox, 60)
    with pytest.raises(ScanFailedError, match=r"options: .*-Xss16m\."):
        analyzer.analyze_files(harness.worktree, {"a.py": False}, has_tests=False)
