"""Commands that share a workspace reuse each other's results, and work during a run."""

import pytest
from filelock import FileLock

from tests.support.harness import create_issue, generate_module


@pytest.mark.slow
def test_run_reuses_the_baseline_of_doctor_and_apply_and_sync_work_during_a_run(create_harness):
    harness = create_harness({"a.py": generate_module(2)})
    harness.add_issues(create_issue("a1", "a.py", 1), create_issue("a2", "a.py", 2))
    harness.run_sonar("doctor", "tests")
    harness.run_sonar("run", "a1")
    assert harness.count_runs("suite") == 1
    harness.run_sonar("approve", "a1")
    harness.set_agent_script(f"""
        def develop(request):
            write_file("{harness.directory}/developing", "")
            while not os.path.exists("{harness.directory}/synced"):
                __import__("time").sleep(0.05)
            return default_agent.develop(request)
    """)
    run_process = harness.start_sonar("run", "a2")
    try:
        harness.wait_for_file("developing", run_process)
        (git_directory,) = (harness.directory / "cache").rglob("clone.git")
        with FileLock(git_directory.parent / "bench.lock"):
            apply_process = harness.start_sonar("apply", "--commit")
            assert b"for another test run" in apply_process.stdout.readline()
        assert b"Committed" in apply_process.communicate()[0]

        assert "only merged patches were marked" in harness.run_sonar("sync").stdout
        assert harness.get_states() == {"a1": "MERGED", "a2": "DEVELOPING"}
    finally:
        (harness.directory / "synced").touch()
        run_process.communicate()

    harness.run_sonar("sync")
    assert harness.get_states() == {"a1": "MERGED", "a2": "DONE"}
