"""A rejection keeps the other patches, and a later attempt cannot repeat the rejected change."""

from dataclasses import replace

import pytest

from orchestrator.backlog.sheets.incoming import store_statuses
from orchestrator.backlog.sheets.records import INITIAL_STATUS
from orchestrator.domain.issues import State
from orchestrator.git import patches
from orchestrator.store import batches, key_value
from tests.support.harness import create_issue, generate_module

REPEATING_AGENT_SCRIPT = """
    def develop(request):
        has_feedback = "identical" in json.dumps(request)
        for issue in request["issues"]:
            edit_line(issue, *(("clean", "fresh") if has_feedback else ("smell", "clean")))
        return {"summary": ""}
"""


@pytest.fixture
def harness(create_harness):
    """A harness with three approved patches, on adjacent lines of one file."""
    harness = create_harness({"a.py": generate_module(3)}, ISSUES_PER_BATCH=1)
    harness.add_issues(*(create_issue(f"a{line}", "a.py", line) for line in (1, 2, 3)))
    harness.run_sonar("run", "--all")
    harness.run_sonar("approve", "--all")
    return harness


def test_rejecting_the_first_of_three_patches_keeps_the_others_and_verifies_them_again(harness):
    assert "Kept 2 patches" in harness.run_sonar("reject", "a1", "--reason", "No.").stdout
    assert harness.get_states() == {"a1": "BLOCKED", "a2": "APPROVED", "a3": "APPROVED"}
    agent_call_count, scan_count = len(harness.get_agent_requests()), harness.count_runs("scan")

    harness.run_sonar("sync")

    assert harness.get_states() == {"a1": "BLOCKED", "a2": "APPROVED", "a3": "APPROVED"}
    assert len(harness.get_agent_requests()) == agent_call_count
    assert harness.count_runs("scan") > scan_count
    harness.run_sonar("apply")
    assert harness.read_file("a.py") == generate_module(3).replace('2 = "smell"', '2 = "clean"').replace(
        '3 = "smell"', '3 = "clean"'
    )


def test_kept_patch_that_fails_without_the_rejected_patch_is_reported(harness):
    harness.update_settings(TEST_COMMAND="grep -q 'V1 = .clean' a.py || ! grep -q 'V2 = .clean' a.py")
    harness.run_sonar("reject", "a1", "--reason", "No.")

    output = harness.run_sonar("sync")

    assert "failed   a2" in output.stdout + output.stderr
    assert harness.get_states() == {"a1": "BLOCKED", "a2": "DEVELOPING", "a3": "APPROVED"}


def test_patch_that_changes_the_rejected_lines_is_reported_and_discarded(create_harness):
    harness = create_harness({"a.py": 'V = "smell" + "stink"\n'}, ISSUES_PER_BATCH=1)
    harness.add_issues(create_issue("first", "a.py"), create_issue("second", "a.py", rule="STINK"))
    harness.set_agent_script("""
        def develop(request):
            edit_line(request["issues"][0], "smell" if get_keys(request) == ["first"] else "stink", "clean")
            return {"summary": ""}
    """)
    harness.run_sonar("run", "--all")

    output = harness.run_sonar("reject", "first", "--reason", "No.").stdout

    assert output.startswith("This also discards the DONE patch of second")
    assert harness.get_states() == {"first": "BLOCKED", "second": "CLAIMED"}


def test_reassignment_on_the_sheet_keeps_the_later_patches_of_the_file(harness):
    with harness.open_workspace().database.begin_transaction() as connection:
        store_statuses(connection, {"a1": INITIAL_STATUS})

    harness.run_sonar("sync")

    assert harness.get_states() == {"a1": "WAITING", "a2": "APPROVED", "a3": "APPROVED"}


def test_other_member_can_reject_but_not_release_a_patch_that_awaits_reverification(harness):
    with harness.open_workspace().database.begin_transaction() as connection:
        batches.save_batch(
            connection, batches.find_batches_by_states(connection, [State.APPROVED])[-1], State.TESTING, actor="A"
        )
    harness.update_settings(ASSIGNEE_NAME="B")

    assert "sonar reject" in harness.run_sonar("release", "a3", code=1).stderr
    harness.run_sonar("reject", "a3", "--reason", "A has left.")

    assert harness.get_states()["a3"] == "BLOCKED"


@pytest.mark.parametrize(("first_batch_size", "second_batch_size"), [(2, 2), (2, 1), (1, 2)])
def test_patch_identical_to_a_rejected_one_is_a_failed_attempt(create_harness, first_batch_size, second_batch_size):
    harness = create_harness({"a.py": generate_module(2)}, ISSUES_PER_BATCH=first_batch_size)
    harness.add_issues(create_issue("a1", "a.py", 1), create_issue("a2", "a.py", 2))
    harness.set_agent_script(REPEATING_AGENT_SCRIPT)
    harness.run_sonar("run", "--all")
    for batch in harness.get_batches():
        harness.run_sonar("reject", batch.keys[0], "--reason", "Use another word.")
    harness.run_sonar("retry", "a1", "a2")
    harness.update_settings(ISSUES_PER_BATCH=second_batch_size)

    harness.run_sonar("run")

    assert [(issue.state, issue.fix_attempts) for issue in harness.get_issues().values()] == [("DONE", 1)] * 2
    assert not any(b"clean" in batch.patch for batch in harness.get_batches())


def test_successor_may_keep_part_of_the_rejected_patch(create_harness):
    harness = create_harness({"a.py": generate_module(2)})
    harness.add_issues(create_issue("a1", "a.py", 1), create_issue("a2", "a.py", 2))
    harness.run_sonar("run", "--all")
    harness.run_sonar("reject", "a1", "--reason", "Use another word on line 2.")
    harness.run_sonar("retry", "a1", "a2")
    harness.set_agent_script("""
        def develop(request):
            for issue in request["issues"]:
                edit_line(issue, "smell", "fresh" if issue["line"] == 2 else "clean")
            return {"summary": ""}
    """)

    harness.run_sonar("run")

    assert [(issue.state, issue.fix_attempts) for issue in harness.get_issues().values()] == [("DONE", 0)] * 2


def test_schema_0001_digests_still_match_their_approvals_and_rejections(create_harness):
    harness = create_harness({"a.py": generate_module(2)}, ISSUES_PER_BATCH=1)
    harness.add_issues(create_issue("a1", "a.py", 1), create_issue("a2", "a.py", 2))
    harness.set_agent_script(REPEATING_AGENT_SCRIPT)
    harness.run_sonar("run", "--all")
    legacy_batches = [replace(batch, digest=patches.hash_changed_lines(batch.patch)) for batch in harness.get_batches()]
    with harness.open_workspace().database.begin_transaction() as connection:
        for batch in legacy_batches:
            batches.save_batch(connection, batch, batch.state, actor="A")
    harness.run_sonar("approve", "a2")
    harness.run_sonar("reject", "a1", "--reason", "Use another word.")
    harness.run_sonar("retry", "a1")
    with harness.open_workspace().database.begin_transaction() as connection:
        key_value.delete_value(connection, f"rejected:{legacy_batches[0].digest}")

    harness.run_sonar("run")

    assert harness.get_states() == {"a1": "DONE", "a2": "APPROVED"}
    assert harness.get_issues()["a1"].fix_attempts == 1
