"""The lifecycle of one ticket on a real Jira. The closed ticket is not deleted, so use a scratch project.

    LIVE_JIRA_URL=... LIVE_JIRA_ID=... LIVE_JIRA_TOKEN=... LIVE_JIRA_PROJECT_KEY=... pytest -m live tests/jira

Any JIRA_* setting can be set with the prefix LIVE_. The workflow needs an approved status.
"""

import os
import time
import uuid

import pytest

from orchestrator.domain.issues import State
from orchestrator.jira import JiraSettings
from orchestrator.jira.client import JiraClient
from orchestrator.jira.project import JiraProject
from orchestrator.jira.workflow import Workflow
from tests.support.ticket_harness import TicketHarness, create_issue

SETTINGS = {name.removeprefix("LIVE_"): value for name, value in os.environ.items() if name.startswith("LIVE_JIRA_")}

pytestmark = [pytest.mark.live, pytest.mark.skipif(not SETTINGS, reason="LIVE_JIRA_URL is not set")]


def wait_for_result(get_result):
    """Poll `get_result` until it returns a truthy value, because Cloud's search index lags behind writes."""
    for _ in range(60):
        if result := get_result():
            return result
        time.sleep(3)
    pytest.fail("Jira's search did not return the expected result within three minutes.")


def test_ticket_is_created_found_approved_and_closed(tmp_path):
    harness = TicketHarness(tmp_path, SETTINGS)
    settings = JiraSettings.from_settings(harness.workspace.settings)
    client = JiraClient(settings)
    jira = JiraProject(client, settings)
    harness.check_configuration()
    [issue_type] = [candidate for candidate in client.get_issue_types() if candidate.has_name(settings.jira_issue_type)]
    approved_status = Workflow.from_settings(settings, issue_type.statuses).approved_status
    assert approved_status, "Set LIVE_JIRA_APPROVED_STATUS."
    key = f"live-{uuid.uuid4().hex}"

    batch = harness.finish_batch(
        harness.create_ticketed_batch(create_issue(key, message="A test of sonar. {noformat} *Not bold*, 한글."))
    )
    assert wait_for_result(lambda: jira.find_tickets(batch.issues)) == {key: batch.ticket}
    assert harness.sync_decisions() == []
    ticket = client.get_ticket(batch.ticket, fields="attachment", expand="transitions")
    assert len(ticket.attachments) == 9

    approval = next(transition for transition in ticket.transitions if transition.to.id == approved_status.id)
    client.transition_ticket(batch.ticket, approval, {})
    (approved_batch,) = wait_for_result(harness.sync_decisions)
    harness.save_batch(approved_batch, State.MERGED)
    harness.sync_decisions()
    assert client.get_ticket(batch.ticket, fields="status").status.category == "done"
