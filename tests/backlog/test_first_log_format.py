"""A replica must not republish an entry of the first log format, which would overwrite the owner's status."""

from alembic import command, config
from sqlalchemy import create_engine, text

from orchestrator.backlog.sheets import outgoing
from orchestrator.backlog.sheets.records import Kind, encode_json
from orchestrator.resources import get_resource_directory
from orchestrator.workspace.workspace import Workspace
from tests.support.team import create_finding

SCHEMA_0001_ROWS = """
INSERT INTO issues (key, project, path, rule, message, severity, rank, type, source, state, assignee, feedback,
    created_at)
VALUES ('k', 'shop', 'k.py', 'S1', 'A smell.', 'MAJOR', 2, 'BUG', 'sonarqube', 'CLAIMED', 'B', '["Rejected by policy"]',
    '2026-01-01');
INSERT INTO error_log VALUES (1, 'k', 'REVIEW_FIX', 1, 'review_fix', 'Rejected by policy', '[]', '2026-01-01');
INSERT INTO state_transitions VALUES (1, 'k', 'BLOCKED', 'CLAIMED', '2026-01-02', 'sheet', 1, NULL)
"""


def test_an_entry_with_more_rejections_than_the_current_format_keeps_is_not_republished(sheet_team):
    owner, other_member = sheet_team.add_members("AB")
    owner.import_issues([create_finding("k")])
    feedback = [f"Rejected by C: reason {number}" for number in range(5)]
    encoded_status = encode_json(["CLAIMED", "A", "2026-01-01T00:00:00", None, None, 0, 0, None, feedback, []])
    owner.backlog._replicator.append_changes([outgoing.Change(Kind.STATUS, "k", encoded_status, True)])

    other_member.backlog.pull_updates()

    with other_member.database.connect() as connection:
        assert list(outgoing.find_status_changes(connection, other_member.workspace.settings)) == []


def test_the_migration_ignores_local_errors_of_an_issue_that_another_member_has_taken_over(tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path}/sonar.db")
    with engine.begin() as connection:
        alembic_config = config.Config(attributes={"connection": connection})
        alembic_config.set_main_option("script_location", str(get_resource_directory("migrations")))
        command.upgrade(alembic_config, "0001")
        for statement in SCHEMA_0001_ROWS.split(";"):
            connection.execute(text(statement))
    engine.dispose()

    [issue] = Workspace(tmp_path).resolve_keys("k")

    # The issue must match the result of the log decoder, which has no error log.
    assert (issue.feedback, issue.rejections) == ((), (("Rejected by policy", None),))
