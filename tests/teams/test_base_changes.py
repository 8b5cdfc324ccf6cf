"""Reverts and renames on the base branch, seen by two members of a shared queue."""

import pytest

from orchestrator.domain.issues import State
from orchestrator.store import batches, ownership, replication
from orchestrator.store.transitions import transition_issues
from tests.support.harness import CliHarness
from tests.support.team import Team, create_finding

SOURCE = "".join(f'V{number} = "{"smell" if number == 5 else number}"\n' for number in range(1, 13))
FIXED_SOURCE = SOURCE.replace("smell", "clean")


@pytest.fixture(params=["postgres", "sheets"])
def members(request, tmp_path):
    """The owner of an approved patch for `a.py`, and another member. Both use one repository."""
    with Team(request.param, tmp_path) as team:
        owner = CliHarness(tmp_path / "A", {"a.py": SOURCE})
        other_member = CliHarness(tmp_path / "B", {}, repository=owner.repository, ASSIGNEE_NAME="B")
        for harness in (owner, other_member):
            harness.update_settings(**team.create_settings(harness.workspace, "team"))
        owner.run_sonar("intake", "--scan")
        owner.run_sonar("run", "--all")
        owner.run_sonar("approve", "--all")
        yield owner, other_member


@pytest.fixture
def sheet_team(tmp_path):
    with Team("sheets", tmp_path) as team:
        yield team


def list_issues(harness):
    harness.run_sonar("status")
    return [(issue.path, issue.state, issue.assignee) for issue in harness.get_issues().values()]


def get_file_owners(harness, *paths):
    with harness.open_workspace().database.connect() as connection:
        owners = ownership.get_owners(connection, (("shop", path) for path in paths))
    return {path: owner for (_, path), owner in owners.items()}


@pytest.mark.slow
@pytest.mark.parametrize("undo_method", ["revert", "reset"])
def test_a_reverted_fix_keeps_its_patch_and_approval_when_another_member_scans_first(members, undo_method):
    owner, other_member = members
    owner.commit_files({"a.py": FIXED_SOURCE})
    owner.run_sonar("sync")
    assert list_issues(other_member) == [("a.py", "MERGED", "A")]
    if undo_method == "revert":
        owner.commit_files({"a.py": SOURCE})
    else:
        owner.run_git("reset", "--hard", "HEAD~")

    other_member.run_sonar("intake", "--scan")
    owner.run_sonar("sync")

    assert list_issues(owner) == list_issues(other_member) == [("a.py", "APPROVED", "A")]
    assert get_file_owners(other_member, "a.py") == {"a.py": "A"}
    owner.run_sonar("apply")
    assert (owner.read_file("a.py"), len(owner.get_agent_requests("develop"))) == (FIXED_SOURCE, 1)


@pytest.mark.slow
@pytest.mark.parametrize("first_scanning_member", ["owner", "other_member"])
def test_a_patch_its_approval_and_its_file_lock_follow_a_rename(members, first_scanning_member):
    owner, other_member = members
    other_member.run_sonar("intake", "--scan")
    owner.commit_files({"a.py": None, "src/b.py": SOURCE})

    (owner if first_scanning_member == "owner" else other_member).run_sonar("intake", "--scan")
    owner.run_sonar("sync")

    for harness in members:
        assert list_issues(harness) == [("src/b.py", "APPROVED", "A")]
        assert get_file_owners(harness, "a.py", "src/b.py") == {"src/b.py": "A"}
    owner.run_sonar("apply")
    assert (owner.read_file("src/b.py"), len(owner.get_agent_requests("develop"))) == (FIXED_SOURCE, 1)


def test_a_still_reported_flag_does_not_discard_a_patch_that_its_owner_has_just_restored(sheet_team):
    owner, other_member = sheet_team.add_members("AB")
    owner.import_issues([create_finding("k")])
    batch = owner.finish_issues("k")
    with owner.database.begin_transaction() as connection:
        batch = batches.save_batch(connection, batch, State.MERGED, actor="A")
    owner.sync_updates()
    with owner.database.begin_transaction() as connection:
        batches.save_batch(connection, batch.with_evidence(is_reverted=True), State.DONE, actor="A")

    other_member.import_issues([create_finding("k")], is_base_scan=True)

    assert owner.get_states() == other_member.get_states() == {"k": "DONE"}
    assert owner.get_batch("k").patch == batch.patch


def test_a_member_who_follows_a_rename_does_not_overwrite_unpublished_progress(sheet_team):
    owner, other_member = sheet_team.add_members("AB")
    owner.import_issues([create_finding("k")])
    [issue] = owner.claim_issues()
    owner.backlog.lock_extra_files(issue, ["old.py"], "A")
    replicated_issue = other_member.get_issues()["k"]
    with owner.database.begin_transaction() as connection:
        transition_issues(connection, [issue], State.ANALYZING, actor="A")

    with other_member.database.begin_transaction() as connection:
        other_member.backlog.rename_paths(connection, [replicated_issue], {"k.py": "renamed.py", "old.py": "new.py"})
    other_member.sync_updates()

    issue = owner.get_issues()["k"]
    assert (issue.state, issue.path) == ("ANALYZING", "renamed.py")
    with other_member.database.connect() as connection:
        assert replication.get_extra_paths(connection) == {"k": ["old.py"]}
