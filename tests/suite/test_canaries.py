"""A command that reports only an exit code must fail when the files that it should load are invalid."""

import pytest

from tests.support.harness import create_issue, generate_module
from tests.support.suites import create_venv, write_files

REQUEST_CHARACTERIZATION = """
def analyze(request):
    reply = default_agent.analyze(request)
    reply["issues"][0]["tdd"] = True
    return reply
"""
RUN_EACH_FILE = 'for file in {}; do PYTHONPATH=. python3 -S "$file" || exit 1; done'


@pytest.mark.parametrize(
    ("command", "expected_state"),
    [
        (RUN_EACH_FILE.format("$(find tests -name '*.py')"), "DONE"),
        (RUN_EACH_FILE.format("tests/*.py"), "BLOCKED"),
        ("python3 -S -m compileall -q tests", "BLOCKED"),
    ],
    ids=["runs it", "skips it", "only compiles it"],
)
def test_a_characterization_test_passes_only_if_the_command_runs_it(create_harness, command, expected_state):
    harness = create_harness(
        {"a.py": generate_module(1), "tests/test_old.py": ""}, TEST_COMMAND=command, SCAN_COMMAND=None
    )
    harness.set_agent_script(REQUEST_CHARACTERIZATION)
    harness.add_issues(create_issue("a", "a.py"))

    harness.run_sonar("run", "--all")

    issue = harness.get_issues()["a"]
    assert issue.state == expected_state
    assert ("does not run the characterization tests" in (issue.reason or "")) == (expected_state == "BLOCKED")


@pytest.mark.parametrize(("python_option", "expected_exit_code"), [("-I", 2), ("", 0)])
def test_a_runner_that_bypasses_the_import_redirection_stops_the_run(create_harness, python_option, expected_exit_code):
    files = {"src/a.py": generate_module(1), "check.py": "import a\nassert a.value() == 1\n", ".gitignore": ".venv/\n"}
    harness = create_harness(
        files, TEST_COMMAND=f"python {python_option} check.py", VENV_PATH=".venv", SCAN_COMMAND=None
    )
    write_files(create_venv(harness.repository), {"a.pth": f"{harness.repository / 'src'}\n"})
    harness.add_issues(create_issue("a", "src/a.py"))

    error_output = harness.run_sonar("run", "--all", code=expected_exit_code).stderr

    assert ("imports your checkout" in error_output) == (python_option == "-I")
    assert (harness.get_states() == {"a": "DONE"}) == (python_option == "")
