"""An invalid Jira configuration is detected before any write, and the error names the remedy."""

import subprocess
import sys

import pytest

from orchestrator.errors import ServiceUnavailableError, SonarError, UsageError
from orchestrator.jira import get_ticket_url
from tests.support.fake_server import create_tls_context
from tests.support.jira import FakeJira, JiraErrorResponse, create_screen_field
from tests.support.ticket_harness import TicketHarness
from tests.support.tunnel import open_tunnel


def test_valid_configuration_is_described_without_a_write(jira, harness):
    assert jira.requests == []
    assert harness.check_configuration() == "Task tickets in FIX, as sonar-bot; Approved approves"
    assert {method for method, _ in jira.requests} == {"GET"}
    assert get_ticket_url(harness.workspace.settings, "FIX-1") == f"{jira.url}/browse/FIX-1"


@pytest.mark.parametrize("settings", [{}, {"JIRA_URL": "your-site", "JIRA_ENABLED": "False"}])
def test_report_mode_ignores_invalid_jira_settings(tmp_path, settings):
    assert TicketHarness(tmp_path, settings).ticket_sync is None


def test_report_mode_does_not_import_the_client():
    python_source = "import sys, orchestrator.ticket_sync; print({'jira', 'requests'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", python_source], text=True) == "set()\n"


def test_legacy_setting_names_are_accepted(tmp_path):
    with FakeJira() as jira:
        credentials = {"JIRA_ID": jira.settings["JIRA_ID"], "JIRA_PASSWORD": jira.token}
        harness = TicketHarness(tmp_path, {"JIRA_URL": f"{jira.url}/", "PROJECT_KEY": "fix", **credentials})
        assert harness.create_ticketed_batch("a").ticket


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"JIRA_TOKEN": ""}, "also needs JIRA_TOKEN"),
        ({"JIRA_PROJECT_KEY": ""}, "also needs JIRA_PROJECT_KEY"),
        ({"JIRA_TOKEN": "wrong-secret"}, "token may have expired"),
        ({"JIRA_TOKEN": "“wrong-secret”"}, "JIRA_TOKEN is invalid"),
        ({"JIRA_PROJECT_KEY": "NOPE"}, "No project could be found.*JIRA_PROJECT_KEY"),
        ({"JIRA_ISSUE_TYPE": "Chore"}, "JIRA_ISSUE_TYPE to one of: Bug, Task"),
        ({"JIRA_APPROVED_STATUS": "Blessed"}, "JIRA_APPROVED_STATUS to one of: To Do, In Progress"),
        ({"JIRA_APPROVED_STATUS": "In Review"}, "three different statuses"),
        ({"JIRA_FIELDS": "team=1"}, "JIRA_FIELDS is invalid"),
        ({"JIRA_FIELDS": '{"labels": "one"}'}, "JIRA_FIELDS is invalid"),
        ({"JIRA_FIELDS": '{"customfield_1": 1}'}, "lacks customfield_1"),
    ],
)
def test_error_names_the_invalid_setting(create_ticket_harness, settings, expected_message):
    with pytest.raises(SonarError, match=expected_message) as error_info:
        create_ticket_harness(**settings).check_configuration()
    assert "wrong-secret" not in str(error_info.value)


def test_required_field_is_reported_and_can_be_set_in_jira_fields(jira, harness, create_ticket_harness):
    jira.screen |= {f"customfield_{number}": create_screen_field("Optional") for number in range(60)}
    jira.screen["customfield_10020"] = create_screen_field("Team", required=True)
    with pytest.raises(UsageError, match=r"requires Team \(customfield_10020\).*JIRA_FIELDS"):
        harness.check_configuration()

    harness = create_ticket_harness(JIRA_FIELDS='{"customfield_10020": {"value": "Core"}, "labels": ["debt"]}')
    harness.create_ticketed_batch("a")
    assert jira.tickets["FIX-1"].fields["customfield_10020"] == {"value": "Core"}
    assert jira.find_keys_by_label("debt") == jira.find_keys_by_label("sonarqube") == ["FIX-1"]


def test_create_screen_requires_labels_but_not_priority(jira, harness):
    del jira.screen["priority"]
    assert harness.create_ticketed_batch("a").ticket

    del jira.screen["labels"]
    harness.restart_sync()
    with pytest.raises(UsageError, match="lacks labels"):
        harness.check_configuration()


def test_error_names_missing_permissions(jira, harness):
    jira.max_upload_bytes = 0
    with pytest.raises(SonarError, match="Attachments are disabled"):
        harness.check_configuration()
    jira.permissions.remove("TRANSITION_ISSUES")
    with pytest.raises(SonarError, match="permissions: Transition Issues"):
        harness.check_configuration()


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (JiraErrorResponse(200, body=b"<html>Sign in</html>"), "may be a login page"),
        (JiraErrorResponse(200, body=b"{}"), "not from Jira"),
        (JiraErrorResponse(200, body=b"[1]"), "not from Jira"),
        (JiraErrorResponse(404, body=b"<html>Dead link</html>"), "Check JIRA_URL"),
        (JiraErrorResponse(400, body=b"7"), r"rejected .*\(400\)|not from Jira"),
        (JiraErrorResponse(403, headers={"X-Authentication-Denied-Reason": "CAPTCHA_CHALLENGE"}), "in a browser"),
        (JiraErrorResponse(503), "when it is available"),
    ],
)
def test_unexpected_response_raises_an_error_with_a_remedy(jira, harness, response, expected_message):
    def raise_response(method, path):
        raise response

    jira.before_request = raise_response
    with pytest.raises(SonarError, match=expected_message):
        harness.check_configuration()


def test_stopped_server_raises_service_unavailable(tmp_path, disable_retry_delays):
    with FakeJira() as jira:
        harness = TicketHarness(tmp_path, jira.settings)
    with pytest.raises(ServiceUnavailableError, match=r"cannot be reached.*--no-jira"):
        harness.check_configuration()


def test_private_certificate_is_rejected_until_it_is_trusted(tmp_path, monkeypatch, disable_retry_delays):
    tls_context, certificate_path = create_tls_context(tmp_path)
    with FakeJira(tls_context=tls_context) as jira:
        with pytest.raises(SonarError, match="REQUESTS_CA_BUNDLE"):
            TicketHarness(tmp_path, jira.settings).check_configuration()
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate_path))
        assert TicketHarness(tmp_path, jira.settings).check_configuration()


@pytest.mark.skipif(sys.platform != "linux", reason="SSL_CERT_FILE replaces the system trust store only on Linux")
def test_system_trust_store_is_used_through_a_proxy(tmp_path, monkeypatch, disable_retry_delays):
    tls_context, certificate_path = create_tls_context(tmp_path)
    with FakeJira(tls_context=tls_context) as jira, open_tunnel(jira.settings["JIRA_URL"]) as proxy:
        for name, value in {"SSL_CERT_FILE": certificate_path, "https_proxy": proxy.url, "no_proxy": "none"}.items():
            monkeypatch.setenv(name, str(value))
        assert TicketHarness(tmp_path, jira.settings).check_configuration()
        assert proxy.was_used
