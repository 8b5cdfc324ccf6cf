"""Paging and counting past SonarQube's limit of 10,000 results per search."""

import pytest

from tests.support.sonarqube_reads import FakeSonarQubeWithReadApi

FILE_COUNT, ISSUES_PER_FILE = 103, 100
TOTAL_COUNT = FILE_COUNT * ISSUES_PER_FILE


@pytest.fixture(scope="module", params=[False, True], ids=["server", "cloud"])
def large_server(request):
    with FakeSonarQubeWithReadApi(cloud=request.param) as server:
        # All results in web/pages come after the first 10,000.
        locations = [
            (f"{'core' if index < 101 else 'web/pages'}/f{index:03}.py", line)
            for index in range(FILE_COUNT)
            for line in range(1, ISSUES_PER_FILE + 1)
        ]
        server.keys = {
            "listIssues": [server.add_issue("large", path, line=line)["key"] for path, line in locations],
            "listHotspots": [server.add_hotspot("large", path, line=line)["key"] for path, line in locations],
        }
        yield server


@pytest.fixture
def client(start_server, large_server):
    return start_server("sonar", large_server.get_settings("large"))


def get_keys(listing):
    return [item["key"] for item in listing["items"]]


@pytest.mark.parametrize("tool_name", ["listIssues", "listHotspots"])
def test_any_offset_returns_the_expected_page_and_the_exact_total(client, large_server, tool_name):
    for offset, limit in [(0, 3), (9993, 7), (9995, 10), (TOTAL_COUNT - 3, 10), (TOTAL_COUNT + 50, 10)]:
        listing = client.call_tool(tool_name, offset=offset, limit=limit)
        assert (get_keys(listing), listing["total"]) == (
            large_server.keys[tool_name][offset : offset + limit],
            TOTAL_COUNT,
        )


@pytest.mark.parametrize("tool_name", ["listIssues", "listHotspots"])
def test_a_path_filter_finds_results_past_the_limit(client, large_server, tool_name):
    listing = client.call_tool(tool_name, componentPathPrefix="web", limit=1000)
    assert (get_keys(listing), listing["pathPrefixTruncated"]) == (
        large_server.keys[tool_name][-2 * ISSUES_PER_FILE :],
        False,
    )


def test_counts_include_issues_past_the_limit(client):
    assert client.call_tool("getProjectIssuesSummary")["total"] == TOTAL_COUNT
    modules = client.call_tool("getProjectIssuesBreakdown")["byModule"]
    assert modules == [
        {"value": "core", "count": TOTAL_COUNT - 2 * ISSUES_PER_FILE},
        {"value": "web", "count": 2 * ISSUES_PER_FILE},
    ]


def test_later_pages_use_the_cached_result_and_the_first_page_refreshes_it(start_server, sonarqube):
    client = start_server("sonar", sonarqube.get_settings(sonarqube.key))
    filter_arguments = {"componentPathPrefix": "src", "limit": 2}
    assert client.call_tool("listIssues", **filter_arguments)["total"] == 3
    sonarqube.add_issue(sonarqube.key, "src/a.py")
    assert client.call_tool("listIssues", **filter_arguments, offset=2)["total"] == 3
    assert client.call_tool("listIssues", **filter_arguments)["total"] == 4
