import pytest

from tests.support.team import QUEUES, Team


@pytest.fixture(params=QUEUES)
def team(request, tmp_path):
    with Team(request.param, tmp_path) as team:
        yield team


@pytest.fixture
def sheet_team(tmp_path):
    with Team("sheets", tmp_path) as team:
        yield team


@pytest.fixture
def disable_cache_expiry(monkeypatch):
    """Disable the expiry of cached reads, so that request counts do not depend on the machine's speed."""
    monkeypatch.setattr("orchestrator.backlog.sheets.board._MAX_AGE_SECONDS", 600)
    monkeypatch.setattr("orchestrator.backlog.sheets.queue._MAX_PULL_AGE_SECONDS", 600)


@pytest.fixture
def sheets(sheet_team):
    return sheet_team.sheets
