import io

import httpx
import pytest

from orchestrator.checks.scanners.local.proxy import ScannerProxy
from orchestrator.sonarqube.client import SonarQube
from tests.support.local_scanner import FakeLocalRescanSonarQube

PLUGINS_PATH = "/api/plugins/installed"


@pytest.fixture(scope="module")
def shared_server():
    with FakeLocalRescanSonarQube(prefix="/sonar") as fake_server:
        yield fake_server


@pytest.fixture
def server(shared_server):
    shared_server.requests.clear()
    return shared_server


@pytest.fixture
def proxy(server):
    with SonarQube(server.url, server.token) as client:
        yield ScannerProxy(client, "shop")


@pytest.fixture
def session(proxy):
    with proxy.open_session(io.BytesIO()) as open_session:
        yield open_session


def send_request(session, method, target, *, authorization=None, content=None):
    """Send `target` as it is, without the path normalization of an ordinary client."""
    headers = {"Authorization": f"Bearer {session.secret}" if authorization is None else authorization}
    with httpx.Client(verify=False, trust_env=False) as client:
        extensions = {"target": target.encode()}
        return client.request(method, session.url, headers=headers, content=content, extensions=extensions)


def test_allowed_request_is_forwarded_once_with_the_token(proxy, session, server):
    response = send_request(session, "GET", PLUGINS_PATH)
    assert response.json()["plugins"][0]["key"] == "python"
    with proxy.open_session(io.BytesIO()) as next_session:
        basic_response = httpx.get(next_session.url + PLUGINS_PATH, auth=(next_session.secret, ""), verify=False)
    assert basic_response.content == response.content
    assert [request[:2] for request in server.requests] == [("GET", f"/sonar{PLUGINS_PATH}")]


def test_request_without_the_secret_of_its_own_scan_is_refused(proxy, session, server):
    with proxy.open_session(io.BytesIO()) as other_session:
        for header in ("", "Bearer", f"Bearer {server.token}", f"Bearer {other_session.secret}", session.secret):
            assert send_request(session, "GET", PLUGINS_PATH, authorization=header).status_code == 401
            assert send_request(session, "POST", "/api/ce/submit", authorization=header).status_code == 401
    assert (server.requests, session.has_upload) == ([], False)


def test_request_outside_the_allow_list_is_refused(session, server):
    requests = [
        ("GET", "/api/issues/search"),
        ("GET", "/api/user_tokens/search"),
        ("GET", f"{PLUGINS_PATH}/../../user_tokens/search"),
        ("GET", "/api/v2/analysis/jres/%2e%2e"),
        ("GET", f"{server.url}{PLUGINS_PATH}"),
        ("GET", "/api/settings/values.protobuf?component=billing"),
        ("GET", "/api/settings/values.protobuf?component=shop&component=billing"),
        ("POST", PLUGINS_PATH),
        ("POST", "/api/issues/do_transition"),
    ]
    assert {send_request(session, *request).status_code for request in requests} == {404}
    assert session.refused_requests == [" ".join(request) for request in requests]
    assert send_request(session, "DELETE", PLUGINS_PATH).status_code == 501
    assert server.requests == []


def test_previous_analysis_and_upload_do_not_reach_the_server(session, server):
    assert send_request(session, "GET", "/api/analysis_cache/get?project=shop").status_code == 404
    assert send_request(session, "GET", "/batch/project.protobuf?key=shop").content == b""
    assert send_request(session, "POST", "/api/ce/submit?projectKey=shop", content=b"report").status_code == 200
    assert send_request(session, "POST", "/api/ce/submit?projectKey=shop").status_code == 404
    assert (session.upload_file.getvalue(), server.requests) == (b"report", [])
