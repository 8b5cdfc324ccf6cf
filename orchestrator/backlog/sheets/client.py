"""The Sheets API requests that sonar uses, with retries and error classification."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import partial
from http import HTTPStatus
from typing import Any

import requests
import stamina
from google.auth.exceptions import RefreshError, TransportError
from google.auth.transport.requests import Request
from gspread import HTTPClient
from gspread.exceptions import APIError

from orchestrator.backlog.sheets.credentials import GOOGLE_API, Identity
from orchestrator.domain.issues import get_utc_now
from orchestrator.errors import ServiceUnavailableError, SonarError, UsageError
from orchestrator.tls import SystemTrustAdapter

Cell = str | int | float
Table = list[list[Cell]]

_MAX_PAYLOAD_BYTES = 1_900_000  # Google advises 2 MB at most
_CONNECT_TIMEOUT_SECONDS = 4
_RETRY_NOTE = "Local changes are stored, and a later command publishes them."

stamina.instrumentation.set_on_retry_hooks([])


class SheetsRequestError(SonarError):
    """The request is invalid for the current sheet: a tab is missing, or a range is outside its grid."""


class _AuthorizedSession(requests.Session):
    """Adds credentials to gspread's requests, and tracks the offset of Google's clock."""

    def __init__(self, identity: Identity) -> None:
        super().__init__()
        self._identity = identity
        self.clock_offset = timedelta()
        self._token_session = requests.Session()
        for session in (self, self._token_session):
            session.trust_env = identity.api_url == GOOGLE_API
            session.mount("https://", SystemTrustAdapter())

    def request(self, method: str, url: str, **options: Any) -> requests.Response:  # type: ignore[override]
        credentials = self._identity.credentials
        url = self._identity.api_url + url.removeprefix(GOOGLE_API)
        for needs_refresh in (not credentials.valid, True):
            if needs_refresh:
                credentials.refresh(partial(Request(self._token_session), timeout=options["timeout"]))
            # The token is passed as `auth`, so that a .netrc entry cannot override it.
            response = super().request(method, url, **options, auth=self._authorize_request)
            if response.status_code != HTTPStatus.UNAUTHORIZED:
                break
        if response.ok and "Date" in response.headers:
            self.clock_offset = parsedate_to_datetime(response.headers["Date"]).replace(tzinfo=None) - get_utc_now()
        return response

    def _authorize_request(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        self._identity.credentials.apply(request.headers)
        return request


class Spreadsheet:
    def __init__(self, key: str, identity: Identity) -> None:
        self.key = key
        self._identity = identity
        self.use_long_timeout = False  # if true, retry until an exhausted quota has reset
        self.timeout_seconds = 10.0
        self._session = _AuthorizedSession(identity)
        self._http = HTTPClient(identity.credentials, self._session)

    @property
    def account_name(self) -> str:
        return self._identity.name

    def get_server_time(self) -> datetime:
        """Return the UTC time on Google's clock, because the clocks of a team's machines differ."""
        return get_utc_now() + self._session.clock_offset

    def list_tabs(self) -> dict[int, str]:
        fields = "sheets.properties(sheetId,title,sheetType)"
        response = self._send_request(lambda: self._http.fetch_sheet_metadata(self.key, {"fields": fields}))
        tabs = [tab["properties"] for tab in response["sheets"]]
        return {tab.get("sheetId", 0): tab["title"] for tab in tabs if tab.get("sheetType") == "GRID"}

    def read_ranges(self, ranges: Sequence[str]) -> list[Table]:
        """Return one table per range. Trailing empty cells are omitted, so rows differ in length."""
        options = {"valueRenderOption": "UNFORMATTED_VALUE", "dateTimeRenderOption": "FORMATTED_STRING"}
        response = self._send_request(lambda: self._http.values_batch_get(self.key, list(ranges), {**options}))
        return [value_range.get("values", []) for value_range in response["valueRanges"]]

    def append_rows(self, table_range: str, rows: Sequence[Sequence[str]]) -> None:
        """Append `rows` to `table_range` in INSERT_ROWS mode, which is safe for concurrent writers.

        A retry may append duplicate rows.
        """
        options = {"valueInputOption": "RAW", "insertDataOption": "INSERT_ROWS"}
        self._send_request(lambda: self._http.values_append(self.key, table_range, {**options}, {"values": rows}))

    def write_ranges(self, ranges: Sequence[Mapping[str, Any]]) -> None:
        body = {"valueInputOption": "RAW", "data": ranges}
        self._send_request(lambda: self._http.values_batch_update(self.key, body))

    def update_spreadsheet(self, update_requests: Sequence[Mapping[str, Any]]) -> None:
        """Apply `update_requests` atomically. A request that may have been applied is not retried."""
        self._send_request(
            lambda: self._http.batch_update(self.key, {"requests": update_requests}), is_idempotent=False
        )

    def _send_request[T](self, request_function: Callable[[], T], *, is_idempotent: bool = True) -> T:
        self._http.set_timeout(
            (_CONNECT_TIMEOUT_SECONDS, max(self.timeout_seconds, 60) if self.use_long_timeout else self.timeout_seconds)
        )
        connection_failure_counter = itertools.count(1)

        def is_retryable(error: BaseException) -> bool:
            if isinstance(error, APIError):
                status_code = error.response.status_code
                return status_code == HTTPStatus.TOO_MANY_REQUESTS or (is_idempotent and status_code >= 500)
            return (
                is_idempotent and isinstance(error, requests.ConnectionError) and next(connection_failure_counter) < 3
            )

        max_attempts, retry_timeout_seconds = (10, 100) if self.use_long_timeout else (3, 3)
        backoff_options: dict[str, Any] = {"wait_initial": 0.25, "wait_max": 32, "wait_jitter": 0.25}
        try:
            return stamina.retry(
                on=is_retryable, attempts=max_attempts, timeout=retry_timeout_seconds, **backoff_options
            )(request_function)()
        except APIError as error:
            raise self._classify_error(error) from None
        except RefreshError as error:
            if error.retryable:
                raise ServiceUnavailableError(f"Google's token service is unavailable. {_RETRY_NOTE}") from None
            message = f"Google rejected the credentials of {self._identity.name} ({error.args[0]})"
            raise UsageError(f"{message}. {self._identity.renewal_hint}.") from None
        except (requests.RequestException, TransportError) as error:
            error_type_name = type(error.__cause__ or error).__name__
            raise ServiceUnavailableError(
                f"Google Sheets cannot be reached ({error_type_name}). Check the network. {_RETRY_NOTE}"
            ) from None

    def _classify_error(self, error: APIError) -> SonarError:
        status_code, account_name = error.response.status_code, self._identity.name
        message = str(error.error.get("message", "")).rstrip(".") if error.code != -1 else f"HTTP {status_code}"
        if status_code == HTTPStatus.TOO_MANY_REQUESTS:
            return ServiceUnavailableError(
                f"Google's quota of requests for {account_name} is exhausted. Try again in a minute; if it recurs, "
                f"set a separate GOOGLE_CREDENTIALS for each member. {_RETRY_NOTE}"
            )
        if status_code >= 500 or error.code == -1:
            return ServiceUnavailableError(
                f"Google Sheets returned an invalid response ({message}). Try again later. {_RETRY_NOTE}"
            )
        if status_code == HTTPStatus.UNAUTHORIZED or "scope" in message:
            return UsageError(
                f"Google rejected the credentials of {account_name} ({message}). {self._identity.renewal_hint}."
            )
        if status_code == HTTPStatus.FORBIDDEN and "disabled" in message:
            return UsageError(f"Enable the Google Sheets API for the credentials' Cloud project. {message}.")
        if status_code == HTTPStatus.FORBIDDEN:
            return UsageError(
                f"The sheet is not shared with {account_name}. Press Share in the sheet, and add it as an editor."
            )
        if status_code == HTTPStatus.NOT_FOUND:
            return UsageError(f"The sheet {self.key} was not found. Set SPREADSHEET_ID to the sheet's URL.")
        if "not supported for this document" in message:
            return UsageError(
                "SPREADSHEET_ID names an Excel file. Use File > Save as Google Sheets, and set it to the new URL."
            )
        if "number of cells" in message:
            return SonarError(f"The sheet is full. {message}. Delete other tabs, or move the team to PostgreSQL.")
        return SheetsRequestError(f"Google Sheets rejected a request: {message}. `sonar doctor` checks the sheet.")


def split_into_payloads[T](
    items: Sequence[T], get_size: Callable[[T], int], max_payload_size: int = _MAX_PAYLOAD_BYTES
) -> Iterator[list[T]]:
    payload: list[T] = []
    payload_size = 0
    for item in items:
        item_size = get_size(item)
        if payload and payload_size + item_size > max_payload_size:
            yield payload
            payload, payload_size = [], 0
        payload.append(item)
        payload_size += item_size
    if payload:
        yield payload
