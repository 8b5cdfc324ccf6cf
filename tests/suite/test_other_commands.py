import pytest

from orchestrator.checks.suite import WHOLE_SUITE, Baseline, CaseResult, Suite, SuiteResult
from orchestrator.errors import SonarError

REPORT = """
    <testsuites><testsuite name="shop">
      <testcase classname="Cart" name="adds"/><testcase classname="Cart" name="adds"/>
      <testcase classname="Cart" name="old"><failure message="old"/></testcase>
    </testsuite></testsuites>
"""
REPORT_SETTINGS = {"TEST_COMMAND": "sh test.sh", "TEST_REPORTS": "**/results/*.xml"}
SCRIPT = "cp report.xml results/now.xml\n"
PROJECT_FILES = {"report.xml": REPORT, "results/now.xml": REPORT, "test.sh": SCRIPT}


def test_make_test_is_evaluated_by_its_exit_code(create_suite_harness):
    harness = create_suite_harness({"Makefile": "test:\n\tsh check.sh\n", "check.sh": ""})
    baseline = harness.create_baseline()
    result = harness.run_tests({"check.sh": "echo 'check.sh:1: wrong total'; exit 1"})

    assert not baseline.per_test and baseline.find_broken_tests(harness.run_tests()) == set()
    assert baseline.find_broken_tests(result) == {WHOLE_SUITE}
    failure = harness.suite.explain_failure({WHOLE_SUITE}, result)
    assert "wrong total" in failure.reason and failure.paths == {"check.sh"}


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"TEST_COMMAND": "echo no database; exit 3"}, r"(?s)exit with 3.*no database"),
        ({"TEST_COMMAND": "sleep 60", "TEST_TIMEOUT": 0.2}, "TEST_TIMEOUT"),
        ({"TEST_COMMAND": "true", "TEST_REPORTS": "results/*.xml"}, "no test ran"),
    ],
)
def test_failing_timed_out_or_empty_baseline_stops_the_run(create_suite_harness, settings, expected_message):
    with pytest.raises(SonarError, match=expected_message):
        create_suite_harness(PROJECT_FILES, **settings).create_baseline()


@pytest.mark.parametrize(
    ("edits", "expected_broken_tests"),
    [
        ({}, set()),
        ({"test.sh": "true"}, {WHOLE_SUITE}),
        ({"test.sh": f"{SCRIPT}exit 1"}, {WHOLE_SUITE}),
        ({"report.xml": REPORT[:80]}, {WHOLE_SUITE}),
        ({"report.xml": REPORT.replace('"adds"/>', '"adds"><skipped/></testcase>', 1)}, {"Cart::adds"}),
        ({"report.xml": REPORT.replace('<testcase classname="Cart" name="adds"/>', "", 1)}, {"Cart::adds #2"}),
        ({"report.xml": REPORT.replace('"old">', '"new">')}, {"Cart::new"}),
    ],
)
def test_stale_and_incomplete_reports_do_not_pass(create_suite_harness, edits, expected_broken_tests):
    harness = create_suite_harness(PROJECT_FILES, **REPORT_SETTINGS)
    assert (
        Baseline.from_runs([harness.run_tests()]).find_broken_tests(harness.run_tests(edits)) == expected_broken_tests
    )


def test_a_pipe_does_not_hide_the_exit_code(create_suite_harness):
    harness = create_suite_harness({"check.sh": ""}, TEST_COMMAND="sh check.sh | cat")
    assert harness.create_baseline().find_broken_tests(harness.run_tests({"check.sh": "exit 1"})) == {WHOLE_SUITE}


def test_feedback_length_is_bounded_for_many_failures():
    cases = {f"t{index}": CaseResult(f"t{index}", "failed", "m" * 8000, "t" * 8000) for index in range(5000)}
    reason = Suite.explain_failure(cases, SuiteResult(command="pytest", per_test=True, cases=cases)).reason
    assert len(reason) < 12_000 and "4980 more" in reason
