import pytest

from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import (
    ChangedLines,
    Evidence,
    FileCoverage,
    GateCondition,
    GateEvidence,
    NewIssue,
    QualityGate,
)
from orchestrator.domain.issues import SONARQUBE_SOURCE, State
from orchestrator.reports.quality_gate import describe_gate_prediction, list_gate_warnings
from tests.support.seeding import build_issue, build_patch

SONAR_WAY = (
    "new_violations GT 0",
    "new_coverage LT 80",
    "new_duplicated_lines_density GT 3",
    "new_security_hotspots_reviewed LT 100",
)


def build_batch(path="a.py", *, conditions=SONAR_WAY, new_issues=(), executed_count=0, unexecuted_count=0, **fields):
    """Return a batch that adds a line to `path` for each executed or unexecuted line, and one more."""
    line_count = executed_count + unexecuted_count
    gate_conditions = [dict(zip(GateCondition.model_fields, text.split(), strict=True)) for text in conditions]
    gate = GateEvidence(
        quality_gate=QualityGate(name="Team", conditions=gate_conditions),
        new_issues=[
            NewIssue(rule="S1", path=path, line=3, message="Fix it.", severity=severity, type=issue_type)
            for issue_type, severity in new_issues
        ],
        main_paths=[] if path.startswith("tests/") else [path],
    )
    coverage = FileCoverage(
        tool="coverage.py",
        executed=ChangedLines(added=list(range(executed_count))),
        unexecuted=ChangedLines(added=list(range(executed_count, line_count))),
    )
    evidence = Evidence(**{"gate": gate, "coverage": {path: coverage}} | fields.pop("evidence", {}))
    patch = build_patch(path, "old\n", "new\n" * (line_count + 1))
    issues = (build_issue("k1", path=path, source=SONARQUBE_SOURCE),)
    identity = {"id": path, "project": "shop", "owner": "A", "state": State.APPROVED, "sequence": 1}
    return Batch(**identity | fields, issues=issues, patch=patch, paths=(path,), evidence=evidence)


@pytest.mark.parametrize(
    ("conditions", "new_issues", "expected_verdict"),
    [
        (SONAR_WAY, [], "pass."),
        (SONAR_WAY, [("CODE_SMELL", "INFO")], "fail: new_violations is 1 (maximum 0)."),
        (SONAR_WAY, [("SECURITY_HOTSPOT", "MAJOR")], "fail: new_security_hotspots_reviewed is 0 (minimum 100)."),
        (["new_reliability_rating GT 1"], [("BUG", "MAJOR")], "fail: new_reliability_rating is 3 (maximum 1)."),
        (["new_reliability_rating GT 1", "new_bugs GT 0"], [("CODE_SMELL", "BLOCKER")], "pass."),
        (["new_blocker_violations GT 0"], [("BUG", "BLOCKER")], "fail: new_blocker_violations is 1 (maximum 0)."),
        (["new_bugs GT 0"], [(None, "MAJOR")], "pass. Not predicted: new_bugs."),
        (["new_maintainability_rating GT 1", "coverage LT 50"], [], "pass. Not predicted: coverage."),
    ],
)
def test_conditions_on_new_issues_are_predicted(conditions, new_issues, expected_verdict):
    lines = describe_gate_prediction([build_batch(conditions=conditions, new_issues=new_issues)])
    assert lines[0] == f'Quality gate "Team": predicted to {expected_verdict}'


def test_coverage_counts_once_the_combined_change_has_20_new_lines():
    batches = [build_batch(path, executed_count=6, unexecuted_count=3) for path in ("a.py", "b.py")]
    test_batch = build_batch("tests/test_a.py", executed_count=50)

    assert list_gate_warnings(batches[0]) == ["Tests executed 67% of the new code, and the gate requires 80%."]
    assert describe_gate_prediction(batches[:1])[0].endswith("predicted to pass.")
    for other_batch in (batches[1], test_batch):
        assert "fail: new_coverage is 66.7 (minimum 80). Not" in describe_gate_prediction([batches[0], other_batch])[0]
    unmeasured_batch = build_batch("c.py", evidence={"coverage": {}})
    assert "pass. Not predicted: new_coverage" in describe_gate_prediction([*batches, unmeasured_batch])[0]


def test_the_last_patch_to_a_file_decides_its_new_issues():
    first_batch, second_batch = build_batch(new_issues=[("BUG", "MAJOR")]), build_batch(sequence=2)
    assert describe_gate_prediction([first_batch])[1:] == [
        "SonarQube would report 1 new issue:",
        "  S1 at a.py:3: Fix it.",
    ]
    assert describe_gate_prediction([second_batch, first_batch])[1:] == ["SonarQube would report 0 new issues."]


def test_gate_is_not_predicted_if_a_patch_had_no_local_rescan():
    [line] = describe_gate_prediction([build_batch(), build_batch("b.py", evidence={"gate": None})])
    assert line.startswith("Quality gate: not predicted")
