"""Groups the blocked and declined issues by reason, and suggests a next step for each group."""

import hashlib
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import Connection

from orchestrator.dashboard.progress import BLOCKED_OR_DECLINED
from orchestrator.domain.issues import MAX_ATTEMPTS, Issue, ReasonCode, State
from orchestrator.store import issue_queries, statistics

_MAX_GROUP_COUNT = 500
_MAX_LISTED_ISSUE_COUNT = 500  # the total for all groups
_MIN_LISTED_ISSUES_PER_GROUP = 3


@dataclass(frozen=True, slots=True)
class IssueGroup:
    """Issues that have the same state, reason and next step."""

    state: State
    reason: str
    next_step: str
    keys: list[str]  # the keys of all of the group's issues, so that a retry includes the unlisted issues
    listed_issues: list[Issue]  # the most recently changed issues

    @property
    def id(self) -> str:
        """A hash that excludes `keys`, so the page keeps its selection when the group's issues change."""
        return hashlib.sha256(ascii((self.state, self.reason, self.next_step)).encode()).hexdigest()[:16]


def load_groups(connection: Connection, search_text: str) -> tuple[list[IssueGroup], int]:
    """Return the most recently changed groups of issues that match `search_text`, and the matching issue count."""
    rows = statistics.search_reasons(connection, search_text, BLOCKED_OR_DECLINED)
    keys_by_group: dict[tuple[State, str, str], list[str]] = {}
    for key, state, reason, reason_code, analysis_attempts, fix_attempts in rows:
        next_step = _describe_next_step(state, reason_code, max(analysis_attempts, fix_attempts))
        keys_by_group.setdefault((State(state), reason or "", next_step), []).append(key)
    latest_groups = dict(islice(keys_by_group.items(), _MAX_GROUP_COUNT))
    issues_per_group = max(_MIN_LISTED_ISSUES_PER_GROUP, _MAX_LISTED_ISSUE_COUNT // max(len(latest_groups), 1))
    listed_keys = [key for keys in latest_groups.values() for key in keys[:issues_per_group]]
    issues_by_key = {issue.key: issue for issue in issue_queries.find_issues_by_keys(connection, listed_keys)}
    groups = [
        IssueGroup(*group_fields, keys, [issues_by_key[key] for key in keys[:issues_per_group] if key in issues_by_key])
        for group_fields, keys in latest_groups.items()
    ]
    return sorted(groups, key=lambda group: group.state), len(rows)


def _describe_next_step(state: str, reason_code: str | None, failed_attempt_count: int) -> str:
    if state == State.DECLINED:
        return "To confirm, accept the issue in its source, and the next intake closes it. Otherwise, retry."
    if reason_code in (ReasonCode.REJECTED, ReasonCode.UNFIXABLE):
        return "Retry with this reason as feedback, or fix the issue manually."
    if failed_attempt_count >= MAX_ATTEMPTS:
        return f"All {MAX_ATTEMPTS} attempts failed. Fix it manually, or retry with this reason as feedback."
    return "Remove the cause, then retry. If the code no longer exists, scan again and the next intake closes it."
