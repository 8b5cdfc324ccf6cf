"""Converts driver errors to `SonarError`s by exception class and error code. Message text is localized."""

import sqlite3

from sqlalchemy import URL
from sqlalchemy.exc import DatabaseError, OperationalError
lazy import psycopg

from orchestrator.errors import ServiceUnavailableError, SonarError, UsageError

_RESTORE_REMEDY = (
    "The file is corrupt or truncated. Restore it from a backup, or recover it with "
    "`sqlite3 FILE .recover | sqlite3 NEW_FILE`"
)
_SQLITE_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free disk space and run again",
    sqlite3.SQLITE_IOERR: "Free disk space, or check the disk, and run again",
    sqlite3.SQLITE_CORRUPT: _RESTORE_REMEDY,
    sqlite3.SQLITE_NOTADB: _RESTORE_REMEDY,
    sqlite3.SQLITE_BUSY: "Stop the other process that has locked it, and run again",
}
_ACCESS_REMEDY = "Ask its administrator for access, or set another database in SONAR_QUEUE_URL"
_OPTIONS_REMEDY = "Correct the options in SONAR_QUEUE_URL"
_SQLSTATE_REMEDIES = {
    "42501": _ACCESS_REMEDY,  # insufficient_privilege
    "25006": _ACCESS_REMEDY,  # read_only_sql_transaction
}


def classify_sqlite_error(error: DatabaseError, database_name: str) -> SonarError:
    # The low byte of an extended result code is the primary result code.
    result_code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
    remedy = _SQLITE_REMEDIES.get(result_code, "Check the file and its permissions")
    return SonarError(f"Cannot use {database_name}: {_format_driver_error(error)}. {remedy}.")


def classify_postgres_error(error: DatabaseError, database_name: str, *, unverified_url: URL | None) -> SonarError:
    """Convert `error`. `unverified_url` is None after the first connection, so a connection failure is transient."""
    summary = f"The queue at {database_name} failed: {_format_driver_error(error)}."
    if sqlstate := getattr(error.orig, "sqlstate", None):
        remedy = _SQLSTATE_REMEDIES.get(sqlstate)
    else:
        remedy = _find_connection_remedy(error.orig, unverified_url) if unverified_url else None
    if remedy:
        return UsageError(f"{summary} {remedy}.")
    if isinstance(error, OperationalError) or error.connection_invalidated:
        return ServiceUnavailableError(f"{summary} Check the network, the server and SONAR_QUEUE_URL, then run again.")
    return SonarError(f"{summary} Nothing was stored. See the server's log for details.")


def _find_connection_remedy(driver_error: BaseException | None, url: URL) -> str | None:
    """Return the remedy for `driver_error`, or None if the failure is transient.

    libpq reports no SQLSTATE for a failed connection, so a ping distinguishes a rejection from an unreachable server.
    """
    if isinstance(driver_error, psycopg.ProgrammingError):
        return _OPTIONS_REMEDY
    if not isinstance(driver_error, psycopg.OperationalError) or driver_error.pgconn is None:
        return None  # a timeout or an unknown host
    if driver_error.pgconn.needs_password:
        return "Add the password to SONAR_QUEUE_URL"
    match psycopg.pq.PGconn.ping(url.set(drivername="postgresql").render_as_string(hide_password=False).encode()):
        case psycopg.pq.Ping.NO_ATTEMPT:
            return _OPTIONS_REMEDY
        case psycopg.pq.Ping.OK:
            return (
                "The server rejected the connection. Correct the user and password in SONAR_QUEUE_URL, "
                "create the database with `createdb`, or ask its administrator for access"
            )
    return None


def _format_driver_error(error: DatabaseError) -> str:
    return " ".join(str(error.orig).split()).rstrip(".")
