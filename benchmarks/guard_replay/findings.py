"""Derives a commit's issues: the findings that a real scanner reports before the commit and not after it."""

import json
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from benchmarks.guard_replay.commits import Commit
from orchestrator.domain.issues import Issue, Rule
from orchestrator.errors import SonarError
from orchestrator.git.patches import Change
from orchestrator.sarif import SCAN_ERROR, Finding, read_sarif
from orchestrator.sarif.paths import RepositoryLayout
from orchestrator.syntax import DefinitionKind, parse_source

_PMD_RULESETS = (
    "rulesets/java/quickstart.xml",
    "category/java/bestpractices.xml/UnusedAssignment",
    "category/java/bestpractices.xml/UseTryWithResources",
    "category/java/codestyle.xml/UseDiamondOperator",
    "category/java/design.xml/CognitiveComplexity",
    "category/java/design.xml/SignatureDeclareThrowsException",
    "category/java/errorprone.xml/AvoidDuplicateLiterals",
    "category/java/performance.xml/RedundantFieldInitializer",
)
_RUFF_RULES = "F,E,W,I,N,B,UP,SIM,C4,C90,RET,PIE,PLC,PLE,PLW,PLR1,PLR5,ARG,PT,ERA,ISC,PERF,FURB,RSE,RUF"
_SCAN_COMMANDS = {
    "java": f"pmd check --no-progress --no-cache --threads 0 -f sarif -d . -R {','.join(_PMD_RULESETS)}",
    "typescript": "oxlint --format sarif --no-ignore -W correctness -W suspicious -W pedantic -W prefer-const "
    "-W no-var -W no-empty-function -W no-explicit-any -W no-inferrable-types -W prefer-template -W prefer-for-of "
    "-W no-duplicate-imports -W object-shorthand -A max-lines -A max-lines-per-function "
    "-A max-classes-per-file -A no-underscore-dangle -A no-inline-comments -A require-unicode-regexp .",
    "python": f"ruff check --isolated --no-cache --output-format sarif --select {_RUFF_RULES} .",
}
_CONTEXT_LINE_COUNT = 2
_SYNTAX_ERROR_RULES = {SCAN_ERROR, "invalid-syntax"}


def find_fixed_issues(commits: Sequence[Commit]) -> tuple[dict[str, list[Issue]], dict[str, Rule]]:
    """Return the issues that each of `commits` fixes, by commit id, and the rules of those issues."""
    findings_by_path: dict[str, list[Finding]] = defaultdict(list)
    rules = {}
    for language in sorted({commit.language for commit in commits}):
        with tempfile.TemporaryDirectory(prefix="sonar-replay-") as directory:
            _write_files(Path(directory), [commit for commit in commits if commit.language == language])
            for run in read_sarif(_run_scanner(language, directory), RepositoryLayout(Path(directory))):
                rules |= {rule.key: rule for rule in run.rules}
                for finding in run.findings:
                    findings_by_path[finding.path].append(finding)
    issues_by_commit = {}
    for commit in commits:
        fixed_findings = [
            (change.path, finding)
            for change in commit.changes
            for finding in _iter_fixed_findings(
                change, *(findings_by_path[f"{commit.id}/{side}/{change.path}"] for side in ("before", "after"))
            )
        ]
        issues_by_commit[commit.id] = [
            Issue(key=f"k{index}", project="", path=path, line=finding.line, rule=finding.rule, message=finding.message)
            for index, (path, finding) in enumerate(fixed_findings)
        ]
    return issues_by_commit, rules


def is_single_purpose(commit: Commit, issues: Sequence[Issue]) -> bool:
    """Return whether at least half of the hunks of `commit` are next to one of `issues`, or in a flagged function."""
    hunk_count = fixing_hunk_count = 0
    for change in commit.changes:
        issue_lines = {issue.line for issue in issues if issue.path == change.path}
        tree = parse_source(change.path, change.before or b"")
        for opcodes in _match_lines(change).get_grouped_opcodes(_CONTEXT_LINE_COUNT):
            line_numbers = range(opcodes[0][1] + 1, opcodes[-1][2] + 1)
            function = tree and tree.find_enclosing_definition(
                line_numbers.start + _CONTEXT_LINE_COUNT, DefinitionKind.FUNCTION
            )
            hunk_count += 1
            fixing_hunk_count += not issue_lines.isdisjoint([*line_numbers, function.name_line if function else 0])
    return bool(issues) and 2 * fixing_hunk_count >= hunk_count


def _match_lines(change: Change) -> SequenceMatcher[bytes]:
    return SequenceMatcher(None, (change.before or b"").splitlines(), (change.after or b"").splitlines())


def _write_files(directory: Path, commits: Sequence[Commit]) -> None:
    for commit in commits:
        for change in commit.changes:
            if change.before is not None:
                for side, content in (("before", change.before), ("after", change.after)):
                    path = directory / commit.id / side / change.path
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content or b"")


def _run_scanner(language: str, directory: str) -> object:
    command = _SCAN_COMMANDS[language].split()
    try:
        result = subprocess.run(command, cwd=directory, capture_output=True, check=False)
    except FileNotFoundError:
        raise SonarError(f"Commits in {language} need the scanner `{command[0]}`. Add it to PATH.") from None
    try:
        return json.loads(result.stdout)
    except ValueError:
        raise SonarError(f"`{command[0]}` wrote no SARIF: {result.stderr.decode(errors='replace')[-1000:]}") from None


def _iter_fixed_findings(
    change: Change, old_findings: Sequence[Finding], new_findings: Sequence[Finding]
) -> Iterator[Finding]:
    """Yield, for each rule, as many of `old_findings` as its count decreases by, which is what a re-scan requires."""
    if not old_findings or any(finding.rule in _SYNTAX_ERROR_RULES for finding in (*old_findings, *new_findings)):
        return
    new_line_numbers = {
        old_index + offset + 1: new_index + offset + 1
        for old_index, new_index, line_count in _match_lines(change).get_matching_blocks()
        for offset in range(line_count)
    }
    for rule in sorted({finding.rule for finding in old_findings}):
        rule_findings = [finding for finding in old_findings if finding.rule == rule]
        remaining_findings = [finding for finding in new_findings if finding.rule == rule]
        remaining_lines = {finding.line for finding in remaining_findings}
        remaining_messages = {finding.message for finding in remaining_findings}
        # The findings whose line and message are no longer reported come first.
        rule_findings.sort(
            key=lambda finding: (
                finding.message in remaining_messages,
                new_line_numbers.get(finding.line or 0) in remaining_lines,
            )
        )
        yield from rule_findings[: max(0, len(rule_findings) - len(remaining_findings))]
