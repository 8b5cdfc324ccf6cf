"""A person's decision not to fix issues, and the suggestion to decline the rest of a rule."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from orchestrator.domain.issues import FIXED, Issue, State
from orchestrator.errors import SonarError, UsageError
from orchestrator.rejections import record_rejected_patches
from orchestrator.store import issue_queries
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.workspace.workspace import Workspace

DECLINABLE_STATES = (State.WAITING, State.CLAIMED, State.BLOCKED)

_MIN_SIMILAR_DECLINE_COUNT = 3
_MAX_COMPARED_REASON_COUNT = 50
_MIN_SIMILARITY = 0.5
_ACTOR_PREFIX = re.compile(r"Declined by [^:]*: ")
_CODE_PATTERN = re.compile(r"`[^`]*`|\"[^\"]*\"")
_WORD_PATTERN = re.compile(r"[^\W\d]{3,}")


@dataclass(frozen=True, slots=True)
class DeclineSuggestion:
    project: str
    rule: str
    reason: str
    declined_count: int  # issues that were declined for a reason like `reason`
    remaining_count: int


def can_decline_issue(issue: Issue, actor: str) -> bool:
    return issue.state in DECLINABLE_STATES and (issue.state is not State.CLAIMED or issue.assignee == actor)


def decline_issues(workspace: Workspace, issues: Sequence[Issue], reason: str) -> list[Issue]:
    """Set `issues` to DECLINED, or raise and change none of them."""
    actor = workspace.current_user
    if not reason.strip():
        raise UsageError("--reason is empty. State why the issues should not be fixed.")
    for issue in issues:
        if not can_decline_issue(issue, actor):
            raise SonarError(f"{issue.key} is {issue.state}, so nothing was declined. {_describe_remedy(issue)}")
    with workspace.database.begin_transaction() as connection:
        record_rejected_patches(connection, issues)
    return workspace.backlog.decline_issues(issues, f"Declined by {actor}: {reason.strip()}", actor)


def find_suggestions(workspace: Workspace, issue_filter: IssueFilter) -> list[DeclineSuggestion]:
    """Return the matching rules that were declined for one reason several times, and more often than fixed."""
    rule_filter = IssueFilter(projects=issue_filter.projects, rules=issue_filter.rules)
    rule_filter = workspace.exclude_configured_rules(replace(rule_filter, excluded_rules=issue_filter.excluded_rules))
    reasons_by_rule = defaultdict(list)
    with workspace.database.connect() as connection:
        declined_filter = replace(rule_filter, states=[State.DECLINED])
        for project, rule, reason in issue_queries.read_columns(
            connection, declined_filter, "project", "rule", "reason"
        ):
            reasons_by_rule[project, rule].append(reason or "")
        if not reasons_by_rule:
            return []
        fixed_counts, remaining_counts = (
            {
                (project, rule): issue_count
                for project, rule, issue_count in issue_queries.count_issues_by_columns(
                    connection, replace(rule_filter, states=states), "project", "rule"
                )
            }
            for states in (FIXED, [State.WAITING, State.CLAIMED])
        )
    suggestions = []
    for key, reasons in reasons_by_rule.items():
        if key in remaining_counts and len(reasons) > fixed_counts.get(key, 0):
            reason, declined_count = _find_most_common_reason(reasons)
            if declined_count >= _MIN_SIMILAR_DECLINE_COUNT:
                suggestions.append(DeclineSuggestion(*key, reason, declined_count, remaining_counts[key]))
    return sorted(suggestions, key=lambda suggestion: -suggestion.remaining_count)


def _find_most_common_reason(reasons: Sequence[str]) -> tuple[str, int]:
    """Return the shortest of the `reasons` that resemble the most others, and the number that it resembles.

    An agent words each reason differently and names each issue's code, so reasons are compared by their other words.
    """
    reasons = [reason[match.end() :] if (match := _ACTOR_PREFIX.match(reason)) else reason for reason in reasons]
    word_sets = [{*_WORD_PATTERN.findall(_CODE_PATTERN.sub("", reason).lower())} or {reason} for reason in reasons]
    similar_counts = {
        reason: sum(
            2 * len(words & other_words) >= _MIN_SIMILARITY * (len(words) + len(other_words))
            for other_words in word_sets
        )
        for reason, words in zip(reasons[:_MAX_COMPARED_REASON_COUNT], word_sets, strict=False)
    }
    return max(similar_counts.items(), key=lambda item: (item[1], -len(item[0])))


def _describe_remedy(issue: Issue) -> str:
    if issue.has_finished_patch:
        return f"Discard its patch first: sonar reject {issue.key} --reason TEXT"
    if issue.state in (State.MERGED, State.CLOSED, State.DECLINED):
        return "Only a WAITING, CLAIMED or BLOCKED issue can be declined."
    return f"It belongs to {issue.assignee}. Release it first: sonar release {issue.key}"
