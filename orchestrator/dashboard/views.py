"""Renders the page and its sections. The dashboard file embeds all sections; the review UI loads each on demand."""

import secrets
import shlex
from dataclasses import asdict
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from sqlalchemy import Connection
lazy from markdown_it import MarkdownIt

from orchestrator.dashboard import blocked, charts, formatting, progress
from orchestrator.dashboard.diffs import build_file_diffs
from orchestrator.dashboard.overview import Overview
from orchestrator.dashboard.timelines import STAGES, load_timelines
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import get_utc_now
from orchestrator.domain.levels import format_level_counts
from orchestrator.executable import get_command_name
from orchestrator.rejections import RejectionEffect
from orchestrator.reports import messages, text
from orchestrator.reports.rendering import ReportContext
from orchestrator.reports.status import BacklogStatus
from orchestrator.store import statistics

MAX_HIGHLIGHTED_BYTES = 150_000  # syntax highlighting of this many bytes runs for about one second

_MAX_ISSUE_COUNT = 300
_STYLESHEETS = ("base", "overview", "charts", "review")
_SCRIPTS = ("page", "input-guard", "patch-list", "review", "decisions", "pending-approval", "blocked", "main")


def render_page(*, is_live: bool, **content: Any) -> Markup:
    """Render the page with its scripts and stylesheets inline. `is_live` is false for the dashboard file."""
    assets_directory = files(__package__) / "assets"
    return _render_template(
        "page",
        is_live=is_live,
        content=content,
        generated_at=get_utc_now(),
        nonce=secrets.token_urlsafe(16),
        stylesheet=Markup(
            "".join((assets_directory / f"{asset_name}.css").read_text("utf-8") for asset_name in _STYLESHEETS)
        ),
        script=Markup("".join((assets_directory / f"{asset_name}.js").read_text("utf-8") for asset_name in _SCRIPTS)),
    )


def render_overview(connection: Connection, status: BacklogStatus) -> Markup:
    return _render_template("overview", overview=Overview(connection, status))


def render_activity(connection: Connection) -> Markup:
    return _render_template("activity", active_batches=statistics.list_active_batches(connection), now=get_utc_now())


def render_issues(connection: Connection, search_text: str = "", *, is_live: bool) -> Markup:
    issues, total_count = statistics.search_issues(connection, search_text, _MAX_ISSUE_COUNT)
    timelines = load_timelines(connection, issues)
    return _render_template("issues", timelines=timelines, total_count=total_count, search=search_text, is_live=is_live)


def render_blocked_issues(connection: Connection, search_text: str = "", *, is_live: bool) -> Markup:
    groups, total_count = blocked.load_groups(connection, search_text)
    shown_count = sum(len(group.keys) for group in groups)
    return _render_template(
        "blocked",
        groups=groups,
        shown_count=shown_count,
        total_count=total_count,
        search=search_text,
        is_live=is_live,
    )


def render_patch(connection: Connection, batch: Batch, *, is_live: bool, highlight_syntax: bool) -> Markup:
    context = ReportContext(connection, batch)
    diffs = build_file_diffs(batch, context.changes, highlight_syntax=highlight_syntax)
    rules_by_key = {issue.key: issue.rule for issue in batch.issues}
    rules_by_concern = {
        concern: rules_by_key[analysis.key]
        for analysis in batch.analyses
        for concern in (analysis.impact, analysis.risks)
        if concern
    }
    return _render_template(
        "patch", batch=batch, context=context, diffs=diffs, rules_by_concern=rules_by_concern, is_live=is_live
    )


def render_rejection_effect(effect: RejectionEffect) -> Markup:
    return _render_template("rejection-effect", effect=effect)


def render_markdown(markdown: str) -> Markup:
    html = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image").render(markdown)
    return Markup(html.replace("<li>[x] ", '<li class="checked">').replace("<li>[ ] ", '<li class="unchecked">'))


def _render_template(template_name: str, **template_variables: Any) -> Markup:
    return Markup(_ENVIRONMENT.get_template(f"{template_name}.html").render(template_variables))


def _sanitize_value(value: object) -> object:
    """Sanitize a plain string. `Markup` is a subclass of `str` whose contents are already sanitized."""
    return text.sanitize_text(value) if type(value) is str else value


_ENVIRONMENT = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_sanitize_value,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.policies["json.dumps_kwargs"] = {"default": asdict, "separators": (",", ":")}
_ENVIRONMENT.globals |= {
    "COLOR_BY_STATE": progress.COLOR_BY_STATE,
    "STAGES": STAGES,
    "create_time_axis": charts.create_time_axis,
    "create_value_axis": charts.create_value_axis,
    "get_command_name": get_command_name,
}
_ENVIRONMENT.filters |= {
    "format_cost": formatting.format_cost,
    "format_count": text.format_count,
    "format_duration": formatting.format_duration,
    "format_level_counts": format_level_counts,
    "format_location": messages.format_location,
    "format_number": "{:,}".format,
    "format_percent": formatting.format_percent,
    "format_time": formatting.format_time,
    "join_names": text.join_names,
    "sanitize_text": text.sanitize_text,
    "shell_quote": shlex.quote,
}
