"""An issue is MERGED only while the base has its fix, and its patch and approval survive changes to the base."""

import pytest
from sqlalchemy import select

from orchestrator.domain.issues import ReasonCode
from orchestrator.store import tables
from tests.support.harness import create_issue

SOURCE = "".join(f'V{line_number} = "{"smell" if line_number == 5 else line_number}"\n' for line_number in range(1, 13))
FIXED_SOURCE = SOURCE.replace("smell", "clean")


@pytest.fixture
def harness(create_harness):
    """A harness with one approved patch, which changes line 5 of a.py."""
    harness = create_harness({"a.py": SOURCE})
    harness.run_sonar("intake", "--scan")
    harness.run_sonar("run", "--all")
    harness.run_sonar("approve", "--all")
    return harness


def add_remote(harness):
    remote_path = harness.directory / "remote.git"
    harness.run_git("clone", "--quiet", "--bare", ".", remote_path)
    harness.run_git("remote", "add", "origin", remote_path)


def push_commit(harness, files):
    harness.commit_files(files)
    harness.run_git("push", "--quiet", "origin", "main")


def get_states(harness):
    return list(harness.get_states().values())


def get_file_owners(harness):
    with harness.open_workspace().database.connect() as connection:
        return {row.path: row.owner for row in connection.execute(select(tables.file_owners))}


def test_fix_that_was_reverted_with_an_edit_to_the_next_line_is_not_merged(harness):
    add_remote(harness)
    push_commit(harness, {"a.py": FIXED_SOURCE})
    push_commit(harness, {"a.py": SOURCE.replace('"6"', '"six"')})

    harness.run_sonar("sync")

    assert get_states(harness) == ["APPROVED"]
    harness.run_sonar("apply")
    assert harness.read_file("a.py") == FIXED_SOURCE.replace('"6"', '"six"')


def test_fix_on_a_deleted_trial_branch_is_approved_again(harness):
    harness.run_git("switch", "--create", "trial")
    harness.commit_files({"a.py": FIXED_SOURCE})
    harness.run_sonar("sync")
    harness.run_git("switch", "main")
    harness.run_git("branch", "--delete", "--force", "trial")

    harness.run_sonar("sync")
    harness.run_sonar("run", "--all")

    assert (get_states(harness), len(harness.get_agent_requests("develop"))) == (["APPROVED"], 1)
    assert get_file_owners(harness) == {"a.py": "A"}


def test_fix_dropped_by_a_force_push_is_restored_at_intake_without_an_agent_call(harness):
    add_remote(harness)
    push_commit(harness, {"a.py": FIXED_SOURCE})
    harness.run_sonar("sync")
    assert get_states(harness) == ["MERGED"]
    harness.run_git("reset", "--hard", "HEAD~")
    harness.run_git("push", "--quiet", "--force", "origin", "main")

    harness.run_sonar("intake", "--scan")
    assert get_states(harness) == ["APPROVED"]
    harness.run_sonar("run", "--all")

    assert (get_states(harness), len(harness.get_agent_requests("develop"))) == (["APPROVED"], 1)
    harness.run_sonar("apply")
    assert harness.read_file("a.py") == FIXED_SOURCE


def test_patch_its_approval_and_its_file_lock_follow_a_rename(harness):
    (original_batch,) = harness.get_batches()
    harness.commit_files({"a.py": None, "src/b.py": SOURCE})

    harness.run_sonar("sync")
    harness.run_sonar("intake", "--scan")

    (renamed_batch,) = harness.get_batches()
    assert (renamed_batch.state, renamed_batch.digest, renamed_batch.paths) == (
        "APPROVED",
        original_batch.digest,
        ("src/b.py",),
    )
    assert [issue.path for issue in harness.get_issues().values()] == ["src/b.py"]
    assert get_file_owners(harness) == {"src/b.py": "A"}
    harness.run_sonar("apply")
    assert harness.read_file("src/b.py") == FIXED_SOURCE


def test_rejected_and_claimed_issues_follow_a_rename(create_harness):
    harness = create_harness({"a.py": SOURCE + 'W = "smell"\n'})
    harness.add_issues(create_issue("a5", "a.py", 5), create_issue("a13", "a.py", 13))
    harness.run_sonar("run", "a5")
    harness.run_sonar("reject", "a5", "--reason", "No.")
    harness.run_git("mv", "a.py", "b.py")
    harness.commit_files({})

    harness.run_sonar("run", "--all")

    rejected_issue, fixed_issue = harness.get_issues()["a5"], harness.get_issues()["a13"]
    assert (rejected_issue.path, rejected_issue.reason_code) == ("b.py", ReasonCode.REJECTED)
    assert (fixed_issue.path, fixed_issue.state) == ("b.py", "DONE")


def test_patch_stays_approved_when_the_patch_on_the_previous_line_fails_reverification(create_harness):
    harness = create_harness({"a.py": 'A = "smell"\nB = "smell"\n'}, ISSUES_PER_BATCH=1)
    harness.add_issues(create_issue("a1", "a.py", 1), create_issue("a2", "a.py", 2))
    harness.run_sonar("run", "--all")
    harness.run_sonar("approve", "--all")
    harness.update_settings(TEST_COMMAND="! (test -e rule && grep -q 'A = .clean' a.py)")
    harness.commit_files({"rule": "A must stay.\n"})

    harness.run_sonar("sync")

    assert harness.get_states() == {"a1": "DEVELOPING", "a2": "APPROVED"}


def test_issue_is_closed_when_its_removed_import_is_restored_and_used(create_harness):
    harness = create_harness(
        {"a.py": "import os\nimport sys\n\nprint(sys.argv)\n"}, SCAN_COMMAND=None, AGENT_CLI="none"
    )
    harness.run_sonar("intake", "--scan")
    harness.run_sonar("run", "--all")
    harness.run_sonar("approve", "--all")
    harness.run_sonar("apply", "--commit")
    harness.run_sonar("sync")
    assert get_states(harness) == ["MERGED"]
    harness.commit_files({"a.py": "import os\nimport sys\n\nprint(sys.argv, os.name)\n"})

    harness.run_sonar("sync")

    assert get_states(harness) == ["CLOSED"]
