"""The evidence level follows from the measurements, and no report claims more than the level shows."""

import pytest

from orchestrator import reports
from orchestrator.domain.approvals import BulkExclusion, get_bulk_exclusion
from orchestrator.domain.evidence import (
    ApiChange,
    ChangedLines,
    CharacterizationEvidence,
    Evidence,
    FileCoverage,
    FileEquivalence,
    SuiteEvidence,
)
from orchestrator.domain.levels import derive_patch_level
from orchestrator.git.changed_lines import select_changed_lines
from orchestrator.git.patches import parse_patch
from orchestrator.jira import ticket_text
from tests.support.seeding import add_done_batch, build_evidence, build_issue, build_level_evidence, build_patch

ISSUE = build_issue("k1")
FIRST_LINE, SECOND_LINE = ChangedLines(added=[0]), ChangedLines(added=[1])
EQUIVALENT = FileEquivalence(method="class files", is_equivalent=True)
FIRST_LINE_EQUIVALENT = FileEquivalence(method="class files", is_equivalent=False, lines=FIRST_LINE)
NO_SUITE = SuiteEvidence(command="npm test", per_test=True, untested_paths=["a", ISSUE.path])


def build_coverage(**lines):
    return FileCoverage(tool="JaCoCo", **lines)


@pytest.mark.parametrize(
    ("equivalence", "coverage", "suite", "expected_level"),
    [
        (None, None, None, "unknown"),
        (EQUIVALENT, None, NO_SUITE, "equivalent"),
        (EQUIVALENT, build_coverage(unexecuted=FIRST_LINE), None, "equivalent"),
        (None, build_coverage(executed=FIRST_LINE), None, "covered"),
        (None, build_coverage(executed=FIRST_LINE, unexecuted=ChangedLines(removed=[0])), None, "uncovered"),
        (None, build_coverage(), None, "unknown"),
        (None, build_coverage(), NO_SUITE, "uncovered"),
        (None, None, NO_SUITE, "uncovered"),
        (FIRST_LINE_EQUIVALENT, None, None, "unknown"),
        (FIRST_LINE_EQUIVALENT, build_coverage(executed=SECOND_LINE, unexecuted=FIRST_LINE), None, "covered"),
        (FIRST_LINE_EQUIVALENT, build_coverage(executed=FIRST_LINE, unexecuted=SECOND_LINE), None, "uncovered"),
        (FIRST_LINE_EQUIVALENT, build_coverage(executed=FIRST_LINE), None, "unknown"),
    ],
)
def test_file_level_is_derived_from_its_measurements(equivalence, coverage, suite, expected_level):
    evidence = Evidence(
        equivalence={"a": equivalence} if equivalence else {}, coverage={"a": coverage} if coverage else {}, suite=suite
    )

    assert derive_patch_level(evidence, ["a"]) == expected_level


def test_patch_has_the_weakest_level_of_its_files_apart_from_characterization_tests():
    evidence = Evidence(
        equivalence={"a": EQUIVALENT},
        coverage={"b": build_coverage(executed=FIRST_LINE), "d": build_coverage(unexecuted=FIRST_LINE)},
        pinning=CharacterizationEvidence(paths=["t"]),
    )

    levels = [derive_patch_level(evidence, paths) for paths in ("at", "abt", "abc", "dcba", "t")]

    assert levels == ["equivalent", "covered", "unknown", "uncovered", "unknown"]


@pytest.mark.parametrize(
    ("level", "fixer", "expected_suite_result", "expected_risk", "expected_exclusion"),
    [
        ("equivalent", None, "passed", "low", None),
        ("covered", None, "passed", "low", None),
        ("unknown", None, "inconclusive", "medium", None),
        ("uncovered", "ruff", "inconclusive", "medium", None),
        ("uncovered", None, "inconclusive", "high", BulkExclusion.UNCOVERED),
    ],
)
def test_level_determines_the_suite_result_risk_and_bulk_approval(
    workspace, level, fixer, expected_suite_result, expected_risk, expected_exclusion
):
    batch = add_done_batch(workspace, ISSUE, evidence=build_level_evidence(ISSUE, level), fixer=fixer)

    markdown_by_name, pull_request = reports.render_reports(workspace, batch), reports.format_pull_request([batch])
    comment = ticket_text.format_patch_comment(
        batch, patch_filename="fix.patch", approval_report_filename=None, replaced_filename=None, instructions=[]
    )

    *_, test_report, deliverable, approval_report = markdown_by_name.values()
    assert f"| Evidence level | **{level}**" in test_report
    assert f"| Evidence level | {level}" in deliverable
    assert f"**Evidence level: {level}.**" in approval_report
    assert f"- `{level}`: " in pull_request
    assert f"Evidence: *{level}*" in comment
    assert f"**Regression risk: {expected_risk}**" in approval_report
    assert get_bulk_exclusion(batch, include_not_rescanned=False) is expected_exclusion
    claims_a_pass = [
        "**PASS**" in test_report,
        "| Project tests | ✓ passed |" in approval_report,
        "**Passed:** project tests" in deliverable,
        "- [x] Project tests" in pull_request,
    ]
    assert claims_a_pass == [expected_suite_result == "passed"] * 4


def test_fixer_patch_that_no_suite_covers_is_excluded_from_bulk_approval(workspace):
    evidence = build_level_evidence(ISSUE, "unknown", suite=NO_SUITE)

    batch = add_done_batch(workspace, ISSUE, evidence=evidence, fixer="ruff")

    assert get_bulk_exclusion(batch, include_not_rescanned=True) is BulkExclusion.UNCOVERED
    assert "| Project tests | **not run** |" in reports.render_reports(workspace, batch)["08_cto_approval.md"]


def test_level_follows_renamed_files():
    evidence = Evidence(
        equivalence={"b": EQUIVALENT}, coverage={"c": build_coverage(executed=FIRST_LINE)}, suite=NO_SUITE
    )

    renamed_evidence = evidence.with_renamed_paths({"a": "x", "b": "y", "c": "z"})

    assert [derive_patch_level(renamed_evidence, [path]) for path in "xyz"] == ["uncovered", "equivalent", "covered"]


def test_test_report_lists_the_numbers_of_unexecuted_lines(workspace):
    padding = "".join(f"x{index}\n" for index in range(10))
    patch = build_patch(ISSUE.path, f"a\n{padding}b\n", f"c\nd\n{padding}e\nf\n")
    [diff] = parse_patch(patch)
    coverage = build_coverage(
        executed=select_changed_lines(diff, {1}, {1}), unexecuted=select_changed_lines(diff, {5, 12}, {13, 14})
    )

    batch = add_done_batch(workspace, ISSUE, patch=patch, evidence=build_evidence([], coverage={ISSUE.path: coverage}))

    test_report = reports.render_reports(workspace, batch)["06_test_report.md"]
    assert "No passing test executed 3 of 5 changed executable lines." in test_report
    assert "| uncovered | Not executed, according to JaCoCo: removed line 12; added lines 13, 14. |" in test_report


def test_public_api_change_is_shown_and_makes_the_risk_high(workspace):
    api_change = ApiChange(path=ISSUE.path, member="Cart.total", change="was removed or renamed")

    batch = add_done_batch(workspace, ISSUE, evidence=build_evidence([ISSUE], api_changes=[api_change]))

    approval_report = reports.render_reports(workspace, batch)["08_cto_approval.md"]
    assert "**Regression risk: high** (it changes a public API)" in approval_report
    assert "- `Cart.total` in `src/k1.py` was removed or renamed" in approval_report
    assert "- **Public API:** Cart.total was removed or renamed" in reports.format_pull_request([batch])
