"""`FIXER_COMMAND`: any command that fixes the rules in `FIXER_RULES`, such as ESLint or OpenRewrite."""

import json
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from os.path import relpath
from typing import Annotated, Self

from pydantic import BeforeValidator, model_validator

from orchestrator.agents.fixers.result import FixerResult
from orchestrator.domain.issues import Issue
from orchestrator.errors import SonarError
from orchestrator.git.worktree import Worktree
from orchestrator.sandbox import Sandbox
from orchestrator.settings import Section, split_names


class FixerSettings(Section):
    fixer_command: str | None = None
    fixer_rules: Annotated[tuple[str, ...], BeforeValidator(split_names)] = ()
    fixer_rules_path: str | None = None
    builtin_fixers: bool = True
    ruff_fixer: bool = True

    @model_validator(mode="after")
    def _require_command_and_rules(self) -> Self:
        if bool(self.fixer_command) != bool(self.fixer_rules):
            raise ValueError("FIXER_COMMAND and FIXER_RULES (the rules that it fixes) must be set together")
        return self


class CommandFixer:
    name = "FIXER_COMMAND"
    has_shell = True

    def __init__(self, command: str, rule_patterns: Sequence[str], sandbox: Sandbox, timeout_seconds: float) -> None:
        self._command = command
        self._rule_patterns = rule_patterns
        self._sandbox = sandbox
        self._timeout_seconds = timeout_seconds

    def find_fixable_keys(self, worktree: Worktree, issues: Sequence[Issue]) -> set[str]:
        rules = {issue.rule for issue in issues}
        fixable_rules = {rule for rule in rules if any(fnmatchcase(rule, pattern) for pattern in self._rule_patterns)}
        return {issue.key for issue in issues if issue.rule in fixable_rules}

    def fix_issues(self, worktree: Worktree, issues: Sequence[Issue]) -> FixerResult:
        # The `./` prefix prevents a file name from being parsed as an option.
        argument_by_path = {
            issue.path: f"./{relpath(worktree.root / issue.path, worktree.directory)}" for issue in issues
        }
        issue_records = [
            {"key": issue.key, "rule": issue.rule, "path": argument_by_path[issue.path], "line": issue.line}
            for issue in issues
        ]
        result = self._sandbox.run_command(
            self._command.replace("{files}", shlex.join(argument_by_path.values())),
            worktree=worktree.root,
            cwd=worktree.directory,
            is_agent=False,
            installs_packages=True,
            stdin=json.dumps({"issues": issue_records}).encode(),
            timeout=self._timeout_seconds,
        )
        if result.timed_out:
            raise SonarError("FIXER_COMMAND timed out. Raise AGENT_TIMEOUT if it needs longer.")
        # Linters exit with 1 when findings remain, so success means that a file changed.
        if not worktree.has_changes():
            output_tail = result.get_output_tail(1500)
            raise SonarError(f"FIXER_COMMAND changed nothing (exit {result.exit_code}). {output_tail}".strip())
        return FixerResult(f"FIXER_COMMAND was run for {', '.join(sorted({issue.rule for issue in issues}))}.")
