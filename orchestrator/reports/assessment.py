"""Derives a patch's check results and risk ratings from its evidence, for the reports and the dashboard."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from orchestrator.domain.approvals import get_rejection_reasons, requires_uncovered_opt_in
from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import Review, SuiteEvidence
from orchestrator.domain.levels import EvidenceLevel
from orchestrator.redaction import register_command_secrets
from orchestrator.reports.changes import FileChange
from orchestrator.reports.levels import describe_level
from orchestrator.reports.quality_gate import list_gate_warnings
from orchestrator.reports.text import format_count, join_names

_MAX_LOW_RISK_LINE_COUNT = 100
_MAX_EASY_ROLLBACK_FILE_COUNT = 5
_UNCOVERED_REASON = "no test executed some of the changed lines"


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    result: Literal["passed", "partly", "inconclusive", "failed", "not run"]
    detail: str


@dataclass(frozen=True, slots=True)
class Rating:
    level: Literal["low", "medium", "high"]
    reason: str


def list_checks(batch: Batch) -> list[Check]:
    evidence = batch.evidence
    # An earlier release stored the quick-check and test commands unredacted, and the settings may have changed since.
    register_command_secrets(f"{evidence.quick_check or ''}\n{evidence.suite.command if evidence.suite else ''}")
    return [
        _assess_suite(batch),
        _assess_rescan(batch),
        *([_assess_quality_gate(batch)] if evidence.gate else []),
        _assess_characterization(batch),
        _assess_guard(batch),
        _assess_quick_check(batch),
        *_assess_project_tools(batch),
        _assess_review(
            "Analysis review", evidence.analysis_review, batch, get_attempt_number(batch, "analysis_attempts")
        ),
        _assess_review("Fix review", evidence.fix_review, batch, get_attempt_number(batch, "fix_attempts")),
    ]


def get_attempt_number(batch: Batch, counter_name: Literal["analysis_attempts", "fix_attempts"]) -> int:
    return 1 + max(int(getattr(issue, counter_name)) for issue in batch.issues)


def list_known_flaky_tests(suite_evidence: SuiteEvidence) -> list[str]:
    """Return the flaky tests that have also failed without the patch."""
    return [test_id for test_id in suite_evidence.flaky if test_id not in suite_evidence.passed_on_rerun]


def is_suite_conclusive(batch: Batch) -> bool:
    """Return whether passing tests executed every line of `batch` that changes the program."""
    return batch.evidence_level in (EvidenceLevel.EQUIVALENT, EvidenceLevel.COVERED)


def rate_regression_risk(batch: Batch, changes: list[FileChange]) -> Rating:
    suite_evidence, level = batch.evidence.suite, batch.evidence_level
    fix_changes = [change for change in changes if change.path not in batch.characterization_paths]
    changed_line_count = sum(change.added_count + change.removed_count for change in fix_changes)
    high_risks = {
        "the project's tests did not run": suite_evidence is None,
        _UNCOVERED_REASON: requires_uncovered_opt_in(batch),
        "it changes a public API": bool(batch.evidence.api_changes),
        "behaviour changes intentionally": _has_behaviour_change(batch),
    }
    medium_risks = {
        "an earlier patch was rejected": bool(get_rejection_reasons(batch)),
        "it changes existing tests": bool(batch.evidence.test_changes),
        "not every issue was re-scanned": not batch.rescanned,
        "a test failed once with it and passed on a rerun": bool(suite_evidence and suite_evidence.passed_on_rerun),
    }
    if level is not EvidenceLevel.EQUIVALENT:
        medium_risks |= {
            _UNCOVERED_REASON: level is EvidenceLevel.UNCOVERED,
            "the tests may not execute the changed lines": level is EvidenceLevel.UNKNOWN,
            "it fixes a bug or vulnerability": any(issue.is_defect for issue in batch.issues),
            "the tests gave only an exit code": suite_evidence is not None and not suite_evidence.per_test,
            "it edits files that were not flagged": not batch.flagged_paths >= {change.path for change in fix_changes},
            f"it changes {changed_line_count:,} lines": changed_line_count > _MAX_LOW_RISK_LINE_COUNT,
        }
    if reasons := [reason for reason, is_present in (high_risks | medium_risks).items() if is_present]:
        return Rating("high" if any(high_risks.values()) else "medium", "; ".join(reasons))
    if level is EvidenceLevel.EQUIVALENT:
        return Rating("low", "the program is unchanged, and the re-scan confirms the fix")
    return Rating("low", "a small change to the flagged files, executed by passing tests and re-scanned")


def rate_rollback_difficulty(batch: Batch, changes: list[FileChange]) -> Rating:
    is_structural = len(changes) > _MAX_EASY_ROLLBACK_FILE_COUNT or any(
        change.kind in ("deleted", "renamed") for change in changes
    )
    reason = f"revert one patch in {format_count(len(changes), 'file')}"
    if _has_behaviour_change(batch):
        return Rating("high" if is_structural else "medium", f"{reason}; callers may rely on the new behaviour by then")
    return Rating("medium" if is_structural else "low", reason)


def _has_behaviour_change(batch: Batch) -> bool:
    characterization = batch.evidence.pinning
    is_declared_in_analysis = any(issue.analysis and issue.analysis.get("changes_behaviour") for issue in batch.issues)
    return is_declared_in_analysis or (characterization is not None and characterization.expectations_changed)


def _assess_suite(batch: Batch) -> Check:
    suite_evidence = batch.evidence.suite
    if suite_evidence is None:
        return Check("Project tests", "not run", "No test run is recorded.")
    if batch.untested_paths:
        return Check("Project tests", "not run", f"{describe_level(batch)} Set TEST_COMMAND to one that does.")
    sentences = [
        f"{format_count(suite_evidence.passed, 'test')} passed, and none newly fails."
        if suite_evidence.per_test
        else "The command exited with 0. It gave no per-test results to compare."
    ]
    if batch.evidence_level is EvidenceLevel.EQUIVALENT:
        sentences.append("The patch is equivalent, whether or not they executed it.")
    elif not is_suite_conclusive(batch):
        sentences.append(describe_level(batch))
    if suite_evidence.old_failures:
        sentences.append(f"Failing without this patch too: {join_names(suite_evidence.old_failures)}.")
    if flaky_tests := list_known_flaky_tests(suite_evidence):
        sentences.append(f"Flaky: {join_names(flaky_tests)}.")
    if suite_evidence.passed_on_rerun:
        test_names = join_names(suite_evidence.passed_on_rerun)
        sentences.append(f"Failed once with this patch, never without it, and passed on a rerun: {test_names}.")
    if not is_suite_conclusive(batch):
        return Check("Project tests", "inconclusive", " ".join(sentences))
    return Check("Project tests", "partly" if suite_evidence.passed_on_rerun else "passed", " ".join(sentences))


def _assess_rescan(batch: Batch) -> Check:
    scan_evidence, issue_count = batch.evidence.scan, len(batch.issues)
    if scan_evidence is None:
        detail = batch.evidence.rescan_error or "Not re-scanned: no scanner has confirmed the fix."
        return Check("Re-scan", "not run", detail)
    if unconfirmed_issues := [issue for issue in batch.issues if not issue.rescanned]:
        unconfirmed_count = len(unconfirmed_issues)
        rule_names = join_names(sorted({issue.rule for issue in unconfirmed_issues}))
        detail = (
            f"{unconfirmed_count:,} of {issue_count:,} not re-scanned: "
            f"{scan_evidence.scanner} does not report {rule_names} in the flagged files. {batch.evidence.rescan_error}"
        ).rstrip()
        return Check("Re-scan", "not run" if unconfirmed_count == issue_count else "partly", detail)
    subject = "the finding is" if issue_count == 1 else f"the {issue_count:,} findings are"
    new_finding_count = sum(max(rule_count.after - rule_count.before, 0) for rule_count in scan_evidence.counts)
    note = (
        f"The new tests add {format_count(new_finding_count, 'finding')}." if new_finding_count else "No new findings."
    )
    return Check("Re-scan", "passed", f"{scan_evidence.scanner}: {subject} no longer reported. {note}")


def _assess_quality_gate(batch: Batch) -> Check:
    if warnings := list_gate_warnings(batch):
        return Check("Quality gate", "partly", " ".join(warnings))
    return Check("Quality gate", "passed", "SonarQube would report no new issue.")


def _assess_characterization(batch: Batch) -> Check:
    check_name, evidence = "Characterization tests", batch.evidence.pinning
    if evidence is None:
        reason = "A deterministic fix needs none." if batch.fixer else "The analysis requires none."
        return Check(check_name, "not run", reason)
    tests_description = (
        format_count(len(evidence.test_ids), "test") if evidence.test_ids else join_names(evidence.paths)
    )
    if not (evidence.passed_before and evidence.passed_after):
        return Check(check_name, "failed", f"No pass is recorded both before and after the fix: {tests_description}.")
    if evidence.expectations_changed:
        detail = f"{tests_description} passed before the fix, and after it with changed expectations. See report 04."
        return Check(check_name, "partly", detail)
    return Check(check_name, "passed", f"{tests_description} passed before the fix and, unchanged, after it.")


def _assess_guard(batch: Batch) -> Check:
    evidence = batch.evidence
    sentences = ["No new suppression or unrelated edit."]
    if evidence.restored:
        sentences.append(f"Restored: {join_names(evidence.restored)}.")
    if evidence.unparsed_paths:
        sentences.append(
            f"No grammar fully parses {join_names(evidence.unparsed_paths)}, "
            "so the guard may miss a removed function, a stub or a syntax error there."
        )
    return Check("Guard", "partly" if evidence.unparsed_paths else "passed", " ".join(sentences))


def _assess_quick_check(batch: Batch) -> Check:
    if command := batch.evidence.quick_check:
        return Check("Lint and build", "passed", command)
    return Check("Lint and build", "not run", "No QUICK_CHECK_COMMAND ran.")


def _assess_project_tools(batch: Batch) -> Iterator[Check]:
    """Yield a check for each kind of tool that the project has."""
    evidence = batch.evidence
    formatting_outcome = f"reformatted {join_names(evidence.formatted)}" if evidence.formatted else "changed nothing"
    for check_name, tools, outcome, unusable_outcome in (
        ("Formatter", evidence.formatters, formatting_outcome, "failed, so its files are not formatted"),
        ("Style checks", evidence.style_checks, "passed", "fails without the patch too"),
        ("Type check", evidence.type_checks, "passed", "fails without the patch too"),
    ):
        sentences = [
            f"{tool.name} reports no new error, and {tool.old_error_count:,} without the patch."
            if tool.old_error_count
            else f"{tool.name} {outcome if tool.is_usable else unusable_outcome}."
            for tool in tools
        ]
        if tools:
            yield Check(
                check_name, "passed" if all(tool.is_usable for tool in tools) else "inconclusive", " ".join(sentences)
            )


def _assess_review(check_name: str, review: Review | None, batch: Batch, attempt_number: int) -> Check:
    if review is None:
        return Check(check_name, "not run", "No model was used." if batch.fixer else "None is recorded.")
    result: Literal["passed", "failed"] = "passed" if review.verdict == "PASS" else "failed"
    if rejection_count := max(len(issue.rejections) for issue in batch.issues):
        rejection_count_text = format_count(rejection_count, "rejection")
        return Check(
            check_name, result, f"{review.verdict} by a second agent, after {rejection_count_text} by a person."
        )
    return Check(check_name, result, f"{review.verdict} on attempt {attempt_number}, by a second agent.")
