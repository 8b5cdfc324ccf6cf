"""Google credentials, sharing, quota and the settings of a sheet."""

import json
import subprocess
import sys

import pytest

from orchestrator.backlog.sheets import credentials
from orchestrator.errors import ServiceUnavailableError, UsageError
from tests.support.team import create_finding


@pytest.mark.parametrize(
    ("user_set_attribute", "expected_error_type", "expected_message"),
    [
        ("unauthorized_users", UsageError, "not shared with A@example.test. Press Share"),
        ("read_only_users", UsageError, "add it as an editor"),
        ("revoked_users", UsageError, "expired or revoked.*create a new key"),
        ("offline_users", ServiceUnavailableError, "Check the network"),
    ],
)
def test_an_access_error_names_its_remedy_and_loses_no_data(
    sheet_team, sheets, user_set_attribute, expected_error_type, expected_message
):
    alice, bob = sheet_team.add_members("AB")
    alice.import_issues([create_finding("k")])
    alice.claim_issues()
    alice.finish_issues("k")
    getattr(sheets, user_set_attribute).add("A")
    sheets.expire_tokens()

    with pytest.raises(expected_error_type, match=expected_message):
        alice.backlog.check_access()

    getattr(sheets, user_set_attribute).clear()
    alice.sync_updates()
    assert bob.get_states() == {"k": "DONE"}


def test_an_exhausted_quota_error_names_its_remedy(sheet_team, sheets):
    alice = sheet_team.add_member("A")
    alice.sync_updates()
    sheets.requests_per_minute = 1
    with pytest.raises(ServiceUnavailableError, match=r"quota.*separate GOOGLE_CREDENTIALS"):
        alice.backlog.pull_updates()


def test_an_expired_token_is_refreshed_automatically(sheet_team, sheets):
    alice = sheet_team.add_member("A")
    alice.import_issues([create_finding("k")])
    sheets.expire_tokens()
    assert len(alice.claim_issues()) == 1


def test_user_credentials_can_replace_a_service_account(sheet_team, sheets):
    alice = sheet_team.add_member("A")
    sheets.create_settings(alice.directory, "A", is_user_account=True)
    assert "as your Google account" in alice.backlog.check_access()
    sheets.revoked_users.add("A")
    sheets.expire_tokens()
    with pytest.raises(UsageError, match="Log in again"):
        alice.sync_updates()


def test_browser_authorization_runs_once_and_only_in_a_terminal(sheet_team, sheets, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "user_config_path", lambda name: tmp_path / "config")
    alice = sheet_team.add_member("A")
    sheets.create_settings(alice.directory, "A", is_user_account=True)
    saved_tokens = [(alice.directory / "credentials.json").read_text()]
    (alice.directory / "credentials.json").write_text(json.dumps({"installed": {"client_id": "desktop"}}))
    monkeypatch.setattr(credentials, "_authorize_in_browser", lambda client: saved_tokens.pop())
    with pytest.raises(UsageError, match="in a terminal"):
        alice.sync_updates()

    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    for _ in range(2):
        alice.reopen_workspace()
        alice.sync_updates()
    assert (tmp_path / "config/google-desktop.json").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("content", [None, "", "[]", "7", '{"type": "service_account"}', '{"web": {}}', "\udcff"])
def test_an_invalid_credentials_file_is_named_in_the_error(tmp_path, content):
    if content is not None:
        (tmp_path / "key.json").write_text(content, errors="surrogateescape")
    with pytest.raises(UsageError, match=r"key.json.*GOOGLE_CREDENTIALS"):
        credentials.load_identity(tmp_path / "key.json")


def test_key_content_given_as_the_path_is_not_printed(sheet_team):
    with pytest.raises(UsageError, match="not its content") as exception_info:
        sheet_team.add_member("A", GOOGLE_CREDENTIALS='{"private_key": "pasted"}')
    assert "pasted" not in str(exception_info.value)


def test_credentials_issued_by_google_use_the_google_api_url(sheets, tmp_path):
    sheets.create_settings(tmp_path)
    path = tmp_path / "credentials.json"
    credentials_info = json.loads(path.read_text()) | {"token_uri": "https://oauth2.googleapis.com/token"}
    path.write_text(json.dumps(credentials_info), encoding="utf-16")
    assert credentials.load_identity(path).api_url == "https://sheets.googleapis.com"


def test_spreadsheet_id_accepts_a_url(sheet_team, sheets):
    url = f"https://docs.google.com/spreadsheets/u/1/d/{sheets.key}/edit?gid=0#gid=0"
    assert sheets.key in sheet_team.add_member("A", SPREADSHEET_ID=url).backlog.check_access()
    with pytest.raises(UsageError, match="The sheet typo was not found"):
        sheet_team.add_member("B", SPREADSHEET_ID="typo").sync_updates()
    with pytest.raises(UsageError, match="SPREADSHEET_ID is invalid"):
        sheet_team.add_member("C", SPREADSHEET_ID="../other")


def test_the_default_queue_imports_no_google_library():
    python_source = (
        "import sys, orchestrator.backlog; sys.exit('gspread' in sys.modules or 'google.auth' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", python_source]).returncode == 0
