"""Derives a ticket's priority and labels from its issues."""

import hashlib
import re
from collections.abc import Sequence

from orchestrator.domain.issues import Issue

# Priority names, indexed by severity rank: Jira's current defaults, and the defaults of older installations.
PRIORITIES = ("Highest", "High", "Medium", "Low", "Lowest")
LEGACY_PRIORITIES = ("Blocker", "Critical", "Major", "Minor", "Trivial")


def get_most_severe_issue(issues: Sequence[Issue]) -> Issue:
    return min(issues, key=lambda issue: issue.rank)


def get_priority(issues: Sequence[Issue]) -> str:
    return dict(enumerate(PRIORITIES)).get(get_most_severe_issue(issues).rank, "Medium")


def get_labels(issues: Sequence[Issue]) -> list[str]:
    """Return the severity and type labels of `issues`. A ticket also has the identity label of each issue."""
    raw_labels = ["sonarqube", get_most_severe_issue(issues).severity, *sorted({issue.type for issue in issues})]
    return [re.sub(r"\W+", "_", label.lower())[:50] for label in raw_labels if label]


def get_identity_label(issue: Issue) -> str:
    """Return the label that identifies the ticket of `issue`. It omits the server URL, which can vary by member."""
    return "sonar-" + hashlib.sha256(f"{issue.project}\n{issue.key}".encode()).hexdigest()[:16]
