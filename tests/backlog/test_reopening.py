from orchestrator.domain.issues import ReasonCode, State
from orchestrator.store import batches
from orchestrator.store.transitions import transition_issues
from tests.support.team import create_finding

TRANSITIONS = {
    State.BLOCKED: [State.BLOCKED],
    State.DECLINED: [State.ANALYZING, State.REVIEW_ANALYSIS, State.DECLINED],
}


def test_a_decided_or_failed_issue_that_is_closed_and_reported_again_returns_to_its_state_and_reason(team):
    final_statuses = {
        "rejected": (State.BLOCKED, ReasonCode.REJECTED),
        "declined": (State.DECLINED, ReasonCode.DECLINED),
        "failed": (State.BLOCKED, None),
        "generated": (State.BLOCKED, ReasonCode.GENERATED),
        "code-gone": (State.BLOCKED, ReasonCode.CODE_GONE),
    }
    alice, bob = team.add_members("AB")
    alice.import_issues([create_finding(key) for key in final_statuses])
    for issue in alice.claim_issues():
        final_state, reason_code = final_statuses[issue.key]
        fields = {
            "reason": f"Reason of {issue.key}.",
            "reason_code": reason_code,
            "ticket": "SHOP-1",
            "fix_attempts": 4,
        }
        with alice.database.begin_transaction() as connection:
            for state in TRANSITIONS[final_state]:
                [issue] = transition_issues(connection, [issue], state, actor="A", **fields)
    alice.sync_updates()
    bob.sync_updates()

    assert bob.import_issues([]).closed_count == len(final_statuses)
    alice.sync_updates()
    alice.import_issues([create_finding(key, "renamed.py") for key in final_statuses])

    issues = bob.get_issues()
    assert issues.pop("code-gone").state == "WAITING"
    assert {
        key: (issue.state, issue.reason, issue.assignee, issue.ticket, issue.fix_attempts)
        for key, issue in issues.items()
    } == {
        key: (final_statuses[key][0], f"Reason of {key}.", "A", "SHOP-1", 4)
        for key in final_statuses.keys() - {"code-gone"}
    }


def test_a_scan_does_not_discard_a_merged_patch_of_another_member(sheet_team):
    owner, other_member = sheet_team.add_members("AB")
    owner.import_issues([create_finding("k1")])
    owner.claim_issues()
    owner.finish_issues("k1")
    batch = owner.get_batch("k1")
    with owner.database.begin_transaction() as connection:
        batches.save_batch(connection, batch, State.MERGED, actor="A")
    owner.sync_updates()
    other_member.sync_updates()

    counts = other_member.import_issues([create_finding("k1")], is_base_scan=True)

    assert (counts.reopened_count, counts.merged_but_reported_count) == (0, 1)
    assert (owner.get_states(), owner.get_batch("k1").patch) == ({"k1": "MERGED"}, batch.patch)


def test_a_claimed_issue_that_is_closed_and_reported_again_keeps_its_analysis_and_ticket(team):
    owner, lead = team.add_members("AB")
    analysis = {"key": "k1", "decision": "fix", "cause": "Nothing uses it."}
    owner.import_issues([create_finding("k1")])
    claimed_issues = owner.claim_issues()
    with owner.database.begin_transaction() as connection:
        transition_issues(connection, claimed_issues, State.CLAIMED, actor="A", analysis=analysis, ticket="SHOP-1")
    owner.sync_updates()

    lead.import_issues([])
    assert owner.get_states() == {"k1": "CLOSED"}
    lead.import_issues([create_finding("k1")])
    assert owner.get_states() == {"k1": "WAITING"}
    lead.backlog.distribute_issues(["A"], "B")

    issue = owner.get_issues()["k1"]
    assert (issue.state, issue.analysis, issue.ticket) == ("CLAIMED", analysis, "SHOP-1")
