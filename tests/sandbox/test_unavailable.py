"""`AGENT_SANDBOX=auto` on a machine where bubblewrap cannot run."""

import sys

import pytest

from tests.support.harness import create_issue, generate_module
from tests.support.sandboxes import create_failing_bubblewrap

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")


@pytest.fixture
def create_harness(create_harness, tmp_path):
    def create_unsandboxed_harness(**settings):
        harness = create_harness({"a.py": generate_module(1)}, **settings)
        harness.update_settings(AGENT_SANDBOX=None)
        harness.env["PATH"] = create_failing_bubblewrap(tmp_path / "bin")
        harness.add_issues(create_issue("k1", "a.py", 1))
        return harness

    return create_unsandboxed_harness


def test_a_run_that_needs_a_model_stops_before_any_agent_starts(create_harness):
    harness = create_harness()
    stderr = harness.run_sonar("run", "--all", code=2).stderr
    for expected_text in (
        "No permissions to create a namespace",
        "Install bubblewrap",
        "AGENT_SANDBOX=off",
        "AGENT_CLI=none",
    ):
        assert expected_text in " ".join(stderr.split())
    assert harness.get_agent_requests() == []
    assert not harness.get_issues()["k1"].feedback
    assert harness.count_runs("suite") == 0

    harness.update_settings(AGENT_SANDBOX="off")
    harness.run_sonar("run", "--all")
    assert harness.get_states() == {"k1": "DONE"}


def test_fixer_only_run_succeeds_with_a_configured_agent(create_harness):
    harness = create_harness(FIXER_COMMAND="sed -i s/smell/fixed/ {files}", FIXER_RULES="SMELL")
    harness.run_sonar("run", "--all")
    assert harness.get_states() == {"k1": "DONE"}
    assert harness.get_agent_requests() == []


def test_doctor_starts_no_agent(create_harness):
    harness = create_harness()
    assert "Install bubblewrap" in " ".join(harness.run_sonar("doctor", "agent", code=1).stdout.split())
    assert harness.get_agent_requests() == []
