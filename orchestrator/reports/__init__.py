"""The eight reports, the commit message and the pull-request text, all rendered from recorded evidence."""

from orchestrator.reports.directories import record_decisions, write_reports
from orchestrator.reports.messages import format_commit_message, format_pull_request
from orchestrator.reports.rendering import render_reports

__all__ = ["format_commit_message", "format_pull_request", "record_decisions", "render_reports", "write_reports"]
