import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select

from orchestrator.domain.issues import IssueImport, State
from orchestrator.errors import ClaimLostError, SonarError
from orchestrator.store import tables
from orchestrator.store.transitions import LoggedError, transition_issues
from orchestrator.workspace.workspace import Workspace
from tests.support.harness import create_issue


def test_the_migrations_produce_the_current_schema(tmp_path):
    with Workspace(tmp_path).database.connect() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == tables.REVISION


@pytest.mark.parametrize(
    ("statements", "expected_message"),
    [
        ("CREATE TABLE issues (sonarqube_key TEXT)", "another program"),
        ("CREATE TABLE alembic_version (version_num TEXT); INSERT INTO alembic_version VALUES ('9999')", "newer"),
    ],
)
def test_a_foreign_or_newer_database_is_not_modified(tmp_path, statements, expected_message):
    foreign_connection = sqlite3.connect(tmp_path / "sonar.db")
    foreign_connection.executescript(statements)
    original_dump = list(foreign_connection.iterdump())

    with pytest.raises(SonarError, match=expected_message):
        _ = Workspace(tmp_path).database

    assert list(foreign_connection.iterdump()) == original_dump


def test_a_transition_and_its_history_are_stored_atomically(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.backlog.import_issues(
        IssueImport(project="shop", source="test", issues=[create_issue("k", "a.py")], is_complete=True)
    )
    claimed_issues = workspace.backlog.claim_issues("A", 1)
    with workspace.database.begin_transaction() as connection:
        analyzing_issues = transition_issues(connection, claimed_issues, State.ANALYZING, actor="A")

    def count_history_rows():
        with workspace.database.connect() as connection:
            history_tables = (tables.state_transitions, tables.issue_executions, tables.error_log)
            return [connection.scalar(select(func.count()).select_from(table)) for table in history_tables]

    failure_fields = {"actor": "A", "reason": "No.", "error": LoggedError("agent", "No.")}
    with pytest.raises(ClaimLostError), workspace.database.begin_transaction() as connection:
        transition_issues(connection, analyzing_issues, State.BLOCKED, **failure_fields)
        transition_issues(connection, claimed_issues, State.ANALYZING, actor="A")
    assert (workspace.resolve_keys("k")[0].state, count_history_rows()) == (State.ANALYZING, [2, 0, 0])

    with workspace.database.begin_transaction() as connection:
        transition_issues(connection, analyzing_issues, State.BLOCKED, **failure_fields)
    assert (workspace.resolve_keys("k")[0].state, count_history_rows()) == (State.BLOCKED, [3, 1, 1])


@pytest.mark.parametrize("truncated_size_bytes", [50, 5000, 20_000])
def test_a_truncated_database_is_reported_as_corrupt_and_not_modified(create_harness, truncated_size_bytes):
    harness = create_harness({})
    harness.run_sonar("status")
    database_file = harness.workspace / "sonar.db"
    with closing(sqlite3.connect(database_file)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    truncated_content = database_file.read_bytes()[:truncated_size_bytes]
    database_file.write_bytes(truncated_content)

    stderr = harness.run_sonar("status", code=1).stderr

    assert f"Cannot use {database_file}" in stderr and "corrupt or truncated" in stderr
    assert database_file.read_bytes() == truncated_content
