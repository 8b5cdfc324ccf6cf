"""Writes the dashboard as one self-contained HTML file that is small enough to send by email."""

from collections.abc import Iterator
from pathlib import Path

from markupsafe import Markup
from sqlalchemy import Connection

from orchestrator.dashboard import progress, views
from orchestrator.dashboard.patches import PatchEntry, create_entry, sort_entries
from orchestrator.domain.batches import Batch
from orchestrator.errors import SonarError
from orchestrator.reports.status import BacklogStatus, get_status
from orchestrator.store import batches, statistics
from orchestrator.store.issue_queries import ALL_ISSUES
from orchestrator.workspace.workspace import Workspace

# These limits keep the dashboard file under 10 MB, and bound its build time for any number of open patches.
_MAX_PATCH_COUNT = 300
_MAX_CONTENT_BYTES = 8_700_000  # excludes scripts and stylesheets


def write_dashboard(workspace: Workspace, output_path: Path) -> None:
    database, status = workspace.database, get_status(workspace, ALL_ISSUES)
    with database.connect() as connection:
        html = _render_dashboard(connection, status)
    try:
        output_path.parent.mkdir(parents=True, exist_ok=True)
        output_path.write_text(html, encoding="utf-8")
    except OSError as error:
        raise SonarError(f"Cannot write {output_path}: {error.strerror}. Pass another path to --output.") from None


def _render_dashboard(connection: Connection, status: BacklogStatus) -> str:
    sections = {
        "overview": views.render_overview(connection, status),
        "blocked": views.render_blocked_issues(connection, is_live=False),
        "issues": views.render_issues(connection, is_live=False),
    }
    available_bytes = _MAX_CONTENT_BYTES - sum(len(html.encode()) for html in sections.values())
    undecided_ids = [row.id for row in statistics.list_finished_patches(connection) if not row.approved]
    oldest_batches = batches.find_batches_by_ids(connection, undecided_ids[:_MAX_PATCH_COUNT])
    rendered_patches = list(_render_patches(connection, oldest_batches, available_bytes))
    return views.render_page(
        is_live=False,
        **sections,
        entries=[entry for entry, _ in rendered_patches],
        patches=[html for _, html in rendered_patches],
        omitted_count=len(undecided_ids) - len(rendered_patches),
        blocked_count=progress.load_totals(connection).blocked_or_declined_count,
    )


def _render_patches(
    connection: Connection, candidate_batches: list[Batch], available_bytes: int
) -> Iterator[tuple[PatchEntry, Markup]]:
    """Yield the patches that fit in `available_bytes`. No patch is truncated: an approver must see every line."""
    batches_by_id = {batch.id: batch for batch in candidate_batches}
    patch_sizes = {batch.id: len(batch.patch) for batch in candidate_batches if batch.patch}
    highlight_syntax = sum(patch_sizes.values()) <= views.MAX_HIGHLIGHTED_BYTES
    for entry in sort_entries([create_entry(batches_by_id[batch_id], is_approved=False) for batch_id in patch_sizes]):
        if patch_sizes[entry.id] < available_bytes:
            batch = batches_by_id[entry.id]
            html = views.render_patch(connection, batch, is_live=False, highlight_syntax=highlight_syntax)
            available_bytes -= len(html.encode()) + len(ascii(entry))
            if available_bytes < 0:
                return
            yield entry, html
