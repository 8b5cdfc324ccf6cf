"""Tests against the real Sheets API: the two properties that file locks depend on, and a team's round trip.

    LIVE_SPREADSHEET_ID=... LIVE_GOOGLE_CREDENTIALS=key.json pytest -m live tests/teams

Use a scratch sheet, because sonar's two tabs are deleted. Without `-m live`, the tests run on the fake server.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from gspread.utils import rowcol_to_a1

from orchestrator.backlog.sheets import layout, log
from orchestrator.backlog.sheets.board import Board
from orchestrator.backlog.sheets.client import Spreadsheet
from orchestrator.backlog.sheets.credentials import load_identity
from orchestrator.backlog.sheets.settings import SheetSettings
from orchestrator.store.replica import Entry
from tests.support.sheets import BOARD, LOG
from tests.support.team import Team, create_finding, create_findings


def open_spreadsheet(settings):
    key = SheetSettings.model_validate(settings).spreadsheet_id
    sheet = Spreadsheet(key, load_identity(Path(settings["GOOGLE_CREDENTIALS"])))
    sheet.use_long_timeout = True
    return sheet


@pytest.fixture
def team(tmp_path):
    with Team("sheets", tmp_path) as team:
        yield team


@pytest.fixture(params=["fake", pytest.param("google", marks=pytest.mark.live)])
def settings(request, team):
    if request.param == "fake":
        team.add_member("earlier").import_issues([create_finding("left over")])
        key, credentials_path = team.sheets.create_settings(team.directory).values()
    else:
        key, credentials_path = map(os.environ.get, ("LIVE_SPREADSHEET_ID", "LIVE_GOOGLE_CREDENTIALS"))
    if not (key and credentials_path):
        pytest.skip("set LIVE_SPREADSHEET_ID and LIVE_GOOGLE_CREDENTIALS")
    settings = {"SPREADSHEET_ID": key, "GOOGLE_CREDENTIALS": str(Path(credentials_path).resolve())}
    sheet = open_spreadsheet(settings)
    if sonar_tab_ids := sheet.list_tabs().keys() & layout.TAB_TITLES.keys():
        sheet.update_spreadsheet([{"deleteSheet": {"sheetId": tab_id}} for tab_id in sonar_tab_ids])
    return settings


def test_an_acknowledged_row_is_never_lost_and_the_next_reader_sees_it(team, settings):
    team.add_member("A", **settings).sync_updates()

    def append_and_verify_rows(writer_name):
        sheet, reader, written_ids = open_spreadsheet(settings), open_spreadsheet(settings), set()
        for index in range(4):
            rows = log.encode_rows([Entry("mark", f"{writer_name} {index}", 0, 0, writer_name, "true")], writer_name)
            written_ids |= {row.id for chunk in log.append_rows(sheet, LOG, rows) for row in chunk}
            assert written_ids <= log.read_log(reader, LOG, (), 0, []).present_ids
        return written_ids

    with ThreadPoolExecutor(5) as pool:
        written_ids = set().union(*pool.map(append_and_verify_rows, "ABCDE"))
    assert written_ids <= log.read_log(open_spreadsheet(settings), LOG, (), 0, []).present_ids


def test_a_team_claims_and_an_approver_decides(team, settings):
    members = [team.add_member(name, **settings) for name in "ABC"]
    members[0].import_issues([*create_findings(8, 2), create_finding("text", message="=1+1", severity="INFO")])

    with ThreadPoolExecutor(3) as pool:
        claims = list(pool.map(lambda member: member.claim_issues(4), members))
    assert len({issue.key for claimed_issues in claims for issue in claimed_issues}) == 12
    key = claims[0][0].key
    batch = members[0].finish_issues(key)
    members[0].sync_updates()

    sheet = open_spreadsheet(settings)
    board = Board(BOARD, sheet.read_ranges([f"'{BOARD}'"])[0])
    rows = {key: (row_number, cells) for row_number, key, cells in board.rows}
    assert board.get_cell(rows["text"][1], "Message") == "=1+1"
    cells = (rowcol_to_a1(rows[key][0], board.columns[header] + 1) for header in ("Decision", "Decided by"))
    sheet.write_ranges([{"range": f"'{BOARD}'!{':'.join(cells)}", "values": [["approve", "D"]]}])
    assert [(decision.by, decision.digest) for decision in members[0].sync_updates()] == [("D", batch.digest)]
