"""The filters on evidence level, type and excluded rule, and the level in each listing."""

import json

from orchestrator import decisions
from tests.support.seeding import add_done_batch, build_issue, build_level_evidence, import_issues


def test_fixed_issues_have_a_level_that_filters_select(create_harness):
    harness = create_harness({"a.py": ""})
    workspace = harness.open_workspace()
    import_issues(workspace, [build_issue("waiting", rule="java:S1", type="BUG"), build_issue("other", type="BUG")])
    for key, level in (("k1", "equivalent"), ("k2", "uncovered"), ("rejected", "covered")):
        batch = add_done_batch(workspace, build_issue(key), evidence=build_level_evidence(build_issue(key), level))
    rejection = decisions.create_decision(batch, approved=False, actor="lead", via="cli", reason="Keep it.")
    decisions.apply_decisions(workspace, [rejection])

    def list_levels(*filters):
        issues = json.loads(harness.run_sonar("list", "--json", *filters).stdout)
        return {issue["key"]: issue["evidence"] for issue in issues}

    assert list_levels() == {"k1": "equivalent", "k2": "uncovered", "rejected": None, "waiting": None, "other": None}
    assert list_levels("--evidence", "Equivalent,covered") == {"k1": "equivalent"}
    assert list_levels("--type", "bug", "--exclude-rule", "S1128") == {"waiting": None}
    assert "Fixed issues by evidence level: 1 equivalent, 1 uncovered." in harness.run_sonar("status").stdout
    assert "Evidence: uncovered" in harness.run_sonar("show", "k2").stdout
    assert "Use one of equivalent, covered" in harness.run_sonar("list", "--evidence", "proven", code=2).stderr
