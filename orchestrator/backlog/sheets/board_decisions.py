"""Reads the board's Decision column. sonar never writes to it, so the log records each value with its patch."""

import json
import re
from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Connection

from orchestrator.backlog.sheets.board import Board
from orchestrator.backlog.sheets.layout import COMMENT, DECIDED_BY, DECISION
from orchestrator.backlog.sheets.outgoing import Change
from orchestrator.backlog.sheets.records import (
    DecisionRecord,
    Kind,
    PatchRecord,
    StatusRecord,
    encode_json,
    to_cell_text,
)
from orchestrator.domain.batches import Decision
from orchestrator.domain.issues import OPEN_PATCH, State
from orchestrator.store import batches, replica

NO_REASON = "No reason was given in the sheet."

# An approval must be the whole cell, so that "approve once the tests are in" does not match.
_APPROVAL = re.compile(r"(?:approved?|승인)(?:\W+(?P<label>[0-9a-f]{8}))?[.!]?", re.IGNORECASE)
_REJECTION = re.compile(
    r"(?:reject(?:ed)?|반려|거절)\b(?:\W+(?P<label>[0-9a-f]{8})\b)?[\s:,.!-]*(?P<reason>.*)", re.IGNORECASE | re.DOTALL
)


def get_decision_records(connection: Connection) -> dict[str, DecisionRecord]:
    return {
        key: DecisionRecord(*json.loads(value)) for key, value in replica.get_values(connection, Kind.DECISION).items()
    }


def get_patch_records(connection: Connection) -> dict[str, PatchRecord]:
    return {key: PatchRecord(*json.loads(value)) for key, value in replica.get_values(connection, Kind.PATCH).items()}


def find_new_decisions(connection: Connection, board: Board, timestamp: datetime) -> Iterator[Change]:
    if DECISION not in board.columns:
        return
    logged_records, patch_records = get_decision_records(connection), get_patch_records(connection)
    for key, (record, shown_label) in _read_decision_cells(board).items():
        logged_record = logged_records.get(key, DecisionRecord())
        if record.text != logged_record.text:
            match, patch_record = _parse_decision(record.text), patch_records.get(key)
            patch_label = ((match and match["label"]) or shown_label).lower()
            patch_identity = (
                (patch_record.batch_id, patch_record.digest)
                if patch_record and patch_label == patch_record.label
                else (None, None)
            )
            new_record = DecisionRecord(
                record.text, record.by, record.comment, timestamp.isoformat(timespec="seconds"), *patch_identity
            )
        else:
            new_record = logged_record._replace(by=record.by, comment=record.comment)
        if new_record != logged_record and (new_record.text or logged_record.text):
            yield Change(Kind.DECISION, key, encode_json(new_record))


def list_pending_decisions(connection: Connection) -> list[Decision]:
    """Return the unapplied decisions on local patches. If a patch's rows disagree, the rejection wins."""
    decisions = filter(None, map(_to_decision, get_decision_records(connection).values()))
    sorted_decisions = sorted(decisions, key=lambda decision: (decision.approved, decision.at), reverse=True)
    decisions_by_patch = {(decision.batch_id, decision.digest): decision for decision in sorted_decisions}
    return [
        decision
        for batch in batches.find_batches_by_ids(connection, (batch_id for batch_id, _ in decisions_by_patch))
        if (decision := decisions_by_patch.get((batch.id, batch.digest or "")))
        and (batch.state is State.DONE or (batch.state is State.APPROVED and not decision.approved))
    ]


def build_note(decision_record: DecisionRecord | None, status: StatusRecord, patch_record: PatchRecord) -> str:
    """Return the Note text, which tells the author of `decision_record` whether the decision is valid."""
    if not (decision_record and decision_record.text and status.state in OPEN_PATCH and patch_record.digest):
        return ""
    if not _parse_decision(decision_record.text):
        return f"Invalid decision. Enter approve or reject, and any other text under {COMMENT}."
    if (decision_record.batch_id, decision_record.digest) != (patch_record.batch_id, patch_record.digest):
        return f"Not recorded: the decision is not for this patch. Review it, then enter: approve {patch_record.label}"
    if not decision_record.by:
        return f"Not recorded yet: enter your name under {DECIDED_BY}."
    if status.state == State.APPROVED and _APPROVAL.fullmatch(decision_record.text):
        return ""
    return f"Recorded. It takes effect when {status.assignee} next runs sonar."


def _read_decision_cells(board: Board) -> dict[str, tuple[DecisionRecord, str]]:
    """Map each key to its decision cells and patch label. Among duplicate rows, a rejection wins."""
    records_by_key: dict[str, tuple[DecisionRecord, str]] = {}
    for _, key, row in board.rows:
        cells = (to_cell_text(str(board.get_cell(row, header)).strip()) for header in (DECISION, DECIDED_BY, COMMENT))
        record = DecisionRecord(*cells)
        if key not in records_by_key or _get_precedence(record) > _get_precedence(records_by_key[key][0]):
            records_by_key[key] = record, str(board.get_cell(row, "Patch"))
    return records_by_key


def _get_precedence(record: DecisionRecord) -> tuple[bool, DecisionRecord]:
    return bool(_REJECTION.fullmatch(record.text)), record


def _parse_decision(decision_text: str) -> re.Match[str] | None:
    return _APPROVAL.fullmatch(decision_text) or _REJECTION.fullmatch(decision_text)


def _to_decision(record: DecisionRecord) -> Decision | None:
    match = _parse_decision(record.text)
    if not (match and record.by and record.batch_id and record.digest):
        return None
    is_approved = match.re is _APPROVAL
    reason = record.comment if is_approved else f"{match['reason']} {record.comment}".strip() or NO_REASON
    return Decision(
        batch_id=record.batch_id,
        digest=record.digest,
        approved=is_approved,
        by=record.by,
        via="sheet",
        reason=reason or None,
        at=datetime.fromisoformat(record.at),
    )
