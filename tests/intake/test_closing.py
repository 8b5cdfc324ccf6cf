"""An issue is CLOSED only with proof that it is resolved, and a scanned issue keeps its key and its decisions."""

import hashlib
import json

import pytest

from orchestrator.domain.issues import ReasonCode, State, hash_line
from orchestrator.store import key_value
from orchestrator.store.transitions import transition_issues
from tests.support.harness import SMELL_SCAN, generate_module


def write_export(harness, line_numbers, **fields_by_key):
    """Write a complete `api/issues/search` response with an issue on each of `lines` of `generate_module`."""
    issues = [
        {
            "key": f"k{line_number}",
            "rule": "python:S1",
            "project": "shop",
            "component": "shop:a.py",
            "line": line_number,
        }
        | {"hash": hash_line(f'V{line_number} = "smell"'.encode())}
        | fields_by_key.get(f"k{line_number}", {})
        for line_number in line_numbers
    ]
    path = harness.directory / "export.json"
    path.write_text(json.dumps({"paging": {"total": len(issues)}, "issues": issues}))
    return path


def build_sarif_run(paths, automation_id=None):
    locations = [{"artifactLocation": {"uri": path}, "region": {"startLine": 1}} for path in paths]
    results = [
        {"ruleId": "A", "message": {"text": "A."}, "locations": [{"physicalLocation": location}]}
        for location in locations
    ]
    details = {"automationDetails": {"id": automation_id}} if automation_id else {}
    return {"tool": {"driver": {"name": "detekt", "rules": [{"id": "A"}]}}, "results": results, **details}


def import_runs(harness, *runs, options=("--unfiltered",)):
    path = harness.directory / "report.sarif"
    path.write_text(json.dumps({"runs": runs}))
    return harness.run_sonar("intake", "--file", path, *options)


def get_closed_keys(harness):
    return {key for key, state in harness.get_states().items() if state == "CLOSED"}


def get_states_by_path(harness):
    return sorted((issue.path, issue.state) for issue in harness.get_issues().values())


def block_issue(harness, key, reason_code):
    with harness.open_workspace().database.begin_transaction() as connection:
        claimed_issues = transition_issues(
            connection, [harness.get_issues()[key]], State.CLAIMED, actor="A", assignee="A"
        )
        transition_issues(
            connection, claimed_issues, State.BLOCKED, actor="A", reason="The reason.", reason_code=reason_code
        )


def test_filtered_export_closes_only_issues_whose_code_has_changed(create_harness):
    harness = create_harness({"a.py": generate_module(40)})
    harness.run_sonar("intake", "--file", write_export(harness, range(1, 41)))
    filtered_export = write_export(harness, range(1, 21))

    assert "--unfiltered" in harness.run_sonar("intake", "--file", filtered_export).stderr
    assert get_closed_keys(harness) == set()

    harness.commit_files({"a.py": "import os\n" + generate_module(40).replace('V30 = "smell"', "V30 = 0")})
    harness.run_sonar("intake", "--file", filtered_export)
    assert get_closed_keys(harness) == {"k30"}

    harness.run_sonar("intake", "--file", filtered_export, "--unfiltered")
    assert get_closed_keys(harness) == {f"k{line}" for line in range(21, 41)}


def test_resolution_closes_an_issue_but_a_rename_or_unknown_line_hash_does_not(create_harness):
    harness = create_harness({"a.py": generate_module(5)})
    harness.run_sonar("intake", "--file", write_export(harness, range(1, 6), k3={"hash": "f" * 32}, k4={"hash": None}))
    harness.commit_files({"a.py": None, "b.py": generate_module(5)})

    harness.run_sonar("intake", "--file", write_export(harness, [1, 5], k5={"resolution": "WONTFIX"}))

    assert get_closed_keys(harness) == {"k5"}


@pytest.mark.parametrize("settings", [{}, {"REPO_PATH": None}], ids=["another repository", "no repository"])
def test_export_closes_nothing_without_the_repository(create_harness, settings):
    harness = create_harness({"other.py": ""}, **settings)
    harness.run_sonar("intake", "--file", write_export(harness, [1, 2]))
    harness.run_sonar("intake", "--file", write_export(harness, [1]))
    assert harness.get_states() == {"k1": "WAITING", "k2": "WAITING"}


@pytest.mark.parametrize("scan_command", ["cat empty.sarif; exit 2", f"sh crash.sh; {SMELL_SCAN} | sed s/nose/other/"])
def test_failed_scanner_with_an_empty_report_is_an_error_and_changes_nothing(create_harness, scan_command):
    empty_report = json.dumps({"runs": [{"tool": {"driver": {"name": "nose"}}, "results": []}]})
    harness = create_harness(
        {"a.py": generate_module(2), "empty.sarif": empty_report, "crash.sh": "cat empty.sarif; exit 2"}
    )
    harness.run_sonar("intake", "--scan")
    expected_issues = harness.get_issues()
    harness.update_settings(SCAN_COMMAND=scan_command)

    assert "exit code 2" in harness.run_sonar("intake", "--scan", code=1).stderr
    assert harness.get_issues() == expected_issues


