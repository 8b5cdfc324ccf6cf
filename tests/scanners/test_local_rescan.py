"""The local re-scan with a fake server and a fake scanner. `test_real_local_rescan.py` has the real ones."""

import pytest

from orchestrator.checks.scanners import ScanFailedError
from orchestrator.sarif import SCAN_ERROR
from orchestrator.verification.scan_runner import ScanRunner
from orchestrator.workspace.progress import Progress
from orchestrator.workspace.project import Project
from tests.support.local_scanner import LOCAL_SCANNER, FakeLocalRescanSonarQube
from tests.support.sonar_scanner import RULE, install_scanner
from tests.support.sonarqube import SonarQubeResponse

FILES = {"a.py": "x = 1  # TODO a\n", "b.py": "y = 1  # TODO b\nz = 1  # TODO c\n", "c.py": "run()  # GLOBAL\n"}
AGENT_SCRIPT = """
    def develop(request):
        for issue in request["issues"]:
            edit_line(issue, "  # TODO", "  # Done")
        if any(issue["path"] == "b.py" for issue in request["issues"]):
            write_file("b.py", read_file("b.py").replace("TODO c", "TODO later"))
        return {"summary": "Completed."}
"""


@pytest.fixture
def server():
    with FakeLocalRescanSonarQube() as fake_server:
        fake_server.analyse_files("shop", FILES)
        yield fake_server


@pytest.fixture
def harness(create_harness, server, tmp_path, monkeypatch):
    harness = create_harness(FILES, **server.get_settings("shop"), SCAN_COMMAND=None, SCANNER_ARGS="-Dsonar.sources=.")
    harness.env["PATH"] = install_scanner(tmp_path / "bin", LOCAL_SCANNER)
    for name in ("PATH", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, harness.env[name])
    return harness


def create_scan_runner(harness):
    project = Project(harness.open_workspace(), "shop")
    return project, ScanRunner(project, project.base_commit, Progress(print), lambda _usage: None)


def list_scan_scopes(harness):
    [log_path] = harness.directory.glob("cache/**/scans.log")
    return log_path.read_text().splitlines()


def test_run_rescans_changed_files_and_apply_predicts_the_gate(harness, server):
    server.add_issue("shop", "a.py", line=1, rule="python:S9999", key="server-only")
    harness.set_agent_script(AGENT_SCRIPT)
    harness.run_sonar("intake")
    keys = [key for key, issue in harness.get_issues().items() if issue.line == 1]

    output = harness.run_sonar("run", *keys).stdout

    issues = [harness.get_issues()[key] for key in keys]
    assert {(issue.rule, issue.state, issue.rescanned) for issue in issues} == {
        (RULE, "DONE", True),
        ("python:S9999", "DONE", False),
    }
    disagreement = "does not report 1 of the server's 4 open issues (most often python:S9999)"
    assert disagreement in output and disagreement in harness.read_report("server-only", 8)
    assert "SonarQube would report as new: python:S1135 at b.py:2: TODO later" in harness.read_report(keys[0], 8)
    assert list_scan_scopes(harness) == ["all", "a.py,b.py"]
    assert {method for method, _, _ in server.requests} == {"GET"}
    harness.run_sonar("approve", *keys)
    assert (
        'Quality gate "Sonar way": predicted to fail: new_violations is 1 (maximum 0).\n'
        "SonarQube would report 1 new issue:\n  python:S1135 at b.py:2: TODO later\n"
    ) in harness.run_sonar("apply").stdout


def test_partial_scan_never_hides_a_finding(harness):
    project, scan_runner = create_scan_runner(harness)
    base_commit = project.base_commit

    def list_findings(files):
        harness.run_git("reset", "--hard", base_commit)
        harness.commit_files(files)
        commit = project.clone.fetch_ref(str(harness.repository), "HEAD")
        return sorted((finding.path, finding.rule) for finding in scan_runner.list_findings(commit))

    other_findings = [("b.py", RULE), ("b.py", RULE), ("c.py", "pythonsecurity:S2076")]
    assert list_findings({"a.py": "# TODO UNPARSED\n"}) == [("a.py", SCAN_ERROR), *other_findings]
    assert list_findings({"c.py": "run(1)  # GLOBAL\n"}) == [("a.py", RULE), *other_findings]
    with pytest.raises(ScanFailedError, match="The analyzer crashed"):
        list_findings({"a.py": "CRASH\n"})
    scan_runner.list_findings(base_commit)  # after a failure, this tests the scanner
    assert list_scan_scopes(harness) == ["all", "a.py", "c.py", "all", "a.py", "all"]


def test_analysis_of_the_base_is_reused_until_the_rules_change(harness, server):
    for rules_date, expected_scan_count in (("2026-01-01", 1), ("2026-01-01", 1), ("2026-02-02", 2)):
        server.rules_updated_at = f"{rules_date}T00:00:00+0000"
        assert create_scan_runner(harness)[1].local_scanner.calibration.reproduced_count == 3
        assert len(list_scan_scopes(harness)) == expected_scan_count


def test_unavailable_local_rescan_has_a_reason(harness, server, monkeypatch):
    def refuse_rules(path, params):
        if path.endswith("active_rules"):
            raise SonarQubeResponse(403, "Insufficient privileges")

    def get_error_message():
        _, scan_runner = create_scan_runner(harness)
        assert scan_runner.local_scanner is None
        return scan_runner.describe_limitation()

    server.analyse_files("shop", {"other.py": "# TODO\n"})
    assert "does not report 1 of the server's 1 open issues" in get_error_message()
    server.before_request = refuse_rules
    assert "active_rules with 403: Insufficient privileges" in get_error_message()
    harness.update_settings(SONARQUBE_ORGANIZATION="example")
    assert "SonarQube Cloud is not supported" in get_error_message()
    monkeypatch.setenv("PATH", harness.env["PATH"].partition(":")[2])
    assert "needs sonar-scanner on PATH" in get_error_message()


def test_doctor_tries_the_local_rescan_unless_it_is_off(harness):
    assert "issues of the server reproduced: 3" in harness.run_sonar("doctor", "scanner").stdout
    assert "Unset LOCAL_RESCAN" in harness.run_sonar("doctor", "scanner", env={"LOCAL_RESCAN": "false"}).stdout
    assert list_scan_scopes(harness) == ["all"]
