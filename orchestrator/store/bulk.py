"""Writes many rows as tuples, because SQLAlchemy's per-row parameter processing would double the time."""

import json
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection, Table

Rows = Sequence[tuple[object, ...]]


def insert_rows(connection: Connection, table: Table, columns: Sequence[str], rows: Rows) -> None:
    column_list = ", ".join(f'"{column_name}"' for column_name in columns)
    execute_many(connection, f"INSERT INTO {table.name} ({column_list}) VALUES ({', '.join('?' * len(columns))})", rows)


def execute_many(connection: Connection, statement: str, rows: Rows) -> int:
    """Execute `statement`, which has `?` placeholders, once per row. Return the number of affected rows."""
    if connection.dialect.paramstyle != "qmark":
        statement = statement.replace("?", "%s")
    return connection.exec_driver_sql(statement, list(rows)).rowcount if rows else 0


def to_timestamp_text(timestamp: datetime | None) -> str | None:
    """Format `timestamp` in SQLAlchemy's storage format for SQLite, which PostgreSQL also parses."""
    return timestamp.isoformat(" ", "microseconds") if timestamp else None


def to_json_text(value: object) -> str | None:
    return json.dumps(value) if value else None
