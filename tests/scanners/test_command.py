import json

import pytest

from orchestrator.checks.scanners import ScanFailedError
from orchestrator.git.command import Git
from orchestrator.sarif import SCAN_ERROR

UNUSED_IMPORT = "import os\n"


def build_report(rule, **run_fields):
    location = {"physicalLocation": {"artifactLocation": {"uri": "a.js"}}}
    results = [{"ruleId": rule, "message": {"text": "No."}, "locations": [location]}]
    return json.dumps({"runs": [{"tool": {"driver": {"name": "lint"}}, "results": results, **run_fields}]})


def test_bundled_ruff_modifies_no_file_even_if_the_project_enables_fixes(create_scanner_harness):
    harness = create_scanner_harness(
        {"ruff.toml": "fix = true\nfix-only = true\nlint.select = ['F']", "src/한 글%20.py": UNUSED_IMPORT}
    )
    assert harness.list_findings() == [("F401", "src/한 글%20.py")]
    assert Git(harness.worktree.root).get_output("status", "--porcelain", "--ignored") == ""


def test_syntax_error_is_reported_as_a_scan_error(create_scanner_harness):
    assert set(create_scanner_harness({"a.py": f"{UNUSED_IMPORT}def f(:\n"}).list_findings()) == {(SCAN_ERROR, "a.py")}


def test_project_in_a_subdirectory_is_scanned_alone_with_root_relative_paths(create_scanner_harness):
    harness = create_scanner_harness({"app/a.py": UNUSED_IMPORT, "other/b.py": UNUSED_IMPORT}, REPO_PATH="app")
    assert harness.list_findings() == [("F401", "app/a.py")]


@pytest.mark.parametrize(
    ("files", "settings"),
    [
        ({"pom.xml": "", "release.py": UNUSED_IMPORT}, {}),
        ({"README.md": ""}, {}),
        ({"pyproject.toml": ""}, {"SONARQUBE_URL": "http://127.0.0.1"}),
    ],
)
def test_ruff_is_not_the_default_for_other_languages_or_with_a_server(create_scanner_harness, files, settings):
    assert create_scanner_harness(files, **settings).create_scanner() is None


def test_reports_are_found_among_other_output_when_findings_explain_the_exit_code(create_scanner_harness):
    files = {"1.sarif": build_report("no-var"), "2.sarif": build_report("eqeqeq")}
    harness = create_scanner_harness(
        files, SCAN_COMMAND="echo '[INFO] {scanning}'; cat 1.sarif; echo done; cat 2.sarif; exit 4"
    )
    assert harness.list_findings() == [("eqeqeq", "a.js"), ("no-var", "a.js")]


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("echo no such rule set >&2", "(?s)printed no SARIF.*no such rule set"),
        ("cat ok.sarif; head -c 60 ok.sarif", "truncated"),
        ("cat failed.sarif", "lint reports that it did not finish"),
        ("cat ok.sarif; sleep 60", "timed out. Raise TEST_TIMEOUT"),
    ],
)
def test_scan_without_a_usable_report_fails(create_scanner_harness, command, expected_message):
    files = {
        "ok.sarif": build_report("a"),
        "failed.sarif": build_report("a", invocations=[{"executionSuccessful": False}]),
    }
    with pytest.raises(ScanFailedError, match=expected_message):
        create_scanner_harness(
            files, SCAN_COMMAND=command, TEST_TIMEOUT=2 if "sleep" in command else 60
        ).list_findings()
