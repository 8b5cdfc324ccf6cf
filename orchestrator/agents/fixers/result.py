"""The result of a fixer's run."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.domain.issues import Issue


class FixerResult(NamedTuple):
    summary: str
    skipped_keys: frozenset[str] = frozenset()  # keys of the issues that the fixer is known to have left unfixed

    @classmethod
    def create(cls, fix_description: str, issues: Sequence[Issue], fixed_keys: set[str]) -> FixerResult:
        """Return a result whose summary counts the fixed `issues` of each rule."""
        rule_counts = Counter(issue.rule for issue in issues if issue.key in fixed_keys)
        rule_list = ", ".join(f"{rule} ({count})" for rule, count in rule_counts.items())
        return cls(f"Applied {fix_description} for {rule_list}.", frozenset(issue.key for issue in issues) - fixed_keys)
