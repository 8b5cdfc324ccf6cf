"""`apply` with several patches: it is atomic and idempotent."""

import pytest

from tests.support.harness import create_issue
from tests.support.patch_scenarios import SOURCE, create_three_patch_harness, get_fixed_source


@pytest.fixture
def harness(create_harness):
    return create_three_patch_harness(create_harness)


def test_apply_changes_nothing_on_an_unapproved_predecessor_a_conflict_a_test_failure_or_a_hook_failure(harness):
    harness.run_sonar("approve", "a15", "b5")
    assert "sonar approve a5" in harness.run_sonar("apply", code=1).stderr
    harness.run_sonar("approve", "a5")

    harness.write_files({"b.py": SOURCE.replace('V5 = "smell"', "V5 = None")})
    assert "uncommitted" in harness.run_sonar("apply", code=1).stderr
    harness.run_git("checkout", "b.py")

    harness.update_settings(TEST_COMMAND="! (grep -q clean a.py && grep -q clean b.py)")
    assert "fail the tests" in harness.run_sonar("apply", code=1).stderr
    harness.update_settings(TEST_COMMAND="true")

    hook_path = harness.repository / ".git/hooks/pre-commit"
    hook_path.write_text("#!/bin/sh\necho Hook failed; exit 1\n")
    hook_path.chmod(0o755)
    assert "Hook failed" in harness.run_sonar("apply", "--commit", code=1).stderr
    assert harness.run_git("status", "--porcelain") == ""


def test_apply_preserves_uncommitted_changes_and_is_idempotent(harness):
    harness.run_sonar("approve", "--all")
    harness.write_files({"a.py": SOURCE + "LOCAL = 1\n", "staged.txt": "staged\n"})
    harness.run_git("add", "staged.txt")

    harness.run_sonar("apply", "a5")
    assert harness.read_file("a.py") == get_fixed_source(5) + "LOCAL = 1\n"
    harness.run_sonar("apply", "b5", "--commit")
    assert harness.run_git("show", "--name-only", "--format=") == "b.py\n"
    assert "Applied 1 patch " in harness.run_sonar("apply").stdout
    assert "already" in harness.run_sonar("apply").stdout

    assert harness.read_file("a.py") == get_fixed_source(5, 15) + "LOCAL = 1\n"
    assert harness.run_git("status", "--porcelain") == " M a.py\nA  staged.txt\n"


def test_failed_commit_restores_files_after_a_rewriting_hook_or_during_a_merge(harness):
    harness.run_sonar("approve", "--all")
    hook_path = harness.repository / ".git/hooks/pre-commit"
    hook_path.write_text("#!/bin/sh\nsed -i s/clean/tidy/ a.py; exit 1\n")
    hook_path.chmod(0o755)
    harness.run_sonar("apply", "--commit", code=1)
    assert harness.run_git("status", "--porcelain") == ""

    hook_path.unlink()
    harness.run_git("switch", "--create", "side")
    harness.commit_files({"side.txt": "side\n"})
    harness.run_git("switch", "main")
    harness.run_git("merge", "--no-ff", "--no-commit", "side")
    assert "merge is in progress" in harness.run_sonar("apply", "--commit", code=1).stderr
    assert harness.run_git("status", "--porcelain") == "A  side.txt\n"


def test_new_file_in_a_build_package_is_included_in_the_patch_and_apply_can_be_repeated(create_harness):
    harness = create_harness({"app/build/a.py": SOURCE, "b.py": SOURCE}, ISSUES_PER_BATCH=1)
    harness.add_issues(create_issue("a5", "app/build/a.py", 5), create_issue("b5", "b.py", 5))
    harness.set_agent_script("""
        def analyze(request):
            reply = default_agent.analyze(request)
            reply["issues"][0]["files"] = ["app/build/names.py"] * (get_keys(request) == ["a5"])
            return reply
        def develop(request):
            if get_keys(request) == ["a5"]:
                write_file("app/build/names.py", "NAME = 1\\n")
            return default_agent.develop(request)
    """)
    harness.run_sonar("run", "--all")
    harness.run_sonar("approve", "--all")

    harness.run_sonar("apply", "a5")
    harness.run_sonar("apply")

    assert (harness.read_file("app/build/names.py"), harness.read_file("b.py")) == ("NAME = 1\n", get_fixed_source(5))
