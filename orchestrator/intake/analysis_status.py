"""Queries the status of a SonarQube analysis: its pending tasks, branch type and issue count."""

import time
from collections.abc import Callable

from orchestrator import process
from orchestrator.errors import ServiceUnavailableError
from orchestrator.sonarqube.client import Json, SonarQube, SonarQubeProject, SonarQubeRequestError

PENDING_TASK_TIMEOUT_SECONDS = 900
_MAX_POLL_INTERVAL_SECONDS = 5


def wait_for_pending_tasks(
    server: SonarQube, project_key: str, branch: str | None, notify: Callable[[str], None]
) -> None:
    """Wait for the currently queued tasks of `project_key` only, because a busy project's queue may never be empty."""
    tasks = [task for task in _get_queued_tasks(server, project_key) if not task.get("pullRequest")]
    if not tasks:
        return
    branch = branch or next(
        (entry["name"] for entry in _get_branches(server, project_key) if entry.get("isMain")), None
    )
    task_ids = {task["id"] for task in tasks if task.get("branch") in (None, branch)}
    if task_ids:
        notify(f"Waiting for SonarQube to process an analysis of {project_key}.")
    deadline, poll_interval_seconds = time.monotonic() + PENDING_TASK_TIMEOUT_SECONDS, 0.1
    while task_ids:
        if time.monotonic() > deadline:
            raise ServiceUnavailableError(
                f"SonarQube has not processed the analysis of {project_key} "
                f"after {PENDING_TASK_TIMEOUT_SECONDS} seconds. "
                "Check the project's Background Tasks page, and run `sonar intake` again."
            )
        process.sleep_interruptibly(poll_interval_seconds)
        poll_interval_seconds = min(2 * poll_interval_seconds, _MAX_POLL_INTERVAL_SECONDS)
        task_ids &= {task["id"] for task in _get_queued_tasks(server, project_key)}


def is_short_lived_branch(server: SonarQube, project: SonarQubeProject) -> bool:
    """Whether `project.branch` has Cloud's type SHORT, which has only the issues that its target branch lacks."""
    branches = _get_branches(server, project.key) if project.branch else []
    return any(entry["name"] == project.branch and entry.get("type") == "SHORT" for entry in branches)


def get_measured_issue_count(server: SonarQube, project: SonarQubeProject) -> int:
    """Return the `violations` measure, or 0 if there is none. It comes from the database, not from the search index.

    Like a search with `resolved=false`, it includes external issues and excludes hotspots and accepted issues.
    """
    response = _get_optional_resource(
        server, "measures/component", component=project.key, metricKeys="violations", **project.ref_params
    )
    measure_values = [str(measure.get("value")) for measure in response.get("component", {}).get("measures", [])]
    return int(measure_values[0]) if measure_values and measure_values[0].isdecimal() else 0


def _get_queued_tasks(server: SonarQube, project_key: str) -> list[Json]:
    return list(_get_optional_resource(server, "ce/component", component=project_key).get("queue", []))


def _get_branches(server: SonarQube, project_key: str) -> list[Json]:
    return list(server.get("project_branches/list", project=project_key).get("branches", []))


def _get_optional_resource(server: SonarQube, api_path: str, **params: object) -> Json:
    """GET `api_path`, or return {} for a 403 or 404, which `SonarQube.get_project` reports more specifically."""
    try:
        return server.get(api_path, **params)
    except SonarQubeRequestError as error:
        if error.status not in (403, 404):
            raise
        return {}
