import json

import pytest

from orchestrator.domain.issues import hash_line
from tests.support.harness import generate_module
from tests.support.sonar_scanner import FakeScanningSonarQube, install_scanner
from tests.support.sonarqube import FakeSonarQube

FIX_TODO_SCRIPT = """
    def develop(request):
        for issue in request["issues"]:
            edit_line(issue, "# TODO", "# Done")
        return {"summary": "Done."}
"""


@pytest.fixture
def server():
    with FakeSonarQube() as server:
        yield server


def test_30000_issues_are_imported_and_a_second_intake_changes_nothing(create_harness, server):
    for number in range(30_000):
        rule = "python:S1" if number < 21_000 else f"python:S{number % 200}"
        server.add_issue("shop", f"src/file_{number % 3000}.py", line=number + 1, rule=rule)
    harness = create_harness({}, **server.get_settings("shop"))

    assert "30,000 new" in harness.run_sonar("intake").stdout
    stored_issues = harness.get_issues()
    assert len(stored_issues) == 30_000
    assert "0 new, 0 closed, 0 reopened" in harness.run_sonar("intake").stdout
    assert harness.get_issues() == stored_issues


def test_intake_adds_new_issues_closes_resolved_issues_and_keeps_claims(create_harness, server):
    claimed_issue, resolved_issue = (
        server.add_issue("shop", "a.py", severity="BLOCKER"),
        server.add_issue("shop", "b.py"),
    )
    harness = create_harness({}, **server.get_settings("shop"))
    harness.run_sonar("intake")
    harness.run_sonar("claim", "1")
    server.close_issue(resolved_issue)
    new_issue = server.add_issue("shop", "c.py")

    harness.run_sonar("intake")

    assert harness.get_states() == {
        claimed_issue["key"]: "CLAIMED",
        resolved_issue["key"]: "CLOSED",
        new_issue["key"]: "WAITING",
    }


def test_incomplete_search_fails_and_closes_nothing(create_harness):
    with FakeSonarQube(cloud=True) as server:
        resolved_issue = server.add_issue("shop", "a.py")
        harness = create_harness({}, **server.get_settings("shop"))
        harness.run_sonar("intake")
        server.close_issue(resolved_issue)
        for line in range(1, 20_008):
            server.add_issue("shop", "bundle.js", line=line)

        assert "7 of 20,007 are missing" in harness.run_sonar("intake", code=1).stderr
    assert harness.get_states() == {resolved_issue["key"]: "WAITING"}


def test_one_invalid_project_key_prevents_all_imports(create_harness, server):
    server.add_issue("shop", "a.py")
    harness = create_harness({}, **server.get_settings())
    assert "Check the project key (biling)" in harness.run_sonar("intake", "shop", "biling", code=2).stderr
    assert harness.get_states() == {}


def test_project_without_an_analysis_is_an_error(create_harness, server):
    server.add_project("shop").branches["main"].analysed_at = None
    assert "no analysis of shop" in create_harness({}, **server.get_settings("shop")).run_sonar("intake", code=1).stderr


def test_each_project_has_its_own_key_branch_and_directory(create_harness, server):
    server.add_issue("shop", "a.py")
    server.add_issue("com.example:billing", "src/b.py", branch="trunk")
    harness = create_harness({"billing/src/b.py": ""}, **server.get_settings("shop"), REPO_BRANCH="main")
    (harness.workspace / "projects").mkdir()
    (harness.workspace / "projects/billing.env").write_text(
        f"SONARQUBE_PROJECT_KEY=com.example:billing\nSONARQUBE_BRANCH=trunk\nREPO_PATH={harness.repository}/billing"
    )

    harness.run_sonar("intake")

    rows = json.loads(harness.run_sonar("list", "--json").stdout)
    assert {(row["project"], row["path"]) for row in rows} == {("shop", "a.py"), ("billing", "billing/src/b.py")}


def test_issue_that_exists_only_on_another_branch_is_fixed_on_that_branch(create_harness, server):
    server.add_project("shop")
    branch_issue = server.add_issue(
        "shop", "new.py", branch="develop", rule="nose:SMELL", hash=hash_line(b'V1 = "smell"')
    )
    harness = create_harness({"old.py": ""}, **server.get_settings("shop"), REPO_BRANCH="develop")
    harness.run_git("switch", "--quiet", "--create", "develop")
    harness.commit_files({"new.py": generate_module(1)})
    harness.run_git("switch", "--quiet", "main")

    harness.run_sonar("intake")
    harness.run_sonar("run", "--all")

    assert harness.get_states() == {branch_issue["key"]: "DONE"}
    harness.run_git("switch", "--quiet", "develop")
    harness.run_git("apply", "--check", stdin=harness.run_sonar("diff", branch_issue["key"]).stdout.encode())


def test_rescan_waits_for_its_own_background_task(create_harness, tmp_path):
    files = {"a.py": "x = 1  # TODO\n"}
    with FakeScanningSonarQube(pending_polls=3) as server:
        server.analyse_files("shop", files)
        server.current_task_ids["shop"] = "earlier-task"
        harness = create_harness(
            files, **server.get_settings("shop"), SCAN_COMMAND=None, RESCAN_PROJECT_KEY="shop-rescan"
        )
        harness.set_agent_script(FIX_TODO_SCRIPT)
        harness.run_sonar("intake")
        harness.run_sonar("run", "--all", env={"PATH": install_scanner(tmp_path / "bin")})

    [issue] = harness.get_issues().values()
    assert (issue.state, issue.rescanned, issue.fix_attempts) == ("DONE", True, 0)
    assert [task["polls"] for task in server.tasks.values()] == [4, 4]


def test_unsafe_keys_and_paths_are_stored_as_text_and_blocked_before_any_agent_runs(create_harness, server):
    message = "=HYPERLINK() <script> $(touch x) \x00\ud800"
    for key, path in (("../../escape", "../outside.py"), ("-rf", "/etc/passwd")):
        server.add_issue("shop", path, key=key, message=message)
    harness = create_harness({"a.py": ""}, **server.get_settings("shop"))

    harness.run_sonar("intake")
    assert "0 new, 0 closed" in harness.run_sonar("intake").stdout
    harness.run_sonar("run", "--all")

    paths_and_states = {key: (issue.path, issue.state) for key, issue in harness.get_issues().items()}
    assert paths_and_states == {"../../escape": ("../outside.py", "BLOCKED"), "-rf": ("/etc/passwd", "BLOCKED")}
    assert harness.get_agent_requests() == []


def test_missing_server_error_suggests_a_scan(create_harness):
    assert "sonar intake --scan" in create_harness({}).run_sonar("intake", code=2).stderr


def test_rule_context_is_imported(create_harness, server):
    key = server.add_issue("shop", "a.py", ruleDescriptionContextKey="django")["key"]
    harness = create_harness({}, **server.get_settings("shop"))
    harness.run_sonar("intake")
    assert harness.get_issues()[key].rule_context == "django"
