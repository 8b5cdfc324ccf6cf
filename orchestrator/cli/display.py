"""Displays a run's progress: live on a terminal, and as plain lines in a pipe or file."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich.console import Console, Group, RenderableType
lazy from rich.live import Live
lazy from rich.progress_bar import ProgressBar
lazy from rich.table import Column, Table
lazy from rich.text import Text

from orchestrator.cli.output import format_count, format_duration, print_message, sanitize_text
from orchestrator.executable import rewrite_hints
from orchestrator.workspace.progress import Progress

_COLOR_BY_FIRST_WORD = {
    **dict.fromkeys(("DONE", "APPROVED", "MERGED", "ok"), "green"),
    **dict.fromkeys(("BLOCKED", "FAILED"), "red"),
    "failed": "yellow",
}


@contextmanager
def display_progress() -> Iterator[Progress]:
    if not sys.stdout.isatty():
        yield Progress(print_message)
        return
    console = Console(highlight=False)

    def print_line(line: str) -> None:
        styled_line, first_word = Text(rewrite_hints(sanitize_text(line))), line.partition(" ")[0]
        styled_line.stylize(_COLOR_BY_FIRST_WORD.get(first_word, ""), 0, len(first_word))
        console.print(styled_line, soft_wrap=True)

    progress = Progress(print_line)
    with Live(console=console, get_renderable=lambda: _render_progress(progress), transient=True, refresh_per_second=4):
        yield progress


def _render_progress(progress: Progress) -> RenderableType:
    activity_table = Table.grid(
        Column(style="cyan", width=16), Column(width=6, justify="right"), Column(no_wrap=True), padding=(0, 2)
    )
    for activity in progress.list_activities():
        activity_table.add_row(
            Text(activity.action),
            format_duration(time.monotonic() - activity.started_at),
            Text(sanitize_text(activity.subject)),
        )
    finished_count, total_count = progress.get_finished_and_total_counts()
    if not total_count:
        return activity_table
    remaining_seconds = progress.estimate_remaining_seconds()
    statistics = [f"{finished_count:,} of {format_count(total_count, 'issue')}", f"${progress.spent_usd:.2f}"]
    summary_table = Table.grid(padding=(0, 2))
    summary_table.add_row(
        ProgressBar(total_count, finished_count, width=24),
        " · ".join(statistics + ([f"about {format_duration(remaining_seconds)} left"] if remaining_seconds else [])),
    )
    state_counts_text = Text(
        "  ".join(f"{state} {issue_count:,}" for state, issue_count in progress.get_state_counts().items()), style="dim"
    )
    return Group("", activity_table, summary_table, state_counts_text)
