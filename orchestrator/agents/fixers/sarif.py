"""The fixer that applies the fixes that a SARIF report suggested."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.agents.fixers.edits import Edit, apply_fixes, select_compatible_fixes
from orchestrator.agents.fixers.files import read_source_files
from orchestrator.agents.fixers.result import FixerResult
from orchestrator.domain.issues import Issue
from orchestrator.domain.suggested_fixes import SourceLines, decode_fix
from orchestrator.errors import SonarError
from orchestrator.git.worktree import Worktree


class _Fix(NamedTuple):
    issue: Issue
    edits: list[Edit]


class SarifFixer:
    name = "SARIF fixes"
    has_shell = False

    def find_fixable_keys(self, worktree: Worktree, issues: Sequence[Issue]) -> set[str]:
        return {issue.key for issue in _rewrite_files(worktree, issues, dry_run=True)}

    def fix_issues(self, worktree: Worktree, issues: Sequence[Issue]) -> FixerResult:
        fixed_issues = _rewrite_files(worktree, issues, dry_run=False)
        if not fixed_issues:
            raise SonarError("The lines that the scanner's fix replaces have changed since the scan.")
        return FixerResult.create("the scanner's fixes", issues, {issue.key for issue in fixed_issues})


def _rewrite_files(worktree: Worktree, issues: Sequence[Issue], *, dry_run: bool) -> list[Issue]:
    """Return the fixed issues."""
    worktree_root = worktree.root.resolve()
    issues_by_path = defaultdict(list)
    for issue in issues:
        if issue.suggested_fix and issue.line:
            issues_by_path[worktree_root / issue.path].append(issue)
    fixed_issues = []
    for path, file_issues in issues_by_path.items():
        for source_file in read_source_files(worktree_root, [path]).values():
            source = SourceLines(source_file.text)
            fixes = select_compatible_fixes(_Fix(issue, _create_edits(issue, source)) for issue in file_issues)
            if not dry_run:
                source_file.write_text(apply_fixes(source.text, fixes))
            fixed_issues += [fix.issue for fix in fixes]
    return fixed_issues


def _create_edits(issue: Issue, source: SourceLines) -> list[Edit]:
    """Return the edits of `issue.suggested_fix`, or none if a line that they touch differs from the scanned one."""
    assert issue.suggested_fix and issue.line
    edits, offsets = [], source.start_offsets
    newline = "\r\n" if source.text.startswith("\r", len(source.lines[0])) else "\n"
    for replacement in decode_fix(issue.suggested_fix):
        start_index = issue.line - 1 + replacement.start_line_offset
        end_index = issue.line - 1 + replacement.end_line_offset
        last_index = end_index - (end_index > start_index and replacement.end_column == 0)
        if end_index >= len(offsets) or source.compute_digest(start_index, last_index) != replacement.digest:
            return []
        start, end = offsets[start_index] + replacement.start_column, offsets[end_index] + replacement.end_column
        edits.append(Edit(start, end, replacement.text.replace("\n", newline)))
    return edits
