"""Network failures, concurrent claims and log corruption on a sheet. No failure may lose data."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace

import pytest

from orchestrator.backlog.sheets import client, file_locks, log, rate_limiter
from orchestrator.domain.issues import IssueImport, Rule, State
from orchestrator.errors import ClaimLostError, ServiceUnavailableError, SonarError, UsageError
from orchestrator.store import batches, leases
from orchestrator.store.transitions import transition_issues
from tests.support.sheets import BOARD, InjectedFailure, SheetsError, Tab
from tests.support.team import Team, create_finding, create_findings


def crash_before_publishing_a_claim(member, sheets, issue_count):
    """Append the lock request of `member`, and fail the network before the claim is appended."""
    sheets.failures.append(InjectedFailure("append", skip_count=1, failure_count=3))
    with pytest.raises(ServiceUnavailableError):
        member.claim_issues(issue_count)
    member.reopen_workspace()


def test_an_uncontested_claim_and_a_distribution_send_six_requests_each(sheet_team, sheets, disable_cache_expiry):
    alice, bob = sheet_team.add_members("AB")
    alice.import_issues(create_findings(20, 5))

    for operation in (lambda: bob.claim_issues(7), lambda: bob.backlog.distribute_issues(list("ABCDE"), "B")):
        sheets.calls.clear()
        bob.backlog.pull_updates()
        assert operation()
        bob.backlog.push_updates()
        assert [call.kind for call in sheets.calls] == ["read", "write", "read", "write", "write", "read"]


@pytest.mark.parametrize("synchronized_call_count", [1, 2, 3])
def test_synchronized_claims_do_not_both_acquire_a_file(sheet_team, sheets, synchronized_call_count):
    """Each of the first `synchronized_call_count` calls (read, lock request, read) waits for both members."""
    members = sheet_team.add_members("AB")
    members[0].import_issues(create_findings(1, 2))
    barrier, call_counts = threading.Barrier(2, timeout=60), {"A": 0, "B": 0}

    def wait_at_barrier(call):
        call_counts[call.user] += 1
        if call_counts[call.user] <= synchronized_call_count:
            barrier.wait()

    sheets.after_call = wait_at_barrier
    with ThreadPoolExecutor(2) as pool:
        claims = list(pool.map(lambda member: member.claim_issues(1), members))
    assert sorted(map(len, claims)) == [0, 1]


def test_a_command_that_changes_nothing_sends_one_read_request(sheet_team, sheets, disable_cache_expiry):
    alice, bob = sheet_team.add_members("AB")
    alice.import_issues(create_findings(3, 1))
    alice.claim_issues()
    alice.finish_issues("k0-0")
    alice.sync_updates()
    sheets.calls.clear()

    bob.sync_updates()

    assert [call.kind for call in sheets.calls] == ["read"]


def test_ownership_confirmations_are_rate_limited(sheet_team, monkeypatch):
    alice = sheet_team.add_member("A", SHEET_REQUESTS_PER_MINUTE=10)
    sleep_durations = []
    monkeypatch.setattr(rate_limiter, "sleep_interruptibly", sleep_durations.append)
    for _ in range(5):
        alice.backlog.confirm_ownership()
    assert len(sleep_durations) == 1


@pytest.mark.parametrize("successful_append_count", [0, 1], ids=["lock", "claim"])
@pytest.mark.parametrize(("status_code", "write_timing"), [(503, "now"), (503, "never"), (None, "now"), (500, "late")])
def test_an_append_of_unknown_outcome_leaves_one_owner(
    sheet_team, sheets, successful_append_count, status_code, write_timing
):
    alice, bob = sheet_team.add_members("AB")
    alice.import_issues(create_findings(2, 2))
    sheets.failures.append(
        InjectedFailure("append", status_code, write_timing=write_timing, skip_count=successful_append_count)
    )

    alice.backlog.release_issues(alice.claim_issues(2), "A")
    bob.claim_issues(2)
    sheets.apply_delayed_writes()

    assert len(alice.claim_issues()) == 2
    assert alice.get_owners() == bob.get_owners() == {"k0-0": "B", "k0-1": "B", "k1-0": "A", "k1-1": "A"}


def test_a_delayed_status_does_not_overwrite_a_later_one(sheet_team, sheets):
    alice, bob = sheet_team.add_members("AB")
    alice.import_issues([create_finding("k")])
    issues = alice.claim_issues()
    sheets.failures.append(InjectedFailure("append", write_timing="late", failure_count=3))
    with alice.database.begin_transaction() as connection:
        issues = transition_issues(connection, issues, State.ANALYZING, actor="A")
    with pytest.raises(ServiceUnavailableError):
        alice.backlog.push_updates()
    with alice.database.begin_transaction() as connection:
        transition_issues(connection, issues, State.BLOCKED, actor="A", reason="Blocked.")
    alice.sync_updates()

    sheets.apply_delayed_writes()

    assert alice.get_states() == bob.get_states() == {"k": "BLOCKED"}


def test_work_done_offline_is_published_after_reconnecting(sheet_team, sheets):
    alice, bob = sheet_team.add_members("AB")
    alice.import_issues(create_findings(2, 1))
    alice.claim_issues()
    sheets.offline_users.add("A")

    alice.finish_issues("k0-0")
    with pytest.raises(ServiceUnavailableError, match="Check the network"):
        alice.sync_updates()
    alice.reopen_workspace()
    sheets.offline_users.clear()
    alice.sync_updates()

    assert bob.get_states() == {"k0-0": "DONE", "k1-0": "CLAIMED"}
    assert sheets.board.get_records_by_key()["k0-0"]["State"] == "DONE"


def test_a_patch_created_offline_is_refused_once_another_member_releases_its_issue(sheet_team, sheets):
    alice, bob = sheet_team.add_members("AB")
    alice.import_issues(
        [create_finding("released", "x.py"), create_finding("dependent", "x.py"), create_finding("independent")]
    )
    alice.claim_issues()
    first_batch, _, _ = (
        alice.finish_issues("released"),
        alice.finish_issues("dependent"),
        alice.finish_issues("independent"),
    )

    bob.backlog.release_issues([bob.get_issues()["released"]], "B")

    assert alice.get_states() == bob.get_states() == {"released": "WAITING", "dependent": "DONE", "independent": "DONE"}
    with pytest.raises(ClaimLostError), alice.database.begin_transaction() as connection:
        batches.save_batch(connection, first_batch, State.APPROVED, actor="A")


def test_a_second_run_under_one_name_loses_its_lease_until_the_first_has_ended(sheet_team, caplog):
    laptop_member, desktop_member = sheet_team.add_member("A"), sheet_team.add_member("A", directory_name="desktop")

    def start_run(member):
        with member.database.begin_transaction() as connection:
            leases.acquire_lease(connection, "A", str(member.directory))
        member.sync_updates()
        member.backlog.push_updates(is_periodic=True)
        with member.database.begin_transaction() as connection:
            leases.renew_lease(connection, "A", str(member.directory))

    start_run(laptop_member)
    sheet_team.add_member("A").sync_updates()  # a `status` command during the run
    with pytest.raises(ClaimLostError):
        start_run(desktop_member)
    assert "already active as A" in caplog.text

    laptop_member.sync_updates()
    start_run(desktop_member)


def test_a_push_reuses_the_timeout_error_of_the_preceding_pull(sheet_team, sheets, monkeypatch):
    alice = sheet_team.add_member("A")
    alice.import_issues([create_finding("k")])
    monkeypatch.setattr("orchestrator.backlog.sheets.replicator._RESPONSE_TIMEOUT_SECONDS", 0.3)
    clock = itertools.chain([0], itertools.repeat(10))
    monkeypatch.setattr("orchestrator.backlog.sheets.queue.time", SimpleNamespace(monotonic=clock.__next__))
    sheets.is_unresponsive = True
    with pytest.raises(ServiceUnavailableError, match="ReadTimeout") as pull_error:
        alice.backlog.pull_updates()
    with pytest.raises(ServiceUnavailableError) as push_error:
        alice.backlog.push_updates()
    assert push_error.value is pull_error.value


def test_an_interrupted_claim_keeps_its_locks_and_is_published_later(sheet_team, sheets, monkeypatch, caplog):
    monkeypatch.setattr("orchestrator.backlog.sheets.locking._MAX_AWAITED_LOCK_AGE", timedelta(seconds=-5))
    alice, bob = sheet_team.add_members("AB")
    alice.import_issues(create_findings(2, 1))
    crash_before_publishing_a_claim(alice, sheets, 1)

    assert [issue.key for issue in bob.claim_issues()] == ["k1-0"]
    assert "were skipped" in caplog.text
    assert alice.get_owners() == bob.get_owners() == {"k0-0": "A", "k1-0": "B"}


def test_a_claim_whose_lock_expired_is_undone_in_favor_of_a_later_claim(sheet_team, sheets, monkeypatch):
    alice, bob = sheet_team.add_members("AB")
    alice.import_issues(create_findings(1, 3))
    crash_before_publishing_a_claim(alice, sheets, 3)
    get_real_server_time = client.Spreadsheet.get_server_time
    monkeypatch.setattr(
        client.Spreadsheet,
        "get_server_time",
        lambda sheet: get_real_server_time(sheet) + file_locks.LOCK_TTL + timedelta(seconds=2),
    )

    assert len(bob.claim_issues(1)) == 1
    assert alice.get_owners() == bob.get_owners() == {"k0-0": "B", "k0-1": None, "k0-2": None}


def test_a_dropped_lock_request_acquires_nothing(sheet_team, sheets):
    alice = sheet_team.add_member("A")
    alice.import_issues([create_finding("k")])
    sheets.appends_to_drop = 1

    with pytest.raises(ServiceUnavailableError, match="Nothing was claimed"):
        alice.claim_issues()
    assert alice.get_owners() == {"k": None}
    assert len(alice.claim_issues()) == 1


def test_misplaced_rows_and_a_sorted_log_change_nothing(sheet_team, sheets, monkeypatch):
    monkeypatch.setattr(log, "_PAGE_ROW_COUNT", 4)
    members = sheet_team.add_members("ABC")
    members[0].import_issues(create_findings(12, 2))
    sheets.insert_position_rng = random.Random(1)

    with ThreadPoolExecutor(3) as pool:
        claims = list(pool.map(lambda member: member.claim_issues(8), members))
    sheets.log.shuffle_rows()

    expected_owners = {issue.key: issue.assignee for claimed_issues in claims for issue in claimed_issues}
    assert len(expected_owners) == 24
    assert all(member.get_owners() == expected_owners for member in [*members, sheet_team.add_member("D")])


@pytest.mark.slow
def test_1500_updates_survive_throttling_concurrent_claims_and_board_shuffles(tmp_path):
    with Team("sheets", tmp_path) as team:
        sheets, members = team.sheets, team.add_members("AB")
        members[0].import_issues(create_findings(75, 10))
        shuffle_seeds, call_counter = iter(range(6)), itertools.count()

        def throttle_call_or_shuffle_board(call):
            if next(call_counter) % 3 == 0:
                raise SheetsError(429, "Quota exceeded.")
            if call.action == "values:batchUpdate" and (seed := next(shuffle_seeds, 1)) % 2 == 0:
                with sheets.lock:
                    sheets.board.shuffle_rows(seed)

        def claim_and_block_issues(member):
            issues = member.claim_issues(370)
            member.backlog.push_updates()
            with member.database.begin_transaction() as connection:
                for issue in issues:
                    transition_issues(
                        connection, [issue], State.BLOCKED, actor=member.name, reason=f"{issue.key} is blocked."
                    )
            member.backlog.push_updates()
            return issues

        sheets.before_call = throttle_call_or_shuffle_board
        with ThreadPoolExecutor(2) as pool:
            all_claimed_issues = [
                issue for claimed_issues in pool.map(claim_and_block_issues, members) for issue in claimed_issues
            ]
            all_claimed_issues += claim_and_block_issues(members[0])

        assert len(all_claimed_issues) == len(sheets.board.get_records()) == 750
        board_cells = {
            key: (row["File"], row["Owner"], row["Error"]) for key, row in sheets.board.get_records_by_key().items()
        }
        assert board_cells == {
            issue.key: (issue.path, issue.assignee, f"{issue.key} is blocked.") for issue in all_claimed_issues
        }


def test_deleted_log_rows_fail_a_claim_and_are_restored(sheet_team, sheets, caplog):
    alice = sheet_team.add_member("A")
    alice.import_issues(create_findings(2, 1))
    alice.claim_issues(1)
    alice.sync_updates()
    del sheets.log.rows[2:]

    with pytest.raises(ServiceUnavailableError, match=r"Nothing was claimed.*have every member run `sonar sync`"):
        alice.claim_issues(1)

    assert "were missing from the tab Sonar log" in caplog.text
    assert sheet_team.add_member("B").get_owners() == {"k0-0": "A", "k1-0": None}
    assert len(alice.claim_issues(1)) == 1


def test_an_edited_log_row_blocks_claims_until_it_is_restored(sheet_team, sheets):
    alice, bob = sheet_team.add_members("AB")
    alice.import_issues(create_findings(2, 1))
    alice.claim_issues(1)
    row = next(row for row in sheets.log.rows if row and "CLAIMED" in row[3])
    row[3] = row[3].replace('"A"', '"B"')

    with pytest.raises(
        ServiceUnavailableError, match=f"Row {sheets.log.rows.index(row) + 1} of the tab Sonar log was edited"
    ):
        bob.claim_issues()

    sheets.log.rows.remove(row)
    alice.sync_updates()
    bob.reopen_workspace()
    assert [issue.key for issue in bob.claim_issues()] == ["k1-0"]


def test_unknown_and_blank_log_rows_are_ignored(sheet_team, sheets):
    alice, bob = sheet_team.add_members("AB")
    alice.import_issues([create_finding("k")])
    sheets.log.rows[2:2] = [[], ["what is this?", 7]]
    alice.claim_issues()
    assert bob.get_owners() == {"k": "A"}


def test_concurrent_first_syncs_create_the_tabs_once(sheet_team, sheets):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda member: member.sync_updates(), sheet_team.add_members("ABC")))
    assert [tab.title for tab in sheets.tabs] == [BOARD, "Sheet1", "Sonar log"]


def test_a_tab_of_the_same_name_is_not_written_to(sheet_team, sheets):
    sheets.tabs += [Tab(5, BOARD, [["User data"], []], 3), Tab(6, "Sonar log", [["More user data"], []], 4)]
    with pytest.raises(UsageError, match="Rename"):
        sheet_team.add_member("A").sync_updates()
    assert [tab.rows for tab in sheets.tabs[1:]] == [[["User data"], []], [["More user data"], []]]


def test_a_workspace_sends_nothing_to_another_teams_sheet(sheet_team, tmp_path):
    sheet_team.add_member("A").import_issues([create_finding("private")])
    with Team("sheets", tmp_path) as other_team:
        other_team.sheets.key = "another"
        with pytest.raises(UsageError, match="replicates the sheet"):
            other_team.add_member("A").sync_updates()
        assert [call.kind for call in other_team.sheets.calls if call.kind == "write"] == []


def test_a_standalone_workspace_publishes_its_issues_when_it_joins_a_sheet(sheet_team, tmp_path):
    with Team("sqlite", tmp_path) as standalone_team:
        alice = standalone_team.add_member("A", SONAR_QUEUE_URL="")
        alice.import_issues(create_findings(2, 1))
        alice.claim_issues(1)
        alice.finish_issues("k0-0")

    sheet_team.add_member("A").sync_updates()

    assert sheet_team.add_member("B").get_states() == {"k0-0": "DONE", "k1-0": "WAITING"}


def test_long_texts_fit_into_cells_and_no_request_exceeds_two_megabytes(sheet_team, sheets):
    alice, bob = sheet_team.add_members("AB")
    issues = [
        create_finding(f"k{index}", f"{'폴더/' * 20}{index}.py", message='"😀\x01' * 3000) for index in range(400)
    ]
    alice.import_issues(issues, rules=(Rule("rule", text='😀"' * 60_000),))
    alice.claim_issues()

    assert len(bob.get_issues()) == len(sheets.board.get_records()) == 400
    assert 1_000_000 < max(call.size for call in sheets.calls) < 2_000_000
    with pytest.raises(SonarError, match="too long"):
        alice.backlog.import_issues(
            IssueImport(project="shop", source="x", issues=[create_finding("k" * 60_000)], is_complete=False)
        )
