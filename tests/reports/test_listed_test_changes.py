"""The reports, the pull-request text and the review UI list each change that the guard allowed."""

from orchestrator import reports
from orchestrator.domain.evidence import AllowedTestChange, CaseReference
from tests.support.seeding import add_done_batch, build_evidence, build_issue


def test_allowed_test_change_is_listed_and_raises_the_risk(workspace):
    issue = build_issue("k1")
    test = CaseReference(path="cart.test.js", containers=("cart",), name="adds one")
    change = AllowedTestChange(kind="merged", rule="S5976", test=test, replacement=test.with_changes(name="adds"))

    batch = add_done_batch(workspace, issue, evidence=build_evidence([issue], test_changes=[change]))

    texts = reports.render_reports(workspace, batch) | {"pull request": reports.format_pull_request([batch])}
    sentence = "cart > adds one in cart.test.js is merged into cart > adds (S5976)."
    assert {name[:2] for name, text in texts.items() if sentence in text.replace("\\", "")} == {
        "04",
        "06",
        "07",
        "08",
        "pu",
    }
    assert "it changes existing tests" in texts["08_cto_approval.md"]
