"""Tests the pipeline from claimed issues to applied patches, with a scripted agent."""

import json

from tests.support.harness import PYTEST_PROJECT, create_issue, generate_module

REPORT_FILE_NAMES = [
    "01_analysis_report.md",
    "02_analysis_review.md",
    "03_jira_report.md",
    "04_fix_report.md",
    "05_fix_review.md",
    "06_test_report.md",
    "07_final_deliverable.md",
    "08_cto_approval.md",
]


def test_batch_needs_four_agent_runs_and_reaches_merged(create_harness):
    harness = create_harness({"a.py": generate_module(2), "b.py": generate_module(1)})
    harness.add_issues(create_issue("a1", "a.py", 1), create_issue("a2", "a.py", 2), create_issue("b1", "b.py"))

    harness.run_sonar("run", "--all")

    assert [request["role"] for request in harness.get_agent_requests()] == [
        "analyze",
        "review_analysis",
        "develop",
        "review_fix",
    ]
    assert json.loads(harness.run_sonar("status", "--json").stdout)["counts"]["DONE"] == 3
    for key in ("a1", "a2", "b1"):
        assert sorted(file.name for file in (harness.workspace / "reports" / key).iterdir()) == REPORT_FILE_NAMES
    harness.run_git("apply", "--check", stdin=harness.run_sonar("diff", "b1").stdout.encode())
    assert "08_cto_approval.md" in harness.run_sonar("show", "b").stdout

    assert "Commit message" in harness.run_sonar("approve", "a1").stdout
    harness.run_sonar("apply", "--commit")
    assert "smell" not in harness.read_file("a.py") + harness.read_file("b.py")
    assert harness.run_git("status", "--porcelain") == ""
    harness.run_sonar("sync")
    assert set(harness.get_states().values()) == {"MERGED"}


def test_bug_gets_characterization_tests_that_run_before_and_after_the_fix(create_harness):
    harness = create_harness({**PYTEST_PROJECT, "a.py": generate_module(1)}, TEST_COMMAND=None)
    harness.add_issues(create_issue("bug", "a.py", type="BUG"))

    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"bug": "DONE"}
    assert [request["role"] for request in harness.get_agent_requests()][2:] == [
        "characterize",
        "develop",
        "review_fix",
    ]
    assert "tests/sonar_tdd/test_bug.py" in harness.run_sonar("diff", "bug").stdout
    assert harness.count_runs("pinning") == 1
