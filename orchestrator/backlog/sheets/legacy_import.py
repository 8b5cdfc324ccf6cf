"""Imports the sheet of claude-sonarcube-workflow. Its tab is read once and never written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gspread.utils import absolute_range_name
from sqlalchemy import Connection

from orchestrator.backlog.closing import CLOSABLE_STATES, RESTORED_STATES, close_issues
from orchestrator.backlog.sheets import incoming
from orchestrator.backlog.sheets.client import Spreadsheet, Table
from orchestrator.backlog.sheets.layout import TAB_TITLES
from orchestrator.backlog.sheets.records import (
    Kind,
    PatchRecord,
    SourceRecord,
    StatusRecord,
    decode_status,
    encode_json,
    encode_source,
    to_cell_text,
)
from orchestrator.domain.issues import (
    FILE_OWNING,
    IN_PROGRESS,
    LEGACY_SHEET_SOURCE,
    OPEN_PATCH,
    SONARQUBE_SOURCE,
    Issue,
    IssueImport,
    ReasonCode,
    State,
)
from orchestrator.store import issue_queries, replica, replication
from orchestrator.store.replica import Entry
from orchestrator.store.transitions import transition_issues

UNKNOWN_PROJECT = "old-sheet"

_KEY_HEADER = "SonarQube키"
_HEADERS = (
    *("상태", "담당자", "Jira키", "심각도", "품질", "타입", "파일", "라인", "메시지", "규칙"),
    *("CleanCode", _KEY_HEADER, "생성일", "할당시각", "분석시도", "수정시도", "보고서", "에러", "승인자", "승인시각"),
)
_STATES = {state.value: state for state in State} | {
    "": State.WAITING,
    "대기": State.WAITING,
    "NEW": State.WAITING,
    "처리중": State.CLAIMED,
    "ANALYZED": State.CLAIMED,
    "완료": State.DONE,
}
_LEGACY_FIX_REASON = "Fixed with the legacy tool, so sonar has no patch for it and has not verified the fix."


def find_legacy_tabs(sheet: Spreadsheet, tabs: Mapping[int, str]) -> list[str]:
    titles = [title for tab_id, title in tabs.items() if tab_id not in TAB_TITLES]
    first_rows = sheet.read_ranges([absolute_range_name(title, "1:1") for title in titles]) if titles else []
    return [
        title
        for title, first_row in zip(titles, first_rows, strict=True)
        if first_row and _KEY_HEADER in _get_headers(first_row)
    ]


def read_entries(sheet: Spreadsheet, project: str | None) -> Iterator[Entry]:
    """Yield entries with the lowest possible version, so concurrent imports agree and any later change wins."""
    titles = find_legacy_tabs(sheet, sheet.list_tabs())
    tables = sheet.read_ranges([absolute_range_name(title) for title in titles]) if titles else []
    rows_by_key: dict[str, dict[str, str]] = {}
    for row in (row for table in tables for row in _parse_rows(table) if row[_KEY_HEADER]):
        if row[_KEY_HEADER] not in rows_by_key or _parse_state(rows_by_key[row[_KEY_HEADER]]) is State.WAITING:
            rows_by_key[row[_KEY_HEADER]] = row
    for key, row in rows_by_key.items():
        encoded_status = encode_json(_to_status_record(row))
        values_by_kind = {
            Kind.LEGACY_STATUS: encoded_status,
            Kind.STATUS: encoded_status,
            Kind.SOURCE: encode_source(_to_source_record(row, project)),
        }
        if row["승인자"]:
            values_by_kind[Kind.PATCH] = encode_json(PatchRecord(None, None, None, row["승인자"], row["승인시각"]))
        yield from (Entry(kind, key, 0, 0, LEGACY_SHEET_SOURCE, value) for kind, value in values_by_kind.items())


def reconcile_issues(connection: Connection, issue_import: IssueImport, actor: str) -> None:
    """Update the legacy issues that `issue_import` reports, and resolve unreported ones. Call before `merge_import`."""
    legacy_keys = [
        key for key, source in replication.read_columns(connection, ["source"]) if source == LEGACY_SHEET_SOURCE
    ]
    if not legacy_keys or issue_import.source != SONARQUBE_SOURCE:
        return
    reported_issues_by_key = {issue.key: issue for issue in issue_import.issues}
    legacy_issues = issue_queries.find_issues_by_keys(connection, legacy_keys)
    matched_issues = [
        replace(reported_issues_by_key[issue.key], project=issue_import.project)
        for issue in legacy_issues
        if issue.key in reported_issues_by_key
    ]
    replication.overwrite_issues(connection, matched_issues, (*SourceRecord._fields, "rank"))
    _restore_legacy_statuses(connection, [issue for issue in legacy_issues if issue.key in reported_issues_by_key])
    # These issues have no line hash, so the history cannot prove a change: only an unfiltered source resolves them.
    if issue_import.is_complete and not issue_import.may_be_filtered:
        absent_issues = [
            issue
            for issue in legacy_issues
            if issue.key not in reported_issues_by_key and issue.key not in issue_import.other_project_keys
            if matched_issues or issue.project == issue_import.project
        ]
        fixed_issues = [
            issue for issue in absent_issues if issue.state in OPEN_PATCH and issue.reason_code is ReasonCode.LEGACY_FIX
        ]
        transition_issues(connection, fixed_issues, State.MERGED, actor=actor, reason=None)
        close_issues(connection, [issue for issue in absent_issues if issue.state in CLOSABLE_STATES], actor)


def _restore_legacy_statuses(connection: Connection, issues: Sequence[Issue]) -> None:
    """Restore the status of `issues` that another project's import resolved: the legacy sheet has no project column."""
    legacy_statuses = replica.get_values(connection, Kind.LEGACY_STATUS)
    misresolved_keys = [
        issue.key
        for issue in issues
        if issue.key in legacy_statuses and not issue.rejections and issue.reason_code not in RESTORED_STATES
        if issue.state
        is (State.MERGED if decode_status(legacy_statuses[issue.key]).state in OPEN_PATCH else State.CLOSED)
    ]
    incoming.store_statuses(connection, {key: legacy_statuses[key] for key in misresolved_keys})


