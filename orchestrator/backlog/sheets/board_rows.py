"""Builds the expected rows of the board. They depend only on the log, so all members compute the same rows."""

import json

from sqlalchemy import Connection

from orchestrator.backlog.sheets import board_decisions
from orchestrator.backlog.sheets.board import BoardRow
from orchestrator.backlog.sheets.client import Cell
from orchestrator.backlog.sheets.layout import KEY
from orchestrator.backlog.sheets.records import (
    INITIAL_STATUS,
    Kind,
    PatchRecord,
    SourceRecord,
    StatusRecord,
    decode_status,
)
from orchestrator.domain.issues import FIXED, OPEN_PATCH, SEVERITY_RANKS, UNKNOWN_SEVERITY_RANK, State
from orchestrator.domain.levels import EvidenceLevel
from orchestrator.store import replica

_NO_PATCH = PatchRecord(None, None, None, None, None)


def build_rows(connection: Connection) -> dict[str, BoardRow]:
    """Return the rows by issue key, most severe first."""
    source_records = {
        key: SourceRecord(*json.loads(value)) for key, value in replica.get_values(connection, Kind.SOURCE).items()
    }
    statuses, decision_records = (
        replica.get_values(connection, Kind.STATUS),
        board_decisions.get_decision_records(connection),
    )
    patch_records = board_decisions.get_patch_records(connection)
    diffs, links = replica.get_values(connection, Kind.DIFF), replica.get_values(connection, Kind.LINK)
    rows: dict[str, BoardRow] = {}
    for key, source_record in sorted(source_records.items(), key=lambda item: _get_sort_key(item[1])):
        status = decode_status(statuses.get(key, INITIAL_STATUS))
        patch_record = patch_records.get(key, _NO_PATCH) if status.state in FIXED else _NO_PATCH
        rows[key] = {
            KEY: key,
            **_build_source_cells(source_record),
            **_build_status_cells(status, links),
            **_build_patch_cells(key, status, patch_record, diffs),
            "Note": board_decisions.build_note(decision_records.get(key), status, patch_record)
            or _build_warning(status),
        }
    return rows


def _get_sort_key(source_record: SourceRecord) -> tuple[int, str, str, int]:
    return (
        SEVERITY_RANKS.get(source_record.severity, UNKNOWN_SEVERITY_RANK),
        source_record.project,
        source_record.path,
        source_record.line or 0,
    )


def _build_source_cells(source_record: SourceRecord) -> dict[str, Cell]:
    return {
        "Severity": source_record.severity,
        "File": source_record.path,
        "Line": source_record.line or "",
        "Message": source_record.message,
        "Rule": source_record.rule,
        "Project": source_record.project,
    }


def _build_status_cells(status: StatusRecord, urls_by_ticket: dict[str, str]) -> dict[str, Cell]:
    return {
        "State": status.state,
        "Owner": status.assignee or "",
        "Attempts": status.analysis_attempts + status.fix_attempts or "",
        "Evidence level": status.evidence_level or "",
        "Error": status.reason or "",
        "Ticket": status.ticket or "",
        "Link": json.loads(urls_by_ticket[status.ticket]) if status.ticket in urls_by_ticket else "",
    }


def _build_patch_cells(
    issue_key: str, status: StatusRecord, patch_record: PatchRecord, diffs_by_digest: dict[str, str]
) -> dict[str, Cell]:
    changes_text = ""
    if patch_record.digest and status.state in OPEN_PATCH:
        is_first_row = issue_key == patch_record.first_key
        changes_text = (
            json.loads(diffs_by_digest.get(patch_record.digest, '""'))
            if is_first_row
            else f"In the row of {patch_record.first_key}"
        )
    is_approved = status.state != State.DONE
    return {
        "Patch": patch_record.label,
        "Changes": changes_text,
        "Approver": (is_approved and patch_record.approver) or "",
        "Approved at": (is_approved and patch_record.approved_at) or "",
    }


def _build_warning(status: StatusRecord) -> str:
    """Return the warnings for the Note cell, which a board without the column "Evidence level" also has."""
    warnings = {
        "Not re-scanned.": status.state in FIXED and status.rescanned is False,
        "Uncovered: no test executed a changed line.": status.evidence_level == EvidenceLevel.UNCOVERED,
    }
    return " ".join(warning for warning, is_present in warnings.items() if is_present)
