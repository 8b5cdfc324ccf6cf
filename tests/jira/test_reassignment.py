"""Issues are reassigned between members whose separate stores share create requests only through the sheet."""

from datetime import timedelta

import pytest

from orchestrator.errors import ClaimLostError, ServiceUnavailableError
from orchestrator.jira.classification import get_identity_label
from tests.support.fake_server import DropConnection
from tests.support.jira import FakeJira
from tests.support.sheets import FakeSheets
from tests.support.ticket_harness import TicketHarness


@pytest.fixture
def jira():
    with FakeJira() as server:
        yield server


@pytest.fixture
def members(jira, tmp_path, disable_retry_delays):
    with FakeSheets() as sheets:

        def create_member(member_name):
            (tmp_path / member_name).mkdir()
            queue_settings = sheets.create_settings(tmp_path / member_name, member_name) | {
                "SHEET_REQUESTS_PER_MINUTE": 1000
            }
            return TicketHarness(tmp_path / member_name, jira.settings | queue_settings, member_name)

        yield create_member("member-1"), create_member("member-2")


def release_stale_claims(new_owner, *keys):
    backlog = new_owner.workspace.backlog
    backlog.pull_updates()
    backlog.release_issues(new_owner.get_issues(*keys), new_owner.workspace.current_user)
    backlog.push_updates()


def test_new_owner_waits_for_a_create_request_whose_response_was_lost(jira, members):
    def drop_post_response(method, path):
        if method == "POST":
            raise DropConnection

    previous_owner, new_owner = members
    jira.search_lag, jira.after_request = timedelta(minutes=5), drop_post_response
    with pytest.raises(ServiceUnavailableError):
        previous_owner.assign_tickets(previous_owner.create_reviewed_batch("a", "b"))
    release_stale_claims(new_owner, "a", "b")
    new_batch = new_owner.create_reviewed_batch("b", "c")

    assert new_owner.assign_tickets(new_batch) is None
    jira.search_lag = timedelta()
    assert new_owner.assign_tickets(new_batch).ticket == "FIX-1"
    assert len(jira.tickets) == 1
    assert [jira.find_keys_by_label(get_identity_label(issue)) for issue in new_batch.issues] == [["FIX-1"], ["FIX-1"]]


def test_issue_joins_a_ticket_without_the_edit_permission(jira, members, caplog):
    previous_owner, new_owner = members
    previous_owner.create_ticketed_batch("a")
    release_stale_claims(new_owner, "a")
    jira.permissions.remove("EDIT_ISSUES")

    batch = new_owner.assign_tickets(new_owner.create_reviewed_batch("a", "b"))
    assert [issue.ticket for issue in batch.issues] == ["FIX-1", "FIX-1"]
    assert "add labels to FIX-1" in caplog.text


def test_previous_owner_with_stale_state_does_not_create_a_ticket(jira, members):
    previous_owner, new_owner = members
    stale_batch = previous_owner.create_reviewed_batch("a")
    jira.search_lag = timedelta(minutes=5)
    release_stale_claims(new_owner, "a")
    new_owner.create_ticketed_batch("a")

    with pytest.raises(ClaimLostError):
        previous_owner.assign_tickets(stale_batch)
    assert len(jira.tickets) == 1
