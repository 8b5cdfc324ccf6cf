"""Behaviour that is specific to PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import text, update

from orchestrator.domain.issues import get_utc_now
from orchestrator.errors import ClaimLostError, ServiceUnavailableError, SonarError, UsageError
from orchestrator.store import claimable, leases, tables
from orchestrator.store.issue_queries import ALL_ISSUES
from tests.support import postgres
from tests.support.team import Team, create_finding, create_findings


@pytest.fixture
def team(tmp_path):
    with Team("postgres", tmp_path) as team:
        yield team


def test_a_patch_and_its_evidence_can_be_read_from_any_machine(team):
    alice, bob = team.add_members("AB")
    alice.import_issues([create_finding("k")])
    batch = alice.finish_issues("k", patch=b"diff --git a/k.py b/k.py\n+\x00\xff\r\n")
    assert bob.get_batch("k") == batch


def test_a_claim_skips_a_file_that_a_concurrent_claim_has_locked(team):
    alice, bob = team.add_members("AB")
    alice.import_issues(create_findings(2, 3))
    with alice.database.begin_shared_transaction() as connection:
        assert claimable.lock_files(connection, "A", ALL_ISSUES, 1) == {("shop", "f0000.py")}
        assert {issue.path for issue in bob.claim_issues(3)} == {"f0001.py"}


def test_a_claim_waits_for_an_exclusive_transaction(team):
    alice, bob = team.add_members("AB")
    alice.import_issues([create_finding("k")])
    blocked_lock_count_query = text("SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'advisory'")
    with ThreadPoolExecutor(1) as pool, alice.database.begin_transaction() as connection:
        claim_future = pool.submit(bob.claim_issues, 1)
        while not connection.scalar(blocked_lock_count_query):
            assert not claim_future.done()
        assert claimable.find_issues(connection, "A", ALL_ISSUES, 1)
    assert len(claim_future.result()) == 1


def test_many_workers_claim_every_issue_once(team):
    members = team.add_members([f"worker-{index}" for index in range(12)])
    members[0].import_issues(create_findings(150, 8))

    def claim_all_issues(member):
        return [issue for member_issues in iter(lambda: member.claim_issues(13), []) for issue in member_issues]

    with ThreadPoolExecutor(12) as pool:
        claimed_issues = [issue for member_issues in pool.map(claim_all_issues, members) for issue in member_issues]
    assert len(claimed_issues) == len({issue.key for issue in claimed_issues}) == 1200
    assert len({(issue.path, issue.assignee) for issue in claimed_issues}) == 150


def test_concurrent_first_connections_create_the_schema_once(team):
    with ThreadPoolExecutor(4) as pool:
        members = list(pool.map(team.add_member, "ABCD"))
    assert [member.get_issues() for member in members] == [{}] * 4


def test_lease_expiry_uses_the_database_clock(team, monkeypatch):
    alice = team.add_member("A")
    with alice.database.begin_transaction() as connection:
        leases.acquire_lease(connection, "A", "laptop")
    monkeypatch.setattr(leases, "get_utc_now", lambda: get_utc_now() + timedelta(hours=9))

    with (
        pytest.raises(SonarError, match="already active as A, in laptop"),
        alice.database.begin_transaction() as connection,
    ):
        leases.acquire_lease(connection, "A", "desktop")
    with alice.database.connect() as connection:
        assert leases.get_utc_now() - leases.get_last_heartbeats(connection)["A"] < leases.LEASE_TTL


def test_a_lease_that_was_taken_over_cannot_be_renewed(team):
    alice = team.add_member("A")
    with alice.database.begin_transaction() as connection:
        leases.acquire_lease(connection, "A", "laptop")
        connection.execute(update(tables.leases), {"expires_at": leases.get_database_time(connection)})
        leases.acquire_lease(connection, "A", "desktop")
    with pytest.raises(ClaimLostError), alice.database.begin_transaction() as connection:
        leases.renew_lease(connection, "A", "laptop")


@pytest.mark.parametrize(
    ("url_part", "replacement", "expected_message"),
    [
        ("sonar:", "sonar:wrong-", "Correct the user and password"),
        ("/queue_", "/absent_", "createdb"),
        (f":{postgres.PASSWORD}", "", "Add the password"),
        ("/queue_", "/x?sslmode=unknown&application_name=", "Correct the options"),
        ("/queue_", "/x?unknown=", "Correct the options"),
        (
            "/queue_",
            "/postgres?options=-cdefault_transaction_read_only%3Don&application_name=",
            "Ask its administrator",
        ),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(team, url_part, replacement, expected_message):
    with pytest.raises(UsageError, match=expected_message) as exception_info:
        team.add_member("A", SONAR_QUEUE_URL=team.url.replace(url_part, replacement))
    assert postgres.PASSWORD not in str(exception_info.value)


def test_a_stopped_server_raises_service_unavailable_until_it_restarts(team):
    alice, server = team.add_member("A"), postgres.get_shared_server()
    alice.import_issues([create_finding("k")])
    server.stop()
    try:
        with pytest.raises(ServiceUnavailableError, match="Check the network"):
            alice.claim_issues(1)
        with pytest.raises(ServiceUnavailableError, match="Check the network"):
            team.add_member("B")
    finally:
        server.start()
    assert len(alice.claim_issues(1)) == 1
