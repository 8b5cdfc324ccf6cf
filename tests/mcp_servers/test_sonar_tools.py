import os
import time

import pytest
from mcp import MCPError

from orchestrator.sonarqube.client import SonarQube
from tests.support.sonarqube import SonarQubeResponse
from tests.support.sonarqube_reads import CART_SOURCE, FakeSonarQubeWithReadApi, add_sample_project

REF_ARGUMENTS, PAGE_ARGUMENTS = "branch pullRequest", "limit offset"
FILTER_ARGUMENTS = "componentPathPrefix severities types statuses rules resolved"
# The tools of igorolv/sonar-mcp-server, with their argument names.
COMPATIBLE_TOOLS = {
    "listProjects": f"query {PAGE_ARGUMENTS}",
    "listComponents": f"projectKey query qualifiers {REF_ARGUMENTS} {PAGE_ARGUMENTS}",
    "getProject": f"projectKey {REF_ARGUMENTS}",
    "listProjectBranches": "projectKey",
    "listProjectPullRequests": "projectKey",
    "listIssues": f"projectKey {FILTER_ARGUMENTS} {REF_ARGUMENTS} {PAGE_ARGUMENTS}",
    "getIssue": f"issueKey {REF_ARGUMENTS}",
    "getIssueSnippets": f"issueKey {REF_ARGUMENTS}",
    "getProjectIssuesSummary": f"projectKey {FILTER_ARGUMENTS} {REF_ARGUMENTS}",
    "getProjectIssuesBreakdown": f"projectKey {FILTER_ARGUMENTS} {REF_ARGUMENTS}",
    "getRule": "ruleKey",
    "listHotspots": f"projectKey componentPathPrefix status {REF_ARGUMENTS} {PAGE_ARGUMENTS}",
    "getHotspot": "hotspotKey",
}
PROJECT_TOOLS = [name for name, arguments in COMPATIBLE_TOOLS.items() if "projectKey" in arguments]


def get_paths(listing):
    return [item.get("componentPath") for item in listing["items"]]


def to_count_pairs(rows):
    return [(row["value"], row["count"]) for row in rows]


def test_compatible_tools_keep_their_names_arguments_and_annotations(client):
    tools = client.list_tools()
    for tool_name, arguments in COMPATIBLE_TOOLS.items():
        schema = tools[tool_name].input_schema
        types_by_argument = {"limit": "integer", "offset": "integer", "resolved": "boolean"}
        for argument in arguments.split():
            assert schema["properties"][argument]["type"] == types_by_argument.get(argument, "string")
        assert schema.get("required", []) == [
            argument for argument in arguments.split()[:1] if argument in ("issueKey", "ruleKey", "hotspotKey")
        ]
    for tool in tools.values():
        annotations = tool.annotations
        assert (annotations.read_only_hint, annotations.destructive_hint, annotations.idempotent_hint) == (
            True,
            False,
            True,
        )
        assert tool.output_schema["type"] == "object" and tool.description


def test_an_issue_has_its_fields_and_no_nulls(client, sonarqube):
    details = client.call_tool("getIssue", issueKey="CART-1")
    issue = details["issue"]
    assert (issue["projectKey"], issue["componentPath"], issue["line"]) == (sonarqube.key, "src/cart.py", 2)
    assert (issue["hash"], issue["issueStatus"], issue["effort"]) == ("a" * 32, "OPEN", "5min")
    assert issue["impacts"] == [{"softwareQuality": "MAINTAINABILITY", "severity": "MEDIUM"}]
    assert issue["flows"] == [{"locations": [{"componentPath": "web/page.py", "message": "Called here"}]}]
    assert None not in issue.values() and "resolution" not in issue
    assert details["changelog"][0]["diffs"] == [{"field": "severity", "oldValue": "MINOR", "newValue": "MAJOR"}]


def test_only_open_issues_are_listed_unless_a_status_is_specified(client):
    assert client.call_tool("listIssues")["total"] == 6
    assert client.call_tool("listIssues", statuses="CLOSED")["total"] == 1
    assert client.call_tool("listIssues", resolved=True)["total"] == 1
    assert client.call_tool("listIssues", statuses="  ", branch="", rules=None)["total"] == 6


