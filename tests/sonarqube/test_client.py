import socket
import time

import pytest

from orchestrator import process
from orchestrator.errors import ServiceUnavailableError, SonarError, UsageError
from orchestrator.sonarqube.client import SonarQube, SonarQubeRequestError
from tests.support.fake_server import create_tls_context
from tests.support.sonarqube import FakeSonarQube, SonarQubeResponse


@pytest.fixture
def retry_delays(monkeypatch):
    """Records the delays between attempts, in seconds, instead of sleeping."""
    delays = []
    monkeypatch.setattr(time, "sleep", lambda delay_seconds: delay_seconds and delays.append(delay_seconds))
    monkeypatch.setattr(process, "sleep_interruptibly", time.sleep)
    return delays


@pytest.fixture
def server():
    with FakeSonarQube() as server:
        server.add_issue("shop", "cart.py")
        yield server


def create_client(server, **options):
    return SonarQube(server.url, server.token, server.organization, **options)


def queue_responses(server, *responses):
    """Make `server` return `responses` to the next requests, one each, and then respond normally."""
    remaining_responses = list(responses)

    def raise_next_response(path, params):
        if remaining_responses:
            raise remaining_responses.pop(0)

    server.before_request = raise_next_response


@pytest.mark.parametrize(
    "server_options",
    [{"version": "9.9.8"}, {"version": "26.6.0"}, {"cloud": True}, {"prefix": "/tools/sonar"}],
    ids=str,
)
def test_every_server_edition_accepts_the_token(server_options):
    with FakeSonarQube(**server_options) as server:
        server.add_issue("com.example:shop", "cart.py")
        server.add_rule("python:S1481", "Unused local variables")
        client = create_client(server)
        assert client.get_project("com.example:shop").analysed_at
        assert client.get_rule("python:S1481").name == "Unused local variables"


def test_branch_parameter_is_omitted_for_the_main_branch(server):
    server.add_issue("shop", "cart.py", branch="develop")
    assert create_client(server).get_project("shop", "main").branch is None
    assert create_client(server).get_project("shop", "develop").branch == "develop"


@pytest.mark.parametrize(
    ("project_key", "branch", "expected_message"),
    [
        ("shpo", None, "Check the project key"),
        ("shpo", "main", "Check the project key"),
        ("shop", "master", "no branch master of shop; it has main"),
        ("secret", None, "Browse permission"),
        ("shop:cart.py", None, "is not a project"),
    ],
)
def test_wrong_key_branch_or_permission_is_an_error(server, project_key, branch, expected_message):
    server.add_project("secret", is_browsable=False)
    with pytest.raises(UsageError, match=expected_message):
        create_client(server).get_project(project_key, branch)


def test_invalid_token_error_names_the_setting_and_is_not_retried(server):
    with pytest.raises(UsageError, match="SONARQUBE_TOKEN"):
        SonarQube(server.url, "squ_wrong").get_project("shop")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (SonarQubeResponse(200, body=b"\n<html>Sign in</html>"), "login page"),
        (SonarQubeResponse(302, headers={"Location": "/sso/login?state=1"}), "redirects to /sso/login"),
        (SonarQubeResponse(200, body=b'{"component": {"ke'), "truncated"),
        (SonarQubeResponse(200, body=b"[]"), "not from SonarQube"),
        (SonarQubeResponse(400, "Value of parameter 'x' is wrong"), "400: Value of parameter 'x' is wrong"),
    ],
)
def test_invalid_response_error_names_the_cause(server, response, expected_message):
    queue_responses(server, response)
    with pytest.raises(SonarError, match=expected_message):
        create_client(server).get_project("shop")


def test_retry_honours_the_retry_after_header(server, retry_delays):
    queue_responses(
        server, SonarQubeResponse(429, headers={"Retry-After": "7"}), SonarQubeResponse(503, "Indexing is in progress.")
    )
    assert create_client(server).get_project("shop").key == "shop"
    assert len(retry_delays) == 2
    assert retry_delays[0] == 7


