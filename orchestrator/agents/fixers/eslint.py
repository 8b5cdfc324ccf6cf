"""The fixer that applies the fixes of the project's own ESLint to the requested issues only."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import batched
from pathlib import Path
from typing import Any

from orchestrator.agents.fixers.edits import Edit
from orchestrator.agents.fixers.eslint_rules import SONAR_CORE_RULES, get_eslint_rule, is_sonar_issue
from orchestrator.agents.fixers.files import read_source_files
from orchestrator.agents.fixers.linter import rewrite_files
from orchestrator.agents.fixers.result import FixerResult
from orchestrator.agents.fixers.rewrite import SYNTAX_ERROR, Diagnostic, RewriteResult
from orchestrator.domain.issues import Issue, hash_line
from orchestrator.domain.locations import decode_locations
from orchestrator.errors import SonarError
from orchestrator.git.worktree import Worktree
from orchestrator.sandbox import Sandbox

_CONFIGURATION_PATTERNS = ("eslint.config.*", ".eslintrc*")
_EXECUTABLE_PATTERNS = ("node_modules/.bin/eslint",)
_MAX_FILES_PER_PROCESS = 500


class EslintError(SonarError):
    """The project's ESLint is not installed, or did not produce a report."""


class EslintFixer:
    name = "ESLint"
    has_shell = True

    def __init__(self, sandbox: Sandbox, timeout_seconds: float, run_setup: Callable[[Worktree], None]) -> None:
        self._sandbox = sandbox
        self._timeout_seconds = timeout_seconds
        self._run_setup = run_setup

    def find_fixable_keys(self, worktree: Worktree, issues: Sequence[Issue]) -> set[str]:
        issues_by_directory = _group_by_configuration(worktree, issues)
        if issues_by_directory:
            self._run_setup(worktree)
        fixable_keys: set[str] = set()
        for directory, directory_issues in issues_by_directory.items():
            with suppress(EslintError):  # An ESLint that cannot run must not stop the other fixers and the agents.
                results = self._rewrite_files(worktree, directory, directory_issues, dry_run=True)
                fixable_keys.update(*(result.fixed_keys for result in results))
        return fixable_keys

    def fix_issues(self, worktree: Worktree, issues: Sequence[Issue]) -> FixerResult:
        fixed_keys = {
            key
            for directory, directory_issues in _group_by_configuration(worktree, issues).items()
            for result in self._rewrite_files(worktree, directory, directory_issues, dry_run=False)
            for key in result.fixed_keys
        }
        if not fixed_keys:
            raise SonarError("ESLint has no fix for these issues that leaves no new finding.")
        return FixerResult.create("ESLint's fixes", issues, fixed_keys)

    def _rewrite_files(
        self, worktree: Worktree, directory: Path, issues: Sequence[Issue], *, dry_run: bool
    ) -> list[RewriteResult]:
        worktree_root = worktree.root.resolve()
        issues_by_path = defaultdict(list)
        for issue in issues:
            issues_by_path[worktree_root / issue.path].append(issue)
        source_files = read_source_files(worktree_root, issues_by_path)
        rules = {get_eslint_rule(issue) for issue in issues if is_sonar_issue(issue)}
        extra_rules = [rule for rule in SONAR_CORE_RULES.values() if rule in rules]
        return rewrite_files(
            source_files,
            partial(self._check_files, worktree, directory, extra_rules),
            lambda path, diagnostics: _assign_issue_keys(diagnostics, issues_by_path[path], source_files[path].text),
            lambda *_: (),
            dry_run=dry_run,
        )

    def _check_files(
        self, worktree: Worktree, directory: Path, extra_rules: Collection[str], sources_by_path: Mapping[Path, str]
    ) -> dict[Path, list[Diagnostic]]:
        executable = _find_nearest_file(directory, worktree.root.resolve(), _EXECUTABLE_PATTERNS)
        if executable is None:
            raise EslintError("The project's setup did not install ESLint in node_modules.")
        diagnostics_by_path: dict[Path, list[Diagnostic]] = {path: [] for path in sources_by_path}
        for paths in batched(map(str, sources_by_path), _MAX_FILES_PER_PROCESS, strict=False):
            result = self._sandbox.run_command(
                [str(executable), "--format=json", *(f"--rule={rule}:1" for rule in extra_rules), *paths],
                worktree=worktree.root,
                cwd=directory,
                is_agent=False,
                timeout=self._timeout_seconds,
            )
            # The configuration or a plugin may also print to stdout.
            report_match = re.search(rb'^\[\{"filePath":.*\]$', result.stdout, re.MULTILINE)
            if report_match is None:
                raise EslintError(f"ESLint printed no report (exit {result.exit_code}). {result.get_output_tail(600)}")
            for file_report in json.loads(report_match[0]):
                path = Path(file_report["filePath"])
                diagnostics_by_path[path] = _parse_diagnostics(file_report["messages"], sources_by_path[path])
        return diagnostics_by_path


