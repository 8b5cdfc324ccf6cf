"""`sonar approve` approves only the patch that the user saw, and `--all` skips patches that need a review."""

import pytest

from orchestrator.domain.approvals import format_patch_arguments
from tests.support.seeding import add_done_batch, build_issue, build_level_evidence, replace_rejected_patch


@pytest.fixture
def harness(create_harness):
    return create_harness({"a.py": ""})


def test_approve_fails_with_the_digest_of_an_earlier_patch(harness):
    first_batch = add_done_batch(harness.open_workspace(), build_issue("k1"))
    second_batch = replace_rejected_patch(harness.open_workspace(), first_batch, "Keep the import.")

    stderr = harness.run_sonar("approve", *format_patch_arguments(first_batch).split(), code=1).stderr

    assert "does not match --patch" in stderr
    assert second_batch.digest[:8] not in stderr
    assert harness.get_states() == {"k1": "DONE"}
    harness.run_sonar("approve", *format_patch_arguments(second_batch).split())
    assert harness.get_states() == {"k1": "APPROVED"}


def test_value_that_is_not_a_digest_prefix_is_a_usage_error(harness):
    batch = add_done_batch(harness.open_workspace(), build_issue("k1"))

    for invalid_digest in (batch.digest[:7], "", "not-a-digest"):
        assert (
            "8 to 64 hexadecimal digits" in harness.run_sonar("approve", "k1", "--patch", invalid_digest, code=2).stderr
        )
    harness.run_sonar("approve", "--all", "--patch", batch.digest, code=2)

    assert harness.get_states() == {"k1": "DONE"}


def test_several_patches_are_approved_only_if_each_has_its_digest(harness):
    first_batch, second_batch = (add_done_batch(harness.open_workspace(), build_issue(key)) for key in ("k1", "k2"))
    both_digests = ("--patch", first_batch.digest[:8].upper(), "--patch", second_batch.digest)

    harness.run_sonar("approve", "k1", "k2", "--patch", first_batch.digest, code=1)
    harness.run_sonar("approve", "k1", *both_digests, code=1)
    assert harness.get_states() == {"k1": "DONE", "k2": "DONE"}

    harness.run_sonar("approve", "k1", "k2", *both_digests)
    assert harness.get_states() == {"k1": "APPROVED", "k2": "APPROVED"}


def test_approve_all_skips_and_reports_the_successor_of_a_rejected_patch(harness):
    add_done_batch(harness.open_workspace(), build_issue("k1"))
    replace_rejected_patch(
        harness.open_workspace(), add_done_batch(harness.open_workspace(), build_issue("k2")), "Keep the import."
    )

    output = harness.run_sonar("approve", "--all", "--include-not-rescanned").stdout

    assert harness.get_states() == {"k1": "APPROVED", "k2": "DONE"}
    assert "Skipped because an earlier patch was rejected: 1 patch for 1 issue." in output


def test_approve_all_skips_an_uncovered_patch_unless_it_is_included(harness):
    for level in ("equivalent", "unknown", "uncovered"):
        issue = build_issue(level)
        add_done_batch(harness.open_workspace(), issue, evidence=build_level_evidence(issue, level))

    output = harness.run_sonar("approve", "--all", "--include-not-rescanned").stdout

    assert "Patches by evidence level: 1 equivalent, 1 unknown." in output
    assert "Skipped because uncovered (no passing test executed a changed line): 1 patch for 1 issue." in output
    assert harness.get_states() == {"equivalent": "APPROVED", "unknown": "APPROVED", "uncovered": "DONE"}

    harness.run_sonar("approve", "--all", "--include-uncovered")
    assert harness.get_states()["uncovered"] == "APPROVED"
