"""An issue gets at most one ticket, regardless of how the create request fails."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from orchestrator.domain.issues import State
from orchestrator.errors import ClaimLostError, ServiceUnavailableError, SonarError
from orchestrator.jira.classification import get_identity_label
from tests.support.fake_server import DropConnection
from tests.support.jira import JiraErrorResponse, create_screen_field
from tests.support.ticket_harness import create_issue


def create_failure_hook(injected_error, failure_count=1):
    remaining_errors = [injected_error] * failure_count

    def fail_create_request(method, path):
        if (method, path) == ("POST", "issue") and remaining_errors:
            raise remaining_errors.pop()

    return fail_create_request


def test_batch_gets_one_ticket_with_priority_and_labels(jira, harness):
    batch = harness.create_ticketed_batch(
        create_issue("a", severity="MINOR"), create_issue("b", severity="BLOCKER", type="BUG")
    )

    assert (batch.ticket, [issue.ticket for issue in harness.get_issues("a", "b")]) == ("FIX-1", ["FIX-1"] * 2)
    fields = jira.tickets["FIX-1"].fields
    assert fields["summary"] == "[SonarQube][BLOCKER] Remove the unused variable. (and 1 more)"
    assert fields["labels"][:4] == ["sonarqube", "blocker", "bug", "code_smell"]
    assert jira.get_priority("FIX-1") == ("Highest" if jira.is_cloud else "Blocker")
    assert "src/a.py:3" in fields["description"] and "Plan: Drop it." in fields["description"]


def test_custom_priorities_are_selected_by_index(jira, harness):
    jira.screen["priority"] = create_screen_field("Priority", required=True, choices=["긴급", "보통", "낮음"])
    for key, severity in (("a", "BLOCKER"), ("b", "MAJOR"), ("c", "INFO")):
        harness.create_ticketed_batch(create_issue(key, severity=severity))

    assert [jira.get_priority(key) for key in jira.tickets] == ["긴급", "보통", "낮음"]


def test_issues_that_have_a_ticket_need_no_request(jira, harness):
    harness.create_ticketed_batch("a")
    harness.transition_issues(["a"], State.CLAIMED, batch_id=None)
    jira.requests.clear()

    assert harness.create_ticketed_batch("a").ticket == "FIX-1"
    assert jira.requests == []


def test_ticket_is_kept_after_a_crash_before_the_batch_is_saved(jira, harness):
    jira.search_lag = timedelta(minutes=5)
    batch = harness.create_reviewed_batch("a")
    harness.assign_tickets(batch)
    harness.restart_sync()

    assert harness.assign_tickets(batch).ticket == "FIX-1"
    assert len(jira.tickets) == 1


@pytest.mark.parametrize(
    "injected_error", [DropConnection(), JiraErrorResponse(502), JiraErrorResponse(503, headers={"Retry-After": "1"})]
)
def test_create_request_is_not_resent_after_a_lost_response(jira, harness, injected_error):
    jira.search_lag, jira.after_request = timedelta(minutes=5), create_failure_hook(injected_error)
    batch = harness.create_reviewed_batch("a", "b")
    with pytest.raises(ServiceUnavailableError):
        harness.assign_tickets(batch)
    harness.restart_sync()

    assert harness.assign_tickets(batch) is None
    assert harness.create_ticketed_batch("c").ticket == "FIX-2"
    jira.search_lag = timedelta()
    assert harness.assign_tickets(batch).ticket == "FIX-1"
    assert len(jira.tickets) == 2


def test_unapplied_create_request_is_resent_after_the_timeout(jira, harness, create_ticket_harness):
    jira.before_request = create_failure_hook(DropConnection())
    batch = harness.create_reviewed_batch("a")
    with pytest.raises(ServiceUnavailableError):
        harness.assign_tickets(batch)

    assert harness.assign_tickets(batch) is None
    assert create_ticket_harness(JIRA_SETTLE_SECONDS=0).assign_tickets(batch).ticket == "FIX-1"


def test_empty_search_with_an_expired_token_does_not_create_a_ticket(jira, create_ticket_harness):
    harness = create_ticket_harness(JIRA_SETTLE_SECONDS=0)
    harness.create_ticketed_batch("a")
    jira.token = "renewed"
    jira.requests.clear()

    with pytest.raises(SonarError, match="token may have expired"):
        harness.assign_tickets(harness.create_reviewed_batch("b"))
    assert ("POST", "issue") not in jira.requests


def test_rejected_create_request_names_the_field_and_can_be_retried_immediately(jira, harness):
    jira.before_request = create_failure_hook(JiraErrorResponse(400, errors={"customfield_10020": "Team is required."}))
    batch = harness.create_reviewed_batch("a")

    with pytest.raises(SonarError, match=r"customfield_10020: Team is required.*JIRA_FIELDS"):
        harness.assign_tickets(batch)
    assert harness.assign_tickets(batch).ticket == "FIX-1"


def test_rate_limited_request_is_retried(jira, harness):
    jira.before_request = create_failure_hook(JiraErrorResponse(429, headers={"Retry-After": "2"}), failure_count=2)

    assert harness.create_ticketed_batch("a").ticket == "FIX-1"


def test_long_rate_limit_raises_service_unavailable_and_can_be_retried_immediately(jira, harness):
    jira.before_request = create_failure_hook(JiraErrorResponse(429, headers={"Retry-After": "3600"}))
    batch = harness.create_reviewed_batch("a")

    with pytest.raises(ServiceUnavailableError, match="rate-limiting requests"):
        harness.assign_tickets(batch)
    assert harness.assign_tickets(batch).ticket == "FIX-1"


def test_issues_keep_their_tickets_when_a_new_owner_batches_them_differently(jira, harness, create_ticket_harness):
    jira.search_lag, jira.after_request = timedelta(minutes=5), create_failure_hook(DropConnection())
    with pytest.raises(ServiceUnavailableError):
        harness.assign_tickets(harness.create_reviewed_batch("b", "c"))
    harness.create_ticketed_batch("a")
    harness.release_issues("a", "b", "c", actor="lead")
    new_owner = create_ticket_harness(current_user="member-2")
    mixed_batch = new_owner.create_reviewed_batch("a", "b", "d")

    assert new_owner.assign_tickets(mixed_batch) is None
    jira.search_lag = timedelta()
    mixed_batch = new_owner.save_batch(new_owner.assign_tickets(mixed_batch), State.JIRA_CREATED)
    new_owner.create_ticketed_batch("c")
    assert [issue.ticket for issue in harness.get_issues(*"abcd")] == ["FIX-2", "FIX-1", "FIX-1", "FIX-2"]
    assert len(jira.tickets) == 2

    new_owner.finish_batch(mixed_batch)
    new_owner.sync_decisions()
    assert jira.tickets["FIX-2"].patches and "FIX-2" in jira.tickets["FIX-1"].comments[0]["body"]


def test_previous_owner_does_not_create_a_ticket(jira, harness):
    batch = harness.create_reviewed_batch("a")
    harness.release_issues("a", actor="lead")

    with pytest.raises(ClaimLostError):
        harness.assign_tickets(batch)
    assert jira.tickets == {}
    assert harness.create_ticketed_batch("a").ticket == "FIX-1"


def test_new_workspace_uses_the_oldest_ticket_and_reports_duplicates(jira, harness, caplog):
    for _ in range(2):
        jira.add_ticket({"labels": [get_identity_label(create_issue("a"))]}).status = "Done"

    assert harness.create_ticketed_batch("a").ticket == "FIX-1"
    assert "duplicates: FIX-2" in caplog.text


def test_workers_can_create_tickets_concurrently(jira, harness):
    reviewed_batches = [harness.create_reviewed_batch(f"k{number}") for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        ticketed_batches = list(pool.map(harness.assign_tickets, reviewed_batches))

    assert [jira.find_keys_by_label(get_identity_label(batch.issues[0])) for batch in ticketed_batches] == [
        [batch.ticket] for batch in ticketed_batches
    ]


def test_untrusted_text_is_escaped_and_truncated_to_jira_limits(jira, harness):
    untrusted_text = "{noformat}[~admin] !http://x/y.png! {NoFormat:title=x}\r\nh1. {no\x00format} " + "😀" * 3000
    issues = [create_issue(f"k{number}", message=untrusted_text, severity="VERY HIGH") for number in range(500)]
    harness.finish_batch(harness.create_ticketed_batch(*issues))
    harness.sync_decisions()

    ticket = jira.tickets["FIX-1"]
    for markup in (ticket.fields["description"], ticket.comments[0]["body"]):
        segments = re.split(r"(?i)\{noformat[^}]*\}", markup)
        assert len(segments) % 2 == 1
        assert not re.search(r"admin|http|h1|😀", "".join(segments[::2]))
    assert "[~admin] !http://x/y.png!" in ticket.fields["description"]
    assert re.search(r"There are 49\d more", ticket.fields["description"])
    assert jira.find_keys_by_label(get_identity_label(issues[-1])) == ["FIX-1"]
