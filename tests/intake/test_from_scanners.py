import json
import subprocess
import sys

import pytest

from orchestrator.domain.issues import hash_line
from orchestrator.errors import UsageError
from orchestrator.intake.importer import import_from_file, import_from_scan
from tests.support.harness import generate_module

DUPLICATE_IMPORT_SOURCE = "def f():\n    import os\n\n\ndef g():\n    import os\n"


def import_scan(harness):
    [issue_import] = import_from_scan(harness.open_workspace(), [])
    return issue_import


def create_ruff_report(harness):
    report_path = harness.directory / "ruff.sarif"
    options = ["check", "--no-cache", "--select", "F", "--output-format", "sarif", "--output-file", report_path]
    subprocess.run([sys.executable, "-m", "ruff", *options], cwd=harness.repository)
    return report_path


def import_report(harness, path):
    [issue_import] = import_from_file(harness.open_workspace(), [], path, print)
    return issue_import


def test_ruff_findings_keep_their_keys_when_code_moves_and_close_when_it_is_deleted(create_harness):
    harness = create_harness(
        {"한 글/a.py": DUPLICATE_IMPORT_SOURCE, "b.py": "import os\n", "c.py": "import sys\n"}, SCAN_COMMAND=None
    )
    harness.run_sonar("intake", "--scan")
    issues_before = harness.get_issues()
    assert sorted(issue.path for issue in issues_before.values()) == ["b.py", "c.py", "한 글/a.py", "한 글/a.py"]
    harness.commit_files(
        {"한 글/a.py": f"# A note.\r\n{DUPLICATE_IMPORT_SOURCE}", "b.py": "", "c.py": "import sys\ndef ("}
    )

    assert "could not read 1 file" in harness.run_sonar("intake", "--scan").stderr

    issues_after = harness.get_issues()
    assert issues_after.keys() == issues_before.keys()
    assert sorted((issue.path, issue.line, issue.state) for issue in issues_after.values()) == [
        ("b.py", 1, "CLOSED"),
        ("c.py", 1, "WAITING"),
        ("한 글/a.py", 3, "WAITING"),
        ("한 글/a.py", 7, "WAITING"),
    ]


def test_scan_reads_the_base_and_ignores_uncommitted_edits(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.write_files({"a.py": generate_module(3)})
    issue_import = import_scan(harness)
    assert [issue.line_hash for issue in issue_import.issues] == [hash_line(b'V1 = "smell"')]
    assert (issue_import.source, issue_import.is_base_scan, issue_import.is_complete) == ("sarif:nose", True, True)


def test_missing_scanner_error_names_the_setting(create_harness):
    with pytest.raises(UsageError, match="Set SCAN_COMMAND"):
        import_scan(create_harness({"pom.xml": ""}, SCAN_COMMAND=None))


def test_saved_report_yields_the_same_issues_and_rules_as_a_scan(create_harness):
    harness = create_harness({"a.py": DUPLICATE_IMPORT_SOURCE}, SCAN_COMMAND=None)
    issue_import = import_report(harness, create_ruff_report(harness))
    assert issue_import.issues == import_scan(harness).issues
    [rule] = issue_import.rules
    assert (rule.key, rule.name) == ("F401", "unused-import")
    assert "Why is this bad?" in rule.text


def test_reimported_report_refers_to_the_same_lines(create_harness):
    harness = create_harness({"a.py": DUPLICATE_IMPORT_SOURCE})
    report_path = create_ruff_report(harness)
    first_import = import_report(harness, report_path)
    harness.commit_files({"a.py": f"x = 1\n{DUPLICATE_IMPORT_SOURCE}"})
    assert import_report(harness, report_path) == first_import


def test_local_report_refers_to_the_checkout_head_when_it_is_behind_the_base(create_harness):
    harness = create_harness({"a.py": "import os\n"}, REPO_BRANCH="main")
    harness.commit_files({"a.py": "x = 1\nimport os\n"})
    harness.run_git("switch", "--quiet", "--detach", "HEAD~")
    assert [issue.line_hash for issue in import_report(harness, create_ruff_report(harness)).issues] == [
        hash_line(b"import os")
    ]


def test_report_from_another_machine_uses_its_revision_and_omits_suppressed_findings(create_harness):
    harness = create_harness({"src/a.py": "import os\nimport sys\n"})
    report_path = create_ruff_report(harness)
    sarif_log = json.loads(report_path.read_text().replace(harness.repository.as_uri(), "file:///C:/agent/_work/1/s"))
    sarif_log["runs"][0]["versionControlProvenance"] = [{"revisionId": harness.run_git("rev-parse", "HEAD").strip()}]
    sarif_log["runs"][0]["results"][1]["suppressions"] = [{"kind": "inSource"}]
    report_path.write_text(json.dumps(sarif_log), encoding="utf-16")
    harness.commit_files({"src/a.py": "x = 1\nimport os\nimport sys\n"})

    [issue] = import_report(harness, report_path).issues

    assert (issue.path, issue.line_hash) == ("src/a.py", hash_line(b"import os"))


def test_partial_report_closes_issues_only_after_a_code_change_or_with_unfiltered(create_harness):
    harness = create_harness({f"{directory}/a.py": "import os\nimport sys\n" for directory in "abcde"})
    report_path = create_ruff_report(harness)
    harness.run_sonar("intake", "--file", report_path)
    sarif_log = json.loads(report_path.read_text())

    def import_partial_report(directories, *options):
        """Import the findings in `directories`, and return the directories that then have a CLOSED issue."""
        paths = [f"/{directory}/a.py" for directory in directories]
        results = [result for result in sarif_log["runs"][0]["results"] if any(path in str(result) for path in paths)]
        report_path.write_text(json.dumps({"runs": [sarif_log["runs"][0] | {"results": results}]}))
        harness.run_sonar("intake", "--file", report_path, *options)
        return {issue.path[0] for issue in harness.get_issues().values() if issue.state == "CLOSED"}

    assert import_partial_report("ab") == set()
    assert import_partial_report("ab", "--unfiltered") == set("cde")
    assert import_partial_report("") == set("cde")
    harness.commit_files({f"{directory}/a.py": "" for directory in "ab"})
    assert import_partial_report("") == set("abcde")


def test_report_on_part_of_a_directory_leaves_the_other_issues_open(create_harness):
    harness = create_harness({f"src/f{number}.py": "import os\nimport sys\n" for number in range(10)})
    report_path = create_ruff_report(harness)
    harness.run_sonar("intake", "--file", report_path)
    sarif_log = json.loads(report_path.read_text())
    del sarif_log["runs"][0]["results"][14:]
    report_path.write_text(json.dumps(sarif_log))

    assert "--unfiltered" in harness.run_sonar("intake", "--file", report_path).stderr
    assert set(harness.get_states().values()) == {"WAITING"}
