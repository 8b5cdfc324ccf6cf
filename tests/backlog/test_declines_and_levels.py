"""A person's decline and a patch's evidence level reach the other members, on every kind of queue."""

import pytest

from orchestrator import declines
from orchestrator.backlog.sheets import board_rows
from orchestrator.errors import ClaimLostError
from orchestrator.reports.rule_summary import summarize_rules
from orchestrator.store.issue_queries import ALL_ISSUES
from tests.support.seeding import build_level_evidence
from tests.support.team import create_finding


def test_other_members_see_a_decline_and_a_level(team):
    member, other_member = team.add_members("AB")
    findings = [create_finding(key) for key in ("a-claimed", "fixed", "taken", "waiting")]
    member.import_issues(findings)
    member.claim_issues(1)
    member.finish_issues("fixed", evidence=build_level_evidence(findings[1], "uncovered"))
    stale_issues = member.get_issues()
    other_member.sync_updates()
    other_member.claim_issues(1)

    with pytest.raises(ClaimLostError):
        declines.decline_issues(member.workspace, [stale_issues["taken"]], "Noise.")
    declines.decline_issues(member.workspace, [stale_issues["a-claimed"], stale_issues["waiting"]], "Noise.")

    assert {key: (issue.state, issue.evidence_level) for key, issue in other_member.get_issues().items()} == {
        "a-claimed": ("DECLINED", None),
        "fixed": ("DONE", "uncovered"),
        "taken": ("CLAIMED", None),
        "waiting": ("DECLINED", None),
    }
    if team.sheets:
        with other_member.database.connect() as connection:
            board_row = board_rows.build_rows(connection)["fixed"]
        assert (board_row["Evidence level"], board_row["Note"][:10]) == ("uncovered", "Uncovered:")
    other_member.import_issues([*findings, create_finding("new", "a-claimed.py")])
    assert [issue.key for issue in other_member.claim_issues()] == ["new"]
    [summary] = summarize_rules(other_member.workspace, ALL_ISSUES)
    assert (summary.issues, summary.remaining, summary.fixer_issues, summary.decline_rate) == (5, 2, 2, 2 / 3)