@pytest.mark.parametrize("severities", ["BLOCKER,MINOR", " blocker , minor,", ["BLOCKER", "MINOR"]])
def test_a_list_argument_accepts_a_comma_separated_string_or_an_array(client, severities):
    assert client.call_tool("listIssues", severities=severities)["total"] == 2


@pytest.mark.parametrize(
    ("path_prefix", "expected_total"),
    [("src", 3), (" \\src\\ ", 3), ("./src/", 3), ("src/cart.py", 2), ("src/cart", 0), ("SRC", 0), ("/", 6)],
)
def test_a_prefix_matches_whole_path_segments(client, path_prefix, expected_total):
    listing = client.call_tool("listIssues", componentPathPrefix=path_prefix)
    assert (listing["total"], len(listing["items"]), listing["pathPrefixTruncated"]) == (
        expected_total,
        expected_total,
        False,
    )


def test_limit_uses_the_configured_default_and_maximum(start_server, sonarqube):
    paging_settings = {"SONAR_MCP_PAGINATION_DEFAULT_LIMIT": 2, "SONAR_MCP_PAGINATION_MAX_LIMIT": 3}
    client = start_server("sonar", sonarqube.get_settings(sonarqube.key) | paging_settings)
    assert [len(client.call_tool("listIssues", limit=limit)["items"]) for limit in (None, 0, -1, 99)] == [2, 2, 2, 3]
    assert client.call_tool("listIssues", offset=-5)["offset"] == 0
    total_only_listing = client.call_tool("listIssues", componentPathPrefix="src", limit=0)
    assert (total_only_listing["items"], total_only_listing["total"]) == ([], 3)


@pytest.mark.parametrize("tool_name", ["listIssues", "listComponents", "listHotspots"])
def test_an_offset_is_exact(client, tool_name):
    all_items = client.call_tool(tool_name)["items"]
    for offset, limit in [(1, 2), (3, 2), (1, 3), (5, 4), (40, 7)]:
        assert client.call_tool(tool_name, offset=offset, limit=limit)["items"] == all_items[offset : offset + limit]


def test_snippets_are_plain_text_and_no_ref_is_sent(client, sonarqube):
    (snippet,) = client.call_tool("getIssueSnippets", issueKey="CART-1", branch="main")["snippets"]
    assert snippet["componentPath"] == "src/cart.py"
    assert [line["code"] for line in snippet["lines"]] == CART_SOURCE.splitlines()
    assert sonarqube.requests[-1][2] == {"issueKey": "CART-1"}
    assert client.call_tool("getIssueSnippets", issueKey="ON-PROJECT")["snippets"] == []


def test_a_rule_keeps_its_contexts_and_is_cached(client, sonarqube):
    rule = client.call_tool("getRule", ruleKey="python:S1481")
    assert [section["context"]["key"] for section in rule["descriptionSections"]] == ["django", "flask"]
    assert rule["tags"] == ["unused"]
    assert client.call_tool("getRule", ruleKey="python:S1481") == rule
    assert len(sonarqube.requests) == 1


def test_only_unreviewed_hotspots_are_listed_by_default(client):
    assert get_paths(client.call_tool("listHotspots")) == ["src/cart.py", "web/page.py"]
    assert get_paths(client.call_tool("listHotspots", componentPathPrefix="web")) == ["web/page.py"]
    assert client.call_tool("listHotspots", status="reviewed")["total"] == 1


def test_a_hotspot_has_its_paths_and_rule_descriptions(client, sonarqube):
    details = client.call_tool("getHotspot", hotspotKey=sonarqube.hotspots[0]["key"])
    assert details["hotspot"] == client.call_tool("listHotspots")["items"][0]
    assert details["flows"][0]["locations"][0]["componentPath"] == "src/cart.py"
    assert details["rule"]["riskDescription"] == "<p>It can be guessed.</p>"


def test_a_component_query_matches_directories(client):
    components = client.call_tool("listComponents", query="we", qualifiers="DIR")["items"]
    assert [component["path"] for component in components] == ["web"]


