"""The built-in fixer: applies ruff's safe fixes to the requested issues only."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.agents.fixers.files import read_source_files
from orchestrator.agents.fixers.linter import rewrite_files
from orchestrator.agents.fixers.result import FixerResult
from orchestrator.agents.fixers.rewrite import Diagnostic, RewriteResult
from orchestrator.agents.fixers.ruff_check import RuffRunner, load_rule_codes
from orchestrator.agents.fixers.ruff_rules import SONAR_RULES, get_candidate_rules
from orchestrator.domain.issues import Issue
from orchestrator.errors import SonarError
from orchestrator.git.worktree import Worktree


class RuffFixer:
    name = "ruff"
    has_shell = False

    def __init__(self, scan_command: str | None) -> None:
        self._scan_command = scan_command

    def find_fixable_keys(self, worktree: Worktree, issues: Sequence[Issue]) -> set[str]:
        """Return the keys of the `issues` that a dry run fixes, so that no batch has a fix that fails the re-scan."""
        return {key for result in self._rewrite_files(worktree, issues, dry_run=True) for key in result.fixed_keys}

    def fix_issues(self, worktree: Worktree, issues: Sequence[Issue]) -> FixerResult:
        results = self._rewrite_files(worktree, issues, dry_run=False)
        fixed_keys = {key for result in results for key in result.fixed_keys}
        if not fixed_keys:
            reasons = [reason for result in results for reason in result.failure_reasons.values()]
            raise SonarError(
                f"Ruff has no safe fix for these issues: {reasons[0] if reasons else 'none is available'}."
            )
        applied_rules = {rule for result in results for rule in result.applied_rules}
        result = FixerResult.create("ruff's safe fixes", issues, fixed_keys)
        issue_rules = {code for issue in issues if issue.key in fixed_keys for code in _get_rule_codes(issue)}
        if follow_up_rules := ", ".join(sorted(applied_rules - issue_rules)):
            summary = f"{result.summary} Also fixed the findings that they introduced: {follow_up_rules}."
            return result._replace(summary=summary)
        return result

    def _rewrite_files(self, worktree: Worktree, issues: Sequence[Issue], *, dry_run: bool) -> list[RewriteResult]:
        worktree_root = worktree.root.resolve()
        issues_by_path: defaultdict[Path, list[Issue]] = defaultdict(list)
        for issue in issues:
            if _get_rule_codes(issue):
                issues_by_path[worktree_root / issue.path].append(issue)
        source_files = read_source_files(worktree_root, issues_by_path)
        if not source_files:
            return []
        rule_codes = {
            code for path in source_files for issue in issues_by_path[path] for code in _get_rule_codes(issue)
        }
        runner = RuffRunner(worktree.directory, self._scan_command, rule_codes)
        return rewrite_files(
            source_files,
            runner.check_files,
            lambda path, diagnostics: _assign_issue_keys(diagnostics, issues_by_path[path]),
            runner.create_fallback_edits,
            dry_run=dry_run,
        )


def _get_rule_codes(issue: Issue) -> list[str]:
    return [code for rule in get_candidate_rules(issue) if (code := load_rule_codes().get(rule))]


def _assign_issue_keys(diagnostics: Sequence[Diagnostic], issues: Sequence[Issue]) -> list[Diagnostic]:
    """Return a copy of `diagnostics` with `key` set on those that match an issue and have a safe fix."""
    keyed_diagnostics = list(diagnostics)
    unassigned_indexes: defaultdict[tuple[str, int | None], list[int]] = defaultdict(list)
    for index, diagnostic in enumerate(diagnostics):
        unassigned_indexes[diagnostic.rule, diagnostic.line].append(index)
    for issue in issues:
        matching_indexes = [
            index
            for code in _get_rule_codes(issue)
            for index in unassigned_indexes[code, issue.line]
            if _has_matching_quoted_names(issue, diagnostics[index])
        ]
        if matching_indexes:
            index = max(matching_indexes, key=lambda index: bool(diagnostics[index].edits))
            diagnostic = diagnostics[index]
            unassigned_indexes[diagnostic.rule, diagnostic.line].remove(index)
            keyed_diagnostics[index] = replace(diagnostic, key=issue.key if diagnostic.edits else None)
    return keyed_diagnostics


def _has_matching_quoted_names(issue: Issue, diagnostic: Diagnostic) -> bool:
    """Whether `diagnostic` matches `issue` by their backquoted names, which are stable across ruff versions."""
    issue_names, diagnostic_names = (
        set(re.findall("`[^`]+`", message)) for message in (issue.message, diagnostic.message)
    )
    # A subset matches, because an earlier patch may have removed some of the names.
    return issue.rule in SONAR_RULES or not issue_names or set() < diagnostic_names <= issue_names
