"""`EXCLUDE_RULES`, `decline`, the suggestion to decline the rest of a rule, and the columns of `group`."""

import json
import shlex

import pytest

from orchestrator import declines
from orchestrator.domain.issues import State
from orchestrator.store.issue_queries import ALL_ISSUES
from tests.support.harness import create_issue, generate_module
from tests.support.seeding import (
    add_done_batch,
    block_or_decline_issues,
    build_issue,
    create_workspace,
    import_issues,
)


def test_excluded_rules_are_neither_claimed_nor_processed(create_harness):
    harness = create_harness({f"{name}.py": generate_module(1) for name in "abc"})
    harness.add_issues(
        create_issue("claimed", "a.py", rule="java:S1", severity="BLOCKER"),
        create_issue("waiting", "b.py", rule="java:S1", severity="CRITICAL"),
        create_issue("other", "c.py"),
    )
    harness.run_sonar("claim", 1)
    env = {"EXCLUDE_RULES": "S1,S2"}

    output = harness.run_sonar("run", "--all", "--limit", 1, env=env).stdout
    harness.run_sonar("claim", 5, env=env)

    assert harness.get_states() == {"claimed": "CLAIMED", "waiting": "WAITING", "other": "DONE"}
    assert "Skipped 1 claimed issue in EXCLUDE_RULES" in output
    assert "remove that from EXCLUDE_RULES" in harness.run_sonar("run", "waiting", env=env, code=1).stderr
    status = json.loads(harness.run_sonar("status", "--json", env=env).stdout)
    assert (status["excluded"], status["seconds_left"]) == (2, 0)


def test_a_project_file_overrides_the_excluded_rules(tmp_path):
    workspace = create_workspace(tmp_path / "workspace", "EXCLUDE_RULES=S1128\n")
    (workspace.root / "projects").mkdir()
    (workspace.root / "projects/bank.env").write_text("EXCLUDE_RULES=S1\n")
    issues = [build_issue("k1"), build_issue("k2", project="bank"), build_issue("k3", project="bank", rule="go:S1")]
    import_issues(workspace, issues)

    assert [issue.key for issue in workspace.find_excluded_issues(issues)] == ["k1", "k3"]


def test_decline_takes_keys_or_filters_and_suggests_the_rest_of_the_rule(create_harness):
    harness = create_harness({"a.py": ""})
    workspace = harness.open_workspace()
    import_issues(workspace, [*(build_issue(f"k{index}") for index in range(6)), build_issue("other", rule="java:S1")])
    workspace.backlog.claim_issues("B", 1)
    add_done_batch(workspace, build_issue("done"))
    reason = "It's a re-export; `$HOME` stays text"

    assert "Release it first" in harness.run_sonar("decline", "k1", "k0", "--reason", reason, code=1).stderr
    harness.run_sonar("decline", "--reason", reason, code=2)
    harness.run_sonar("decline", "k1", "--reason", " ", code=2)
    assert "DECLINED" not in harness.get_states().values()

    suggested_command = harness.run_sonar("decline", "k1", "k2", "k3", "--reason", reason).stdout.splitlines()[-1]
    summary = json.loads(harness.run_sonar("group", "--json").stdout)[0]
    output = harness.run_sonar(*shlex.split(suggested_command)[1:]).stdout

    assert [summary[name] for name in ("issues", "remaining", "fixer_issues", "decline_rate")] == [7, 3, 3, 0.75]
    assert output == "Declined 2 issues.\nSkipped because started, fixed or claimed by another member: 2.\n"
    reasons = {issue.key: issue.reason for issue in workspace.find_issues(ALL_ISSUES) if issue.state is State.DECLINED}
    assert reasons == {f"k{index}": f"Declined by {workspace.current_user}: {reason}" for index in range(1, 6)}


@pytest.mark.parametrize(
    ("reasons", "fixed_count", "is_suggested"),
    [
        ([f"The helper `{name}` makes the assertion, so the test is not empty." for name in "abc"], 0, True),
        (["The assertion is in a helper.", "A helper has the assertion.", "Its helper makes the assertion."], 2, True),
        (["The assertion is in a helper."] * 3, 3, False),
        (["The assertion is in a helper."] * 2 + ["This file is generated."], 0, False),
    ],
)
def test_suggestion_needs_three_similar_reasons_and_fewer_fixes(tmp_path, reasons, fixed_count, is_suggested):
    workspace = create_workspace(tmp_path / "workspace")
    issues = [build_issue(f"k{index}") for index in range(4)]
    import_issues(workspace, issues)
    with workspace.database.begin_transaction() as connection:
        for issue, reason in zip(issues, reasons, strict=False):
            block_or_decline_issues(connection, [issue], State.DECLINED, reason)
    for index in range(fixed_count):
        add_done_batch(workspace, build_issue(f"fixed{index}"))

    suggestions = declines.find_suggestions(workspace, ALL_ISSUES)

    assert [(item.declined_count, item.remaining_count) for item in suggestions] == [(3, 1)] * is_suggested
