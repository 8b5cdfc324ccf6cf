"""A scoped Cloud token is accepted only by Atlassian's gateway. The fake Jira serves as both hosts."""

import pytest

from orchestrator.domain.issues import State
from orchestrator.errors import SonarError
from orchestrator.jira import gateway
from orchestrator.jira.settings import get_ticket_url
from tests.support.jira import FakeJira, JiraErrorResponse


@pytest.fixture
def jira(monkeypatch):
    with FakeJira() as server:
        server.is_token_scoped = True
        monkeypatch.setattr(gateway, "GATEWAY_URL", server.gateway_url)
        monkeypatch.setattr(gateway, "CLOUD_HOST_SUFFIXES", ("127.0.0.1",))
        yield server


def list_gateway_requests(jira):
    return [path for _, path in jira.requests if path.startswith("/ex/jira/")]


def test_scoped_token_uses_the_gateway_and_links_use_the_site_url(harness, jira):
    harness.finish_batch(harness.create_ticketed_batch("a"))
    harness.sync_decisions()
    jira.transition_ticket("FIX-1", "Approved")
    harness.sync_decisions()
    assert harness.get_states("a") == [State.APPROVED]
    assert get_ticket_url(harness.workspace.settings, "FIX-1") == f"{jira.url}/browse/FIX-1"


def test_transient_error_during_gateway_discovery_is_retried(harness, jira):
    def fail_first_request(method, path):
        if len(jira.requests) == 1:
            raise JiraErrorResponse(503)

    jira.before_request = fail_first_request
    assert "tickets in FIX" in harness.check_configuration()


def test_unscoped_token_does_not_use_the_gateway(harness, jira):
    jira.is_token_scoped = False
    assert "tickets in FIX" in harness.check_configuration()
    assert list_gateway_requests(jira) == []


def test_token_for_a_non_atlassian_host_is_never_sent_to_the_gateway(harness, jira, monkeypatch):
    monkeypatch.setattr(gateway, "CLOUD_HOST_SUFFIXES", (".atlassian.net",))
    with pytest.raises(SonarError, match="read:jira-work"):
        harness.check_configuration()
    assert list_gateway_requests(jira) == []
