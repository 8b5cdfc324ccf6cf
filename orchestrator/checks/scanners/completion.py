"""Decides whether every scanner in a scan command completed. A non-zero exit code alone may just mean findings."""

import re
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.process import ProcessResult
from orchestrator.sarif import SCAN_ERROR, SarifRun

# In `a; b` and `a | b` the shell discards the exit code of `a`. The traps mark in stdout where each command's output
# starts and which commands fail. They write to a duplicate descriptor, so that a redirected block gets no markers.
_PROLOGUE = (
    r"""set -o pipefail; exec 19>&1; trap 'printf "\0[a command exited with $?]\n" >&19' ERR; """
    r"""trap 'printf "\0" >&19' DEBUG; """
)
_MARKER = re.compile(r"\0(?:\0?\[a command exited with (\d+)\]\n)?")  # the DEBUG trap also fires in the ERR trap
_SIGPIPE_EXIT_CODE = 141  # as in `find . | head`
_SCANNER_EXIT_CODES = range(1, 126)  # higher codes mean a signal, or a command that did not start
_USUAL_FINDINGS_EXIT_CODE = 1
_FINDINGS_EXIT_CODES = {"ruff": {1}, "eslint": {1}, "semgrep": {1}, "pmd": {4, 5}, "detekt": {2}}


@dataclass(frozen=True, slots=True)
class NonZeroExit:
    exit_code: int
    output_range: range  # the offsets of the command's own output


@dataclass(frozen=True, slots=True)
class ScanSummary:
    run_counts: Counter[str]  # SARIF run count by tool name
    runs_with_findings: Counter[str]
    exit_codes: list[int]  # only non-zero exit codes
    has_failed_empty_report: bool  # a command exited non-zero after it printed only runs without findings
    unlocated_error_count: int


def build_shell_command(command: str) -> str | list[str]:
    """Wrap `command` in traps that report each exit code. Without bash, only the last exit code is known."""
    return [bash, "--posix", "-c", _PROLOGUE + command] if (bash := shutil.which("bash")) else command


def parse_shell_output(result: ProcessResult) -> tuple[str, list[NonZeroExit]]:
    """Split the stdout of `build_shell_command` into the text without markers and the non-zero exits."""
    parts = _MARKER.split(result.stdout.decode("utf-8-sig", errors="replace"))
    chunks, trapped_codes = parts[::2], parts[1::2]
    non_zero_exits, output_range = [], range(0)
    for chunk, trapped_code in zip(chunks, [*trapped_codes, None], strict=True):
        output_range = range(output_range.stop, output_range.stop + len(chunk))
        if trapped_code:
            non_zero_exits.append(NonZeroExit(int(trapped_code), output_range))
    if result.exit_code and (not non_zero_exits or non_zero_exits[-1].exit_code != result.exit_code):
        non_zero_exits.append(NonZeroExit(result.exit_code, output_range))
    return "".join(chunks), [
        command_exit for command_exit in non_zero_exits if command_exit.exit_code != _SIGPIPE_EXIT_CODE
    ]


def summarize_scan(
    runs_with_offsets: Sequence[tuple[int, SarifRun]], non_zero_exits: Sequence[NonZeroExit]
) -> ScanSummary:
    """Summarize one scan. Each offset in `runs_with_offsets` locates a log in the text from `parse_shell_output`."""
    runs = [run for _, run in runs_with_offsets]
    runs_per_exit = [
        [run for offset, run in runs_with_offsets if offset in command_exit.output_range]
        for command_exit in non_zero_exits
    ]
    return ScanSummary(
        Counter(run.tool for run in runs),
        Counter(run.tool for run in runs if run.has_findings),
        [command_exit.exit_code for command_exit in non_zero_exits],
        any(own_runs and not any(run.has_findings for run in own_runs) for own_runs in runs_per_exit),
        sum(finding.rule == SCAN_ERROR and not finding.path for run in runs for finding in run.findings),
    )


def find_incomplete_scan_error(scan: ScanSummary, baseline: ScanSummary | None) -> str | None:
    """Return an error message unless `scan` completed. `baseline` is an earlier complete scan by the same command."""
    if baseline and (missing_tools := baseline.run_counts - scan.run_counts):
        return f"A report of {', '.join(missing_tools)} is missing, although the scan of the base had it."
    if baseline and scan.unlocated_error_count > baseline.unlocated_error_count:
        return "A scanner reports an error that it did not report on the base."
    if not _are_exit_codes_explained(scan, baseline):
        return (
            f"A scanner failed: findings do not explain the exit code {', '.join(map(str, scan.exit_codes))}. "
            "If a command's exit code does not mean failure, append `|| true` to that command."
        )
    return None


def _are_exit_codes_explained(scan: ScanSummary, baseline: ScanSummary | None) -> bool:
    if scan.has_failed_empty_report or len(scan.exit_codes) > scan.runs_with_findings.total():
        return False
    known_codes = [_FINDINGS_EXIT_CODES.get(tool.lower().partition(" ")[0], set()) for tool in scan.runs_with_findings]
    baseline_codes = baseline.exit_codes if baseline else []
    unknown_codes = set(scan.exit_codes).difference([_USUAL_FINDINGS_EXIT_CODE], baseline_codes, *known_codes)
    if not unknown_codes:
        return True
    if all(known_codes) or scan.run_counts != scan.runs_with_findings:
        return False
    # Some scanners exit with a count or a bit mask of their findings, which a fix can only decrease.
    max_code = max(baseline_codes, default=0) if baseline else _SCANNER_EXIT_CODES[-1]
    return all(code in _SCANNER_EXIT_CODES and code <= max_code for code in unknown_codes)
