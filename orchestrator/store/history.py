"""The transitions and errors of issues, and the cost and duration of each agent, test and scan run."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields

from sqlalchemy import Connection, func, insert, select

from orchestrator.domain.issues import get_utc_now
from orchestrator.store.issue_queries import AnyRow
from orchestrator.store.tables import error_log, expenses, state_transitions

AGENT_ROLES = ("analyze", "review_analysis", "characterize", "develop", "review_fix")


@dataclass(frozen=True, slots=True, kw_only=True)
class UsageRecord:
    project: str
    owner: str
    kind: str
    issues: int
    seconds: float
    cost_usd: float = 0
    prompt_bytes: int = 0


@dataclass(frozen=True, slots=True)
class UsageTotal:
    runs: int = 0
    issues: int = 0
    seconds: float = 0
    cost_usd: float = 0
    prompt_bytes: int = 0


def record_usage(connection: Connection, usage: UsageRecord) -> None:
    connection.execute(insert(expenses), {**asdict(usage), "at": get_utc_now()})


def sum_usage_by_kind(connection: Connection, projects: Collection[str] = ()) -> dict[str, UsageTotal]:
    sums = (func.sum(expenses.c[column_name]) for column_name in ("issues", "seconds", "cost_usd", "prompt_bytes"))
    query = select(expenses.c.kind, func.count(), *sums).group_by(expenses.c.kind)
    if projects:
        query = query.where(expenses.c.project.in_(list(projects)))
    return {kind: UsageTotal(*totals) for kind, *totals in connection.execute(query)}


def list_latest_usage(connection: Connection, max_count: int) -> list[UsageRecord]:
    query = select(*(expenses.c[field.name] for field in fields(UsageRecord))).order_by(expenses.c.id.desc())
    return [UsageRecord(**row) for row in connection.execute(query.limit(max_count)).mappings()]


def get_transitions(connection: Connection, issue_key: str) -> Sequence[AnyRow]:
    query = select(state_transitions).where(state_transitions.c.issue_key == issue_key)
    return connection.execute(query.order_by(state_transitions.c.transition_id)).all()


def get_errors(connection: Connection, issue_keys: Collection[str]) -> Sequence[AnyRow]:
    query = select(error_log).where(error_log.c.issue_key.in_(list(issue_keys)))
    return connection.execute(query.order_by(error_log.c.error_id)).all()
