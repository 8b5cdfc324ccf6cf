import os

import pytest
import stamina

from tests.support.jira import FakeJira
from tests.support.ticket_harness import TicketHarness


@pytest.fixture(autouse=True)
def clear_environment_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("JIRA_", "SONAR", "SPREADSHEET_", "ASSIGNEE_", "PROJECT_KEY")):
            monkeypatch.delenv(name)


@pytest.fixture
def disable_retry_delays():
    with stamina.set_testing(True, attempts=4, cap=True):
        yield


@pytest.fixture(params=["cloud", "data-center"])
def jira(request):
    with FakeJira(cloud=request.param == "cloud") as server:
        yield server


@pytest.fixture
def create_ticket_harness(jira, tmp_path, disable_retry_delays):
    def create_harness(directory_name="workspace", current_user="member-1", **settings):
        return TicketHarness(tmp_path / directory_name, jira.settings | settings, current_user)

    return create_harness


@pytest.fixture
def harness(create_ticket_harness):
    return create_ticket_harness()
