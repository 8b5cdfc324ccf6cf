import pytest

from orchestrator.errors import SonarError
from orchestrator.sonarqube.client import SonarQube
from orchestrator.sonarqube.search import IncompleteSearchError, search_issues
from tests.support.sonarqube import FakeSonarQube

OPEN_FILTER = {"resolved": False}


class CloudWithoutFacets(FakeSonarQube):
    """A fake Cloud server that caps the total at 10,000 and returns no facet counts."""

    def __init__(self):
        super().__init__(cloud=True)

    def api_issues_search(self, params):
        return super().api_issues_search(params | {"facets": ""})


def search_keys(server, filters=OPEN_FILTER, **options):
    client = SonarQube(server.url, server.token, server.organization)
    keys = search_issues(client, client.get_project("a:shop"), filters, convert=lambda issue: issue["key"], **options)
    assert len(keys) == len(set(keys))
    return set(keys)


def add_issues(server, issue_count, path, **fields):
    """Add `issue_count` issues and return their keys. `path` and each of `fields` may be a function of the index."""

    def resolve_value(value, index):
        return value(index) if callable(value) else value

    keys = set()
    for index in range(issue_count):
        issue_fields = {name: resolve_value(value, index) for name, value in fields.items()}
        keys.add(server.add_issue("a:shop", resolve_value(path, index), line=index + 1, **issue_fields)["key"])
    return keys


@pytest.mark.parametrize(
    "create_server", [lambda: FakeSonarQube(version="9.9.8"), CloudWithoutFacets], ids=["9.9", "Cloud"]
)
def test_10001_issues_with_the_same_rule_timestamp_and_directory_are_fetched(create_server):
    with create_server() as server:
        keys = add_issues(server, 9_990, lambda index: f"src/file_{index % 100}.py")
        keys |= add_issues(server, 9, "src/test_it.py", qualifier="UTS")
        keys |= {server.add_issue("a:shop", path, line=None)["key"] for path in ("", "src")}
        server.add_issue("other", "src/file_0.py")
        assert search_keys(server) == keys
        assert len(keys) == 10_001


def test_issues_are_fetched_despite_a_truncated_rule_facet():
    with FakeSonarQube(cloud=True) as server:
        keys = add_issues(
            server, 10_400, lambda index: f"src/{index % 2}.py", rule=lambda index: f"python:S{index % 150}"
        )
        assert search_keys(server) == keys


def test_oversized_file_is_partitioned_by_creation_time():
    with FakeSonarQube() as server:
        keys = add_issues(server, 21_000, "huge.js", creationDate=lambda index: f"202{index % 3}-01-09T07:12:13+0900")
        assert search_keys(server) == keys


def test_unpartitionable_query_is_fetched_in_both_sort_orders():
    with CloudWithoutFacets() as server:
        keys = add_issues(server, 10_100, lambda index: "a,b.py" if index % 2 else "c.py")
        assert search_keys(server) == keys


@pytest.mark.parametrize(
    ("create_server", "expected_message"),
    [(FakeSonarQube, "50 of 20,050 are missing"), (CloudWithoutFacets, "more may be missing")],
)
def test_incomplete_search_error_reports_the_missing_count(create_server, expected_message):
    with create_server() as server:
        add_issues(server, 20_050, "huge.js")
        with pytest.raises(IncompleteSearchError, match=expected_message):
            search_keys(server)


def test_filters_apply_to_every_subquery():
    with FakeSonarQube(cloud=True) as server:
        keys = add_issues(server, 10_100, "a.py", severity=lambda index: ("MAJOR", "INFO")[index % 2])
        add_issues(server, 30, "a.py", severity="BLOCKER")
        assert search_keys(server, {"severities": "MAJOR,INFO"}) == keys


@pytest.mark.parametrize("issue_count", [1_200, 10_200])
def test_issue_resolved_during_the_search_does_not_hide_another_issue(issue_count):
    with FakeSonarQube() as server:
        first_issue = server.add_issue("a:shop", "a.py")
        keys = add_issues(server, issue_count, "b.py", severity=lambda index: ("MAJOR", "INFO")[index % 2])

        def close_issue_during_search(path, params):
            if params.get("p") == "2" or "severities" in params:
                server.close_issue(first_issue)

        server.before_request = close_issue_during_search
        assert search_keys(server) == keys


def test_new_analysis_restarts_the_search():
    with FakeSonarQube() as server:
        first_issue = server.add_issue("a:shop", "a.py")
        keys = add_issues(server, 600, "b.py")

        def finish_new_analysis(path, params):
            if params.get("p") == "2" and first_issue["status"] == "OPEN":
                server.close_issue(first_issue)
                keys.update(add_issues(server, 1, "z.py"))
                server.projects["a:shop"].branches["main"].analysed_at = "2026-02-01T00:00:00+0000"

        server.before_request = finish_new_analysis
        assert search_keys(server) == keys


def test_ignored_project_filter_is_detected():
    with FakeSonarQube() as server:
        add_issues(server, 1, "a.py")
        server.add_issue("other", "a.py")
        server.before_request = lambda path, params: params.pop("componentKeys", None)
        with pytest.raises(SonarError, match="issues of other"):
            search_keys(server)


@pytest.mark.parametrize("file_name", ["a.py", "a,b.py"])
def test_path_prefix_matches_whole_path_components(file_name):
    with FakeSonarQube() as server:
        add_issues(server, 1_500, "src/cartoon/a.py")
        keys = add_issues(server, 3, f"src/cart/deep/{file_name}")
        assert search_keys(server, path_prefix="src/cart") == keys
        assert any(params.get("p") == "2" for _, _, params in server.requests) == ("," in file_name)
