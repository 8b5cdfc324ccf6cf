"""Opens a SQLite or PostgreSQL database and migrates its schema."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DatabaseError, IntegrityError
lazy from alembic import command, config, util

from orchestrator.errors import SonarError, UsageError
from orchestrator.resources import get_resource_directory
from orchestrator.settings import Settings
from orchestrator.store.database_errors import classify_postgres_error, classify_sqlite_error
from orchestrator.store.tables import REVISION

_ADVISORY_LOCK_ID = 0x736F6E6172  # "sonar"
# The timeout stops a client that is suspended inside a transaction from blocking all other writers.
_ACQUIRE_LOCK_SQL = f"SELECT set_config('idle_in_transaction_session_timeout', '60s', true), {{}}({_ADVISORY_LOCK_ID})"
# Without these timeouts, a connection blocks for 15 minutes or more after a network failure.
_CONNECTION_TIMEOUTS = {
    "connect_timeout": 15,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}
_UNSTORABLE_CHARACTERS = re.compile("[\0\ud800-\udfff]")


class Database:
    def __init__(self, url: URL) -> None:
        self.is_postgres = url.get_backend_name() != "sqlite"
        self.name = url.set(query={}).render_as_string() if self.is_postgres else str(url.database)
        url = _add_timeouts(url) if self.is_postgres else url
        self._unverified_url: URL | None = url
        self._engine = _create_engine(url)
        event.listen(self._engine, "before_cursor_execute", _sanitize_statement, retval=True)
        self._write_lock = threading.Lock()
        self._migrate_schema()

    @classmethod
    def from_settings(cls, settings: Settings) -> Database:
        if not settings.sonar_queue_url:
            return cls(URL.create("sqlite", database=str(settings.workspace / "sonar.db")))
        return cls(_parse_queue_url(settings.sonar_queue_url, settings.workspace))

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self._translate_errors(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def begin_transaction(self) -> Iterator[Connection]:
        """Begin an exclusive write transaction. Writers are serialized, so its reads stay valid until it commits."""
        with self._translate_errors(), self._write_lock, self._engine.begin() as connection:
            statement = _ACQUIRE_LOCK_SQL.format("pg_advisory_xact_lock") if self.is_postgres else "BEGIN IMMEDIATE"
            connection.exec_driver_sql(statement)
            yield connection

    @contextmanager
    def begin_shared_transaction(self) -> Iterator[Connection]:
        """Begin a PostgreSQL transaction that relies on row locks. It excludes only `begin_transaction`."""
        with self._translate_errors(), self._engine.begin() as connection:
            connection.exec_driver_sql(_ACQUIRE_LOCK_SQL.format("pg_advisory_xact_lock_shared"))
            yield connection

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except DatabaseError as error:
            if not self.is_postgres:
                raise classify_sqlite_error(error, self.name) from None
            raise classify_postgres_error(error, self.name, unverified_url=self._unverified_url) from None

    def _migrate_schema(self) -> None:
        with self.connect() as connection:
            self._unverified_url = None
            if _get_revision(connection) == REVISION:
                return
        with self.begin_transaction() as connection:
            alembic_config = config.Config(attributes={"connection": connection})
            alembic_config.set_main_option(
                "script_location", str(get_resource_directory("migrations")).replace("%", "%%")
            )
            if _get_revision(connection) is None and inspect(connection).has_table("issues"):
                raise SonarError(f"{self.name} belongs to another program. Move it, or use another workspace.")
            try:
                command.upgrade(alembic_config, "head")
            except util.CommandError:
                raise SonarError(f"{self.name} was written by a newer sonar. Upgrade sonar.") from None


def split_into_chunks[T](items: Sequence[T], chunk_size: int = 5000) -> Iterator[Sequence[T]]:
    """Yield `items` in slices of `chunk_size`, because databases limit the number of parameters in one statement."""
    for start_index in range(0, len(items), chunk_size):
        yield items[start_index : start_index + chunk_size]


def to_storable_text(text: str) -> str:
    """Replace NUL, which PostgreSQL rejects, and lone surrogates, which all databases reject, in `text`."""
    return _UNSTORABLE_CHARACTERS.sub("\ufffd", text)


def _sanitize_statement(
    _connection: Connection, _cursor: Any, statement: str, parameters: Any, _context: Any, _is_executemany: bool
) -> tuple[str, Any]:
    return statement, _sanitize_parameters(parameters)


def _sanitize_parameters(parameters: Any) -> Any:
    if isinstance(parameters, list):
        return [_sanitize_parameters(row) for row in parameters]
    parameter_values = parameters.values() if isinstance(parameters, dict) else parameters
    joined_text = "".join([value for value in parameter_values if isinstance(value, str)])
    if joined_text.isprintable() or not _UNSTORABLE_CHARACTERS.search(joined_text):
        return parameters
    sanitized_values = [to_storable_text(value) if isinstance(value, str) else value for value in parameter_values]
    return (
        dict(zip(parameters, sanitized_values, strict=True))
        if isinstance(parameters, dict)
        else tuple(sanitized_values)
    )


def _get_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _parse_queue_url(url_text: str, workspace: Path) -> URL:
    format_error = UsageError("SONAR_QUEUE_URL must have the form postgresql://user:password@host/database.")
    try:
        url = make_url(url_text)
    except ArgumentError, ValueError:
        raise format_error from None
    if url.get_backend_name() == "sqlite" and url.database:
        return url.set(database=str(workspace / url.database))
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    raise format_error


def _add_timeouts(url: URL) -> URL:
    """Add `_CONNECTION_TIMEOUTS` to `url`. Options that `url` already has are not overridden."""
    return url.update_query_dict(
        {option_name: str(value) for option_name, value in _CONNECTION_TIMEOUTS.items() if option_name not in url.query}
    )


def _create_engine(url: URL) -> Engine:
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, connect_args={"timeout": 120}, max_overflow=-1)
        event.listen(engine, "connect", _configure_sqlite)
        return engine
    try:
        return create_engine(url, pool_pre_ping=True, pool_size=2, client_encoding="utf8")
    except ImportError:
        raise UsageError("PostgreSQL needs a driver. Install sonar with its `postgres` extra.") from None


def _configure_sqlite(connection: Any, _record: object) -> None:
    # Disable implicit transactions: `begin_transaction` issues BEGIN IMMEDIATE itself.
    connection.isolation_level = None
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=NORMAL")
    # Each step rewrites the same few pages, so less frequent checkpoints copy far less data.
    connection.execute("PRAGMA wal_autocheckpoint=8000")
