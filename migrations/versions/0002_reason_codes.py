"""Adds `issues.reason_code` and `issues.rejections`, and populates both from the stored messages and the history."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

from orchestrator.domain.issues import ReasonCode, Rejection, State
from orchestrator.store.schema_0001 import upgrade_reason

revision = "0002"
down_revision = "0001"

_JSON = sa.JSON(none_as_null=True)
_ISSUES = sa.table(
    "issues",
    *map(sa.column, ("key", "state", "reason", "reason_code", "batch_id")),
    sa.column("feedback", _JSON),
    sa.column("rejections", _JSON),
)


def upgrade() -> None:
    op.add_column("issues", sa.Column("reason_code", sa.Text))
    op.add_column("issues", sa.Column("rejections", _JSON))
    connection = op.get_bind()
    agent_messages = _read_agent_messages(connection)
    states_before_closing = _read_states_before_closing(connection)
    rejected_digests = _read_rejected_digests(connection)
    updates = []
    for row in connection.execute(
        sa.select(_ISSUES).where(_ISSUES.c.reason.is_not(None) | _ISSUES.c.feedback.is_not(None))
    ):
        state, reason = states_before_closing.get(row.key, (row.state, row.reason))
        reason_code, feedback, rejections = upgrade_reason(state, reason, row.feedback or (), agent_messages[row.key])
        if row.state == State.CLOSED and reason_code not in (ReasonCode.REJECTED, ReasonCode.DECLINED):
            reason, reason_code = row.reason, None
        if reason_code is ReasonCode.REJECTED:
            rejections[-1] = Rejection(reason, rejected_digests.get(row.batch_id))
        column_values = {"reason": reason, "reason_code": reason_code, "feedback": feedback, "rejections": rejections}
        updates.append(
            {column_name: value or None for column_name, value in column_values.items()} | {"issue_key": row.key}
        )
    if updates:
        connection.execute(sa.update(_ISSUES).where(_ISSUES.c.key == sa.bindparam("issue_key")), updates)


def _read_agent_messages(connection: sa.Connection) -> dict[str, set[str]]:
    """Map issue keys to the error messages and review suggestions that agents and checks wrote."""
    query = sa.text("SELECT issue_key, error_message, review_suggestions FROM error_log WHERE error_type <> 'rejected'")
    messages = defaultdict(set)
    for key, message, suggestions in connection.execute(query.columns(review_suggestions=sa.JSON)):
        messages[key].update([message, *suggestions])

    # If another workspace was an issue's last writer, a sheet replica must decode it exactly as the log decoder does.
    # Otherwise the replica would publish the difference over that workspace's progress.
    replicated_keys_query = sa.text(
        "SELECT issue_key FROM state_transitions WHERE triggered_by = 'sheet' AND transition_id IN "
        "(SELECT max(transition_id) FROM state_transitions WHERE to_status <> 'CLOSED' GROUP BY issue_key)"
    )
    for key in connection.scalars(replicated_keys_query):
        messages.pop(key, None)
    return messages


def _read_states_before_closing(connection: sa.Connection) -> dict[str, tuple[str, Any]]:
    """Map the key of each CLOSED issue to its previous state and reason, which closing overwrote."""
    query = sa.text(
        "SELECT issue_key, to_status, notes FROM state_transitions JOIN issues ON issues.key = issue_key "
        "WHERE issues.state = 'CLOSED' AND to_status <> 'CLOSED' ORDER BY transition_id"
    )
    return {key: (state, reason) for key, state, reason in connection.execute(query)}


def _read_rejected_digests(connection: sa.Connection) -> dict[str, str]:
    query = sa.text("SELECT batch_id, digest FROM decisions WHERE NOT approved ORDER BY id")
    return {row.batch_id: row.digest for row in connection.execute(query)}
