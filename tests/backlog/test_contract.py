"""The contract of every queue: SQLite, a real PostgreSQL server, and a fake sheet through gspread."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from orchestrator.backlog.merging import STILL_REPORTED
from orchestrator.decisions import apply_decisions, create_decision
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import Rule, State
from orchestrator.errors import ClaimLostError, UsageError
from orchestrator.store import batches, key_value, rules
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.store.transitions import LoggedError, transition_issues
from tests.support.team import create_finding, create_findings


def get_keys(issues):
    return [issue.key for issue in issues]


def transition_issues_and_push(member, issues, *states, **changes):
    with member.database.begin_transaction() as connection:
        for state in states:
            issues = transition_issues(connection, issues, state, actor=member.name, **changes)
    member.backlog.push_updates()
    return issues


def start_batch(member, issues):
    batch = Batch(id=f"of-{member.name}", project="shop", owner=member.name, state=State.CLAIMED, issues=tuple(issues))
    with member.database.begin_transaction() as connection:
        batch = batches.save_batch(connection, batch, State.ANALYZING, actor=member.name)
    member.backlog.push_updates()
    return batch


def test_an_import_reaches_other_members_with_all_fields(team):
    alice, bob = team.add_members("AB")
    optional_fields = {
        "quality": "SECURITY",
        "line_hash": "0" * 32,
        "rule_context": "flask",
        "reported_at": "2026-01-02",
    }
    imported_issues = [
        create_finding("k1", "src/한글 파일.py", type="BUG", severity="BLOCKER", **optional_fields),
        create_finding("007", line=None),
    ]
    rule = Rule("python:S1128", "Unused imports", "Remove them.", "https://example.test/rule")

    alice.import_issues(imported_issues, rules=(rule,))

    assert {key: replace(issue, updated_at=None) for key, issue in bob.get_issues().items()} == {
        issue.key: issue for issue in imported_issues
    }
    with bob.database.connect() as connection:
        assert rules.get_rules(connection, [rule.key]) == {rule.key: rule}


def test_a_repeated_import_adds_new_issues_closes_absent_ones_and_keeps_claims(team):
    alice, bob = team.add_members("AB")
    alice.import_issues([create_finding("kept"), create_finding("absent"), create_finding("unreadable")])
    bob.claim_issues(1, IssueFilter(keys=["kept"]))

    counts = alice.import_issues(
        [create_finding("kept", line=7), create_finding("new")], unreadable_paths=frozenset({"unreadable.py"})
    )

    assert (counts.added_count, counts.closed_count) == (1, 1)
    assert bob.get_states() == {"kept": "CLAIMED", "absent": "CLOSED", "new": "WAITING", "unreadable": "WAITING"}
    assert (bob.get_issues()["kept"].assignee, bob.get_issues()["kept"].line) == ("B", 7)
    assert alice.import_issues([create_finding("absent")], is_complete=False).reopened_count == 1
    assert bob.get_states() == {"kept": "CLAIMED", "absent": "WAITING", "new": "WAITING", "unreadable": "WAITING"}


def test_a_key_belongs_to_one_project(team):
    alice, bob = team.add_members("AB")
    alice.import_issues([create_finding("k")])
    with pytest.raises(UsageError, match="under shop"):
        bob.import_issues([create_finding("k", project="other")])


def test_a_claim_returns_the_requested_count_most_severe_first(team):
    alice, bob = team.add_members("AB")
    alice.import_issues(
        [create_finding(severity, severity=severity) for severity in ("INFO", "MINOR", "BLOCKER", "MAJOR", "HIGH")]
    )

    assert get_keys(bob.claim_issues(3)) == ["BLOCKER", "HIGH", "MAJOR"]
    assert get_keys(alice.claim_issues(5)) == ["MINOR", "INFO"]
    assert bob.claim_issues(1) == []


def test_a_claim_applies_its_filter(team):
    alice = team.add_member("A")
    alice.import_issues(
        [
            create_finding("in", "src/a.py"),
            create_finding("rule", "src/b.py", rule="other"),
            create_finding("path", "lib/c.py"),
        ]
    )
    assert get_keys(alice.claim_issues(1, IssueFilter(paths=["src/*"], rules=["s1128"]))) == ["in"]
    assert alice.claim_issues(1, IssueFilter(paths=["src/*"], rules=["s1128"])) == []


def test_the_remaining_issues_of_a_file_are_reserved_for_its_owner(team):
    alice, bob = team.add_members("AB")
    alice.import_issues(create_findings(2, 3))

    assert get_keys(alice.claim_issues(2)) == ["k0-0", "k0-1"]
    assert get_keys(bob.claim_issues(4)) == ["k1-0", "k1-1", "k1-2"]
    assert get_keys(alice.claim_issues(4)) == ["k0-2"]


def test_the_same_path_in_two_projects_is_two_files(team):
    alice, bob = team.add_members("AB")
    alice.import_issues([create_finding("one", "x.py")])
    alice.import_issues([create_finding("two", "x.py", project="store")])
    assert (get_keys(alice.claim_issues(1)), get_keys(bob.claim_issues(1))) == (["one"], ["two"])


def test_concurrent_claims_share_no_issue_and_no_file(team):
    members = team.add_members("ABCDE")
    members[0].import_issues(create_findings(40, 3))

    with ThreadPoolExecutor(5) as pool:
        claims = list(pool.map(lambda member: member.claim_issues(10), members))

    assert [len(claimed_issues) for claimed_issues in claims] == [10] * 5
    owners_by_path = defaultdict(set)
    for issue in (issue for claimed_issues in claims for issue in claimed_issues):
        owners_by_path[issue.path].add(issue.assignee)
    assert all(len(owners) == 1 for owners in owners_by_path.values())
    expected_owners = {issue.key: issue.assignee for claimed_issues in claims for issue in claimed_issues}
    assert len(expected_owners) == 50
    assert all(
        {key: owner for key, owner in member.get_owners().items() if owner} == expected_owners for member in members
    )


def test_distribution_assigns_whole_files_to_the_member_with_fewest_issues(team):
    alice, bob = team.add_members("AB")
    issue_counts = {"big": 4, "middle": 3, "small": 2, "tiny": 1}
    alice.import_issues(
        [
            create_finding(f"{path}{index}", path)
            for path, issue_count in issue_counts.items()
            for index in range(issue_count)
        ]
    )

    assert alice.backlog.distribute_issues(["A", "B", "C"], "A") == {"A": 4, "B": 3, "C": 3}
    assert {issue.path: issue.assignee for issue in bob.get_issues().values()} == {
        "big": "A",
        "middle": "B",
        "small": "C",
        "tiny": "C",
    }
    assert bob.backlog.distribute_issues(["A", "B", "C"], "B") == {}


def test_a_concurrent_distribution_and_claim_give_each_issue_one_owner(team):
    alice, bob = team.add_members("AB")
    alice.import_issues(create_findings(20, 2))

    with ThreadPoolExecutor(2) as pool:
        distribution_future, claim_future = (
            pool.submit(alice.backlog.distribute_issues, ["C", "D"], "A"),
            pool.submit(bob.claim_issues, 6),
        )

    assert Counter(alice.get_owners().values()) == Counter(distribution_future.result()) + Counter(
        B=len(claim_future.result())
    )


def test_a_file_is_owned_until_its_patch_is_merged(team):
    alice, bob = team.add_members("AB")
    alice.import_issues(create_findings(1, 2))
    alice.claim_issues(1)
    batch = alice.finish_issues("k0-0")
    alice.sync_updates()
    assert bob.claim_issues(1) == []

    with alice.database.begin_transaction() as connection:
        batches.save_batch(connection, batch, State.MERGED, actor="A")
    alice.sync_updates()

    assert get_keys(bob.claim_issues(1)) == ["k0-1"]


def test_a_late_result_is_refused_after_a_takeover(team):
    alice, bob = team.add_members("AB")
    alice.import_issues(create_findings(1, 2))
    batch = start_batch(alice, alice.claim_issues())

    bob.backlog.release_issues(list(bob.get_issues().values()), "B")
    bob.claim_issues()
    alice.backlog.confirm_ownership()

    with pytest.raises(ClaimLostError), alice.database.begin_transaction() as connection:
        batches.save_batch(connection, batch, State.REVIEW_ANALYSIS, actor="A")
    assert alice.get_owners() == bob.get_owners() == {"k0-0": "B", "k0-1": "B"}


def test_releasing_one_issue_requeues_the_rest_of_its_batch(team):
    alice, bob = team.add_members("AB")
    alice.import_issues(create_findings(2, 1))
    start_batch(alice, alice.claim_issues())

    bob.backlog.release_issues([bob.get_issues()["k0-0"]], "B")

    assert alice.get_states() == bob.get_states() == {"k0-0": "WAITING", "k1-0": "CLAIMED"}
    assert alice.get_issues()["k1-0"].batch_id is None
    assert bob.get_owners() == {"k0-0": None, "k1-0": "A"}


def test_a_release_of_a_stale_issue_is_refused(team):
    alice, bob = team.add_members("AB")
    alice.import_issues([create_finding("k")])
    alice.claim_issues()
    bob.backlog.pull_updates()
    stale_issue = bob.get_issues()["k"]
    alice.finish_issues("k")
    alice.sync_updates()
    bob.sync_updates()

    with pytest.raises(ClaimLostError):
        bob.backlog.release_issues([stale_issue], "B")
    assert alice.get_states() == {"k": "DONE"}


def test_a_retry_is_assigned_to_the_file_owner_with_the_reason_as_feedback(team):
    alice, bob = team.add_members("AB")
    alice.import_issues(
        [create_finding("blocked", "x.py"), create_finding("claimed", "x.py"), create_finding("unowned")]
    )
    claimed_issues = [issue for issue in alice.claim_issues() if issue.key != "claimed"]
    transition_issues_and_push(alice, claimed_issues, State.BLOCKED, reason="The tests fail.", fix_attempts=4)

    bob.backlog.retry_issues([issue for issue in bob.get_issues().values() if issue.state is State.BLOCKED], "B")

    assert alice.get_owners() == {"blocked": "A", "claimed": "A", "unowned": "B"}
    retried_issue = alice.get_issues()["blocked"]
    assert (retried_issue.state, retried_issue.feedback, retried_issue.fix_attempts, retried_issue.reason) == (
        "CLAIMED",
        ("The tests fail.",),
        0,
        None,
    )


def test_an_extra_file_is_owned_until_its_issue_is_finished(team):
    alice, bob = team.add_members("AB")
    alice.import_issues([create_finding("a"), create_finding("b"), create_finding("c")])
    (alice_issue,), (bob_issue,) = alice.claim_issues(1), bob.claim_issues(1)

    assert alice.backlog.lock_extra_files(alice_issue, ["b.py", "c.py"], "A") == {"b.py": "B"}
    assert alice.backlog.lock_extra_files(alice_issue, ["c.py"], "A") == {}
    assert bob.backlog.lock_extra_files(bob_issue, ["c.py"], "B") == {"c.py": "A"}
    assert bob.claim_issues(1) == []

    transition_issues_and_push(alice, [alice_issue], State.BLOCKED, reason="Blocked.")
    assert get_keys(bob.claim_issues(1)) == ["c"]


def test_a_new_owner_receives_the_ticket_and_the_pending_creation_marker(team):
    alice, bob = team.add_members("AB")
    alice.import_issues(create_findings(2, 1))
    first_issue, _ = alice.claim_issues()
    with alice.database.begin_transaction() as connection:
        transition_issues(connection, [first_issue], State.CLAIMED, actor="A", ticket="SHOP-1")
        key_value.set_value(connection, "ticket:k1-0", "creating")
    alice.backlog.confirm_ownership()

    bob.backlog.release_issues(list(bob.get_issues().values()), "B")

    assert [issue.ticket for issue in bob.claim_issues()] == ["SHOP-1", None]
    with bob.database.connect() as connection:
        assert key_value.get_value(connection, "ticket:k1-0") == "creating"


def test_decisions_are_visible_to_other_members(team):
    alice, bob = team.add_members("AB")
    alice.import_issues(create_findings(2, 1))
    alice.claim_issues()
    approved_batch, rejected_batch = alice.finish_issues("k0-0"), alice.finish_issues("k1-0", rescanned=False)
    decisions = [
        create_decision(approved_batch, approved=True, actor="C", via="cli"),
        create_decision(rejected_batch, approved=False, actor="C", via="cli", reason="Too wide."),
    ]
    apply_decisions(alice.workspace, decisions)
    alice.sync_updates()

    actual_statuses = [
        (issue.state, issue.assignee, issue.reason, issue.rescanned) for issue in bob.get_issues().values()
    ]
    assert actual_statuses == [("APPROVED", "A", None, True), ("BLOCKED", "A", "Rejected by C: Too wide.", False)]


def test_a_merged_issue_is_flagged_only_while_its_source_still_reports_it(team):
    alice, bob = team.add_members("AB")
    alice.import_issues([create_finding("k")])
    alice.claim_issues()
    batch = alice.finish_issues("k")
    with alice.database.begin_transaction() as connection:
        batches.save_batch(connection, batch, State.MERGED, actor="A")
    alice.sync_updates()

    bob.import_issues([create_finding("k")])
    assert alice.get_issues()["k"].reason == STILL_REPORTED
    bob.import_issues([])
    assert (alice.get_issues()["k"].state, alice.get_issues()["k"].reason) == ("MERGED", None)
    assert alice.get_batch("k").patch == batch.patch


def test_nul_and_lone_surrogates_are_replaced_on_write(team):
    alice, bob = team.add_members("AB")
    unstorable_text = "nul \0, half a pair \udc80, 한글 😀"
    alice.import_issues([create_finding("k", message=unstorable_text)])

    transition_issues_and_push(
        alice,
        alice.claim_issues(),
        State.BLOCKED,
        error=LoggedError("tests", unstorable_text, (unstorable_text,)),
        reason=unstorable_text,
        feedback=(unstorable_text,),
    )

    stored_issue = bob.get_issues()["k"]
    assert stored_issue.message == stored_issue.reason == "nul �, half a pair �, 한글 😀"
    assert stored_issue.feedback[0].endswith("한글 😀")


def test_check_access_reports_write_access_and_the_issue_count(team):
    alice, bob = team.add_members("AB")
    alice.import_issues(create_findings(1, 3))
    assert "can be read and written" in bob.backlog.check_access()
    assert bob.backlog.check_access().endswith("contains 3 issues")
