"""Importing the sheet of claude-sonarcube-workflow."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.sheets import Tab
from tests.support.team import create_finding

HEADER = ["상태", "담당자", "Jira키", "심각도", "품질", "타입", "파일", "라인", "메시지", "규칙", "CleanCode"]
HEADER += ["SonarQube키", "생성일"]


def build_row(key, status, owner="", ticket="", *extra_cells, path=None, line=12):
    source_cells = ["HIGH", "N/A", "CODE_SMELL", path or f"{key}.py", line, "Remove it.", "python:S1128", "CLEAR"]
    return [status, owner, ticket, *source_cells, key, "2026-01-02", *extra_cells]


@pytest.fixture
def legacy_tab(sheets):
    """A legacy tab without its last seven headers, as before the legacy tool's `extend_headers` has run."""
    rows = [
        build_row("waiting", "대기", line="N/A"),
        build_row("claimed", "CLAIMED", "멤버1", path="shared.py"),
        build_row("started", "DEVELOPING", "B", "SHOP-1", path="shared.py"),
        build_row("manual", "처리중", "B"),
        [],
        build_row("done", "DONE", "B", "SHOP-2"),
        build_row(
            "approved", "APPROVED", "B", "SHOP-3", "2026-01-03T09:00:00", 1, "2", "", "", "C", "2026-01-04T10:00:00"
        ),
        build_row("blocked", "BLOCKED", "B", "", "", 1, 4, "", "테스트 실패"),
        build_row("on-hold", "보류"),
        build_row("claimed", "대기"),
    ]
    sheets.tabs[0] = Tab(0, "시트1", [HEADER, *rows], 26)
    return sheets.tabs[0]


def test_owners_states_and_tickets_are_imported_and_the_legacy_tab_is_unchanged(sheet_team, sheets, legacy_tab):
    original_tab = copy.deepcopy(legacy_tab)
    with ThreadPoolExecutor(2) as pool:
        first_issues, second_issues = pool.map(lambda member: member.get_issues(), sheet_team.add_members("AB"))

    for issues in (first_issues, second_issues):
        assert {key: (issue.state, issue.assignee, issue.ticket) for key, issue in issues.items()} == {
            "waiting": ("WAITING", None, None),
            "claimed": ("CLAIMED", "멤버1", None),
            "started": ("CLAIMED", "B", "SHOP-1"),
            "manual": ("CLAIMED", "B", None),
            "done": ("DONE", "B", "SHOP-2"),
            "approved": ("APPROVED", "B", "SHOP-3"),
            "blocked": ("BLOCKED", "B", None),
            "on-hold": ("BLOCKED", None, None),
        }
    assert (first_issues["waiting"].line, first_issues["waiting"].quality, first_issues["done"].line) == (
        None,
        None,
        12,
    )
    assert (first_issues["blocked"].reason, first_issues["blocked"].fix_attempts) == ("테스트 실패", 4)
    assert "보류" in first_issues["on-hold"].reason
    assert "has not verified the fix" in first_issues["done"].reason

    alice = sheet_team.add_member("A")
    assert [issue.key for issue in alice.claim_issues()] == ["waiting"]
    alice.sync_updates()
    assert sheets.board.get_records_by_key()["approved"]["Approver"] == "C"
    assert sheets.tabs[0] == original_tab


def test_an_import_sets_the_project_and_resolves_issues_that_are_no_longer_reported(sheet_team, legacy_tab):
    alice, bob = sheet_team.add_members("AB")

    counts = alice.import_issues(
        [create_finding("started", "src/true.py", line_hash="f" * 32), create_finding("done"), create_finding("new")]
    )

    issues = bob.get_issues()
    started_issue = issues["started"]
    assert counts.added_count == 1
    assert (started_issue.project, started_issue.path, started_issue.source, started_issue.line_hash) == (
        "shop",
        "src/true.py",
        "sonarqube",
        "f" * 32,
    )
    assert (started_issue.state, started_issue.assignee, started_issue.ticket) == ("CLAIMED", "B", "SHOP-1")
    assert [issues[key].state for key in ("done", "approved", "waiting")] == ["DONE", "MERGED", "CLOSED"]
    alice.import_issues([create_finding("rest", "src/true.py")], is_complete=False)
    assert [issue.key for issue in alice.claim_issues()] == ["new"]


def test_a_sheet_of_two_projects_keeps_the_owners_of_both(sheet_team, legacy_tab):
    alice = sheet_team.add_member("A", SONARQUBE_PROJECT_KEY="shop")
    alice.import_issues([create_finding("started")])
    alice.import_issues([create_finding(key, project="billing") for key in ("claimed", "approved")])

    issues = sheet_team.add_member("B").get_issues()
    actual_statuses = [
        (issues[key].project, issues[key].state, issues[key].assignee) for key in ("started", "claimed", "approved")
    ]
    assert actual_statuses == [("shop", "CLAIMED", "B"), ("billing", "CLAIMED", "멤버1"), ("billing", "APPROVED", "B")]


def test_a_source_that_may_be_filtered_resolves_no_imported_issue(sheet_team, legacy_tab):
    member = sheet_team.add_member("A")
    expected_states = member.get_states()
    member.import_issues([create_finding("started")], may_be_filtered=True)
    assert member.get_states() == expected_states


def test_an_imported_issue_that_is_open_in_another_project_is_neither_merged_nor_closed(sheet_team, legacy_tab):
    member = sheet_team.add_member("A")
    member.import_issues([create_finding("started")], other_project_keys=frozenset(["approved", "claimed"]))
    states = member.get_states()
    assert [states[key] for key in ("approved", "claimed", "waiting")] == ["APPROVED", "CLAIMED", "CLOSED"]


def test_an_imported_blocked_issue_returns_with_its_reason(sheet_team, legacy_tab):
    member = sheet_team.add_member("A")
    member.import_issues([create_finding("started")])
    assert member.get_states()["blocked"] == "CLOSED"
    member.import_issues([create_finding("started"), create_finding("blocked")])
    issue = member.get_issues()["blocked"]
    assert (issue.state, issue.reason) == ("BLOCKED", "테스트 실패")
