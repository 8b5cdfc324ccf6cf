"""The settings of the Sheets queue."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from orchestrator.settings import Section

# The maximum number of write requests that a run's periodic pulls and pushes send.
PERIODIC_WRITES_PER_MINUTE = 6


def _parse_spreadsheet_id(url_or_id: str) -> str:
    match = re.fullmatch(r"(?:https://docs\.google\.com/\S*?/d/)?([\w-]+)(?:[/?#]\S*)?", url_or_id, re.ASCII)
    if not match:
        raise ValueError("expected the sheet's URL, or the part of it after /d/")
    return match[1]


def _validate_credentials_path(path_text: str) -> str:
    """Reject key content given instead of a path, because error messages print the path."""
    if path_text.startswith("{") or len(path_text) > 1000:
        raise ValueError("expected the path of the JSON file, not its content")
    return path_text


class SheetSettings(Section):
    spreadsheet_id: Annotated[str, AfterValidator(_parse_spreadsheet_id)]
    google_credentials: Annotated[str, AfterValidator(_validate_credentials_path)] = "credentials.json"
    # Patches are hidden by default: a sheet may have more readers than the repository, and its log is never pruned.
    sheet_shows_patches: bool = False
    # With the default, five members who share an account stay within Google's quota of 60 requests a minute.
    sheet_requests_per_minute: int = Field(10, ge=PERIODIC_WRITES_PER_MINUTE + 2)
