"""A scan that did not complete never passes."""

import json

import pytest

from orchestrator.checks.rescan import Scan, ScanComparison
from orchestrator.checks.scanners import ScanFailedError
from orchestrator.errors import ServiceUnavailableError
from orchestrator.pipeline.run import PipelineRun, RunRequest
from orchestrator.sarif import SCAN_ERROR, Finding
from orchestrator.workspace.progress import Progress
from tests.support.harness import SMELL_SCAN, create_issue, generate_module

LOCATIONS = [{"physicalLocation": {"artifactLocation": {"uri": "a.py"}}}]


def build_report(tool_name, finding_count, **run_fields):
    results = [{"ruleId": tool_name, "message": {"text": "No."}, "locations": LOCATIONS}] * finding_count
    return json.dumps({"runs": [{"tool": {"driver": {"name": tool_name}}, "results": results, **run_fields}]})


def build_scanner_script(tool_name, finding_count, exit_code):
    """Returns a fake scanner script that exits with `exit_code`. It prints no report if `finding_count` is None."""
    output = "" if finding_count is None else build_report(tool_name, finding_count)
    return f"echo '{output}'; exit {exit_code}"


def scan_base_and_patch(create_scanner_harness, base_results, patch_results):
    """Scans twice. `base_results` and `patch_results` have a finding count and an exit code for each scanner."""
    harness = create_scanner_harness({"a.py": ""}, SCAN_COMMAND="sh first.sh; sh second.sh")
    scanner = harness.create_scanner()
    for scanner_results in (base_results, patch_results):
        for tool_name, scanner_result in zip(("first", "second"), scanner_results, strict=True):
            (harness.worktree.root / f"{tool_name}.sh").write_text(build_scanner_script(tool_name, *scanner_result))
        findings = scanner.scan(harness.worktree)
    return findings


@pytest.mark.parametrize(
    "patch_results",
    [
        [(None, 2), (1, 0)],
        [(None, 0), (1, 1)],
        [(1, 1), (None, 2)],
        [(0, 2), (1, 0)],
        [(0, 1), (1, 1)],
        [(0, 1), (1, 0)],
        [(1, 0), (0, 1)],
        [(1, 2), (1, 1)],
        [(1, 137), (1, 1)],
    ],
    ids=str,
)
def test_a_scan_fails_if_one_of_two_scanners_does_not_complete(create_scanner_harness, patch_results):
    with pytest.raises(ScanFailedError):
        scan_base_and_patch(create_scanner_harness, [(2, 1), (1, 1)], patch_results)


@pytest.mark.parametrize(
    ("base_results", "patch_results"),
    [
        ([(2, 1), (1, 4)], [(0, 0), (1, 4)]),
        ([(2, 1), (1, 4)], [(0, 0), (0, 0)]),
        ([(0, 0), (1, 0)], [(1, 1), (1, 0)]),
        ([(3, 3), (1, 0)], [(2, 2), (1, 0)]),
    ],
    ids=str,
)
def test_exit_code_that_findings_explain_is_not_a_failure(create_scanner_harness, base_results, patch_results):
    assert len(scan_base_and_patch(create_scanner_harness, base_results, patch_results)) == sum(
        finding_count for finding_count, _ in patch_results
    )


def test_a_scanner_that_fails_inside_a_pipeline_fails_the_scan(create_scanner_harness):
    harness = create_scanner_harness(
        {"empty.sarif": build_report("lint", 0)}, SCAN_COMMAND="sh -c 'exit 2' | cat - empty.sarif"
    )
    with pytest.raises(ScanFailedError, match="exit code 2"):
        harness.list_findings()