@pytest.mark.parametrize("automation_id_suffix", ["", "/", "/2026-01-09"])
def test_reports_with_different_automation_ids_close_only_their_own_issues(create_harness, automation_id_suffix):
    harness = create_harness({"app.kt": "a\n", "lib.kt": "b\n"})
    import_runs(harness, build_sarif_run(["app.kt"], f"detekt/app{automation_id_suffix}"))
    import_runs(harness, build_sarif_run(["lib.kt"], f"detekt/lib{automation_id_suffix}"))
    assert get_states_by_path(harness) == [("app.kt", "WAITING"), ("lib.kt", "WAITING")]

    import_runs(harness, build_sarif_run([], f"detekt/lib{automation_id_suffix.replace('09', '10')}"))
    assert get_states_by_path(harness) == [("app.kt", "WAITING"), ("lib.kt", "CLOSED")]


def test_issues_stored_without_a_category_keep_their_keys_and_stay_open(create_harness):
    harness = create_harness({"app.kt": "a\n", "lib.kt": "b\n"})
    import_runs(harness, build_sarif_run(["app.kt", "lib.kt"]))
    expected_states = harness.get_states()

    import_runs(harness, build_sarif_run(["app.kt"], "detekt/app/"))
    assert harness.get_states() == expected_states

    import_runs(harness, build_sarif_run([], "detekt/app/"))
    assert get_states_by_path(harness) == [("app.kt", "CLOSED"), ("lib.kt", "WAITING")]


def test_report_imported_by_the_previous_release_refers_to_the_same_commit(create_harness):
    harness = create_harness({"a.kt": "a\n"})
    released_format = (
        "[Run(tool='detekt', findings=[Finding(rule='A', path='a.kt', line=1, message='A.', severity='MAJOR', "
        "type='CODE_SMELL', suppressed=False)], rules=(Rule(key='A', name='A', text='', url=None),), "
        "succeeded=True, is_local=False, revision=None)]"
    )
    storage_key = f"sarif:shop:{hashlib.sha256(released_format.encode()).hexdigest()}"
    with harness.open_workspace().database.begin_transaction() as connection:
        key_value.set_value(connection, storage_key, harness.run_git("rev-parse", "HEAD").strip())
    harness.commit_files({"a.kt": "import b\na\n"})

    import_runs(harness, build_sarif_run(["a.kt"], "detekt/app/"))

    assert [issue.line_hash for issue in harness.get_issues().values()] == [hash_line(b"a")]


def test_rejection_follows_a_renamed_file_and_a_new_file_at_the_old_path_gets_a_new_issue(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.run_sonar("intake", "--scan")
    [key] = harness.get_issues()
    block_issue(harness, key, ReasonCode.REJECTED)
    harness.commit_files({"a.py": None, "b.py": generate_module(1)})

    assert "0 new, 0 closed" in harness.run_sonar("intake", "--scan").stdout
    harness.commit_files({"a.py": generate_module(1)})
    assert "1 new, 0 closed" in harness.run_sonar("intake", "--scan").stdout
    assert "0 new, 0 closed" in harness.run_sonar("intake", "--scan").stdout

    assert get_states_by_path(harness) == [("a.py", "WAITING"), ("b.py", "BLOCKED")]
    assert harness.get_issues()[key].reason == "The reason."


def test_an_issue_blocked_for_a_missing_file_is_reopened_at_its_new_path(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.run_sonar("intake", "--scan")
    [key] = harness.get_issues()
    block_issue(harness, key, ReasonCode.FILE_MISSING)
    harness.commit_files({"a.py": None, "b.py": generate_module(1)})

    harness.run_sonar("intake", "--scan")

    assert get_states_by_path(harness) == [("b.py", "WAITING")]


def test_report_from_before_a_rename_adds_no_duplicate(create_harness):
    harness = create_harness({"a.kt": "a\n"})
    import_runs(harness, build_sarif_run(["a.kt"]))
    harness.commit_files({"a.kt": None, "b.kt": "a\n"})

    import_runs(harness, build_sarif_run(["a.kt"]))

    assert get_states_by_path(harness) == [("b.kt", "WAITING")]


def test_scan_restores_the_approved_patch_of_a_reverted_fix(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    for arguments in (["intake", "--scan"], ["run", "--all"], ["approve", "--all"], ["apply", "--commit"], ["sync"]):
        harness.run_sonar(*arguments)
    assert get_states_by_path(harness) == [("a.py", "MERGED")]
    harness.run_git("revert", "--no-edit", "HEAD")

    harness.run_sonar("intake", "--scan")

    assert get_states_by_path(harness) == [("a.py", "APPROVED")]
