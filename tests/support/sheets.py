"""A fake server for the Sheets v4 API and Google's token service, with failure injection."""

import base64
import copy
import functools
import json
import random
import re
import secrets
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qs, unquote, urlsplit

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from gspread.utils import a1_range_to_grid_range

from tests.support.fake_server import DropConnection, FakeServer, Response

BOARD, LOG = "Sonar board", "Sonar log"
_FORMAT_REQUESTS = ("addConditionalFormatRule", "addProtectedRange", "repeatCell", "setDataValidation")


class SheetsError(Response):
    def __init__(self, status, message):
        super().__init__(status, json.dumps({"error": {"code": status, "message": message}}))


class Formula(str):
    """Marks cell text that Sheets has parsed as a formula."""


@dataclass
class ApiCall:
    user: str
    kind: str  # read or write
    action: str  # get, values:batchGet, append, values:batchUpdate or batchUpdate
    size: int
    timestamp: float = field(default_factory=time.monotonic)


@dataclass
class InjectedFailure:
    """Fails the next `failure_count` calls of `action` with `status`, or disconnects if `status` is None."""

    action: str
    status: int | None = None
    failure_count: int = 1
    write_timing: str = "never"  # when the write is applied: "never", "now" or "late" (see `apply_delayed_writes`)
    skip_count: int = 0  # calls that succeed before the first failure


@dataclass
class Tab:
    id: int
    title: str
    rows: list  # the whole grid, blank rows too
    width: int
    frozen_row_count: int = 0
    formats: list = field(default_factory=list)

    def count_filled_rows(self):
        return max(
            (row_index for row_index, row in enumerate(self.rows, 1) if any(cell != "" for cell in row)), default=0
        )

    def write_cells(self, row_index, column_index, new_rows):
        if row_index + len(new_rows) > len(self.rows) or column_index + max(map(len, new_rows), default=0) > self.width:
            raise self.create_range_error()
        for row, new_cells in zip(self.rows[row_index:], new_rows, strict=False):
            row += [""] * (column_index + len(new_cells) - len(row))
            row[column_index : column_index + len(new_cells)] = new_cells

    def create_range_error(self):
        limits = f"Max rows: {len(self.rows)}, max columns: {self.width}"
        return SheetsError(400, f"Range ('{self.title}') exceeds grid limits. {limits}")

    # Operations that users perform in the browser.

    def get_records(self):
        header = self.rows[0]
        return [dict(zip(header, [*row, *[""] * len(header)], strict=False)) for row in self.rows[1:] if any(row)]

    def get_records_by_key(self):
        return {record["Key"]: record for record in self.get_records()}

    def set_cells(self, key, **cells):
        header = self.rows[0]
        key_index = header.index("Key")
        row_index = next(
            row_index for row_index, row in enumerate(self.rows) if row[key_index : key_index + 1] == [key]
        )
        for column_name, value in cells.items():
            self.write_cells(row_index, header.index(column_name.replace("_", " ")), [[value]])

    def shuffle_rows(self, seed=0):
        data_rows = self.rows[1 : self.count_filled_rows()]
        random.Random(seed).shuffle(data_rows)
        self.rows[1 : 1 + len(data_rows)] = data_rows

    def insert_column(self, index, header, value):
        self.width += 1
        for row_index, row in enumerate(self.rows[: self.count_filled_rows()]):
            row += [""] * (index - len(row))
            row.insert(index, value if row_index else header)