@pytest.mark.parametrize(
    "command",
    [
        "cat empty.sarif; sh lint.sh > lint.sarif; cat lint.sarif",
        "{ cat empty.sarif; sh lint.sh; } > all.sarif; cat all.sarif",
        "sh lint.sh; code=$?; cat empty.sarif; exit $code",
        "sh lint.sh > lint.sarif; head -c 20 lint.sarif; tail -c +21 lint.sarif",
    ],
)
def test_an_exit_code_is_not_attributed_to_the_report_of_another_command(create_scanner_harness, command):
    files = {"empty.sarif": build_report("other", 0), "lint.sh": build_scanner_script("lint", 1, 1)}
    assert create_scanner_harness(files, SCAN_COMMAND=command).list_findings() == [("lint", "a.py")]


def test_findings_do_not_explain_the_fatal_exit_code_of_semgrep(create_scanner_harness):
    with pytest.raises(ScanFailedError, match="exit code 2"):
        create_scanner_harness(
            {"scan.sh": build_scanner_script("Semgrep OSS", 1, 2)}, SCAN_COMMAND="sh scan.sh"
        ).list_findings()


def test_a_file_with_a_scan_error_before_and_after_does_not_count_as_rescanned():
    error_finding, target_issue = Finding(SCAN_ERROR, "a.py", None, "Timeout."), create_issue("k1", "a.py")
    scan_before = Scan("lint", [error_finding, Finding("SMELL", "a.py", 1, "A smell.")])
    evidence = ScanComparison(scan_before, Scan("lint", [error_finding]), [target_issue]).build_evidence(
        [target_issue], ()
    )
    assert list(evidence.unseen) == ["k1"]


def create_two_scanner_harness(create_harness, failure_condition, failure_command):
    """Returns a harness whose first scanner runs `failure_command` if the shell test `failure_condition` succeeds."""
    script = f"echo >> $1; count=$(wc -l < $1); if {failure_condition}; then {failure_command}; else {SMELL_SCAN}; fi"
    harness = create_harness(
        {"a.py": generate_module(1), "scan.sh": script, "other.sarif": build_report("other", 1)}, AGENT_SANDBOX="off"
    )
    harness.update_settings(SCAN_COMMAND=f"sh scan.sh {harness.directory}/scan-count; cat other.sarif")
    harness.add_issues(create_issue("k1", "a.py"))
    return harness


FAILED_EXECUTION = {
    "executionSuccessful": False,
    "toolExecutionNotifications": [{"level": "note", "message": {"text": "Scanning."}, "locations": LOCATIONS}],
}


@pytest.mark.parametrize(
    "failure_command",
    ["exit 2", f"echo '{build_report('nose', 0, invocations=[FAILED_EXECUTION])}'"],
    ids=["exit 2", "executionSuccessful"],
)
def test_persistent_rescan_failure_stops_the_run_and_spends_no_attempt(create_harness, failure_command, monkeypatch):
    harness = create_two_scanner_harness(create_harness, "[ $count -gt 1 ]", failure_command)
    monkeypatch.setattr("orchestrator.pipeline.scheduler._RETRY_DELAYS_SECONDS", ())

    with pytest.raises(ServiceUnavailableError):
        PipelineRun(harness.open_workspace(), RunRequest(claim_waiting=True), Progress(print)).process_issues()

    stored_issue = harness.get_issues()["k1"]
    assert (stored_issue.state, stored_issue.fix_attempts) == ("TESTING", 0)


def test_one_transient_failure_of_the_rescan_spends_no_attempt(create_harness):
    harness = create_two_scanner_harness(create_harness, "[ $count -eq 2 ]", "exit 2")
    harness.run_sonar("run", "--all")
    stored_issue = harness.get_issues()["k1"]
    assert (stored_issue.state, stored_issue.fix_attempts, stored_issue.rescanned) == ("DONE", 0, True)


def test_a_patch_that_breaks_the_scanner_is_blocked_and_the_run_ends(create_harness):
    harness = create_two_scanner_harness(create_harness, "! grep -q smell a.py", "exit 2")
    harness.run_sonar("run", "--all", code=None)
    stored_issue = harness.get_issues()["k1"]
    assert stored_issue.state == "BLOCKED"
    assert "fails on the patched code" in stored_issue.reason
