"""`apply` and `checkout` report a rejected patch that is still in a working tree."""

import re
import shlex
import subprocess

import pytest

from tests.support.patch_scenarios import FIXED_SOURCE, LOCAL_EDIT, ORIGINAL_SOURCE, create_approved_patch_harness


@pytest.fixture
def harness(create_harness):
    return create_approved_patch_harness(create_harness)


def regenerate_patch(harness):
    harness.run_sonar("reject", "a5", "--reason", "No.")
    (harness.directory / "retried").touch()
    harness.run_sonar("retry", "a5")
    harness.run_sonar("run")


def test_patch_rejected_after_apply_is_reported_until_it_is_removed(harness):
    harness.run_sonar("apply")
    regenerate_patch(harness)
    assert "rejected patch of a5 is still in your checkout" in harness.run_sonar("apply", code=1).stderr
    harness.run_sonar("approve", "a5")

    stderr = harness.run_sonar("apply", code=1).stderr
    subprocess.run(shlex.split(re.search("`(git .*)`", stderr)[1]), env=harness.env, check=True)

    assert "rejected" not in harness.run_sonar("apply").stderr
    assert harness.read_file("a.py") == ORIGINAL_SOURCE.replace("smell", "fresh")


def test_rejected_patch_that_is_partly_removed_is_reported(harness):
    harness.run_sonar("apply")
    harness.run_sonar("reject", "a5", "--reason", "No.")
    harness.run_git("checkout", "a.py")

    assert (
        "part of the rejected patch of a5 is still in your checkout, in lib/b.py." in harness.run_sonar("apply").stderr
    )

    harness.run_git("checkout", "lib/b.py")
    assert "rejected" not in harness.run_sonar("apply").stderr


def test_approved_successor_may_repeat_the_edits_of_the_rejected_patch(harness):
    harness.run_sonar("apply")
    harness.run_git("checkout", ".")
    harness.set_agent_script("""
        def develop(request):
            write_file("a.py", read_file("a.py").replace("smell", "clean").replace('"9"', '"nine"'))
            write_file("lib/b.py", read_file("lib/b.py").replace("smell", "clean"))
            return {"summary": "Cleaned."}
        def analyze(request):
            return {"issues": [default_agent.analyze(request)["issues"][0] | {"files": ["lib/b.py"]}]}
    """)
    regenerate_patch(harness)
    harness.run_sonar("approve", "a5")
    harness.run_sonar("apply")

    result = harness.run_sonar("apply")
    assert "already has every approved patch" in result.stdout
    assert "rejected" not in result.stderr


def test_patch_rejected_after_its_commit_is_reported(harness):
    harness.run_sonar("apply", "--commit")
    harness.run_sonar("reject", "a5", "--reason", "No.")

    assert "rejected patch of a5 is still in your checkout" in harness.run_sonar("apply").stderr


@pytest.mark.parametrize("has_patch_record", [True, False], ids=["current", "released-version"])
def test_checkout_fails_if_the_existing_worktree_contains_a_rejected_patch(harness, has_patch_record):
    worktree_path = harness.workspace / "worktrees/a5"
    harness.run_sonar("checkout", "a5")
    if not has_patch_record:
        (harness.repository / ".git/worktrees/a5/sonar-patches").unlink()
    (worktree_path / "a.py").write_text(FIXED_SOURCE + LOCAL_EDIT)
    assert "already exists" in harness.run_sonar("checkout", "a5").stdout
    regenerate_patch(harness)

    stderr = harness.run_sonar("checkout", "a5", code=1).stderr
    assert (worktree_path / "a.py").read_text() == FIXED_SOURCE + LOCAL_EDIT

    for command in re.findall("`git (.*?)`", stderr):
        harness.run_git(*shlex.split(command))
    harness.run_sonar("checkout", "a5")
    assert (worktree_path / "a.py").read_text() == ORIGINAL_SOURCE.replace("smell", "fresh")
