"""The fixer that applies rule files to a worktree."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from orchestrator.agents.fixers.declarative.catalog import find_rule, get_grammar, rewrite_file
from orchestrator.agents.fixers.declarative.engine import Target
from orchestrator.agents.fixers.declarative.nodes import VERBATIM_NEWLINE
from orchestrator.agents.fixers.declarative.rule_files import FixRule
from orchestrator.agents.fixers.files import read_source_files
from orchestrator.agents.fixers.result import FixerResult
from orchestrator.domain.issues import Issue, hash_line
from orchestrator.domain.locations import decode_locations
from orchestrator.errors import SonarError
from orchestrator.git.worktree import Worktree

_MAX_FILE_CHARACTERS = 1_000_000


class RuleFixer:
    """Applies either the rules that usually leave the program equivalent or the others, so their patches stay apart."""

    has_shell = False

    def __init__(self, team_directory: Path | None, *, uses_builtin_rules: bool, is_for_equivalent_rules: bool) -> None:
        self.name = "cosmetic rules" if is_for_equivalent_rules else "rewrite rules"
        self._team_directory = team_directory
        self._uses_builtin_rules = uses_builtin_rules
        self._is_for_equivalent_rules = is_for_equivalent_rules

    def find_fixable_keys(self, worktree: Worktree, issues: Sequence[Issue]) -> set[str]:
        return {target.key for target in self._rewrite_files(worktree, issues, dry_run=True)}

    def fix_issues(self, worktree: Worktree, issues: Sequence[Issue]) -> FixerResult:
        targets = list(self._rewrite_files(worktree, issues, dry_run=False))
        if not targets:
            raise SonarError("No fix rule applies to the flagged code.")
        title_counts = Counter(target.rule.title for target in targets)
        return FixerResult(
            " ".join(f"{title} ({count})." for title, count in title_counts.items()),
            frozenset(issue.key for issue in issues) - {target.key for target in targets},
        )

    def _rewrite_files(self, worktree: Worktree, issues: Sequence[Issue], *, dry_run: bool) -> Iterator[Target]:
        """Yield the fixed targets. Files are read one at a time, because a plan covers the whole backlog."""
        worktree_root = worktree.root.resolve()
        issues_by_file: defaultdict[tuple[str, str], list[tuple[Issue, FixRule]]] = defaultdict(list)
        for issue in issues:
            if (grammar := get_grammar(issue.path)) and (rule := self._find_rule(issue, grammar)):
                issues_by_file[issue.path, grammar].append((issue, rule))
        for (path, grammar), file_issues in issues_by_file.items():
            for source_file in read_source_files(worktree_root, [worktree_root / path]).values():
                text = source_file.text.replace("\r\n", "\n")
                has_mixed_newlines = "\r" in text or source_file.text.count("\r\n") not in (0, text.count("\n"))
                if len(text) > _MAX_FILE_CHARACTERS or VERBATIM_NEWLINE in text or has_mixed_newlines:
                    continue
                targets = list(create_targets(text, file_issues))
                new_text, fixed_keys = rewrite_file(text, grammar, targets)
                if fixed_keys and not dry_run:
                    source_file.write_text(new_text.replace("\n", "\r\n") if text != source_file.text else new_text)
                yield from (target for target in targets if target.key in fixed_keys)

    def _find_rule(self, issue: Issue, grammar: str) -> FixRule | None:
        rule = find_rule(issue.rule, grammar, self._team_directory, uses_builtin_rules=self._uses_builtin_rules)
        return rule if rule and rule.is_likely_equivalent == self._is_for_equivalent_rules else None


def create_targets(text: str, issues: Sequence[tuple[Issue, FixRule]]) -> Iterator[Target]:
    lines = text.split("\n")
    line_starts = list(accumulate((len(line) + 1 for line in lines), initial=0))

    def get_offset(line_index: int, column: int) -> int:
        # Scanners count columns in UTF-16 code units.
        prefix = lines[line_index].encode("utf-16-le")[: 2 * column].decode("utf-16-le", "ignore")
        return line_starts[line_index] + len(prefix)

    for issue, rule in issues:
        if not issue.line or issue.line > len(lines):
            continue
        index, text_range = issue.line - 1, decode_locations(issue.locations).text_range
        # The columns are outdated once another patch has edited the line.
        if text_range and issue.line_hash in (None, hash_line(lines[index].encode())):
            end = get_offset(min(index + text_range.end_line_offset, len(lines) - 1), text_range.end_column)
            yield Target(issue.key, rule, issue.message, get_offset(index, text_range.start_column), end)
        else:
            yield Target(
                issue.key, rule, issue.message, line_starts[index], line_starts[index + 1] - 1, is_whole_line=True
            )
