"""Records for which rules the fixers accepted most of the issues that they last examined."""

import json
from collections import Counter
from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from orchestrator.domain.issues import Issue
from orchestrator.store import key_value

_KEY_PREFIX = "fixer support:"


def get_support_by_rule(connection: Connection, project: str) -> dict[str, bool]:
    return dict(json.loads(key_value.get_value(connection, _KEY_PREFIX + project) or "{}"))


def save_support(connection: Connection, project: str, issues: Sequence[Issue], fixable_keys: Collection[str]) -> None:
    issue_counts = Counter(issue.rule for issue in issues)
    fixable_counts = Counter(issue.rule for issue in issues if issue.key in fixable_keys)
    support_by_rule = {rule: 2 * fixable_counts[rule] >= issue_count for rule, issue_count in issue_counts.items()}
    key_value.set_value(
        connection, _KEY_PREFIX + project, json.dumps(get_support_by_rule(connection, project) | support_by_rule)
    )
