"""Secrets must not reach the sheet, which may have more readers than the repository."""

import pytest

from orchestrator import decisions
from orchestrator.domain.issues import ReasonCode, State
from orchestrator.domain.packing import pack_issues
from orchestrator.redaction import is_secret_rule
from orchestrator.store.transitions import transition_issues
from tests.support.team import Team, create_finding


def test_the_sheet_gets_no_secret_from_a_message_or_a_reason(tmp_path):
    secret_issue = create_finding(
        "secret", "a.py", rule="external_bandit:B105", message="Hardcoded password: 'it's hunter2'"
    )
    with Team("sheets", tmp_path) as team:
        owner, other_member = team.add_members("AB")
        owner.import_issues([secret_issue, create_finding("same-file", "a.py"), create_finding("other-file")])
        for issue in owner.claim_issues():
            reason = "It fails." if issue.key == "other-file" else "It leaves `hunter2` in place."
            with owner.database.begin_transaction() as connection:
                transition_issues(
                    connection, [issue], State.BLOCKED, actor="A", reason=reason, feedback=(reason,), fix_attempts=4
                )
        owner.sync_updates()
        replicated_issues = other_member.get_issues()

        assert "hunter2" not in repr([tab.rows for tab in team.sheets.tabs])
        assert (replicated_issues["secret"].message, replicated_issues["other-file"].reason) == (
            "Hardcoded password: '***'",
            "It fails.",
        )
        assert "`sonar show`" in replicated_issues["same-file"].reason
        assert "hunter2" in owner.get_issues()["secret"].reason


def test_a_rejection_reaches_a_retry_in_another_workspace_without_the_secret(tmp_path):
    secret_issue = create_finding("secret", "a.py", rule="B105", message="Possible hardcoded password: 'hunter2'")
    with Team("sheets", tmp_path) as team:
        owner, other_member = team.add_members("AB")
        owner.import_issues([secret_issue])
        batch = owner.finish_issues("secret")
        rejection = decisions.create_decision(
            batch, approved=False, actor="A", via="cli", reason="hunter2 is in a comment."
        )
        decisions.apply_decisions(owner.workspace, [rejection])
        owner.sync_updates()
        [retried_issue] = other_member.backlog.retry_issues([other_member.get_issues()["secret"]], "B")

        assert "*** is in a comment." in retried_issue.rejections[0].text
        assert "hunter2" not in repr([tab.rows for tab in team.sheets.tabs])


def test_a_secret_finding_imported_later_does_not_discard_a_patch(tmp_path):
    with Team("sheets", tmp_path) as team:
        lead, owner = team.add_members("AB")
        lead.import_issues([create_finding("x", "a.py")])
        [issue] = owner.claim_issues()
        with owner.database.begin_transaction() as connection:
            transition_issues(
                connection, [issue], State.CLAIMED, actor="B", reason="It fails.", feedback=("Again.",), fix_attempts=1
            )
        owner.sync_updates()
        owner.finish_issues("x")
        lead.sync_updates()
        lead.import_issues([create_finding("x", "a.py"), create_finding("secret", "a.py", rule="S105")])

        assert owner.get_states()["x"] == lead.get_states()["x"] == State.DONE


def test_a_code_gone_issue_with_a_secret_rule_is_reopened(tmp_path):
    with Team("sheets", tmp_path) as team:
        lead, owner = team.add_members("AB")
        lead.import_issues([create_finding("secret", rule="S105", line_hash="old")])
        [issue] = owner.claim_issues()
        with owner.database.begin_transaction() as connection:
            transition_issues(
                connection,
                [issue],
                State.BLOCKED,
                actor="B",
                reason="Gone.",
                reason_code=ReasonCode.CODE_GONE,
                fix_attempts=1,
            )
        owner.sync_updates()
        lead.sync_updates()
        lead.import_issues([create_finding("secret", rule="S105", line_hash="new")])

        assert lead.get_states() == {"secret": State.WAITING}


def test_a_file_with_a_secret_shares_its_batch_with_no_other():
    issues = [create_finding("a"), create_finding("b", rule="S105"), create_finding("c")]
    assert [[issue.key for issue in batch] for batch in pack_issues(issues, 20)] == [["a", "c"], ["b"]]


@pytest.mark.parametrize("rule", ["java:S106", "python:S107", "S1050"])
def test_a_style_rule_is_not_classified_as_a_secret_rule(rule):
    assert not is_secret_rule(rule)
