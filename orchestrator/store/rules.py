"""Caches rule descriptions, so that each is fetched only once."""

from collections.abc import Collection, Iterable
from dataclasses import asdict

from sqlalchemy import Connection, delete, insert, select

from orchestrator.domain.issues import Rule
from orchestrator.store.database import split_into_chunks
from orchestrator.store.tables import rules


def save_rules(connection: Connection, new_rules: Iterable[Rule]) -> None:
    for chunk in split_into_chunks(list({rule.key: rule for rule in new_rules}.values())):
        connection.execute(delete(rules).where(rules.c.key.in_([rule.key for rule in chunk])))
        connection.execute(insert(rules), [asdict(rule) for rule in chunk])


def get_rules(connection: Connection, keys: Collection[str]) -> dict[str, Rule]:
    return {row.key: Rule(*row) for row in connection.execute(select(rules).where(rules.c.key.in_(list(keys))))}
