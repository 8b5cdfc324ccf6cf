"""The default project is derived only from stored issues, so these tests also cover a queue of an earlier release."""

import shutil

import pytest

from tests.support.harness import CliHarness, generate_module


@pytest.mark.parametrize(
    "is_workspace_in_checkout", [False, True], ids=["separate workspace", "workspace in the checkout"]
)
def test_renamed_checkout_keeps_its_project(create_harness, is_workspace_in_checkout):
    harness = create_harness({"a.py": generate_module(2)})
    if is_workspace_in_checkout:
        harness.workspace = harness.repository
        harness.update_settings(REPO_PATH=None)
    harness.run_sonar("intake", "--scan")
    harness.run_sonar("run", "--all")
    harness.run_sonar("approve", "--all")
    expected_states, agent_call_count = harness.get_states(), len(harness.get_agent_requests())

    harness.repository = harness.repository.rename(harness.directory / "renamed")
    if is_workspace_in_checkout:
        harness.workspace = harness.repository
    else:
        harness.update_settings(REPO_PATH=harness.repository)

    assert "shop: 2 issues from nose; 0 new" in harness.run_sonar("intake", "--scan").stdout
    harness.run_sonar("run", "--all")
    assert harness.get_states() == expected_states == dict.fromkeys(expected_states, "APPROVED")
    assert len(harness.get_agent_requests()) == agent_call_count


def test_different_repository_gets_a_new_project(create_harness, tmp_path):
    harness = create_harness({"a.py": generate_module(2)})
    harness.run_sonar("intake", "--scan")
    other_harness = CliHarness(tmp_path / "other", {"a.py": 'OTHER = "smell"\n'})
    harness.update_settings(REPO_PATH=other_harness.repository.rename(tmp_path / "billing"))

    assert "billing: 1 issue from nose; 1 new, 0 closed" in harness.run_sonar("intake", "--scan").stdout


def test_other_member_repository_from_the_same_template_gets_a_new_project(create_harness, tmp_path):
    queue_url = f"sqlite:///{tmp_path}/queue.db"
    harness = create_harness({"a.py": generate_module(2)}, SONAR_QUEUE_URL=queue_url)
    harness.run_sonar("intake", "--scan")
    repository = shutil.copytree(harness.repository, tmp_path / "billing")
    member_harness = CliHarness(
        tmp_path / "member", {}, repository=repository, SONAR_QUEUE_URL=queue_url, ASSIGNEE_NAME="B"
    )

    assert "billing: 2 issues from nose; 2 new" in member_harness.run_sonar("intake", "--scan").stdout
