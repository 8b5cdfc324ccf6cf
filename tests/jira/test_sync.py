"""Each patch is attached to its ticket once, and a decision in Jira applies to exactly one patch."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from orchestrator import decisions, reports, ticket_sync
from orchestrator.domain.issues import State, get_utc_now
from orchestrator.errors import ServiceUnavailableError, SonarError
from orchestrator.jira import project
from tests.support.fake_server import DropConnection
from tests.support.jira import ACCOUNT, JiraErrorResponse
from tests.support.ticket_harness import create_issue


@pytest.fixture
def attached_batch(harness):
    batch = harness.finish_batch(harness.create_ticketed_batch("a"))
    assert harness.sync_decisions() == []
    return batch


def list_post_paths(jira):
    return [path for method, path in jira.requests if method == "POST"]


def test_done_patch_and_reports_are_attached_unmodified_and_only_once(jira, harness, attached_batch):
    ticket = jira.tickets["FIX-1"]
    assert ticket.patches == [attached_batch.patch]
    report_texts = {
        filename.split("-", 2)[2]: content.decode() for filename, content in ticket.files.items() if ".md" in filename
    }
    assert report_texts == reports.render_reports(harness.workspace, attached_batch)
    assert ticket.status == "In Review"
    assert "To approve, move this ticket to Approved." in ticket.comments[0]["body"]

    jira.requests.clear()
    harness.restart_sync()
    harness.sync_decisions()
    assert list_post_paths(jira) == []


@pytest.mark.parametrize("endpoint", ["attachments", "comment", "transitions"])
def test_lost_response_causes_no_duplicate_write_and_keeps_the_approval(jira, harness, endpoint):
    def drop_connection(method, path):
        if path.endswith(endpoint):
            raise DropConnection

    harness.finish_batch(harness.create_ticketed_batch("a"))
    jira.after_request = drop_connection
    with pytest.raises(ServiceUnavailableError):
        harness.sync_decisions()
    jira.after_request = lambda *_: None
    jira.transition_ticket("FIX-1", "Approved")
    harness.sync_decisions()

    ticket = jira.tickets["FIX-1"]
    assert (len(ticket.attachments), len(ticket.comments), ticket.status) == (9, 1, "Approved")
    assert harness.get_states("a") == [State.APPROVED]


def test_approval_records_actor_timestamp_and_digest_despite_clock_skew(jira, harness, attached_batch):
    jira.clock_skew = timedelta(hours=3)
    jira.transition_ticket("FIX-1", "Approved", actor="승인자 A")
    (decision,) = harness.fetch_decisions()

    assert (decision.approved, decision.by, decision.via) == (True, "승인자 A", "jira")
    assert (decision.batch_id, decision.digest) == (attached_batch.id, attached_batch.digest)
    assert abs(decision.at.replace(tzinfo=UTC) - datetime.now(UTC) - jira.clock_skew) < timedelta(minutes=10)


def test_decision_is_returned_until_it_is_applied(jira, harness, attached_batch, monkeypatch):
    jira.transition_ticket("FIX-1", "Approved")
    jira.clock_skew = timedelta(days=3)
    for module in (ticket_sync, project):
        monkeypatch.setattr(module, "get_utc_now", lambda: get_utc_now() + jira.clock_skew)
    assert len(harness.fetch_decisions()) == 1
    harness.restart_sync()

    assert len(harness.sync_decisions()) == 1
    assert harness.fetch_decisions() == []


def test_approval_is_read_despite_search_lag(jira, harness, attached_batch):
    jira.transition_ticket("FIX-1", "Approved")
    jira.search_lag = timedelta(minutes=10)
    assert harness.sync_decisions() == []
    jira.clock_skew = timedelta(minutes=11)

    assert len(harness.sync_decisions()) == 1


def test_rejection_reason_is_the_comment_of_the_rejecting_user(jira, harness, attached_batch):
    jira.transition_ticket("FIX-1", "In Progress", actor="B", comment="Looks fine to me.")
    jira.transition_ticket("FIX-1", "Rejected", actor="A", comment="The call has a side effect.")
    harness.sync_decisions()

    (issue,) = harness.get_issues("a")
    assert (issue.state, issue.reason) == (State.BLOCKED, "Rejected by A: The call has a side effect.")


def test_previous_rejection_does_not_apply_to_an_identical_retried_patch(jira, harness, attached_batch):
    jira.transition_ticket("FIX-1", "Rejected")
    harness.sync_decisions()
    decisions.retry_issues(harness.workspace, harness.get_issues("a"))
    harness.finish_batch(harness.create_ticketed_batch("a"))

    assert harness.sync_decisions() == []
    assert (len(jira.tickets), jira.tickets["FIX-1"].status) == (1, "In Review")


def test_approval_before_the_patch_is_attached_is_ignored(jira, harness):
    batch = harness.create_ticketed_batch("a")
    jira.transition_ticket("FIX-1", "Approved")
    harness.finish_batch(batch)

    assert harness.sync_decisions() == []
    assert jira.tickets["FIX-1"].status == "In Review"


def test_changed_patch_requires_a_new_decision(jira, harness, attached_batch):
    changed_batch = harness.finish_batch(attached_batch, "newer")
    jira.transition_ticket("FIX-1", "Approved")
    assert harness.sync_decisions() == []
    assert "needs a new decision" in jira.tickets["FIX-1"].comments[-1]["body"]

    jira.transition_ticket("FIX-1", "Approved")
    assert [decision.digest for decision in harness.fetch_decisions()] == [changed_batch.digest]


def test_restored_patch_does_not_inherit_the_approval_of_its_replacement(jira, harness, attached_batch):
    changed_batch = harness.finish_batch(attached_batch, "newer")
    harness.sync_decisions()
    jira.transition_ticket("FIX-1", "Approved")
    harness.finish_batch(changed_batch)

    assert harness.sync_decisions() == []


@pytest.mark.parametrize(("next_status", "expected_state"), [("In Review", State.DONE), ("Done", State.APPROVED)])
def test_later_transition_withdraws_an_unread_approval_unless_it_closes_the_ticket(
    jira, harness, attached_batch, next_status, expected_state
):
    jira.transition_ticket("FIX-1", "Approved")
    jira.transition_ticket("FIX-1", next_status)
    harness.sync_decisions()

    assert harness.get_states("a") == [expected_state]


def test_replacement_of_an_undecided_patch_requires_an_approval_comment(jira, harness, attached_batch, caplog):
    harness.finish_batch(attached_batch, "newer")
    harness.sync_decisions()
    jira.transition_ticket("FIX-1", "Approved")
    assert harness.sync_decisions() == []
    old_patch_name, new_patch_name = jira.tickets["FIX-1"].patch_names
    assert f"approve {new_patch_name}" in caplog.text

    jira.add_comment("FIX-1", f"approve {old_patch_name}")
    jira.add_comment("FIX-1", f"approve {new_patch_name}", actor="User without a transition")
    jira.add_comment("FIX-1", f"I would not approve {new_patch_name}")
    assert harness.sync_decisions() == []

    jira.clock_skew = timedelta(days=1)
    jira.add_comment("FIX-1", f"approve {new_patch_name}")
    harness.sync_decisions()
    assert harness.get_states("a") == [State.APPROVED]


def test_instruction_comment_is_not_a_decision_if_the_approver_uses_the_bot_account(jira, harness):
    for batch in harness.split_batch(harness.create_ticketed_batch("a", "b")):
        harness.finish_batch(batch)
    harness.sync_decisions()
    jira.transition_ticket("FIX-1", "Approved", actor=ACCOUNT)
    assert harness.sync_decisions() == []


def test_transition_on_a_shared_ticket_applies_only_to_patches_named_by_its_author(jira, harness):
    first_batch, second_batch, third_batch = harness.split_batch(harness.create_ticketed_batch("a", "b", "c"))
    harness.finish_batch(first_batch)
    harness.finish_batch(second_batch)
    harness.sync_decisions()
    ticket = jira.tickets["FIX-1"]
    jira.transition_ticket("FIX-1", "Approved", comment=f"approve {ticket.patch_names[0]}")
    harness.finish_batch(third_batch)
    harness.sync_decisions()
    assert harness.get_states("a", "b", "c") == [State.APPROVED, State.DONE, State.DONE]

    jira.transition_ticket("FIX-1", "Rejected", comment=f"Reject {ticket.patch_names[2]}: it drops a check.")
    harness.sync_decisions()
    assert harness.get_states("a", "b", "c") == [State.APPROVED, State.DONE, State.BLOCKED]


def test_rejection_without_a_patch_name_suspends_a_named_approval_and_logs_a_warning(
    jira, harness, attached_batch, caplog
):
    harness.finish_batch(attached_batch, "newer")
    harness.sync_decisions()
    new_patch_name = jira.tickets["FIX-1"].patch_names[-1]
    jira.transition_ticket("FIX-1", "Approved", comment=f"approve {new_patch_name}")
    jira.transition_ticket("FIX-1", "Rejected", comment="It drops a check.")

    assert harness.sync_decisions() == []
    assert f"reject {new_patch_name}" in caplog.text


def test_rejection_overrides_a_named_approval_of_the_only_undecided_patch(jira, harness, attached_batch):
    jira.transition_ticket("FIX-1", "Approved")
    harness.finish_batch(attached_batch, "newer")
    harness.sync_decisions()
    jira.transition_ticket("FIX-1", "Approved", comment=f"approve {jira.tickets['FIX-1'].patch_names[-1]}")
    harness.sync_decisions()
    jira.transition_ticket("FIX-1", "Rejected", comment="It drops a check.")
    harness.sync_decisions()

    assert harness.get_states("a") == [State.BLOCKED]


def test_approval_is_found_in_a_truncated_changelog(jira, harness, attached_batch):
    jira.transition_ticket("FIX-1", "Approved")
    for _ in range(150):
        jira.edit_description("FIX-1")

    assert len(harness.sync_decisions()) == 1


def test_done_status_can_approve_and_a_new_patch_reopens_the_ticket(jira, create_ticket_harness):
    jira.statuses = {"To Do": "new", "In Progress": "indeterminate", "Done": "done"}
    harness = create_ticket_harness(JIRA_APPROVED_STATUS="done")
    first_batch, second_batch = harness.split_batch(harness.create_ticketed_batch("a", "b"))
    harness.finish_batch(first_batch)
    harness.sync_decisions()
    jira.transition_ticket("FIX-1", "Done")
    harness.finish_batch(second_batch)
    harness.sync_decisions()

    assert harness.get_states("a", "b") == [State.APPROVED, State.DONE]
    assert jira.tickets["FIX-1"].status == "To Do"


def test_ticket_is_closed_when_all_issues_are_finished_and_one_is_merged(jira, harness):
    jira.requires_resolution = True
    first_batch, _ = harness.split_batch(harness.create_ticketed_batch("a", "b"))
    harness.save_batch(harness.finish_batch(first_batch), State.MERGED)
    harness.create_ticketed_batch("c")
    harness.transition_issues(["b", "c"], State.BLOCKED, reason="Needs a manual fix.")
    harness.sync_decisions()
    assert [ticket.status for ticket in jira.tickets.values()] == ["To Do", "To Do"]

    harness.transition_issues(["b", "c"], State.CLOSED)
    harness.sync_decisions()
    assert [ticket.status for ticket in jira.tickets.values()] == ["Done", "To Do"]
    assert jira.tickets["FIX-1"].fields["resolution"] == {"id": "2"}

    jira.requests.clear()
    harness.sync_decisions()
    assert jira.requests == []


def test_reverted_fix_reopens_its_ticket_until_it_is_merged_again(jira, harness, attached_batch):
    jira.transition_ticket("FIX-1", "Approved")
    (approved_batch,) = harness.sync_decisions()
    merged_batch = harness.save_batch(approved_batch, State.MERGED)
    harness.sync_decisions()
    ticket = jira.tickets["FIX-1"]
    assert ticket.status == "Done"

    reverted_batch = harness.save_batch(merged_batch, State.APPROVED)
    harness.sync_decisions()
    assert (ticket.status, harness.get_states("a")) == ("In Review", [State.APPROVED])
    assert "no longer has a fix" in ticket.comments[-1]["body"]

    harness.save_batch(reverted_batch, State.MERGED)
    harness.sync_decisions()
    assert ticket.status == "Done"


@pytest.mark.parametrize("can_reopen", [True, False])
def test_automatic_transition_to_done_does_not_approve_a_reverted_fix(jira, create_ticket_harness, caplog, can_reopen):
    jira.statuses = {"To Do": "new", "Done": "done"}
    jira.allowed_transitions = {"To Do": ["Done"], "Done": ["To Do"] if can_reopen else []}
    harness = create_ticket_harness(JIRA_APPROVED_STATUS="Done")
    batch = harness.finish_batch(harness.create_ticketed_batch("a"))
    harness.sync_decisions()
    merged_batch = harness.save_batch(batch, State.MERGED)
    harness.sync_decisions()

    harness.save_batch(merged_batch, State.DONE)
    harness.sync_decisions()

    assert harness.get_states("a") == [State.DONE]
    assert ("Reopen it manually" in caplog.text) is not can_reopen


def test_rejected_update_is_logged_once_and_does_not_block_other_tickets(jira, harness, caplog):
    deleted_batch, oversized_batch, unclosable_batch, valid_batch = (
        harness.create_ticketed_batch(key) for key in "abcd"
    )
    del jira.tickets["FIX-1"]
    jira.max_upload_bytes, jira.allowed_transitions = 50_000, {"To Do": ["In Review"]}
    harness.finish_batch(deleted_batch)
    harness.finish_batch(oversized_batch, "x" * 60_000)
    harness.save_batch(harness.finish_batch(unclosable_batch), State.MERGED)
    harness.finish_batch(valid_batch)
    harness.sync_decisions()
    jira.transition_ticket("FIX-4", "Approved")
    harness.sync_decisions()

    assert harness.get_states("d") == [State.APPROVED]
    warnings = [record.getMessage() for record in caplog.records]
    assert len(warnings) == 3
    assert "FIX-1" in warnings[0] and "larger attachments" in warnings[1] and "JIRA_DONE_STATUS" in warnings[2]

    jira.max_upload_bytes = 10**6
    harness.restart_sync()
    harness.sync_decisions()
    assert jira.tickets["FIX-2"].patches


def test_approval_is_read_after_an_expired_token_is_renewed(jira, harness, attached_batch):
    jira.transition_ticket("FIX-1", "Approved")
    valid_token, jira.token = jira.token, "renewed"
    with pytest.raises(SonarError, match="token may have expired"):
        harness.sync_decisions()
    jira.token = valid_token

    assert len(harness.sync_decisions()) == 1


def test_read_is_retried_after_transient_errors(jira, harness, attached_batch):
    errors = [DropConnection(), JiraErrorResponse(502)]

    def raise_next_error(method, path):
        if errors:
            raise errors.pop()

    jira.transition_ticket("FIX-1", "Approved")
    jira.before_request = raise_next_error

    assert len(harness.sync_decisions()) == 1


def test_request_count_is_independent_of_the_open_ticket_count(jira, harness):
    keys = [f"k{number}" for number in range(110)]
    for batch in harness.split_batch(harness.create_reviewed_batch(*(create_issue(key) for key in keys))):
        ticket = jira.add_ticket({}).key
        harness.finish_batch(harness.save_batch(replace(batch, ticket=ticket), State.JIRA_CREATED, ticket=ticket))
    harness.sync_decisions()
    jira.requests.clear()
    assert harness.fetch_decisions() == []
    assert len(jira.requests) == 2

    for key in jira.tickets:
        jira.transition_ticket(key, "Approved")
    jira.requests.clear()
    assert len(harness.fetch_decisions()) == 110
    assert len(jira.requests) == 3


@pytest.mark.parametrize("rule", ["java:S2068", "secrets:S6290", "S105", "generic-api-key"])
def test_patch_that_removes_a_secret_is_not_uploaded_but_can_be_approved_in_jira(jira, harness, rule):
    harness.finish_batch(harness.create_ticketed_batch(create_issue("a", rule=rule, message="Hardcoded: 'hunter2'")))
    harness.sync_decisions()

    ticket = jira.tickets["FIX-1"]
    [placeholder] = ticket.files.values()
    assert b"sonar diff a" in placeholder and b"-old" not in placeholder
    assert "Cause:" not in ticket.fields["description"]
    assert "hunter2" not in repr(ticket)
    jira.transition_ticket("FIX-1", "Approved")
    harness.sync_decisions()
    assert harness.get_states("a") == [State.APPROVED]


def test_patch_to_a_file_with_a_secret_is_not_uploaded(jira, harness):
    same_file_issue = create_issue("a")
    harness.create_reviewed_batch(create_issue("secret", path=same_file_issue.path, rule="S105"))
    harness.finish_batch(harness.create_ticketed_batch(same_file_issue))
    harness.sync_decisions()

    [placeholder] = jira.tickets["FIX-1"].files.values()
    assert b"-old" not in placeholder
