import json

import pytest

from orchestrator.sarif import SCAN_ERROR

pytestmark = [pytest.mark.sonarqube, pytest.mark.timeout(1800)]


def test_real_scanner_uses_the_rules_of_the_original_project_and_reports_parse_errors(
    create_scanner_harness,
    real_sonarqube,
):
    server = real_sonarqube
    files = {
        "a.py": "# TODO\n",
        "b.py": "def f():\n    spare = 1\n",
        "gen/c.py": "# TODO\n",
        "d e.py": "# TODO\n",
        "legacy/f.py": "# TODO\n",
    }
    harness = create_scanner_harness(files, **server.get_settings("python"), RESCAN_PROJECT_KEY="python-rescan")
    server.call_api("POST", "projects/create", project="python", name="python")
    profile = server.call_api("POST", "qualityprofiles/create", language="py", name="Only tasks")["profile"]
    server.call_api("POST", "qualityprofiles/activate_rule", key=profile["key"], rule="python:S1135")
    server.call_api("POST", "qualityprofiles/add_project", project="python", language="py", qualityProfile="Only tasks")
    server.call_api("POST", "settings/set", component="python", key="sonar.exclusions", values=["gen/**", "x/**"])
    criterion = json.dumps({"ruleKey": "python:S1135", "resourceKey": "legacy/**"})
    server.call_api(
        "POST", "settings/set", component="python", key="sonar.issue.ignore.multicriteria", fieldValues=criterion
    )
    server.scan_directory(harness.worktree.root, "python")

    assert harness.list_findings() == [("python:S1135", "a.py"), ("python:S1135", "d e.py")]
    (harness.worktree.root / "a.py").write_text("done = True\n")
    (harness.worktree.root / "d e.py").write_text("# TODO\ndef (")
    (harness.worktree.root / "new.py").write_text("def (")
    assert harness.list_findings() == [(SCAN_ERROR, "d e.py"), (SCAN_ERROR, "new.py")]
    assert server.call_api("GET", "issues/search", componentKeys="python", resolved=False)["total"] == 2
