"""The review UI's HTTP API and access control, and the `dashboard` command."""

import re
import signal

import httpx
import psutil
import pytest

from orchestrator.domain.issues import State
from orchestrator.errors import ServiceUnavailableError
from orchestrator.store import batches
from tests.support.browser import serve_review_ui
from tests.support.seeding import add_done_batch, build_issue, build_level_evidence, get_issue, replace_rejected_patch


@pytest.fixture
def client(workspace):
    with serve_review_ui(workspace) as url:
        origin, _, token = url.partition("/?token=")
        with httpx.Client(
            base_url=origin, headers={"Authorization": f"Bearer {token}"}, trust_env=False
        ) as http_client:
            yield http_client


@pytest.fixture
def patch_reference(workspace):
    batch = add_done_batch(workspace, build_issue("k1"))
    return {"id": batch.id, "digest": batch.digest}


@pytest.mark.parametrize(
    "request_headers",
    [
        {"Authorization": ""},
        {"Authorization": "Bearer wrong"},
        {"Authorization": "Bearer 한".encode()},
        {"Host": "elsewhere.example"},
        {"Host": "localhost.elsewhere.example"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_request_with_a_wrong_token_host_or_origin_is_forbidden(client, workspace, patch_reference, request_headers):
    paths = ("/", "/patches", "/overview", "/status", f"/patch?id={patch_reference['id']}")
    responses = [
        *(client.get(path, headers=request_headers) for path in paths),
        client.post("/approve", json=patch_reference, headers=request_headers),
    ]

    assert {response.status_code for response in responses} == {403}
    assert get_issue(workspace, "k1").state is State.DONE
    assert client.post("/approve", json=patch_reference).json() == {"patches": 1, "issues": 1}


def test_each_server_has_its_own_token(client, workspace):
    with serve_review_ui(workspace) as url:
        assert client.get(url.partition("?")[0]).status_code == 403


@pytest.mark.parametrize(
    ("path", "body_overrides", "expected_status_code", "expected_message"),
    [
        ("/approve", {"digest": "old"}, 409, "has changed since it was displayed"),
        ("/approve", {"id": "unknown"}, 409, "has changed since it was displayed"),
        ("/approve", {"id": None}, 400, "request body is invalid"),
        ("/reject", {"reason": " "}, 400, "needs a reason"),
        ("/retry", {"keys": ["k1"]}, 409, "k1 is DONE"),
    ],
)
def test_invalid_request_returns_an_error_message_and_changes_nothing(
    client, workspace, patch_reference, path, body_overrides, expected_status_code, expected_message
):
    response = client.post(path, json=patch_reference | body_overrides)

    assert (response.status_code, expected_message in response.text) == (expected_status_code, True)
    assert get_issue(workspace, "k1").state is State.DONE


def test_bulk_approval_is_refused_if_any_digest_is_stale(client, workspace, patch_reference):
    other_batch = add_done_batch(workspace, build_issue("k2"))

    response = client.post("/approve-all", json={"patches": [patch_reference, {"id": other_batch.id, "digest": "old"}]})

    assert response.status_code == 409
    assert get_issue(workspace, "k1").state is State.DONE


def test_decision_is_stored_and_the_error_reported_when_the_push_fails(client, workspace, patch_reference, monkeypatch):
    def fail_push():
        raise ServiceUnavailableError("The sheet is unreachable.")

    monkeypatch.setattr(workspace.backlog, "push_updates", fail_push)

    assert client.post("/approve", json=patch_reference).is_success
    sync_errors = (client.get("/status").json()["sync_error"] for _ in range(500))
    assert "The sheet is unreachable." in next(filter(None, sync_errors))
    assert get_issue(workspace, "k1").state is State.APPROVED


def test_serve_listens_on_loopback_only_and_exits_on_sigint(create_harness):
    harness = create_harness({"a.py": ""})
    with harness.start_sonar("dashboard", "--serve") as process:
        try:
            url = re.search(r"http\S+", process.stdout.readline().decode())[0]
            assert "review UI" in httpx.get(url, trust_env=False, timeout=60).text
            assert {connection.laddr.ip for connection in psutil.Process(process.pid).net_connections()} == {
                "127.0.0.1"
            }
            assert "--port" in harness.run_sonar("dashboard", "--serve", "--port", httpx.URL(url).port, code=2).stderr
        finally:
            process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130


def test_dashboard_command_writes_the_file_and_opens_it(create_harness):
    harness = create_harness({"a.py": ""})

    stdout = harness.run_sonar("dashboard", "--open", env={"BROWSER": "echo opened %s"}).stdout

    (dashboard_path,) = (harness.workspace / "reports").glob("dashboard_*.html")
    assert f"opened {dashboard_path.as_uri()}" in stdout
    assert "--output" in harness.run_sonar("dashboard", "--output", harness.workspace, code=1).stderr


def test_a_bulk_request_cannot_approve_the_successor_of_a_rejected_patch(client, workspace):
    successor = replace_rejected_patch(workspace, add_done_batch(workspace, build_issue("k1")), "Keep the import.")
    request = {"patches": [{"id": successor.id, "digest": successor.digest}], "include_not_rescanned": True}

    assert client.post("/approve-all", json=request).json() == {"patches": 0, "issues": 0, "excluded": 1}
    assert get_issue(workspace, "k1").state is State.DONE


def test_a_bulk_request_cannot_approve_an_uncovered_patch(client, workspace):
    batch = add_done_batch(workspace, build_issue("k1"), evidence=build_level_evidence(build_issue("k1"), "uncovered"))
    request = {"patches": [{"id": batch.id, "digest": batch.digest}], "include_not_rescanned": True}

    assert client.post("/approve-all", json=request).json() == {"patches": 0, "issues": 0, "excluded": 1}
    assert get_issue(workspace, "k1").state is State.DONE


def test_an_approved_patch_stays_listed_as_approved_while_it_is_verified_again(client, workspace, patch_reference):
    client.post("/approve", json=patch_reference)
    with workspace.database.begin_transaction() as connection:
        batches.save_batch(
            connection, *batches.find_batches_by_ids(connection, [patch_reference["id"]]), State.TESTING, actor="A"
        )

    assert [(entry["state"], entry["is_verifying"]) for entry in client.get("/patches").json()] == [("APPROVED", True)]
