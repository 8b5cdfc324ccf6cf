"""The columns and formatting of the board and log tabs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from orchestrator.backlog.sheets.client import Cell
from orchestrator.domain.issues import IN_PROGRESS, State
from orchestrator.domain.levels import LEVEL_DESCRIPTIONS

Request = dict[str, Any]

# Fixed ids identify a tab after a user has renamed it.
BOARD_TAB_ID, LOG_TAB_ID = 760_001, 760_002
TAB_TITLES = {BOARD_TAB_ID: "Sonar board", LOG_TAB_ID: "Sonar log"}

# Column width in pixels, by header. These columns are left of the key, so a write that is shifted by a concurrently
# inserted column cannot overwrite a key.
MANAGED_COLUMNS = {
    "State": 130,
    "Owner": 90,
    "Severity": 80,
    "File": 240,
    "Line": 50,
    "Message": 320,
    "Rule": 120,
    "Attempts": 70,
    "Error": 200,
    "Ticket": 90,
    "Link": 90,
    "Patch": 80,
    "Evidence level": 110,
    "Changes": 200,
    "Approver": 90,
    "Approved at": 140,
    "Note": 260,
    "Project": 100,
}
KEY, DECISION, DECIDED_BY, COMMENT = "Key", "Decision", "Decided by", "Comment"
_COLUMNS = MANAGED_COLUMNS | {KEY: 120, DECISION: 100, DECIDED_BY: 100, COMMENT: 240}

_HEADER_NOTES = {
    "Patch": "Issues with the same patch are approved or rejected together.",
    "Evidence level": "\n".join(f"{level}: {description}" for level, description in LEVEL_DESCRIPTIONS.items()),
    "Changes": "Double-click a cell to read the patch.",
    "Attempts": "Total of failed analysis and fix attempts.",
    DECISION: f"On a DONE row, choose approve or reject, and enter your name under {DECIDED_BY}.",
    COMMENT: "The reason for a rejection. Enter it first: the next attempt gets it as feedback.",
}
_STATE_COLORS: dict[tuple[float, float, float], Iterable[State]] = {
    (0.87, 0.92, 0.98): [State.CLAIMED],
    (1.0, 0.95, 0.75): sorted(IN_PROGRESS),
    (0.99, 0.8, 0.55): [State.DONE],
    (0.75, 0.9, 0.75): [State.APPROVED, State.MERGED],
    (0.96, 0.72, 0.7): [State.BLOCKED],
    (0.88, 0.88, 0.88): [State.DECLINED, State.CLOSED],
}


def build_tab_requests(missing_tab_ids: Collection[int], *, is_board_first: bool) -> list[Request]:
    board_requests = _build_board_requests(is_board_first) if BOARD_TAB_ID in missing_tab_ids else []
    return board_requests + (_build_log_requests() if LOG_TAB_ID in missing_tab_ids else [])


def build_append_requests(
    rows: Sequence[Sequence[Cell]], start_index: int, column_indexes: Mapping[str, int]
) -> list[Request]:
    """Return the requests that append and format `rows`. `start_index` is the board's current row count."""
    new_rows_range = {"sheetId": BOARD_TAB_ID, "startRowIndex": start_index}
    dropdown_condition = {
        "type": "ONE_OF_LIST",
        "values": [{"userEnteredValue": option} for option in ("approve", "reject")],
    }
    clipped_format = {"userEnteredFormat": {"wrapStrategy": "CLIP", "verticalAlignment": "TOP"}}
    cells = [{"values": [_build_cell(value) for value in row]} for row in rows]
    requests: list[Request] = [
        {"appendCells": {"sheetId": BOARD_TAB_ID, "rows": cells, "fields": "userEnteredValue"}},
        {
            "repeatCell": {
                "range": new_rows_range,
                "cell": clipped_format,
                "fields": "userEnteredFormat(wrapStrategy,verticalAlignment)",
            }
        },
        # Fix the row height, or a multi-line patch would expand its row.
        _build_resize_request({"sheetId": BOARD_TAB_ID, "dimension": "ROWS", "startIndex": start_index}, 21),
    ]
    if DECISION in column_indexes:
        column_range = new_rows_range | {
            "startColumnIndex": column_indexes[DECISION],
            "endColumnIndex": column_indexes[DECISION] + 1,
        }
        validation_rule = {"condition": dropdown_condition, "showCustomUi": True}
        # An approver's filter on DONE hides every new row.
        requests.append(
            {"setDataValidation": {"range": column_range, "rule": validation_rule, "filteredRowsIncluded": True}}
        )
    return requests


