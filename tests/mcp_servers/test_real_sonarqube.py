"""Every SonarQube tool against a real Community Edition, which has no branches or pull requests."""

import pytest

pytestmark = [pytest.mark.sonarqube, pytest.mark.timeout(1800)]

PROJECT = "com.example:served"
CART_PATH = "src/main/shop/cart.py"
CART_SOURCE = """import random


def total(items):
    label = "<장바구니> & more"
    if len(items) < 2:
        return random.random()
    return sum(items)
"""
DUPLICATED_SOURCE = "def report(rows):\n" + "".join(
    f"    print(rows[{index}].total_{index}, rows[{index}].name, {index})\n" for index in range(15)
)
COVERAGE_REPORT = f"""<coverage version="1"><file path="{CART_PATH}">
<lineToCover lineNumber="6" covered="true" branchesToCover="2" coveredBranches="1"/>
<lineToCover lineNumber="7" covered="false"/></file></coverage>"""
FILE_COUNT, ISSUES_PER_FILE = 102, 100


@pytest.fixture(scope="module")
def scanned_server(real_sonarqube, tmp_path_factory):
    directory = tmp_path_factory.mktemp("served")
    files = {
        CART_PATH: CART_SOURCE,
        "web/one.py": DUPLICATED_SOURCE,
        "web/two.py": DUPLICATED_SOURCE,
        "coverage.txt": COVERAGE_REPORT,
    }
    # Upper- and lower-case names, because the server sorts them differently from Python.
    files |= {f"old/{'aB'[index % 2]}{index}.py": "# TODO soon\n" * ISSUES_PER_FILE for index in range(FILE_COUNT)}
    files["secrets/keys.py"] = "import random\n" + "random.random()\n" * 3
    for relative_path, content in files.items():
        (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
        (directory / relative_path).write_text(content, encoding="utf-8")
    for project_version in (1, 2):  # the second analysis has a new-code period
        options = ("-Dsonar.coverageReportPaths=coverage.txt", "-Dsonar.sourceEncoding=UTF-8")
        real_sonarqube.scan_directory(directory, PROJECT, *options, f"-Dsonar.projectVersion={project_version}")
    return real_sonarqube


@pytest.fixture
def client(start_server, scanned_server):
    return start_server("sonar", scanned_server.get_settings(PROJECT))


def test_project_tools_return_metrics_branches_and_components(client):
    assert [item["key"] for item in client.call_tool("listProjects", query="served")["items"]] == [PROJECT]
    project = client.call_tool("getProject")
    assert (project["projectKey"], project["version"], project["qualityGate"]["status"]) == (PROJECT, "2", "OK")
    assert project["metrics"]["codeSmells"] > 10_000 and project["metrics"]["newBugs"] == 0
    (main_branch,) = client.call_tool("listProjectBranches")["branches"]
    assert main_branch["isMain"] and client.call_tool("getProject", branch=main_branch["name"]) == project
    assert client.call_tool("listProjectPullRequests")["pullRequests"] == []
    assert [item["path"] for item in client.call_tool("listComponents", query="shop", qualifiers="DIR")["items"]] == [
        "src/main/shop"
    ]
    assert (
        client.call_tool("listComponents", offset=3, limit=4)["items"]
        == client.call_tool("listComponents")["items"][3:7]
    )
    assert "nope" in client.call_expecting_error(
        "listIssues", projectKey="nope"
    ) and "nope" in client.call_expecting_error("listIssues", branch="nope")


def test_issue_tools_return_changelog_snippets_and_rule(client, scanned_server):
    (issue,) = client.call_tool("listIssues", componentPathPrefix="src/main")["items"]
    assert (issue["componentPath"], issue["line"], issue["rule"]) == (CART_PATH, 5, "python:S1481")
    scanned_server.call_api("POST", "issues/assign", issue=issue["key"], assignee="admin")
    details = client.call_tool("getIssue", issueKey=issue["key"])
    assert details["issue"]["hash"] and details["changelog"][0]["diffs"][0]["field"] == "assignee"
    (snippet,) = client.call_tool("getIssueSnippets", issueKey=issue["key"])["snippets"]
    assert snippet["componentPath"] == CART_PATH
    assert [line["code"] for line in snippet["lines"]][:8] == CART_SOURCE.splitlines()
    assert client.call_tool("getRule", ruleKey=issue["rule"])["descriptionSections"]
    for tool, key in {
        "getIssue": "issueKey",
        "getIssueSnippets": "issueKey",
        "getRule": "ruleKey",
        "getHotspot": "hotspotKey",
    }.items():
        assert "not found" in client.call_expecting_error(tool, **{key: "python:nope"})


def test_paging_returns_each_issue_once_and_the_counts_agree(client):
    total = FILE_COUNT * ISSUES_PER_FILE + 1
    pages = [client.call_tool("listIssues", offset=offset, limit=487) for offset in range(0, total, 487)]
    keys = [item["key"] for page in pages for item in page["items"]]
    assert (len(keys), len(set(keys)), {page["total"] for page in pages}) == (total, total, {total})
    assert client.call_tool("listIssues", componentPathPrefix="old", limit=0)["total"] == total - 1
    assert client.call_tool("listIssues", impactSoftwareQualities="SECURITY", issueStatuses="OPEN")["total"] == 0
    summary, breakdown = client.call_tool("getProjectIssuesSummary"), client.call_tool("getProjectIssuesBreakdown")
    assert (summary["total"], summary["byRule"]) == (breakdown["total"], breakdown["byRule"])
    assert summary["byTag"] and breakdown["byModule"][0] == {"value": "old", "count": total - 1}


def test_hotspot_tools_filter_by_status_and_return_details(client, scanned_server):
    reviewed_key = client.call_tool("listHotspots", componentPathPrefix="secrets")["items"][0]["key"]
    scanned_server.call_api(
        "POST", "hotspots/change_status", hotspot=reviewed_key, status="REVIEWED", resolution="SAFE"
    )
    assert (
        client.call_tool("listHotspots")["total"],
        client.call_tool("listHotspots", status="REVIEWED")["total"],
    ) == (3, 1)
    (hotspot,) = client.call_tool("listHotspots", componentPathPrefix=CART_PATH)["items"]
    details = client.call_tool("getHotspot", hotspotKey=hotspot["key"])
    assert (details["hotspot"]["componentPath"], details["textRange"]["startLine"]) == (CART_PATH, 7)
    assert details["rule"]["riskDescription"] and details["rule"]["fixRecommendations"]


def test_file_tools_return_source_measures_coverage_and_duplications(client):
    assert client.call_tool("getRawSource", path=CART_PATH)["code"].rstrip() == CART_SOURCE.rstrip()
    assert client.call_tool("getMeasures", path=CART_PATH)["measures"]["ncloc"] == "6"
    assert "coverage" in [item["key"] for item in client.call_tool("listMetrics", query="cover")["items"]]
    assert [item["path"] for item in client.call_tool("listFilesByCoverage", componentPathPrefix="src")["items"]] == [
        CART_PATH
    ]
    coverage = client.call_tool("getFileCoverage", path=CART_PATH)
    assert (coverage["uncoveredLines"], coverage["partlyCoveredLines"]) == ([7], [6])
    duplicate_paths = ["web/one.py", "web/two.py"]
    assert [item["path"] for item in client.call_tool("listDuplicatedFiles")["items"]] == duplicate_paths
    assert [
        item["path"] for item in client.call_tool("getDuplications", path=duplicate_paths[0])["duplications"][0]
    ] == duplicate_paths
