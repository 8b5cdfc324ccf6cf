from orchestrator import reports
from orchestrator.reports.assessment import list_checks
from tests.support.seeding import add_done_batch, build_evidence, build_issue


def test_reports_name_the_files_whose_structure_the_guard_could_not_check(workspace):
    issue = build_issue("k1")
    batch = add_done_batch(workspace, issue, evidence=build_evidence([issue], unparsed_paths=["Cart.swift"]))

    assert next(check.result for check in list_checks(batch) if check.name == "Guard") == "partly"
    assert "No grammar fully parses Cart.swift" in "\n".join(reports.render_reports(workspace, batch).values())