@pytest.mark.parametrize("path_prefix", ["", "src"])
def test_summary_counts_respect_the_filters(client, path_prefix):
    summary = client.call_tool("getProjectIssuesSummary", severities="BLOCKER,MINOR", componentPathPrefix=path_prefix)
    assert summary["total"] == 2
    assert sorted(to_count_pairs(summary["bySeverity"])) == [("BLOCKER", 1), ("MINOR", 1)]
    assert ("member-1", 1) in to_count_pairs(summary["byAuthor"])
    assert to_count_pairs(summary["byStatus"]) == [("OPEN", 2)]


def test_a_breakdown_groups_by_the_first_path_segment(client):
    breakdown = client.call_tool("getProjectIssuesBreakdown")
    assert to_count_pairs(breakdown["byModule"]) == [("src", 3), ("(unknown)", 1), ("setup.py", 1), ("web", 1)]
    assert to_count_pairs(breakdown["modules"][0]["byType"]) == [("CODE_SMELL", 2), ("BUG", 1)]
    assert to_count_pairs(breakdown["byRule"]) == [("python:S1481", 5), ("python:S930", 1)]


def test_the_advisory_lists_other_branches_unless_a_ref_is_specified(client, start_server, sonarqube):
    assert "branchAdvisory" not in client.call_tool("listIssues")
    for branch_name, analysed_at in [
        ("never", None),
        ("old", "2025-01-01T00:00:00+0000"),
        ("develop", "2026-01-01T00:00:00+0000"),
    ]:
        sonarqube.add_file(sonarqube.key, "a.py", branch=branch_name).analysed_at = analysed_at
    issue = sonarqube.add_issue(sonarqube.key, "a.py", branch="develop")
    for tool in ("listIssues", "getProjectIssuesSummary", "getProjectIssuesBreakdown"):
        advisory = client.call_tool(tool)["branchAdvisory"]
        assert advisory["effectiveBranch"] == "main"
        assert [branch["name"] for branch in advisory["availableBranches"]] == ["develop", "old", "never"]
        assert "branchAdvisory" not in client.call_tool(tool, branch="main")

    develop_client = start_server("sonar", {"SONAR_DEFAULT_BRANCH": "develop"})
    assert get_paths(listing := develop_client.call_tool("listIssues")) == ["a.py"] and "branchAdvisory" not in listing
    assert develop_client.call_tool("getIssue", issueKey=issue["key"])["issue"]["componentPath"] == "a.py"
    assert get_paths(develop_client.call_tool("listIssues", pullRequest=7)) == ["src/new.py"]
    assert develop_client.call_tool("listIssues", branch="main")["total"] == 6


def test_a_failing_branch_list_only_drops_the_advisory(client, sonarqube):
    def reject_branch_list(path, _):
        if path.endswith("project_branches/list"):
            raise SonarQubeResponse(403, "Insufficient privileges")

    sonarqube.before_request = reject_branch_list
    assert client.call_tool("listIssues")["total"] == 6


def test_an_edition_without_pull_requests_returns_an_empty_list(client, sonarqube):
    (pull_request,) = client.call_tool("listProjectPullRequests")["pullRequests"]
    assert (pull_request["key"], pull_request["qualityGateStatus"], pull_request["codeSmells"]) == ("7", "ERROR", 2)
    sonarqube.has_pull_requests = False
    assert client.call_tool("listProjectPullRequests")["pullRequests"] == []


@pytest.mark.parametrize("tool_name", PROJECT_TOOLS)
def test_a_wrong_key_or_branch_is_an_error_and_not_an_empty_list(client, tool_name):
    assert "shpo" in client.call_expecting_error(tool_name, projectKey="shpo")
    if "branch" in COMPATIBLE_TOOLS[tool_name]:
        assert "mian" in client.call_expecting_error(tool_name, branch="mian")
        assert "99" in client.call_expecting_error(tool_name, pullRequest="99")


