"""The board tab: its content, and its tolerance of user edits."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from orchestrator.backlog.sheets import file_locks, layout, locking
from orchestrator.backlog.sheets.board_decisions import NO_REASON
from orchestrator.decisions import apply_current_decisions
from orchestrator.domain.issues import State
from orchestrator.errors import ServiceUnavailableError, SonarError
from orchestrator.store import batches, source_fields
from orchestrator.store.transitions import transition_issues
from tests.support.sheets import Formula, InjectedFailure
from tests.support.team import create_finding, create_findings


@pytest.fixture
def alice(sheet_team):
    """A member with one DONE patch, for k0-0 and k0-1."""
    member = sheet_team.add_member("A", JIRA_URL="https://jira.example.test", SHEET_SHOWS_PATCHES="true")
    member.import_issues(create_findings(2, 2))
    member.claim_issues(2)
    member.finish_issues("k0-0", "k0-1")
    member.sync_updates()
    return member


def apply_decisions(member):
    apply_current_decisions(member.workspace, member.backlog.pull_updates())
    member.backlog.push_updates()


def replace_patch(member, key):
    with member.database.begin_transaction() as connection:
        testing_batch = batches.save_batch(connection, member.get_batch(key), State.TESTING, actor=member.name)
        batches.save_batch(
            connection, replace(testing_batch, digest="12345678" + "0" * 56), State.DONE, actor=member.name
        )


def test_the_board_shows_the_status_of_each_issue(alice, sheets):
    with alice.database.begin_transaction() as connection:
        transition_issues(connection, alice.get_batch("k0-0").issues, State.DONE, actor="A", ticket="SHOP-7")
    blocked_issues = alice.claim_issues(1)
    with alice.database.begin_transaction() as connection:
        transition_issues(
            connection,
            blocked_issues,
            State.BLOCKED,
            actor="A",
            reason="No tests.",
            analysis_attempts=1,
            fix_attempts=4,
        )
    alice.sync_updates()

    rows = sheets.board.get_records_by_key()
    assert [rows["k1-0"][header] for header in ("State", "Owner", "Attempts", "Error")] == [
        "BLOCKED",
        "A",
        5,
        "No tests.",
    ]
    assert [rows["k0-1"][header] for header in ("Ticket", "Link")] == [
        "SHOP-7",
        "https://jira.example.test/browse/SHOP-7",
    ]
    assert rows["k0-0"]["Patch"] == rows["k0-1"]["Patch"] == alice.get_batch("k0-0").digest[:8]
    assert rows["k0-0"]["Changes"] == alice.get_batch("k0-0").patch.decode()
    assert rows["k0-1"]["Changes"] == "In the row of k0-0"
    assert sheets.board.frozen_row_count == 1
    assert all(f'"{state}"' in json.dumps(sheets.board.formats) for state in State if state is not State.WAITING)


def test_patches_are_not_published_until_their_owner_enables_it(sheet_team, sheets):
    alice = sheet_team.add_member("A")
    alice.import_issues([create_finding("k")])
    alice.claim_issues()
    alice.finish_issues("k")
    alice.sync_updates()
    assert "import os" not in json.dumps([tab.rows for tab in sheets.tabs])
    assert '"filteredRowsIncluded": true' in json.dumps(sheets.board.formats)

    sheet_team.add_member("A", SHEET_SHOWS_PATCHES="true").sync_updates()
    assert "import os" in sheets.board.get_records_by_key()["k"]["Changes"]


@pytest.mark.parametrize("issue_fields", [{"type": "VULNERABILITY"}, {"rule": "ruff:S105"}])
def test_a_patch_that_may_contain_a_secret_is_not_published(sheet_team, sheets, issue_fields):
    alice = sheet_team.add_member("A", SHEET_SHOWS_PATCHES="true")
    alice.import_issues([create_finding("k", **issue_fields)])
    alice.claim_issues()
    alice.finish_issues("k")
    alice.sync_updates()
    assert "import os" not in json.dumps([tab.rows for tab in sheets.tabs])
    assert "sonar diff k" in sheets.board.get_records_by_key()["k"]["Changes"]


def test_text_is_never_parsed_as_a_formula(sheet_team, sheets):
    alice, formula = sheet_team.add_member("A"), '=HYPERLINK("x", "y")'
    alice.import_issues([create_finding("=1+1", "=A1", message=formula), create_finding("0012")])
    issues = alice.backlog.claim_issues("=B2", None)
    with alice.database.begin_transaction() as connection:
        transition_issues(connection, issues, State.BLOCKED, actor="A", reason=formula)
    alice.sync_updates()

    assert not [cell for tab in sheets.tabs for row in tab.rows for cell in row if isinstance(cell, Formula)]
    row = sheets.board.get_records_by_key()["=1+1"]
    assert (row["File"], row["Owner"], row["Message"], row["Error"]) == ("=A1", "=B2", formula, formula)


def test_the_board_tolerates_sorting_new_columns_and_edits(alice, sheets):
    board = sheets.board
    board.insert_column(1, "Sprint", "12")
    board.insert_column(board.width, "Remarks", "custom")
    board.set_cells("k1-1", State="DONE", Owner="me", Comment="Keep this.")
    board.rows[2:2] = [[], list(board.rows[3])]
    board.shuffle_rows()

    alice.claim_issues(1)
    alice.sync_updates()

    states = {(row["Key"], row["State"], row["Owner"]) for row in board.get_records()}
    assert states == {("k0-0", "DONE", "A"), ("k0-1", "DONE", "A"), ("k1-0", "CLAIMED", "A"), ("k1-1", "WAITING", "")}
    assert {(row["Sprint"], row["Remarks"]) for row in board.get_records()} == {("12", "custom")}
    assert board.get_records_by_key()["k1-1"]["Comment"] == "Keep this."


def test_a_column_inserted_between_a_read_and_a_write_overwrites_no_key(alice, sheets):
    def insert_column(call):
        if call.action == "values:batchUpdate" and "New" not in sheets.board.rows[0]:
            sheets.board.insert_column(0, "New", "")

    sheets.before_call = insert_column
    alice.claim_issues()
    alice.sync_updates()
    assert {key: row["State"] for key, row in sheets.board.get_records_by_key().items()} == alice.get_states()


def test_deleted_rows_and_a_deleted_board_are_recreated(alice, sheets):
    expected_rows = sheets.board.get_records_by_key()
    del sheets.board.rows[1:3]
    alice.sync_updates()
    assert sheets.board.get_records_by_key() == expected_rows
    sheets.tabs.remove(sheets.board)
    alice.sync_updates()
    assert sheets.board.get_records_by_key() == expected_rows


def test_renamed_tabs_are_found_by_id(alice, sheet_team, sheets):
    sheets.board.title, sheets.log.title = "팀's board", "Do not touch"
    sheet_team.add_member("B").claim_issues()
    alice.sync_updates()
    assert sheets.get_tab("팀's board").get_records_by_key()["k1-0"]["Owner"] == "B"
    assert len(sheets.tabs) == 3


def test_a_board_without_a_header_is_not_modified_and_does_not_block_claims(alice, sheets, caplog):
    del sheets.board.rows[0]
    original_rows = json.dumps(sheets.board.rows)
    assert len(alice.claim_issues()) == 2
    alice.sync_updates()
    assert json.dumps(sheets.board.rows) == original_rows
    assert "delete the tab" in caplog.text
    with pytest.raises(SonarError, match="lacks a header"):
        alice.backlog.check_access()


def test_concurrent_imports_add_one_row_per_issue(sheet_team, sheets):
    members = sheet_team.add_members("ABC")

    def import_own_issues(member):
        member.import_issues([create_finding(f"{member.name}{index}", project=member.name) for index in range(5)])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(import_own_issues, members))
    members[0].sync_updates()
    assert sorted(row["Key"] for row in sheets.board.get_records()) == [
        f"{member_name}{index}" for member_name in "ABC" for index in range(5)
    ]


def test_rows_whose_response_was_lost_are_not_appended_twice(alice, sheets):
    sheets.failures.append(InjectedFailure("batchUpdate", 503, write_timing="now"))
    with pytest.raises(ServiceUnavailableError):
        alice.import_issues([create_finding("new")], is_complete=False)
    alice.sync_updates()
    assert [row["Key"] for row in sheets.board.get_records()].count("new") == 1


def test_a_run_refreshes_the_board_at_every_second_periodic_sync(alice, sheets, disable_cache_expiry, monkeypatch):
    clock = [1e9]
    monkeypatch.setattr("orchestrator.backlog.sheets.queue.time", type("Time", (), {"monotonic": lambda: clock[0]}))
    issues = alice.claim_issues(1)
    alice.sync_updates()
    sheets.calls.clear()
    board_states = []
    for state in (State.ANALYZING, State.REVIEW_ANALYSIS, State.REPORT_CREATED, State.DEVELOPING):
        with alice.database.begin_transaction() as connection:
            issues = transition_issues(connection, issues, state, actor="A")
        clock[0] += 15
        alice.backlog.pull_updates(is_periodic=True)
        alice.backlog.push_updates(is_periodic=True)
        board_states.append(sheets.board.get_records_by_key()["k1-0"]["State"])

    assert board_states == ["CLAIMED", "REVIEW_ANALYSIS", "REVIEW_ANALYSIS", "DEVELOPING"]
    assert sorted(call.kind for call in sheets.calls) == ["read"] * 4 + ["write"] * 6


@pytest.mark.parametrize("decision_text", ["approve", " Approved. ", "승인"])
def test_an_approval_records_the_approver_timestamp_and_patch(alice, sheet_team, sheets, decision_text):
    sheets.board.set_cells("k0-1", Decision=decision_text, Decided_by="C")
    assert sheet_team.add_member("B").sync_updates() == []
    assert "when A next runs sonar" in sheets.board.get_records_by_key()["k0-1"]["Note"]

    assert alice.sync_updates() == alice.sync_updates() != []
    apply_decisions(alice)

    with alice.database.connect() as connection:
        decision = batches.get_decision(connection, alice.get_batch("k0-0"))
    assert (decision.approved, decision.by, decision.via) == (True, "C", "sheet")
    row = sheets.board.get_records_by_key()["k0-0"]
    assert (row["State"], row["Approver"], row["Approved at"]) == ("APPROVED", "C", f"{decision.at:%Y-%m-%d %H:%M} UTC")
    assert alice.sync_updates() == []


@pytest.mark.parametrize(
    ("decision_text", "comment", "expected_reason"),
    [("reject", "", NO_REASON), ("Reject: too wide", "", "too wide"), ("반려", "너무 큽니다", "너무 큽니다")],
)
def test_a_rejection_on_one_row_overrides_an_approval_on_another(
    alice, sheets, decision_text, comment, expected_reason
):
    sheets.board.set_cells("k0-0", Decision="approve", Decided_by="C")
    sheets.board.set_cells("k0-1", Decision=decision_text, Decided_by="D", Comment=comment)
    apply_decisions(alice)
    assert alice.get_issues()["k0-0"].reason == f"Rejected by D: {expected_reason}"


def test_a_rejection_replaces_an_earlier_approval(alice, sheets):
    for decision_text, state in (("approve", "APPROVED"), ("reject", "BLOCKED")):
        sheets.board.set_cells("k0-0", Decision=decision_text, Decided_by="C")
        apply_decisions(alice)
        assert alice.get_states()["k0-0"] == state


@pytest.mark.parametrize(
    ("cells", "expected_note"),
    [
        ({"Decision": "approve"}, "enter your name"),
        ({"Decision": "approve once tested", "Decided_by": "C"}, "Invalid decision"),
        ({"Decision": "not approved", "Decided_by": "C"}, "Invalid decision"),
        ({"Decision": "approve 00000000", "Decided_by": "C"}, "not for this patch"),
        ({"Decision": "approve", "Decided_by": "C", "Patch": "00000000"}, "not for this patch"),
    ],
)
def test_an_invalid_decision_is_explained_in_the_note_column(alice, sheets, cells, expected_note):
    sheets.board.set_cells("k0-0", **cells)
    assert alice.sync_updates() == []
    assert expected_note in sheets.board.get_records_by_key()["k0-0"]["Note"]


def test_the_approver_name_can_be_entered_after_the_decision(alice, sheets):
    sheets.board.set_cells("k0-0", Decision="approve")
    alice.sync_updates()
    sheets.board.set_cells("k0-0", Decided_by="C")
    assert [decision.by for decision in alice.sync_updates()] == ["C"]


@pytest.mark.parametrize("is_applied_before_change", [True, False])
def test_a_changed_patch_needs_a_new_decision(alice, sheets, is_applied_before_change):
    sheets.board.set_cells("k0-0", Decision="approve", Decided_by="C")
    if is_applied_before_change:
        apply_decisions(alice)
    replace_patch(alice, "k0-0")

    assert alice.sync_updates() == alice.sync_updates() == []
    row = sheets.board.get_records_by_key()["k0-0"]
    assert (row["State"], row["Approver"]) == ("DONE", "")

    sheets.board.set_cells("k0-0", Decision=row["Note"].rpartition(": ")[2])
    assert [decision.digest for decision in alice.sync_updates()] == [alice.get_batch("k0-0").digest]


def test_an_approval_entered_before_the_patch_exists_is_ignored(alice, sheets):
    alice.claim_issues()
    sheets.board.set_cells("k1-0", Decision="approve", Decided_by="C")
    alice.finish_issues("k1-0")
    assert alice.sync_updates() == alice.sync_updates() == []

    for decision_text in ("", "approve"):
        sheets.board.set_cells("k1-0", Decision=decision_text)
        decisions = alice.sync_updates()
    assert len(decisions) == 1


def test_rows_that_another_member_appends_during_lock_contention_are_not_duplicated(sheet_team, sheets, monkeypatch):
    other_member, member = sheet_team.add_members("AB")
    replicator, spreadsheet = other_member.backlog._replicator, other_member.backlog._spreadsheet
    replicator.pull_log(include_board=True)
    with other_member.database.begin_transaction() as connection:
        source_fields.insert_issues(connection, [create_finding("k1")])
    token = "greater than any hex"
    replicator.push_changes(
        *file_locks.build_request_changes(token, {file_locks.APPEND_LOCK}, spreadsheet.get_server_time())
    )

    def append_rows_and_release_lock(_seconds):
        replicator.pull_log(include_board=True)
        board = replicator.board
        rows = board.build_missing_rows(other_member.backlog._refresher._build_expected_rows())
        spreadsheet.update_spreadsheet(layout.build_append_requests(rows, board.row_count, board.columns))
        replicator.push_changes()

    monkeypatch.setattr(locking, "sleep_interruptibly", append_rows_and_release_lock)
    member.backlog._replicator.pull_log(include_board=True)
    member.backlog._refresher._append_missing_rows()

    assert [row["Key"] for row in sheets.board.get_records()] == ["k1"]