class FakeSheets(FakeServer):
    def __init__(self, *, requests_per_minute=None):
        super().__init__()
        self.tabs = [Tab(0, "Sheet1", [[] for _ in range(10)], 26)]
        self.key = "1fake-test_sheet"
        self.calls, self.failures = [], []
        self.requests_per_minute = requests_per_minute  # per user, with reads and writes counted separately
        self.throttled_count = 0
        self.unauthorized_users, self.read_only_users, self.revoked_users = set(), set(), set()
        self.offline_users = set()  # users whose connections are dropped
        self.is_unresponsive = False  # if true, the server accepts requests and never responds
        self.insert_position_rng = None  # if set to a random.Random, appended rows are inserted at a random index
        self.appends_to_drop = 0  # the number of appends that return 200 but store nothing, as under a filter
        self.before_call = self.after_call = lambda call: None
        self.lock = threading.RLock()
        self._tokens, self._delayed_writes = {}, []

    def create_settings(self, directory, account="team", *, is_user_account=False):
        """Write credentials.json for `account` into `directory`, and return SPREADSHEET_ID and GOOGLE_CREDENTIALS."""
        user_credentials = {
            "type": "authorized_user",
            "refresh_token": account,
            "client_id": "id",
            "client_secret": "dummy",
        }
        service_account = {
            "type": "service_account",
            "client_email": f"{account}@example.test",
            "private_key": _generate_private_key(),
        }
        path = directory / "credentials.json"
        path.write_text(
            json.dumps((user_credentials if is_user_account else service_account) | {"token_uri": f"{self.url}/token"})
        )
        return {"SPREADSHEET_ID": self.key, "GOOGLE_CREDENTIALS": str(path)}

    def get_tab(self, title):
        if matching_tabs := [tab for tab in self.tabs if tab.title == title]:
            return matching_tabs[0]
        raise SheetsError(400, f"Unable to parse range: {title}")

    @property
    def board(self):
        return self.get_tab(BOARD)

    @property
    def log(self):
        return self.get_tab(LOG)

    def get_peak_requests_per_minute(self, kind):
        timestamps = [call.timestamp for call in self.calls if call.kind == kind]
        return max(sum(start <= timestamp < start + 60 for timestamp in timestamps) for start in timestamps)

    def expire_tokens(self):
        self._tokens.clear()

    def apply_delayed_writes(self):
        with self.lock:
            while self._delayed_writes:
                self._delayed_writes.pop()()

    def handle_request(self, request):
        if request.path == "/token":
            return self._issue_token(parse_qs(request.body.decode()))
        return self._handle_api_call(request)

    def _issue_token(self, form):
        if "assertion" in form:
            claims = json.loads(base64.urlsafe_b64decode(form["assertion"][0].split(".")[1] + "=="))
            user = claims["iss"].partition("@")[0]
        else:
            user = form["refresh_token"][0]
        if user in self.offline_users:
            raise DropConnection
        if user in self.revoked_users:
            error = {"error": "invalid_grant", "error_description": "Token has been expired or revoked."}
            return Response.from_json(error, 400)
        self._tokens[token := secrets.token_hex(8)] = user
        return Response.from_json({"access_token": token, "expires_in": 3599, "token_type": "Bearer"})

    def _handle_api_call(self, request):
        url, token = urlsplit(request.target), request.headers.get("Authorization", "").removeprefix("Bearer ")
        key, operation_path = re.fullmatch(r"/v4/spreadsheets/([^/:]+)[/:]?(.*)", url.path).groups()
        action = "append" if operation_path.endswith(":append") else operation_path or "get"
        if token not in self._tokens:
            raise SheetsError(401, "Request had invalid authentication credentials.")
        call = ApiCall(self._tokens[token], "read" if request.method == "GET" else "write", action, len(request.body))
        if self.is_unresponsive:
            self.hang_until_stopped()
        if call.user in self.offline_users:
            raise DropConnection
        self.before_call(call)
        handler = getattr(self, "_handle_" + action.replace(":", "_").lower())
        arguments = {"body": request.json, "query": parse_qs(url.query), "path": unquote(operation_path)}
        with self.lock:
            self._check_quota_and_access(call, key)
            failure = self._consume_failure(action)
            filled_row_counts = {tab.id: tab.count_filled_rows() for tab in self.tabs} if call.kind == "write" else {}
        if b"appendCells" in request.body or (action == "append" and "INSERT_ROWS" not in url.query):
            time.sleep(0.05)  # the row index is already chosen, so concurrent writers overwrite each other
        with self.lock:
            if failure and failure.write_timing == "late":
                self._delayed_writes.append(lambda: handler(filled_row_counts=filled_row_counts, **arguments))
            reply = (
                handler(filled_row_counts=filled_row_counts, **arguments)
                if not failure or failure.write_timing == "now"
                else None
            )
        self.after_call(call)
        if failure and not failure.status:
            raise DropConnection
        if failure:
            return Response(failure.status, "<html>Try again later.</html>", content_type="text/html")
        return Response.from_json(reply)

    def _check_quota_and_access(self, call, key):
        user_calls = [
            earlier_call
            for earlier_call in self.calls
            if (earlier_call.user, earlier_call.kind) == (call.user, call.kind)
        ]
        if (
            self.requests_per_minute
            and sum(earlier_call.timestamp > call.timestamp - 60 for earlier_call in user_calls)
            >= self.requests_per_minute
        ):
            self.throttled_count += 1
            raise SheetsError(429, f"Quota exceeded for quota metric '{call.kind.title()} requests'.")
        self.calls.append(call)
        if key != self.key:
            raise SheetsError(404, "Requested entity was not found.")
        if call.user in self.unauthorized_users or (call.user in self.read_only_users and call.kind == "write"):
            raise SheetsError(403, "The caller does not have permission")

    def _consume_failure(self, action):
        for failure in self.failures:
            if failure.action == action and failure.failure_count:
                failure.skip_count -= 1
                if failure.skip_count < 0:
                    failure.failure_count -= 1
                    return failure
        return None

    def _parse_range(self, range_text):
        title, cells = re.fullmatch(r"'((?:[^']|'')*)'(?:!(.*))?", range_text).groups()
        tab, grid_range = self.get_tab(title.replace("''", "'")), a1_range_to_grid_range(cells) if cells else {}
        row_slice = slice(grid_range.get("startRowIndex", 0), grid_range.get("endRowIndex"))
        column_slice = slice(grid_range.get("startColumnIndex", 0), grid_range.get("endColumnIndex"))
        if row_slice.start >= len(tab.rows) or column_slice.start >= tab.width:
            raise tab.create_range_error()
        return tab, row_slice, column_slice

    def _handle_get(self, **_):
        return {
            "sheets": [
                {"properties": {"sheetId": tab.id, "title": tab.title, "sheetType": "GRID"}} for tab in self.tabs
            ]
        }

    def _handle_values_batchget(self, query, **_):
        value_ranges = []
        for range_text in query["ranges"]:
            tab, row_slice, column_slice = self._parse_range(range_text)
            cell_values = _strip_trailing_items(
                [_strip_trailing_items(row[column_slice], "") for row in tab.rows[row_slice]], []
            )
            value_ranges.append({"range": range_text} | ({"values": cell_values} if cell_values else {}))
        return {"valueRanges": value_ranges}

    def _handle_append(self, path, query, body, filled_row_counts, **_):
        tab = self._parse_range(path.removeprefix("values/").removesuffix(":append"))[0]
        rows = _parse_input(body["values"], query["valueInputOption"][0])
        if self.appends_to_drop:
            self.appends_to_drop -= 1
        elif query.get("insertDataOption") != ["INSERT_ROWS"]:
            _overwrite_rows(tab, filled_row_counts[tab.id], rows)
        else:
            # The table ends at its first blank row.
            end_index = next((row_index for row_index, row in enumerate(tab.rows) if not any(row)), len(tab.rows))
            insert_index = self.insert_position_rng.randint(0, end_index) if self.insert_position_rng else end_index
            tab.rows[insert_index:insert_index] = rows
        return {}

    def _handle_values_batchupdate(self, body, **_):
        writes = [
            (*self._parse_range(value_range["range"]), _parse_input(value_range["values"], body["valueInputOption"]))
            for value_range in body["data"]
        ]
        for tab, row_slice, column_slice, cell_values in writes:
            tab.write_cells(row_slice.start, column_slice.start, cell_values)
        return {}

    def _handle_batchupdate(self, body, filled_row_counts, **_):
        """Validate new tabs first, because the real API applies a batch atomically."""
        tabs = {tab.id: tab for tab in self.tabs}
        new_tabs = [request["addSheet"]["properties"] for request in body["requests"] if "addSheet" in request]
        for properties in new_tabs:
            if properties["sheetId"] in tabs or properties["title"] in [tab.title for tab in self.tabs]:
                raise SheetsError(400, f'A sheet with the name "{properties["title"]}" already exists.')
            if properties["gridProperties"]["frozenRowCount"] >= properties["gridProperties"]["rowCount"]:
                raise SheetsError(400, "You can't freeze all visible rows on the sheet.")
        for request in body["requests"]:
            ((kind, parameters),) = request.items()
            if kind == "addSheet":
                properties, grid = parameters["properties"], parameters["properties"]["gridProperties"]
                blank_rows = [[] for _ in range(grid["rowCount"])]
                tab = Tab(
                    properties["sheetId"], properties["title"], blank_rows, grid["columnCount"], grid["frozenRowCount"]
                )
                tabs[tab.id] = tab
                self.tabs.insert(properties.get("index", len(self.tabs)), tab)
            elif kind == "deleteSheet":
                self.tabs.remove(tabs.pop(parameters["sheetId"]))
            elif kind == "updateCells":
                start = parameters["start"]
                tabs[start["sheetId"]].write_cells(
                    start["rowIndex"], start["columnIndex"], _parse_cells(parameters["rows"])
                )
            elif kind == "appendCells":
                _overwrite_rows(
                    tabs[parameters["sheetId"]],
                    filled_row_counts[parameters["sheetId"]],
                    _parse_cells(parameters["rows"]),
                )
            elif kind in (*_FORMAT_REQUESTS, "updateDimensionProperties"):
                tab_id = int(re.search(r'"sheetId": (\d+)', json.dumps(parameters))[1])
                tabs[tab_id].formats.append(copy.deepcopy(request))
            else:
                raise SheetsError(400, f"Unknown name {kind}")
        return {}


def _strip_trailing_items(items, empty_value):
    while items and items[-1] == empty_value:
        items.pop()
    return items


def _parse_input(rows, input_option):
    for cell in (cell for row in rows for cell in row if isinstance(cell, str)):
        if len(cell) > 25_000 and len(cell.encode("utf-16-le")) > 100_000:
            raise SheetsError(400, "Your input contains more than the maximum of 50000 characters in a single cell.")
    parses_formulas = input_option == "USER_ENTERED"
    return [[Formula(cell) if parses_formulas and str(cell).startswith("=") else cell for cell in row] for row in rows]


def _parse_cells(rows):
    def parse_value(cell):
        ((kind, content),) = cell.get("userEnteredValue", {"stringValue": ""}).items()
        return Formula(content) if kind == "formulaValue" else content

    return _parse_input([[parse_value(cell) for cell in row["values"]] for row in rows], "RAW")


def _overwrite_rows(tab, row_index, rows):
    tab.rows += [[] for _ in range(row_index + len(rows) - len(tab.rows))]
    tab.write_cells(row_index, 0, rows)


@functools.cache
def _generate_private_key():
    key = rsa.generate_private_key(public_exponent=65537, key_size=1024)
    key_format = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return key.private_bytes(*key_format).decode()
