"""A run that is interrupted resumes without losing results or repeating agent calls."""

import json
import random
import resource
import signal
import subprocess
import sys
from collections import Counter

import psutil
import pytest

from tests.support.harness import create_issue, generate_module

# Arguments: STATE N COMMAND... Runs sonar, and sends it SIGKILL right after the Nth transition to STATE is stored.
KILL_SCRIPT = """
import os, sys
from orchestrator.cli.app import main
from orchestrator.workspace.progress import Progress

state, remaining_count, track_issues = sys.argv.pop(1), [int(sys.argv.pop(1))], Progress.track_issues

def track_and_kill(self, issues):
    issues = list(issues)
    if issues and issues[0].state == state:
        remaining_count[0] -= 1
        if not remaining_count[0]:
            os.kill(os.getpid(), 9)
    track_issues(self, issues)

Progress.track_issues = track_and_kill
if state == "DONE":  # Kill the process before the batch's reports are written.
    from orchestrator.pipeline.integration_branch import IntegrationBranch
    IntegrationBranch.advance_head = lambda *_: os.kill(os.getpid(), 9)
main()
"""
STATES = ["CLAIMED", "ANALYZING", "REVIEW_ANALYSIS", "REPORT_CREATED", "DEVELOPING", "REVIEW_FIX", "TESTING", "DONE"]
WORKER_COUNT = 2


def create_three_batch_harness(create_harness):
    harness = create_harness(
        {"a.py": generate_module(4), "b.py": generate_module(2)}, ISSUES_PER_BATCH=2, MAX_CONCURRENT_AGENTS=WORKER_COUNT
    )
    harness.add_issues(
        *(create_issue(f"a{line}", "a.py", line) for line in (1, 2, 3, 4)), create_issue("b1", "b.py", 1, type="BUG")
    )
    return harness


def get_patches(harness):
    return {key: batch.patch for batch in harness.get_batches() for key in batch.keys}


@pytest.mark.slow
@pytest.mark.parametrize(
    "kill_states",
    [STATES[4:6], STATES[:4] + STATES[6:]],
    ids=["development", "other states"],
)
def test_run_killed_at_any_state_resumes_to_the_same_patches(create_harness, kill_states):
    reference_harness = create_three_batch_harness(create_harness)
    reference_harness.run_sonar("run", "--all")
    rng = random.Random(2027)
    transition_numbers = {state: 1 if state == "CLAIMED" else rng.randint(1, 3) for state in STATES}
    for state in kill_states:
        killed_harness = create_three_batch_harness(create_harness)
        command = [sys.executable, "-c", KILL_SCRIPT, state, str(transition_numbers[state]), "run", "--all"]
        assert (
            subprocess.run(command, cwd=killed_harness.workspace, env=killed_harness.env).returncode == -signal.SIGKILL
        )

        killed_harness.run_sonar("run")

        assert set(killed_harness.get_states().values()) == {"DONE"}, state
        assert get_patches(killed_harness) == get_patches(reference_harness), state
        assert all(killed_harness.read_report(key, 8) for key in killed_harness.get_states()), state
        # The batch that just changed state was between steps, so only the other worker can have had a running step.
        max_repeated_calls = WORKER_COUNT if state in ("TESTING", "DEVELOPING", "DONE") else WORKER_COUNT - 1
        assert (
            len(killed_harness.get_agent_requests()) - len(reference_harness.get_agent_requests()) <= max_repeated_calls
        ), state