@pytest.mark.parametrize(
    ("tool_name", "arguments", "expected_message"),
    [
        ("getIssue", {}, "issueKey is required"),
        ("getRule", {"ruleKey": " "}, "ruleKey is required"),
        ("getHotspot", {}, "hotspotKey is required"),
        ("getIssue", {"issueKey": "nope"}, "Sonar issue not found: nope"),
        ("getIssueSnippets", {"issueKey": "nope"}, "Sonar issue not found: nope"),
        ("getRule", {"ruleKey": "nope"}, "Sonar rule not found: nope"),
        ("getHotspot", {"hotspotKey": "nope"}, "Sonar hotspot not found: nope"),
        ("getProject", {"branch": "a", "pullRequest": "1"}, "branch and pullRequest are mutually exclusive"),
        ("listIssues", {"limit": "many"}, "limit: "),
        ("listIssues", {"severity": "BLOCKER"}, "listIssues has no argument severity"),
        ("deleteProject", {}, "This server has no deleteProject"),
    ],
)
def test_invalid_arguments_are_tool_errors(client, tool_name, arguments, expected_message):
    assert client.call_expecting_error(tool_name, **arguments).startswith(expected_message)


def test_the_server_starts_without_settings_and_loads_them_later(start_server, sonarqube, tmp_path):
    client = start_server("sonar")
    assert "SONARQUBE_URL" in client.call_expecting_error("listProjects")
    (tmp_path / ".env").write_text(f"SONARQUBE_URL={sonarqube.url}\nSONARQUBE_TOKEN={sonarqube.token}\n")
    assert client.call_tool("listProjects", query="SHOP")["items"][0]["key"] == sonarqube.key
    assert client.call_expecting_error("getProject").startswith("projectKey is required: no value passed")


def test_429_and_503_are_retried_and_an_unresponsive_server_times_out(client, sonarqube, monkeypatch):
    monkeypatch.setitem(SonarQube.__init__.__kwdefaults__, "timeout_seconds", 0.5)
    error_responses = [SonarQubeResponse(503, "Indexing of issues is in progress."), SonarQubeResponse(429)]

    def raise_next_error(*_):
        if error_responses:
            raise error_responses.pop()

    sonarqube.before_request = raise_next_error
    assert client.call_tool("listProjects")["total"] == 1
    sonarqube.latency = 30
    assert "cannot be reached" in client.call_expecting_error("listProjects")


@pytest.mark.parametrize("server_options", [{"version": "9.9.8", "prefix": "/sonar"}, {"cloud": True}, {}])
def test_every_edition_works_with_only_get_requests(start_server, server_options):
    with FakeSonarQubeWithReadApi(**server_options) as server:
        settings = server.get_settings(add_sample_project(server))
        settings["SONAR_URL"] = settings.pop("SONARQUBE_URL").removeprefix("http://") + "/"
        client = start_server("sonar", settings)
        assert client.call_tool("listProjects")["total"] == 1
        assert client.call_tool("listIssues")["total"] == 6
        assert client.call_tool("getRule", ruleKey="python:S1481")["name"] == "Unused variables"
        project = client.call_tool("getProject", pullRequest="7")
        assert [condition["metricKey"] for condition in project["qualityGate"]["failedConditions"]] == ["new_coverage"]
        metrics = {"ncloc": 120, "technicalDebtMinutes": 35, "coverage": 71.5, "newCoverage": 50.0, "newBugs": 1}
        assert project["metrics"] == metrics
        if "version" in server_options:
            assert "10.2" in client.call_expecting_error("listIssues", impactSoftwareQualities="RELIABILITY")
        else:
            assert client.call_tool("listIssues", impactSoftwareQualities="RELIABILITY")["total"] == 1
        assert {method for method, *_ in server.requests} == {"GET"}


