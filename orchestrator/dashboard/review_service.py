"""The review UI's request handlers. Like the CLI, they apply decisions with `orchestrator.decisions`."""

import threading
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from orchestrator import decisions, reports
from orchestrator.dashboard import progress, views
from orchestrator.dashboard.patches import PatchEntry, PatchListCache, has_finished_patch
from orchestrator.domain.approvals import get_bulk_exclusion
from orchestrator.domain.batches import Batch, Decision
from orchestrator.domain.issues import get_utc_now
from orchestrator.errors import SonarError, UsageError
from orchestrator.redaction import redact
from orchestrator.rejections import preview_rejection
from orchestrator.reports.status import get_status
from orchestrator.store import batches, issue_queries, leases, secret_findings, statistics
from orchestrator.workspace.workspace import Workspace


class PatchReference(BaseModel):
    """A patch in the review UI. A decision is refused if batch `id` no longer has this `digest`."""

    id: str
    digest: str


class RejectRequest(PatchReference):
    reason: str
    retry: bool = False


class BulkApproveRequest(BaseModel):
    patches: list[PatchReference]
    include_not_rescanned: bool = False
    include_uncovered: bool = False


class RetryRequest(BaseModel):
    keys: list[str]


class ReviewService:
    """Handles the review UI's requests. Its methods run concurrently in the server's thread pool."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._database = workspace.database
        self._backlog = workspace.backlog
        self._current_user = workspace.current_user
        self._patch_cache = PatchListCache()
        self._push_lock = threading.Lock()
        self._push_error: str | None = None
        self._secrets_version: str | None = None

    def register_secrets(self) -> None:
        """Register the flagged secrets again if the store has changed: `sonar intake` may run concurrently."""
        with self._database.connect() as connection:
            store_version = statistics.get_change_token(connection)
            if store_version != self._secrets_version:
                secret_findings.register_stored_secrets(connection, self._workspace.root)
                self._secrets_version = store_version

    def render_page(self) -> str:
        return views.render_page(is_live=True, current_user=self._current_user)

    def render_overview(self) -> str:
        status = get_status(self._workspace, issue_queries.ALL_ISSUES)
        with self._database.connect() as connection:
            return views.render_overview(connection, status)

    def render_issues(self, search_text: str) -> str:
        with self._database.connect() as connection:
            return views.render_issues(connection, search_text, is_live=True)

    def render_blocked_issues(self, search_text: str) -> str:
        with self._database.connect() as connection:
            return views.render_blocked_issues(connection, search_text, is_live=True)

    def get_status(self) -> dict[str, Any]:
        """Return the status that the page polls every two seconds. A new `version` makes it reload its views."""
        with self._database.connect() as connection:
            totals, heartbeats = progress.load_totals(connection), leases.get_last_heartbeats(connection)
            return {
                "version": statistics.get_change_token(connection),
                "fixed_count": totals.fixed_count,
                "total_count": totals.total_count,
                "blocked_count": totals.blocked_or_declined_count,
                "run_count": sum(get_utc_now() - timestamp < leases.LEASE_TTL for timestamp in heartbeats.values()),
                "activity_html": views.render_activity(connection),
                "sync_error": self._push_error,
            }

    def list_patches(self) -> list[PatchEntry]:
        with self._database.connect() as connection:
            return self._patch_cache.load_entries(connection)

    def render_patch(self, batch_id: str) -> str:
        batch = self._get_finished_batch(batch_id)
        highlight_syntax = len(batch.patch or b"") <= views.MAX_HIGHLIGHTED_BYTES
        with self._database.connect() as connection:
            return views.render_patch(connection, batch, is_live=True, highlight_syntax=highlight_syntax)

    def render_report(self, batch_id: str, report_name: str) -> str:
        markdown_by_name = reports.render_reports(self._workspace, self._get_finished_batch(batch_id))
        if report_name not in markdown_by_name:
            raise UsageError(f"This patch has no report named {report_name!r}. Reload the page.")
        return views.render_markdown(markdown_by_name[report_name])

    def render_rejection_effect(self, batch_id: str) -> str:
        return views.render_rejection_effect(preview_rejection(self._workspace, self._get_finished_batch(batch_id)))

    def approve_patch(self, patch_reference: PatchReference) -> dict[str, int]:
        approval = self._create_decision(patch_reference, approved=True)
        return _count_patches_and_issues(decisions.apply_decisions(self._workspace, [approval]))

    def approve_patches(self, request: BulkApproveRequest) -> dict[str, int]:
        patches_by_id = {patch.id: patch for patch in request.patches}
        with self._database.connect() as connection:
            excluded_ids = {
                batch.id
                for batch in batches.find_batches_by_ids(connection, patches_by_id)
                if get_bulk_exclusion(
                    batch,
                    include_not_rescanned=request.include_not_rescanned,
                    include_uncovered=request.include_uncovered,
                )
            }
        approvals = [
            self._create_decision(patch, approved=True)
            for patch in patches_by_id.values()
            if patch.id not in excluded_ids
        ]
        return _count_patches_and_issues(decisions.apply_decisions(self._workspace, approvals)) | {
            "excluded": len(excluded_ids)
        }

    def reject_patch(self, request: RejectRequest) -> dict[str, int]:
        rejection = self._create_decision(request, approved=False, reason=request.reason)
        rejected_batches = decisions.apply_decisions(self._workspace, [rejection])
        if request.retry:
            decisions.retry_issues(self._workspace, rejected_batches[0].issues, keep_owner=True)
        return _count_patches_and_issues(rejected_batches)

    def retry_issues(self, request: RetryRequest) -> dict[str, Any]:
        with self._database.connect() as connection:
            issues = issue_queries.find_issues_by_keys(connection, list(dict.fromkeys(request.keys)))
        retried_issues = decisions.retry_issues(self._workspace, issues, keep_owner=True)
        return {"issues": len(retried_issues), "owners": sorted({issue.assignee or "" for issue in retried_issues})}

    def push_updates(self) -> None:
        """Push decisions to the team's sheet, if any. This runs after the response, so `get_status` reports errors."""
        with self._push_lock:
            try:
                self._backlog.push_updates()
                self._push_error = None
            except SonarError as error:
                self._push_error = redact(f"Your decisions are stored locally, but not yet synchronized. {error}")

    def _get_finished_batch(self, batch_id: str) -> Batch:
        with self._database.connect() as connection:
            matching_batches = batches.find_batches_by_ids(connection, [batch_id])
        if not matching_batches or not has_finished_patch(matching_batches[0]):
            raise SonarError("This patch is no longer open for review. Select another from the list.")
        return matching_batches[0]

    def _create_decision(
        self, patch_reference: PatchReference, *, approved: bool, reason: str | None = None
    ) -> Decision:
        # "desk" is the stored name of the review UI.
        return Decision(
            batch_id=patch_reference.id,
            digest=patch_reference.digest,
            approved=approved,
            by=self._current_user,
            via="desk",
            reason=reason,
        )


def _count_patches_and_issues(decided_batches: Sequence[Batch]) -> dict[str, int]:
    return {"patches": len(decided_batches), "issues": sum(len(batch.issues) for batch in decided_batches)}
