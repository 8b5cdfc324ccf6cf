"""Renders the templates in `reports_templates/`. Every value is escaped, unless it is already `Markdown`."""

import shlex
from collections.abc import Sequence
from datetime import datetime
from functools import cache, cached_property
from typing import Any
from urllib.parse import quote

from sqlalchemy import Connection, Row
lazy from jinja2 import Environment, FileSystemLoader, StrictUndefined

from orchestrator.domain.approvals import format_patch_arguments, get_rejection_reasons
from orchestrator.domain.batches import Analysis, Batch, Decision
from orchestrator.domain.issues import Issue, Rule, sanitize_identifier
from orchestrator.executable import rewrite_hints
from orchestrator.jira import get_labels, get_priority, ticket_text
from orchestrator.redaction import redact
from orchestrator.reports import allowed_changes, assessment, changes, levels, messages, text
from orchestrator.resources import get_resource_directory
from orchestrator.store import batches, history, rules
from orchestrator.workspace.workspace import Workspace

ANALYSIS_REPORT = "01_analysis_report.md"
APPROVAL_REPORT = "08_cto_approval.md"

_MAX_LOG_LINE_COUNT = 40
_MAX_LOG_LINE_LENGTH = 400


def list_report_names(batch: Batch) -> list[str]:
    return [
        ANALYSIS_REPORT,
        "02_analysis_review.md",
        "03_jira_created.md" if batch.ticket else "03_jira_report.md",
        "04_fix_report.md",
        "05_fix_review.md",
        "06_test_report.md",
        "07_final_deliverable.md",
        APPROVAL_REPORT,
    ]


def render_reports(workspace: Workspace, batch: Batch) -> dict[str, str]:
    """Return the Markdown of the eight reports of `batch` by file name, in order."""
    database = workspace.database
    with database.connect() as connection:
        context = ReportContext(connection, batch)
        return {report_name: context.render_report(report_name) for report_name in context.report_names}


class ReportContext:
    """The template values that are derived from a batch. A value that needs a query is loaded on first use."""

    def __init__(self, connection: Connection, batch: Batch) -> None:
        self._connection = connection
        self._batch = batch
        self.patch_arguments = format_patch_arguments(batch)
        self.rejection_reasons = get_rejection_reasons(batch)
        self.report_names = list_report_names(batch)
        self.directory_names = text.Markdown(" ".join(map(sanitize_identifier, batch.keys)))
        self.worktree_path = f"worktrees/{sanitize_identifier(batch.keys[0])}"
        self.branch_name = f"fix/{sanitize_identifier(batch.keys[0])}"
        self.subject = messages.format_subject([batch])
        self.checks = assessment.list_checks(batch)
        self.level_description = levels.describe_level(batch)
        self.allowed_changes = allowed_changes.describe_allowed_changes(batch)
        self.is_suite_conclusive = assessment.is_suite_conclusive(batch)
        self.changes = changes.parse_file_changes(batch.patch)
        self.risk = assessment.rate_regression_risk(batch, self.changes)
        self.rollback_difficulty = assessment.rate_rollback_difficulty(batch, self.changes)
        self.analysis_attempt = assessment.get_attempt_number(batch, "analysis_attempts")
        self.fix_attempt = assessment.get_attempt_number(batch, "fix_attempts")

    def render_report(self, report_name: str) -> str:
        template = _get_environment().get_template(f"{report_name}.j2")
        return rewrite_hints(template.render(batch=self._batch, evidence=self._batch.evidence, context=self))

    @cached_property
    def issue_groups(self) -> list[tuple[list[Issue], Analysis | None]]:
        """The issues grouped by rule and analysis, so that a report prints identical analyses once."""
        groups: dict[tuple[str, str], list[Issue]] = {}
        for issue in self._batch.issues:
            groups.setdefault((issue.rule, repr({**(issue.analysis or {}), "key": ""})), []).append(issue)
        return [
            (issues, Analysis.model_validate(issues[0].analysis) if issues[0].analysis else None)
            for issues in groups.values()
        ]

    @cached_property
    def file_levels(self) -> dict[str, levels.FileLevel]:
        return levels.describe_file_levels(self._batch)

    @cached_property
    def rules(self) -> dict[str, Rule]:
        rule_keys = {issue.rule for issue in self._batch.issues}
        return {key: Rule(key) for key in rule_keys} | rules.get_rules(self._connection, rule_keys)

    @cached_property
    def decision(self) -> Decision | None:
        return batches.get_decision(self._connection, self._batch)

    @cached_property
    def ticket_fields(self) -> dict[str, Any]:
        issues = self._batch.issues
        return {
            "title": ticket_text.format_summary(issues),
            "priority": get_priority(issues),
            "labels": get_labels(issues),
        }

    def list_failures(self, *phases: str) -> list[Row[Any]]:
        """Return the failures of earlier attempts in `phases`. A failure logged for several issues appears once."""
        rows = (row for row in self._errors if row.phase in phases)
        return list({(row.attempt_number, row.error_type, row.error_message): row for row in rows}.values())

    def diff_expectations(self) -> str:
        return changes.diff_expectations(self._batch)

    def format_commit_message(self) -> str:
        return messages.format_commit_message([self._batch])

    def format_pull_request(self) -> str:
        return messages.format_pull_request([self._batch])

    @cached_property
    def _errors(self) -> Sequence[Row[Any]]:
        return history.get_errors(self._connection, self._batch.keys)


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(get_resource_directory("reports_templates")),
        undefined=StrictUndefined,
        finalize=text.escape_markdown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters |= {
        "format_checkbox": lambda is_checked: text.Markdown("[x]" if is_checked else "[ ]"),
        "format_code_block": text.format_code_block,
        "format_code_span": text.format_code_span,
        "format_count": text.format_count,
        "format_link": _format_link,
        "format_location": messages.format_location,
        "format_log": _format_log,
        "format_paragraphs": text.format_paragraphs,
        "format_time": _format_time,
        "join_names": text.join_names,
        "list_known_flaky_tests": assessment.list_known_flaky_tests,
        "shell_quote": shlex.quote,
        "truncate_line": text.truncate_line,
    }
    return environment


def _format_link(url: str | None) -> text.Markdown:
    if url and url.startswith(("https://", "http://")):
        return text.Markdown(f"<{quote(url, safe=':/?#@!$&*+,;=%')}>")
    return text.escape_markdown(url or "none recorded")


def _format_log(output: str) -> text.Markdown:
    lines = [line[:_MAX_LOG_LINE_LENGTH] for line in redact(output).strip().splitlines()[-_MAX_LOG_LINE_COUNT:]]
    return text.format_code_block("\n".join(lines) or "(no output)")


def _format_time(timestamp: datetime | None) -> str:
    return f"{timestamp:%Y-%m-%d %H:%M} UTC" if timestamp else "not recorded"
