"""Fetches the conditions of a project's quality gate."""

from orchestrator.domain.evidence import GateCondition, QualityGate
from orchestrator.sonarqube.client import SonarQube, SonarQubeRequestError

_SMALL_CHANGES_SETTING = "sonar.qualitygate.ignoreSmallChanges"


def fetch_quality_gate(server: SonarQube, project_key: str) -> QualityGate | None:
    """Return the gate of `project_key`, or None if the server does not show it to the token's user."""
    try:
        gate_name = server.get("qualitygates/get_by_project", project=project_key)["qualityGate"]["name"]
        conditions = server.get("qualitygates/show", name=gate_name).get("conditions", [])
        settings = server.get("settings/values", component=project_key, keys=_SMALL_CHANGES_SETTING).get("settings", [])
    except SonarQubeRequestError:
        return None
    return QualityGate(
        name=gate_name,
        conditions=[
            GateCondition(metric=condition["metric"], operator=condition["op"], threshold=condition["error"])
            for condition in conditions
        ],
        ignores_small_changes=all(setting.get("value") != "false" for setting in settings),
    )
