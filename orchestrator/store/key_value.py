"""A persistent key-value store for small strings."""

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from orchestrator.store.tables import memos

_UPDATE_VALUE = update(memos).where(memos.c.name == bindparam("key_name"))


def get_value(connection: Connection, key: str) -> str | None:
    value: str | None = connection.scalar(select(memos.c.value).where(memos.c.name == key))
    return value


def set_value(connection: Connection, key: str, value: str) -> None:
    if not connection.execute(_UPDATE_VALUE, {"key_name": key, "value": value}).rowcount:
        connection.execute(insert(memos), {"name": key, "value": value})


def delete_value(connection: Connection, key: str) -> None:
    connection.execute(delete(memos).where(memos.c.name == key))
