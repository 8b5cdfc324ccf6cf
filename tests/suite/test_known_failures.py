"""A test failure in the stored baseline is ignored only after a rerun at the base has confirmed it."""

import pytest

from tests.support.harness import create_issue, generate_module

# This runner writes JUnit XML, and starts faster than pytest. The test `query` depends on the database and on a.py.
RUNNER_SCRIPT = """
echo >> {directory}/runs
if ! {database_check}; then query='<failure message="connection refused&#10;second line"/>'
elif ! grep -q 'return 1' a.py; then query='<failure message="wrong value"/>'; fi
others="<testcase name='one'/><testcase name='two'/>"
echo "<testsuite>$others<testcase name='query'>$query</testcase></testsuite>" > r.xml
"""
BREAK_VALUE_SCRIPT = """
def develop(request):
    default_agent.develop(request)
    write_file("a.py", read_file("a.py").replace("return 1", "return 2"))
    return {"summary": "Cleaned."}
"""


@pytest.fixture
def create_database_harness(create_harness):
    def create_configured_harness(database_check="test -e {directory}/database"):
        harness = create_harness(
            {"a.py": generate_module(1)}, TEST_COMMAND="sh run.sh", TEST_REPORTS="r.xml", SCAN_COMMAND=None
        )
        condition = database_check.format(directory=harness.directory)
        harness.commit_files({"run.sh": RUNNER_SCRIPT.format(directory=harness.directory, database_check=condition)})
        harness.add_issues(create_issue("a", "a.py"))
        return harness

    return create_configured_harness


def test_a_stored_failure_that_has_recovered_is_not_ignored(create_database_harness):
    harness = create_database_harness()
    harness.run_sonar("doctor", "tests")
    (harness.directory / "database").touch()
    harness.set_agent_script(BREAK_VALUE_SCRIPT)

    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a": "BLOCKED"}
    assert "wrong value" in harness.get_issues()["a"].reason


def test_a_failure_that_recovers_during_the_run_is_not_ignored(create_database_harness):
    harness = create_database_harness()
    harness.set_agent_script(f"{BREAK_VALUE_SCRIPT}\nwrite_file('{harness.directory}/database', '')\n")

    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a": "BLOCKED"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent_script", "expected_state"), [(BREAK_VALUE_SCRIPT, "BLOCKED"), ("", "DONE")], ids=["bad", "good"]
)
def test_flaky_baseline_test_must_pass_once_with_the_patch(create_database_harness, agent_script, expected_state):
    harness = create_database_harness("test $(($(wc -l < {directory}/runs) % 3)) != 1")
    harness.set_agent_script(agent_script)

    output = harness.run_sonar("run", "--all").stdout

    assert "query is flaky: connection refused" in output
    assert harness.get_states() == {"a": expected_state}


def test_confirmed_failure_is_printed_with_its_first_error_line_and_blocks_no_patch(create_database_harness):
    harness = create_database_harness()

    outputs = [harness.run_sonar("doctor", "tests").stdout, harness.run_sonar("run", "--all").stdout]

    assert all("query fails: connection refused\n" in output and "second line" not in output for output in outputs)
    assert harness.get_states() == {"a": "DONE"}
