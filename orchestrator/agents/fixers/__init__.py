"""Deterministic fixers that need no model. Their patches pass the same checks as an agent's patches."""

from collections.abc import Callable, Sequence
from typing import Protocol

from orchestrator.agents.fixers.command import CommandFixer, FixerSettings
from orchestrator.agents.fixers.declarative.catalog import load_team_rules
from orchestrator.agents.fixers.declarative.fixer import RuleFixer
from orchestrator.agents.fixers.eslint import EslintFixer
from orchestrator.agents.fixers.result import FixerResult
from orchestrator.agents.fixers.ruff import RuffFixer
from orchestrator.agents.fixers.sarif import SarifFixer
from orchestrator.domain.issues import Issue
from orchestrator.git.worktree import Worktree
from orchestrator.sandbox import Sandbox
from orchestrator.settings import Settings


class Fixer(Protocol):
    name: str
    has_shell: bool  # if true, the fixer may need the project's dependencies

    def find_fixable_keys(self, worktree: Worktree, issues: Sequence[Issue]) -> set[str]:
        """Return the keys of the fixable `issues`, whose lines refer to `worktree`. The files are left unchanged."""

    def fix_issues(self, worktree: Worktree, issues: Sequence[Issue]) -> FixerResult:
        """Fix `issues` in `worktree`, or raise `SonarError` if none can be fixed."""


def create_fixers(
    settings: Settings, sandbox: Sandbox, run_setup: Callable[[Worktree], None] = lambda _: None
) -> list[Fixer]:
    """Return the enabled fixers in order of precedence: each issue is assigned to the first fixer that can fix it.

    `run_setup` runs the project's setup in a worktree, for a fixer that is a dependency of the project.
    """
    fixer_settings = settings.load_section(FixerSettings)
    fixers: list[Fixer] = []
    if command := fixer_settings.fixer_command:
        fixers.append(CommandFixer(command, fixer_settings.fixer_rules, sandbox, settings.agent_timeout))
    uses_builtin_rules = fixer_settings.builtin_fixers
    if uses_builtin_rules and fixer_settings.ruff_fixer:
        fixers.append(RuffFixer(settings.scan_command))
    team_directory = settings.resolve_path(path) if (path := fixer_settings.fixer_rules_path) else None
    if team_directory:
        load_team_rules(team_directory)  # reports an invalid rule before any work starts
    if uses_builtin_rules or team_directory:
        fixers += [
            RuleFixer(team_directory, uses_builtin_rules=uses_builtin_rules, is_for_equivalent_rules=is_equivalent)
            for is_equivalent in (True, False)
        ]
    if uses_builtin_rules:
        fixers += [SarifFixer(), EslintFixer(sandbox, settings.agent_timeout, run_setup)]
    return fixers
