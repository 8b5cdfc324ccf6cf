"""The list of open patches, sorted so that similar patches with the same evidence level are adjacent."""

import threading
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from orchestrator.domain.approvals import get_rejection_reasons, requires_uncovered_opt_in
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import OPEN_PATCH, State
from orchestrator.domain.levels import EvidenceLevel
from orchestrator.reports.assessment import rate_regression_risk
from orchestrator.reports.changes import parse_file_changes
from orchestrator.reports.text import sanitize_text
from orchestrator.store import batches, statistics

_RISK_ORDER = ("low", "medium", "high")
_MAX_TEXT_LENGTH = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class PatchEntry:
    """One row of the patch list. The scripts in `assets/` and the filters in `review.html` use these field names."""

    id: str
    digest: str | None
    updated_at: str
    state: str  # DONE or APPROVED; while `is_verifying`, the state that the batch will return to
    is_verifying: bool
    rejection_reason: str | None  # the reason for the latest rejection of an earlier patch
    project: str
    owner: str
    author_type: str  # fixer or agent
    risk: str
    is_rescanned: bool
    evidence_level: EvidenceLevel
    requires_uncovered_opt_in: bool
    changes_api: bool
    rules: list[str]  # rule keys, in descending order of issue count
    rule_mix: str
    severities: list[str]
    paths: list[str]
    references: list[str]  # the issue keys and the ticket key
    message: str
    issue_count: int
    added_count: int
    removed_count: int


def has_finished_patch(batch: Batch) -> bool:
    """Whether `batch` has a patch that is open, or that was open and is being verified again."""
    return bool(batch.patch and batch.sequence) and (batch.state in OPEN_PATCH or batch.state is State.TESTING)


def create_entry(batch: Batch, *, is_approved: bool) -> PatchEntry:
    rejection_reasons = get_rejection_reasons(batch)
    changes = parse_file_changes(batch.patch)
    rules = [rule for rule, _ in Counter(sorted(sanitize_text(issue.rule) for issue in batch.issues)).most_common()]
    message = next(issue.message for issue in batch.issues if sanitize_text(issue.rule) == rules[0])
    paths = dict.fromkeys([*(issue.path for issue in batch.issues), *batch.paths])
    return PatchEntry(
        id=batch.id,
        digest=batch.digest,
        updated_at=str(batch.updated_at),
        state=State.APPROVED if is_approved else State.DONE,
        is_verifying=batch.state is State.TESTING,
        rejection_reason=sanitize_text(rejection_reasons[-1])[:_MAX_TEXT_LENGTH] if rejection_reasons else None,
        project=sanitize_text(batch.project),
        owner=sanitize_text(batch.owner),
        author_type="fixer" if batch.fixer else "agent",
        risk=rate_regression_risk(batch, changes).level,
        is_rescanned=batch.rescanned,
        evidence_level=batch.evidence_level,
        requires_uncovered_opt_in=requires_uncovered_opt_in(batch),
        changes_api=bool(batch.evidence.api_changes),
        rules=rules,
        rule_mix="several rules" if rules[1:] else "one rule",
        severities=sorted({sanitize_text(issue.severity) for issue in batch.issues}),
        paths=[sanitize_text(path) for path in paths],
        references=[*batch.keys, *filter(None, [batch.ticket])],
        message=sanitize_text(message)[:_MAX_TEXT_LENGTH],
        issue_count=len(batch.issues),
        added_count=sum(change.added_count for change in changes),
        removed_count=sum(change.removed_count for change in changes),
    )


def sort_entries(entries: list[PatchEntry]) -> list[PatchEntry]:
    """Sort by evidence level, risk and main rule (the one with the most patches first), then by rule count and size."""
    group_sizes = Counter((entry.evidence_level, entry.risk, entry.rules[0]) for entry in entries)
    return sorted(
        entries,
        key=lambda entry: (
            entry.evidence_level.rank,
            _RISK_ORDER.index(entry.risk),
            -group_sizes[entry.evidence_level, entry.risk, entry.rules[0]],
            entry.rules[0],
            len(entry.rules),
            sorted(entry.rules),
            entry.added_count + entry.removed_count,
            entry.paths,
        ),
    )


class PatchListCache:
    """Caches each patch's entry until its `updated_at` changes, because the review UI requests the list frequently."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, datetime | None], PatchEntry] = {}  # keyed by batch id and `updated_at`
        self._lock = threading.Lock()

    def load_entries(self, connection: Connection) -> list[PatchEntry]:
        with self._lock:
            rows_by_id = {row.id: row for row in statistics.list_finished_patches(connection)}
            cache_keys = [(row.id, row.updated_at) for row in rows_by_id.values()]
            entries = {key: self._entries[key] for key in cache_keys if key in self._entries}
            missing_ids = rows_by_id.keys() - {entry.id for entry in entries.values()}
            for batch in filter(has_finished_patch, batches.find_batches_by_ids(connection, missing_ids)):
                row = rows_by_id[batch.id]
                entries[row.id, row.updated_at] = create_entry(batch, is_approved=bool(row.approved))
            self._entries = entries
            return sort_entries(list(entries.values()))
