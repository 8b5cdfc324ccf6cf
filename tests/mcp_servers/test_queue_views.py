import pytest

from orchestrator.workspace.workspace import Workspace
from tests.support import seeding


@pytest.fixture
def queue_client(start_server, tmp_path):
    client = start_server("sonar")
    workspace = Workspace(tmp_path)
    seeding.add_done_batch(workspace, seeding.build_issue("fixed"))
    seeding.import_issues(workspace, [seeding.build_issue(f"open-{index}", severity="BLOCKER") for index in range(3)])
    workspace.get_report_directory("fixed").mkdir(parents=True)
    (workspace.get_report_directory("fixed") / "06_test_report.md").write_text("12 passed")
    return client


def test_a_queue_tool_does_not_create_a_missing_queue(start_server, tmp_path):
    assert "has no queue" in start_server("sonar").call_expecting_error("getQueueStatus")
    assert not (tmp_path / "sonar.db").exists()


def test_the_queue_is_counted_and_listed(queue_client):
    assert queue_client.call_tool("getQueueStatus") == {
        "counts": {"DONE": 1, "WAITING": 3},
        "byAssignee": {"A": {"DONE": 1}},
        "byEvidence": {"covered": 1},
    }
    listing = queue_client.call_tool("listQueueIssues", states="waiting", severities="BLOCKER", offset=1, limit=1)
    assert ([issue["key"] for issue in listing["items"]], listing["total"]) == (["open-1"], 3)
    assert "FINISHED is not one of" in queue_client.call_expecting_error("listQueueIssues", states="FINISHED")


def test_an_issue_has_its_history_patch_and_reports(queue_client):
    details = queue_client.call_tool("getQueueIssue", key="fix")
    assert [transition["state"] for transition in details["trail"]][-2:] == ["TESTING", "DONE"]
    assert "-import os" in details["patch"] and details["reports"] == ["06_test_report.md"]
    assert queue_client.call_tool("getQueueReport", key="fixed", report=6)["text"] == "12 passed"
    assert "has no report 8" in queue_client.call_expecting_error("getQueueReport", key="open-0")
    assert "No issue has the key" in queue_client.call_expecting_error("getQueueReport", key="../fixed")