def test_rate_limit_without_retry_after_is_retried_and_logged(server, retry_delays, caplog):
    queue_responses(server, *[SonarQubeResponse(429)] * 8)
    assert create_client(server).get_project("shop").key == "shop"
    assert sum(retry_delays) >= 180
    assert "Retrying in 2 s" in caplog.text and "Retrying in 60 s; waited 60 s" in caplog.text


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "0"}, {"Retry-After": "86400"}])
def test_persistent_rate_limit_raises_service_unavailable_after_five_minutes(server, retry_delays, headers):
    queue_responses(server, *[SonarQubeResponse(429, headers=headers)] * 50)
    with pytest.raises(ServiceUnavailableError, match="429"):
        create_client(server).get_project("shop")
    assert sum(retry_delays) == 300


@pytest.mark.parametrize(
    ("url", "is_cloud"),
    [("https://sonarqube.au", True), ("https://sonarqube.us", True), ("https://my-sonarqube.us", False)],
)
def test_cloud_is_detected_by_host_name(url, is_cloud):
    assert SonarQube(url).is_cloud is is_cloud


def test_persistent_503_raises_service_unavailable(server, retry_delays):
    queue_responses(server, *[SonarQubeResponse(503, "Indexing is in progress.")] * 50)
    with pytest.raises(ServiceUnavailableError, match="Indexing is in progress"):
        create_client(server).get_project("shop")


def test_timeout_error_does_not_contain_the_password(retry_delays):
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_socket:
        client = SonarQube(f"http://me:hunter2@127.0.0.1:{unresponsive_socket.getsockname()[1]}", timeout_seconds=0.05)
        with pytest.raises(ServiceUnavailableError, match="cannot be reached") as error_info:
            client.get_project("shop")
    assert "hunter2" not in str(error_info.value)


def test_requests_use_the_proxy_from_the_environment(server, monkeypatch):
    with FakeSonarQube() as proxy:
        proxy.add_issue("behind-the-proxy", "cart.py")
        monkeypatch.setenv("http_proxy", proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert create_client(server).get_project("behind-the-proxy")
    assert not server.requests


def test_private_certificate_is_trusted_through_ssl_cert_file(tmp_path, monkeypatch):
    tls_context, certificate_path = create_tls_context(tmp_path)
    with FakeSonarQube(tls_context=tls_context) as server:
        server.add_issue("shop", "cart.py")
        with pytest.raises(UsageError, match="SSL_CERT_FILE"):
            create_client(server).get_project("shop")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate_path))
        assert create_client(server).get_project("shop")


def test_rule_is_converted_to_markdown_for_the_requested_framework_and_cached(server):
    sections = [
        {"key": "how_to_fix", "content": "<p>Use JPA.</p>", "context": {"key": "jpa", "displayName": "JPA"}},
        {
            "key": "how_to_fix",
            "content": "<p>Use beans.</p>",
            "context": {"key": "spring", "displayName": "Spring"},
        },
        {"key": "root_cause", "content": "<p>Avoid <code>a_b</code>.</p><pre>if (a &lt; b)\n  go();</pre>"},
    ]
    server.add_rule("java:S1", descriptionSections=sections)
    client = create_client(server)
    assert client.get_rule("java:S1", "spring").text == (
        "## Why this is an issue\n\nAvoid `a_b`.\n\n```\nif (a < b)\n  go();\n```\n\n"
        "## How to fix it (Spring)\n\nUse beans."
    )
    assert "Use JPA." in client.get_rule("java:S1").text
    assert len(server.requests) == 1


def test_rule_without_sections_uses_the_legacy_description(server):
    server.add_rule("java:S1", descriptionSections=[], htmlDesc="<p>Old.</p>")
    assert create_client(server).get_rule("java:S1").text == "Old."


def test_unknown_rule_raises_a_request_error(server):
    with pytest.raises(SonarQubeRequestError) as error_info:
        create_client(server).get_rule("java:nothing")
    assert error_info.value.status == 404


def test_invalid_host_name_error_names_the_setting():
    with pytest.raises(UsageError, match="SONARQUBE_URL"):
        SonarQube("https://한=글.test")
