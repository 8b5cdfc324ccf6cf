"""Five processes, three projects and an approver. `benchmarks/teams.py` runs the same scenario with 3,000 issues."""

import pytest

from tests.support.harness import create_issue, generate_module
from tests.support.jira import FakeJira
from tests.support.team import Team
from tests.support.team_scenario import TeamScenario


@pytest.mark.slow
@pytest.mark.parametrize("queue_backend", ["sheets", "postgres"])
def test_every_issue_has_one_owner_one_outcome_and_at_most_one_ticket(queue_backend, tmp_path):
    with Team(queue_backend, tmp_path) as team, FakeJira() as jira:
        scenario = TeamScenario(team, jira, file_count=4, issues_per_file=2, JIRA_SETTLE_SECONDS=5)
        scenario.run()
        scenario.verify_results()


def test_a_member_continues_working_while_the_sheet_is_unreachable(create_harness, tmp_path):
    with Team("sheets", tmp_path) as team:
        harness = create_harness({"a.py": generate_module(1), "b.py": generate_module(1)})
        harness.update_settings(**team.create_settings(harness.workspace, "A"))
        harness.add_issues(create_issue("a", "a.py"), create_issue("b", "b.py"))
        harness.run_sonar("claim", "1")

        team.sheets.offline_users.add("A")
        assert "cannot be reached" in harness.run_sonar("claim", "1", code=1).stderr
        harness.run_sonar("run")
        assert "DONE" in harness.run_sonar("status").stdout
        assert team.sheets.board.get_records_by_key()["a"]["State"] == "CLAIMED"

        team.sheets.offline_users.clear()
        harness.run_sonar("status")
        team.sheets.board.set_cells("a", Decision="reject", Decided_by="C", Comment="Not now.")
        harness.run_sonar("sync")
        assert team.sheets.board.get_records_by_key()["a"]["Error"] == "Rejected by C: Not now."
