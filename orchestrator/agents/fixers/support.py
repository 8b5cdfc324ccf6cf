"""Tells from a stored issue alone whether a fixer applies, for commands that do not read the repository."""

from fnmatch import fnmatchcase

from orchestrator.agents.fixers.command import FixerSettings
from orchestrator.agents.fixers.declarative.catalog import find_rule, get_grammar
from orchestrator.agents.fixers.ruff_check import load_fixable_rule_codes, load_rule_codes
from orchestrator.agents.fixers.ruff_rules import get_candidate_rules
from orchestrator.domain.issues import Issue
from orchestrator.settings import Settings


def has_fixer(settings: Settings, issue: Issue) -> bool:
    """Return whether an enabled fixer supports the rule of `issue`. The fixer may still skip the flagged code.

    ESLint is not counted: only the planner can tell whether the project has it, and `fixer_support` stores the result.
    """
    fixer_settings = settings.load_section(FixerSettings)
    if any(fnmatchcase(issue.rule, pattern) for pattern in fixer_settings.fixer_rules):
        return True
    uses_builtin_rules = fixer_settings.builtin_fixers
    if uses_builtin_rules and issue.suggested_fix:
        return True
    if grammar := get_grammar(issue.path):
        team_directory = settings.resolve_path(path) if (path := fixer_settings.fixer_rules_path) else None
        return find_rule(issue.rule, grammar, team_directory, uses_builtin_rules=uses_builtin_rules) is not None
    ruff_rules = get_candidate_rules(issue) if uses_builtin_rules and fixer_settings.ruff_fixer else []
    return any(load_rule_codes().get(rule) in load_fixable_rule_codes() for rule in ruff_rules)