def test_file_tools_return_source_measures_coverage_and_duplications(client):
    file_arguments = {"path": "src\\cart.py"}
    assert client.call_tool("getRawSource", **file_arguments)["code"] == CART_SOURCE
    source_range = client.call_tool("getRawSource", **file_arguments, startLine=3, endLine=99)
    assert (source_range["code"], source_range["endLine"], source_range["totalLines"]) == (
        "    return sum(items)\r\n",
        3,
        3,
    )
    assert "src/gone.py" in client.call_expecting_error("getRawSource", path="src/gone.py")
    assert client.call_tool("getMeasures", **file_arguments, metricKeys="ncloc")["measures"] == {"ncloc": "3"}
    assert [item["key"] for item in client.call_tool("listMetrics", query="size")["items"]] == ["ncloc"]
    for tool in ("listFilesByCoverage", "listDuplicatedFiles"):
        assert [item["path"] for item in client.call_tool(tool)["items"]] == ["web/page.py", "src/cart.py"]
        assert client.call_tool(tool, componentPathPrefix="src")["total"] == 1
    coverage = client.call_tool("getFileCoverage", **file_arguments)
    assert (coverage["uncoveredLines"], coverage["partlyCoveredLines"]) == ([2], [1])
    (blocks,) = client.call_tool("getDuplications", **file_arguments)["duplications"]
    assert [(item["path"], item["endLine"]) for item in blocks] == [("src/cart.py", 3), ("web/page.py", 13)]


def test_tool_groups_can_be_disabled(start_server, sonarqube):
    extra_groups = ("IMPACT", "SOURCE", "MEASURE", "COVERAGE", "DUPLICATION", "QUEUE")
    client = start_server(
        "sonar", sonarqube.get_settings(sonarqube.key) | {f"SONAR_MCP_TOOLS_{group}": "false" for group in extra_groups}
    )
    tools = client.list_tools()
    assert tools.keys() == COMPATIBLE_TOOLS.keys()
    assert tools["listIssues"].input_schema["properties"].keys() == set(COMPATIBLE_TOOLS["listIssues"].split())
    assert "is disabled" in client.call_expecting_error("listIssues", impactSeverities="HIGH")

    client = start_server("sonar", {f"SONAR_MCP_TOOLS_{group}": "False" for group in ("ISSUE", "PROJECT", "HOTSPOT")})
    assert list(client.list_tools()) == ["getRule"]
    assert "has no listIssues" in client.call_expecting_error("listIssues")
    assert len(client.send_request("list_prompts").prompts) == 5


def test_the_log_rotates_deletes_expired_files_and_contains_no_token(start_server, sonarqube, tmp_path):
    log_directory = tmp_path / "data/logs"
    log_directory.mkdir(parents=True)
    (log_directory / "sonar-mcp-server.log").write_bytes(b"x" * 10 * 1024 * 1024)
    expired_log = log_directory / "sonar-mcp-server.log.7"
    expired_log.touch()
    os.utime(expired_log, (0, time.time() - 31 * 24 * 3600))
    start_server("sonar", sonarqube.get_settings()).call_expecting_error("getRule", ruleKey="nope")
    assert sorted(path.name for path in log_directory.iterdir()) == ["sonar-mcp-server.log", "sonar-mcp-server.log.1"]
    log_text = (log_directory / "sonar-mcp-server.log").read_text()
    assert "getRule returned an error" in log_text and sonarqube.token not in log_text


def test_prompts_keep_their_arguments_in_order(client):
    signatures = {
        prompt.name: " ".join(argument.name + "*" * argument.required for argument in prompt.arguments)
        for prompt in client.send_request("list_prompts").prompts
    }
    assert signatures == {
        "analyze-path": f"projectKey path {REF_ARGUMENTS}",
        "fix-path": f"path* projectKey severities {REF_ARGUMENTS}",
        "fix-file": f"filePath* projectKey {REF_ARGUMENTS}",
        "investigate-issue": f"issueKey* {REF_ARGUMENTS}",
        "review-pull-request": "pullRequest* projectKey",
    }


def test_a_prompt_escapes_its_arguments_and_asks_for_the_branch(client):
    def get_prompt_text(prompt_name, **arguments):
        return client.send_request("get_prompt", prompt_name, arguments).messages[0].content.text

    prompt_text = get_prompt_text("fix-file", filePath='a"\n# {{ 7 * 7 }}.py')
    assert '{"componentPathPrefix": "a\\"\\n# {{ 7 * 7 }}.py"' in prompt_text and "local git branch" in prompt_text
    assert "local git branch" not in get_prompt_text("fix-file", filePath="a.py", branch="develop")
    with pytest.raises(MCPError, match="filePath is required"):
        get_prompt_text("fix-file")
