"""Loads Google credentials: a service account key, or a user's OAuth token."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from google.oauth2 import credentials as user_credentials
from google.oauth2 import service_account
from platformdirs import user_config_path
lazy from google_auth_oauthlib.flow import InstalledAppFlow  # type: ignore[import-untyped]
lazy from oauthlib.oauth2 import OAuth2Error  # type: ignore[import-untyped]

from orchestrator.errors import UsageError

GOOGLE_API = "https://sheets.googleapis.com"
_SCOPES = ["https://www.googleapis.com/auth/spreadsheets"]


@dataclass(frozen=True, slots=True)
class Identity:
    credentials: Any
    name: str  # the account that the sheet must be shared with
    renewal_hint: str  # the remedy to show when Google rejects the credentials
    api_url: str


def load_identity(credentials_path: Path) -> Identity:
    try:
        credentials_info = json.loads(credentials_path.read_bytes())
        if "installed" in credentials_info:
            return _load_oauth_client_identity(credentials_info)
        if "refresh_token" in credentials_info:
            return _load_user_identity(
                credentials_info, f"Log in again, and save the new credentials as {credentials_path}"
            )
        account_credentials = service_account.Credentials.from_service_account_info(credentials_info, scopes=_SCOPES)  # type: ignore[no-untyped-call]
        renewal_hint = (
            f"Check this machine's clock, or create a new key for the account and save it as {credentials_path}"
        )
        return Identity(
            account_credentials, credentials_info["client_email"], renewal_hint, _get_api_url(credentials_info)
        )
    except OSError as error:
        error_description = f"cannot be read ({error.strerror})"
    except ValueError, TypeError, KeyError, AttributeError:
        error_description = "is neither a service account's key nor an OAuth client for a desktop app"
    raise UsageError(
        f"The Google credentials file {credentials_path} {error_description}. "
        "Download the JSON file from the Google Cloud console, and set GOOGLE_CREDENTIALS to its path."
    )


def _load_user_identity(credentials_info: dict[str, Any], renewal_hint: str) -> Identity:
    credentials = user_credentials.Credentials.from_authorized_user_info(credentials_info)  # type: ignore[no-untyped-call]
    if (api_url := _get_api_url(credentials_info)) != GOOGLE_API:
        credentials = credentials.with_token_uri(credentials_info["token_uri"])
    return Identity(credentials, "your Google account", renewal_hint, api_url)


def _load_oauth_client_identity(client_config: dict[str, Any]) -> Identity:
    """Load the token for `client_config`, saved outside the workspace. On first use, authorize in the browser."""
    token_path = user_config_path("sonar") / f"google-{Path(client_config['installed']['client_id']).name}.json"
    if not token_path.exists():
        if not sys.stdin.isatty():
            raise UsageError("You have not logged in to Google yet. Run `sonar doctor` in a terminal.")
        token_json = _authorize_in_browser(client_config)
        token_path.parent.mkdir(parents=True, exist_ok=True)
        token_path.touch(mode=0o600)
        token_path.write_text(token_json)
    return _load_user_identity(
        json.loads(token_path.read_bytes()), f"Delete {token_path} and run `sonar doctor` to log in again"
    )


def _authorize_in_browser(client_config: dict[str, Any]) -> str:
    try:
        return str(InstalledAppFlow.from_client_config(client_config, _SCOPES).run_local_server(port=0).to_json())
    except OAuth2Error as error:
        raise UsageError(
            f"Google's authorization failed with {error.error}. Run `sonar doctor` to try again."
        ) from None


def _get_api_url(credentials_info: dict[str, Any]) -> str:
    """Return `GOOGLE_API`, or the loopback server that issued the credentials: Google's tokens reach only Google."""
    token_url = urlsplit(credentials_info.get("token_uri", ""))
    return f"http://127.0.0.1:{token_url.port}" if token_url.hostname == "127.0.0.1" else GOOGLE_API
