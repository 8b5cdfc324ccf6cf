"""Behaviour follows stored reason codes, and evidence is validated when it is written."""

import pytest
from pydantic import ValidationError

from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import CharacterizationEvidence
from orchestrator.domain.issues import ReasonCode, State
from tests.support.harness import create_issue, generate_module


def test_a_reviewer_reason_that_reads_like_a_rejection_is_not_one(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.set_agent_script('def review_fix(request): return {"verdict": "FAIL", "reason": "Rejected by policy: no."}')
    harness.add_issues(create_issue("k", "a.py"))
    harness.run_sonar("run", "--all")

    blocked_issue = harness.get_issues()["k"]
    assert (blocked_issue.state, blocked_issue.reason) == (State.BLOCKED, "Rejected by policy: no.")
    assert (blocked_issue.reason_code, blocked_issue.rejections) == (None, ())


def test_a_rejection_is_recorded_with_its_digest_and_survives_a_release(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.add_issues(create_issue("k", "a.py"))
    harness.run_sonar("run", "--all")
    [batch] = harness.get_batches()

    harness.run_sonar("reject", "k", "--reason", "Keep the name.")
    assert harness.get_issues()["k"].reason_code is ReasonCode.REJECTED
    harness.run_sonar("release", "k")

    released_issue = harness.get_issues()["k"]
    assert (released_issue.reason_code, released_issue.rejections) == (
        None,
        (("Rejected by A: Keep the name.", batch.digest),),
    )


@pytest.mark.parametrize("evidence_changes", [{"sumary": "A typo."}, {"summary": 3}, {"suite": {"passed": 1}}])
def test_invalid_evidence_is_refused(evidence_changes):
    batch = Batch(id="b", project="shop", owner="A", state=State.DONE, issues=())
    with pytest.raises(ValidationError):
        batch.with_evidence(**evidence_changes)


def test_an_unknown_field_of_nested_evidence_is_refused():
    with pytest.raises(ValidationError):
        CharacterizationEvidence(paths=[]).with_changes(passed=True)
