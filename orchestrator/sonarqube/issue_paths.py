"""Derives the file path of each issue in an `issues/search` response."""

from orchestrator.sonarqube.client import Json


def add_issue_paths(response: Json) -> list[Json]:
    """Return the issues of `response`, each with a `path` relative to the scanned directory ("" for the project)."""
    components_by_key = {component["key"]: component for component in response.get("components", ())}
    issues: list[Json] = response["issues"]
    for issue in issues:
        issue["path"] = _resolve_path(issue, components_by_key)
    return issues


def _resolve_path(issue: Json, components_by_key: dict[str, Json]) -> str:
    component_key, module_key = issue["component"], issue.get("subProject")
    # Project keys can contain colons, so remove the known prefix instead of splitting at a colon.
    parent_key = module_key or issue["project"]
    path: str = components_by_key.get(component_key, {}).get("path") or (
        "" if component_key == parent_key else component_key.removeprefix(f"{parent_key}:")
    )
    # Before SonarQube 7.6, paths were relative to their module.
    if (
        module_key
        and module_key != component_key
        and (module_directory := components_by_key.get(module_key, {}).get("path"))
    ):
        return f"{module_directory}/{path}"
    return path