def _build_board_requests(is_first_tab: bool) -> list[Request]:
    width_requests = [
        _build_resize_request(
            {"sheetId": BOARD_TAB_ID, "dimension": "COLUMNS", "startIndex": index, "endIndex": index + 1}, width
        )
        for index, width in enumerate(_COLUMNS.values())
    ]
    color_requests = [_build_color_request(state, color) for color, states in _STATE_COLORS.items() for state in states]
    return [
        *_build_add_tab_requests(BOARD_TAB_ID, list(_COLUMNS), {"index": 0} if is_first_tab else {}),
        *width_requests,
        *color_requests,
    ]


def _build_log_requests() -> list[Request]:
    # The protection only warns, because strict protection would have to list every member's account.
    protected_range = {
        "range": {"sheetId": LOG_TAB_ID},
        "warningOnly": True,
        "description": "Written by sonar. Do not edit.",
    }
    return [
        *_build_add_tab_requests(LOG_TAB_ID, ["Id", "Actor", "Time", "Events"], {}),
        {"addProtectedRange": {"protectedRange": protected_range}},
    ]


def _build_add_tab_requests(tab_id: int, headers: Sequence[str], properties: Request) -> list[Request]:
    grid_properties = {"rowCount": 2, "columnCount": len(headers), "frozenRowCount": 1, "frozenColumnCount": 1}
    bold_format = {"userEnteredFormat": {"textFormat": {"bold": True}}}
    cells = [
        _build_cell(header) | bold_format | ({"note": _HEADER_NOTES[header]} if header in _HEADER_NOTES else {})
        for header in headers
    ]
    start_cell = {"sheetId": tab_id, "rowIndex": 0, "columnIndex": 0}
    return [
        {
            "addSheet": {
                "properties": {"sheetId": tab_id, "title": TAB_TITLES[tab_id], "gridProperties": grid_properties}
                | properties
            }
        },
        {
            "updateCells": {
                "start": start_cell,
                "rows": [{"values": cells}],
                "fields": "userEnteredValue,userEnteredFormat,note",
            }
        },
    ]


def _build_color_request(state: State, color: tuple[float, float, float]) -> Request:
    condition = {"type": "TEXT_EQ", "values": [{"userEnteredValue": state}]}
    cell_format = {"backgroundColorStyle": {"rgbColor": dict(zip(("red", "green", "blue"), color, strict=True))}}
    column_range = {"sheetId": BOARD_TAB_ID, "startColumnIndex": 0, "endColumnIndex": 1}
    rule = {"ranges": [column_range], "booleanRule": {"condition": condition, "format": cell_format}}
    return {"addConditionalFormatRule": {"rule": rule, "index": 0}}


def _build_resize_request(dimension_range: Request, size_pixels: int) -> Request:
    return {
        "updateDimensionProperties": {
            "range": dimension_range,
            "properties": {"pixelSize": size_pixels},
            "fields": "pixelSize",
        }
    }


def _build_cell(value: Cell) -> Request:
    """Return the cell data for `value`. Text uses `stringValue`, so that a leading `=` is not parsed as a formula."""
    if value == "":
        return {}
    return {"userEnteredValue": {"stringValue" if isinstance(value, str) else "numberValue": value}}