def _group_by_configuration(worktree: Worktree, issues: Sequence[Issue]) -> dict[Path, list[Issue]]:
    """Group the `issues` that ESLint may report by the directory of their nearest ESLint configuration."""
    worktree_root = worktree.root.resolve()
    find_nearest_file = cache(_find_nearest_file)
    issues_by_directory = defaultdict(list)
    for issue in filter(get_eslint_rule, issues):
        if path := find_nearest_file((worktree_root / issue.path).parent, worktree_root, _CONFIGURATION_PATTERNS):
            issues_by_directory[path.parent].append(issue)
    return issues_by_directory


def _find_nearest_file(directory: Path, worktree_root: Path, patterns: tuple[str, ...]) -> Path | None:
    directories = (parent for parent in (directory, *directory.parents) if parent.is_relative_to(worktree_root))
    return next((path for parent in directories for pattern in patterns for path in parent.glob(pattern)), None)


def _parse_diagnostics(messages: Sequence[dict[str, Any]], source: str) -> list[Diagnostic]:
    """Convert `messages`, whose offsets and columns count UTF-16 code units after the byte order mark."""
    code_units = source.encode("utf-16-le")
    line_offsets = [0, *(newline.end() for newline in re.finditer("\r\n|[\r\n\u2028\u2029]", source))]

    def to_offset(unit_count: int) -> int:
        return unit_count if source.isascii() else len(code_units[: 2 * unit_count].decode("utf-16-le", "ignore"))

    def parse_diagnostic(message: dict[str, Any]) -> Diagnostic:
        line = min(message.get("line") or 1, len(line_offsets))
        column = (message.get("column") or 1) - 1
        edits: tuple[Edit, ...] = ()
        if (fix := message.get("fix")) and fix["range"][0] >= 0:  # A fix of the byte order mark starts at -1.
            edits = (Edit(to_offset(fix["range"][0]), to_offset(fix["range"][1]), fix["text"]),)
        rule = SYNTAX_ERROR if message.get("fatal") else message["ruleId"] or ""
        return Diagnostic(rule, message["message"], line, line_offsets[line - 1] + column, edits, column=column)

    return list(map(parse_diagnostic, messages))


def _assign_issue_keys(diagnostics: Sequence[Diagnostic], issues: Sequence[Issue], source: str) -> list[Diagnostic]:
    """Return a copy of `diagnostics` with `key` set on those that have a fix and match an issue unambiguously."""
    keyed_diagnostics, lines = list(diagnostics), source.encode().splitlines()
    indexes_by_line: defaultdict[tuple[str | None, int | None], list[int]] = defaultdict(list)
    for index, diagnostic in enumerate(diagnostics):
        indexes_by_line[diagnostic.rule, diagnostic.line].append(index)
    issues_by_line = defaultdict(list)
    for issue in issues:
        issues_by_line[get_eslint_rule(issue), issue.line].append(issue)
    for (rule, line), line_issues in issues_by_line.items():
        indexes = indexes_by_line[rule, line]
        index_by_column = {diagnostics[index].column: index for index in indexes}
        for issue in sorted(line_issues, key=lambda issue: _get_start_column(issue) or 0):
            if len(indexes) == len(line_issues):
                issue_index: int | None = next(index for index in indexes if not keyed_diagnostics[index].key)
            else:
                # The columns are outdated once another patch has edited the line.
                is_current = line and line <= len(lines) and issue.line_hash == hash_line(lines[line - 1])
                issue_index = index_by_column.get(_get_start_column(issue)) if is_current else None
            if issue_index is not None:
                keyed_diagnostics[issue_index] = replace(diagnostics[issue_index], key=issue.key)
    return [diagnostic if diagnostic.edits else replace(diagnostic, key=None) for diagnostic in keyed_diagnostics]


def _get_start_column(issue: Issue) -> int | None:
    text_range = decode_locations(issue.locations).text_range
    return text_range.start_column if text_range else None
