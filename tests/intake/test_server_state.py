"""A search result can close an issue only if the analysis has been processed and the result is complete."""

import pytest

from orchestrator.errors import ServiceUnavailableError
from orchestrator.intake.server import fetch_issues, find_open_keys
from tests.support.sonarqube import FakeSonarQube


class FakeComputeEngineServer(FakeSonarQube):
    def __init__(self, **options):
        super().__init__(**options)
        self.measured_count = None
        self.queue = []
        self.short_branches = set()

    def api_ce_component(self, params):
        self.get_project(params["component"])
        return {"queue": self.queue}

    def api_measures_component(self, params):
        measures = [] if self.measured_count is None else [{"metric": "violations", "value": str(self.measured_count)}]
        return {"component": {"key": params["component"], "measures": measures}}

    def api_project_branches_list(self, params):
        branches = super().api_project_branches_list(params)["branches"]
        types_by_branch = dict.fromkeys(self.short_branches, "SHORT")
        return {"branches": [branch | {"type": types_by_branch.get(branch["name"], "LONG")} for branch in branches]}


@pytest.fixture
def server():
    with FakeComputeEngineServer(cloud=True) as server:
        yield server


@pytest.mark.parametrize(("indexed_count", "expected_exit_code"), [(0, 1), (20, 0)])
def test_search_with_fewer_issues_than_the_violations_measure_closes_nothing(
    create_harness, server, indexed_count, expected_exit_code
):
    for line in range(1, 51):
        server.add_issue("shop", "a.py", line=line)
    server.measured_count = 50
    harness = create_harness({}, **server.get_settings("shop"))
    harness.run_sonar("intake")
    expected_issues = harness.get_issues()
    del server.projects["shop"].branches["main"].issues["shop:a.py"][indexed_count:]
    server.clear_caches()

    assert "counts 50 open issues" in harness.run_sonar("intake", code=expected_exit_code).stderr
    assert harness.get_issues() == expected_issues


def test_empty_search_closes_all_issues_if_the_violations_measure_is_zero(create_harness, server):
    issue = server.add_issue("shop", "a.py")
    harness = create_harness({}, **server.get_settings("shop"))
    harness.run_sonar("intake")
    server.close_issue(issue)
    server.measured_count = 0
    harness.run_sonar("intake")
    assert harness.get_states() == {issue["key"]: "CLOSED"}


def test_short_lived_branch_closes_nothing(create_harness, server):
    main_issue = server.add_issue("shop", "a.py")
    branch_issue = server.add_issue("shop", "b.py", branch="feature")
    server.short_branches = {"feature"}
    harness = create_harness({}, **server.get_settings("shop"))
    harness.run_sonar("intake")
    harness.update_settings(REPO_BRANCH="feature")

    assert "short-lived" in harness.run_sonar("intake").stderr
    assert harness.get_states() == {main_issue["key"]: "WAITING", branch_issue["key"]: "WAITING"}


def test_intake_waits_for_the_pending_task_of_its_own_branch(create_harness, server):
    server.add_project("shop")
    unrelated_tasks = [{"id": "other", "branch": "feature"}, {"id": "pr", "pullRequest": "7"}]
    server.queue = [{"id": "first", "status": "IN_PROGRESS"}, *unrelated_tasks]

    def finish_on_third_poll(path, params):
        if path.endswith("ce/component") and sum(request[1] == path for request in server.requests) == 3:
            server.add_issue("shop", "a.py", key="k1")
            server.queue = unrelated_tasks

    server.before_request = finish_on_third_poll
    harness = create_harness({}, **server.get_settings("shop"))

    assert "Waiting for SonarQube" in harness.run_sonar("intake").stderr
    assert harness.get_states() == {"k1": "WAITING"}


def test_pending_task_timeout_is_an_error(create_harness, server, monkeypatch):
    monkeypatch.setattr("orchestrator.intake.analysis_status.PENDING_TASK_TIMEOUT_SECONDS", 0)
    server.add_project("shop")
    server.queue = [{"id": "first", "status": "PENDING", "branch": "main"}]
    with pytest.raises(ServiceUnavailableError, match="has not processed"):
        fetch_issues(
            create_harness({}, **server.get_settings("shop")).open_workspace().load_project_settings("shop"), "shop"
        )


def test_open_keys_are_found_in_other_projects(create_harness, server):
    server.add_issue("billing", "a.py", key="open")
    server.close_issue(server.add_issue("shop", "a.py", key="fixed"))
    settings = create_harness({}, **server.get_settings("shop")).open_workspace().load_project_settings("shop")
    assert find_open_keys(settings, ["open", "fixed", "unknown"]) == {"open"}