@pytest.mark.slow
@pytest.mark.parametrize("sandbox_mode", ["auto", "off"])
@pytest.mark.parametrize(
    ("signal_number", "expected_exit_code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)]
)
def test_resume_repeats_only_the_interrupted_step_and_kills_its_agent(
    create_harness, sandbox_mode, signal_number, expected_exit_code
):
    harness = create_harness({"a.py": generate_module(1)}, AGENT_SANDBOX=sandbox_mode)
    harness.add_issues(create_issue("a1", "a.py"))
    harness.set_agent_script(f"""
        def develop(request):
            write_file("a.py", "half written")
            write_file("{harness.directory}/developing", "")
            __import__("time").sleep(600)
    """)
    process = harness.start_sonar("run", "--all")
    harness.wait_for_file("developing", process)
    agent_processes = psutil.Process(process.pid).children(recursive=True)
    assert "Another `sonar run`" in harness.run_sonar("run", code=1).stderr

    process.send_signal(signal_number)
    _, stderr = process.communicate()
    assert (process.returncode, b"Traceback" in stderr) == (expected_exit_code, False)
    harness.set_agent_script("")
    harness.run_sonar("run")

    assert (harness.get_issues()["a1"].state, harness.get_issues()["a1"].fix_attempts) == ("DONE", 0)
    role_counts = Counter(request["role"] for request in harness.get_agent_requests())
    assert role_counts == {"analyze": 1, "review_analysis": 1, "develop": 2, "review_fix": 1}
    assert all(
        not agent_process.is_running() or agent_process.status() == psutil.STATUS_ZOMBIE
        for agent_process in agent_processes
    )


def test_run_resumes_after_a_full_disk_without_losing_results(create_harness):
    harness = create_three_batch_harness(create_harness)
    max_file_bytes = 450_000  # The database's write-ahead log exceeds this during the run.
    process = harness.start_sonar(
        "run", "--all", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    )
    _, stderr = process.communicate()
    assert (process.returncode, b"Free disk space" in stderr) == (1, True), stderr
    assert 0 < len(harness.get_agent_requests()) < 13

    harness.run_sonar("run")

    assert {(issue.state, issue.fix_attempts, issue.analysis_attempts) for issue in harness.get_issues().values()} == {
        ("DONE", 0, 0)
    }
    assert len(harness.get_agent_requests()) <= 13 + WORKER_COUNT


def test_idle_run_writes_the_reports_that_a_killed_run_did_not(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.add_issues(create_issue("a1", "a.py"))
    subprocess.run(
        [sys.executable, "-c", KILL_SCRIPT, "DONE", "1", "run", "--all"], cwd=harness.workspace, env=harness.env
    )
    assert (harness.get_states(), (harness.workspace / "reports/a1").exists()) == ({"a1": "DONE"}, False)

    harness.run_sonar("run")
    assert "a1" in harness.read_report("a1", 8)


def test_cost_limit_persists_across_restarts(create_harness):
    harness = create_harness({"a.py": generate_module(1)}, MAX_RUN_COST_USD=2)
    harness.add_issues(create_issue("a1", "a.py"))
    harness.set_agent_script("def analyze(request): return {'cost_usd': 1}")

    assert "MAX_RUN_COST_USD" in harness.run_sonar("run", "--all", code=3).stderr
    harness.run_sonar("run", "--wait", code=3)
    assert len(harness.get_agent_requests()) == 2

    harness.run_sonar("run", "--renew-budget")
    assert (harness.get_states(), len(harness.get_agent_requests())) == ({"a1": "BLOCKED"}, 4)
    assert json.loads(harness.run_sonar("status", "--json").stdout)["spend_usd"] == 4


def test_agent_result_is_discarded_after_another_user_claims_the_issue(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.add_issues(create_issue("a1", "a.py"))
    harness.set_agent_script(f"""
        def develop(request):
            write_file("{harness.directory}/developing", "")
            while not os.path.exists("{harness.directory}/reassigned"):
                __import__("time").sleep(0.05)
            return default_agent.develop(request)
    """)
    process = harness.start_sonar("run", "--all")
    harness.wait_for_file("developing", process)
    harness.run_sonar("release", "--from", "A", env={"ASSIGNEE_NAME": "B"})
    harness.run_sonar("claim", 1, env={"ASSIGNEE_NAME": "B"})
    (harness.directory / "reassigned").touch()
    process.communicate()

    assert (harness.get_issues()["a1"].state, harness.get_issues()["a1"].assignee) == ("CLAIMED", "B")
    assert harness.get_batches() == []
