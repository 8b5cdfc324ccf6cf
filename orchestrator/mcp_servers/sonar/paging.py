"""Converts an offset and a limit to SonarQube's page numbers, and lists the components under a path."""

from contextlib import suppress
from typing import Any

from orchestrator.sonarqube.client import (
    PAGE_SIZE,
    Json,
    SonarQube,
    SonarQubeProject,
    SonarQubeRequestError,
    get_total_count,
    map_in_parallel,
)
from orchestrator.sonarqube.search import MAX_SEARCH_RESULTS

# Each page size divides MAX_SEARCH_RESULTS, because the server rejects a page that extends past that limit.
_PAGE_SIZES = [page_size for page_size in range(1, PAGE_SIZE + 1) if MAX_SEARCH_RESULTS % page_size == 0]


def fetch_range(client: SonarQube, api_path: str, items_field: str, offset: int, limit: int, **params: Any) -> Json:
    """Return one reply with results `offset` to `offset + limit` in `items_field`, plus `components` and `total`."""
    page_size = next((page_size for page_size in _PAGE_SIZES if page_size >= limit), PAGE_SIZE)
    page_numbers = range(offset // page_size + 1, (offset + limit - 1) // page_size + 2)
    replies = list(
        map_in_parallel(lambda page_number: client.get(api_path, p=page_number, ps=page_size, **params), page_numbers)
    )
    merged_reply = {
        field_name: [item for reply in replies for item in reply.get(field_name, [])]
        for field_name in (items_field, "components")
    }
    return merged_reply | {
        items_field: merged_reply[items_field][offset % page_size :][:limit],
        "total": get_total_count(replies[0]),
    }


def has_path_prefix(path: str | None, prefix: str) -> bool:
    return not prefix or f"{path or ''}/".startswith(f"{prefix}/")


def list_components_by_prefix(
    client: SonarQube, project: SonarQubeProject, prefix: str, qualifiers: str | None
) -> list[Json]:
    def list_descendants(component_key: str) -> list[Json]:
        params = {"component": component_key, "qualifiers": qualifiers, "s": "path"}
        return client.get_all_pages("components/tree", "components", **params, **project.ref_params)

    if prefix:
        # A directory that contains only a subdirectory is not a component, so on an error search the whole project.
        with suppress(SonarQubeRequestError):
            root_component = client.get("components/show", component=f"{project.key}:{prefix}", **project.ref_params)[
                "component"
            ]
            return (
                [root_component, *list_descendants(root_component["key"])]
                if root_component["qualifier"] == "DIR"
                else [root_component]
            )
    return [component for component in list_descendants(project.key) if has_path_prefix(component.get("path"), prefix)]
