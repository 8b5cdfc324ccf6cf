"""The issue queue: imports, claims and file ownership, on a SQL database or a Google sheet."""

from orchestrator.backlog.sql import Backlog
from orchestrator.errors import UsageError
from orchestrator.settings import Settings
from orchestrator.store.database import Database
from orchestrator.store.secret_findings import register_stored_secrets
lazy from orchestrator.backlog.sheets import SheetBacklog


def open_database(settings: Settings) -> Database:
    """Open the queue's database, and register the secrets that its findings reveal for redaction."""
    if settings.spreadsheet_id and settings.sonar_queue_url:
        raise UsageError("Both SPREADSHEET_ID and SONAR_QUEUE_URL are set. Remove one of them.")
    database = Database.from_settings(settings)
    with database.connect() as connection:
        register_stored_secrets(connection, settings.workspace)
    return database


def open_backlog(settings: Settings, database: Database, current_user: str) -> Backlog:
    if settings.spreadsheet_id:
        return SheetBacklog(database, settings, current_user)
    return Backlog(database, current_user)
