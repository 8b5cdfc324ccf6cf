"""Data that the released commit 2c42e0e stored opens whole. These tests use no internal name of the product."""

import json
import re

import pytest

from tests.upgrade.released_data import DATA, KILLED_STATES, QUEUES, ReleasedWorkspace

ALL_STATES = {*KILLED_STATES, "WAITING", "CLAIMED", "DONE", "APPROVED", "MERGED", "BLOCKED", "DECLINED", "CLOSED"}
REJECTION = "Rejected by A: Keep the name."
FLAGGED_CODE = 'V1 = "smell"\n\n\ndef value():\n    return 1\n'


@pytest.fixture(params=QUEUES)
def workspace(request, tmp_path):
    with ReleasedWorkspace(request.param, tmp_path / "released") as workspace:
        yield workspace.restore()


@pytest.fixture
def sheet_workspace(tmp_path):
    with ReleasedWorkspace("sheets", tmp_path / "released") as workspace:
        yield workspace.restore()


def read_released_outputs(queue):
    return json.loads((DATA / f"{queue}.outputs.json").read_text())


def get_expected_issues(queue):
    """As the release listed them, with the decisions that it had overwritten when it closed two issues."""
    issues = {issue["path"].removesuffix(".py"): issue for issue in read_released_outputs(queue)["list"]}
    issues["closed_rejected"]["reason"] = REJECTION
    issues["closed_declined"]["reason"] = issues["declined"]["reason"]
    return issues


def select_fields(actual, expected):
    """A later version may add fields."""
    return {name: actual[name] for name in expected}


def test_every_issue_and_patch_reads_as_it_did(workspace):
    released, expected = read_released_outputs(workspace.queue), get_expected_issues(workspace.queue)
    assert {issue["state"] for issue in expected.values()} == ALL_STATES
    if workspace.queue == "sheets":
        expected["done"]["state"] = "APPROVED"  # typed on the board before the upgrade

    issues = workspace.list_issues()

    assert {case: select_fields(issue, expected[case]) for case, issue in issues.items()} == expected
    for case, patch in released["diffs"].items():
        assert workspace.run_sonar("diff", issues[case]["key"]) == patch
    status = json.loads(workspace.run_sonar("status", "--json"))
    assert status.keys() >= released["status"].keys()
    assert (status["spend_usd"], status["agent_runs"]) == (
        released["status"]["spend_usd"],
        released["status"]["agent_runs"],
    )


@pytest.mark.parametrize("queue", ["sqlite", "postgres"])
def test_the_migrations_keep_every_row(queue, tmp_path):
    tables = set(re.findall(r'INSERT INTO (?:public\.)?"?(\w+)', (DATA / f"{queue}.sql").read_text()))
    tables.remove("alembic_version")
    with ReleasedWorkspace(queue, tmp_path / "released") as workspace:
        workspace.restore()
        before = {table: workspace.query(f"SELECT * FROM {table} ORDER BY 1, 2") for table in tables}
        for row in before["issues"]:
            del row["reason"], row["feedback"]  # The other tests cover what becomes of these.

        workspace.run_sonar("status")

        assert tables >= {"issues", "batches", "decisions", "error_log", "expenses", "state_transitions", "leases"}
        for table, expected_rows in before.items():
            rows = workspace.query(f"SELECT * FROM {table} ORDER BY 1, 2")
            assert [select_fields(row, expected_rows[0]) for row in rows] == expected_rows, table


def test_killed_runs_resume_without_paying_again_and_decisions_hold(workspace):
    workspace.run_sonar("retry", *(workspace.list_issues()[case]["key"] for case in ("rejected", "failed_review")))
    workspace.run_sonar("run")

    issues = workspace.list_issues()
    roles = ["analyze", "review_analysis", "develop", "review_fix"]
    finished_step_counts = dict(zip(KILLED_STATES, (0, 1, 2, 2, 2, 3, 4), strict=True))
    for state, step_count in finished_step_counts.items():
        assert issues[state.lower()]["state"] == "DONE", state
        assert [request["role"] for request in workspace.get_agent_requests(state.lower())] == roles[step_count:]
    assert issues["jira_created"]["ticket"] == "FIX-1"
    for case in ("rejected", "retried"):
        assert all(REJECTION in request["feedback"] for request in workspace.get_agent_requests(case))
        assert len(workspace.get_agent_requests(case)) >= 3
    # A reviewer's reason is answered by the next patch. Only a person's would mark that patch as a successor.
    assert issues["failed_review"]["state"] == "DONE"
    assert workspace.query("SELECT rejections FROM issues WHERE path = 'failed_review.py'") == [{"rejections": None}]
    assert (issues["approved"]["state"], workspace.get_agent_requests("approved")) == ("APPROVED", [])

    workspace.run_sonar("apply", issues["approved"]["key"])
    assert workspace.read_file("approved.py") == FLAGGED_CODE.replace("smell", "clean")


def test_an_intake_adds_no_duplicate_and_restores_closed_decisions(workspace):
    expected = get_expected_issues(workspace.queue)
    workspace.commit_files(dict.fromkeys(("closed.py", "closed_rejected.py", "closed_declined.py"), FLAGGED_CODE))

    workspace.run_sonar("intake", "--scan")

    issues = workspace.list_issues()
    assert len(workspace.query("SELECT key FROM issues")) == len(expected)
    assert [(issues[case]["state"], issues[case]["reason"]) for case in ("closed_rejected", "closed_declined")] == [
        ("BLOCKED", REJECTION),
        ("DECLINED", expected["declined"]["reason"]),
    ]
    assert (issues["closed"]["state"], issues["merged"]["state"]) == ("WAITING", "MERGED")


def test_a_new_member_reads_the_first_log_and_rewrites_none_of_it(sheet_workspace):
    sheet_workspace.delete_replica()
    expected = {issue["key"]: issue for issue in read_released_outputs("sheets")["list"]}
    log_rows = sheet_workspace.get_sheet_rows("Sonar log")

    issues = sheet_workspace.list_issues().values()

    assert {issue["key"]: select_fields(issue, expected[issue["key"]]) for issue in issues} == expected
    new_log_rows = sheet_workspace.get_sheet_rows("Sonar log")
    assert new_log_rows[: len(log_rows)] == log_rows
    assert '"standing"' not in "".join(map(str, new_log_rows[len(log_rows) :]))


def test_the_board_keeps_its_columns_and_rows(sheet_workspace):
    header, *rows = sheet_workspace.get_sheet_rows("Sonar board")
    key_index = header.index("Key")

    sheet_workspace.run_sonar("sync")

    new_header, *new_rows = sheet_workspace.get_sheet_rows("Sonar board")
    assert new_header == header
    assert [row[key_index] for row in new_rows] == [row[key_index] for row in rows]