def _get_headers(table: Table) -> list[str]:
    return [str(cell).strip() for cell in table[0]]


def _parse_rows(table: Table) -> Iterator[dict[str, str]]:
    """Yield each row of `table` as a dict by header. The last seven columns may have values but no header."""
    headers = _get_headers(table) + [""] * len(_HEADERS)
    column_indexes = {
        header: headers.index(header) if header in headers else default_index
        for default_index, header in enumerate(_HEADERS)
        if header in headers or not headers[default_index]
    }
    for row in table[1:]:
        cells = {
            header: to_cell_text(str(row[index]).strip())
            for header, index in column_indexes.items()
            if index < len(row)
        }
        yield dict.fromkeys(_HEADERS, "") | {
            header: cell_text for header, cell_text in cells.items() if cell_text != "N/A"
        }


def _to_source_record(row: Mapping[str, str], project: str | None) -> SourceRecord:
    return SourceRecord(
        project=project or UNKNOWN_PROJECT,
        path=row["파일"],
        line=_parse_number(row["라인"]) or None,
        rule=row["규칙"],
        message=row["메시지"],
        severity=row["심각도"].upper() or "MAJOR",
        type=row["타입"].upper() or "CODE_SMELL",
        quality=row["품질"] or None,
        clean_code_attribute=row["CleanCode"] or None,
        line_hash=None,
        source=LEGACY_SHEET_SOURCE,
        rule_context=None,
        reported_at=row["생성일"] or None,
    )


def _parse_state(row: Mapping[str, str]) -> State:
    """Return the state of `row`. Work in progress maps to CLAIMED, and an unknown status to BLOCKED for review."""
    state = _STATES.get(row["상태"].upper(), State.BLOCKED)
    state = State.CLAIMED if state in IN_PROGRESS else state
    return State.WAITING if state is State.CLAIMED and not row["담당자"] else state


def _to_status_record(row: Mapping[str, str]) -> StatusRecord:
    state = _parse_state(row)
    ticket = row["Jira키"].upper() or None
    if state is State.WAITING:
        return StatusRecord(ticket=ticket)
    status = StatusRecord(state, row["담당자"] or None, ticket=ticket)
    if state is State.CLAIMED:
        return status._replace(feedback=[row["에러"]] if row["에러"] else [])
    status = status._replace(
        analysis_attempts=_parse_number(row["분석시도"]), fix_attempts=_parse_number(row["수정시도"])
    )
    if state in FILE_OWNING:
        return status._replace(reason=_LEGACY_FIX_REASON, reason_code=ReasonCode.LEGACY_FIX, rescanned=False)
    default_reason = f"Its status in the old sheet was {row['상태'][:100]}." if state is State.BLOCKED else None
    reason_code = ReasonCode.DECLINED if state is State.DECLINED else None
    return status._replace(reason=row["에러"] or default_reason, reason_code=reason_code)


def _parse_number(cell_text: str) -> int:
    return int(cell_text) if cell_text.isdecimal() and len(cell_text) < 10 else 0
