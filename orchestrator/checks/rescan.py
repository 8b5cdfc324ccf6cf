"""Compares two scans. Per rule and file, the finding count must decrease by the target count, never increase."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from orchestrator.domain.batches import Failure
from orchestrator.domain.evidence import RuleCount, ScanEvidence
from orchestrator.domain.issues import Issue, hash_line
from orchestrator.redaction import redact
from orchestrator.sarif import SCAN_ERROR, Finding

_Group = tuple[str, str]  # rule, path
Sources = Mapping[str, bytes]  # file content by path

_MAX_EXAMPLES = 3


@cache
def normalize_rule_key(rule: str) -> str:
    """Map the server's `external_ruff:F401` and a local scanner's `F401` to the same key."""
    return rule.rpartition(":")[2].lower()


class Scan:
    def __init__(self, scanner: str, findings: Iterable[Finding]) -> None:
        self.scanner = scanner
        self.groups: dict[_Group, list[Finding]] = {}
        for finding in findings:
            self.groups.setdefault((normalize_rule_key(finding.rule), finding.path), []).append(finding)

    def with_renames(self, renamed_files: Mapping[str, str]) -> Scan:
        """Return this scan with the findings of each renamed file under its new path."""
        if not renamed_files:
            return self
        findings = (finding for group_findings in self.groups.values() for finding in group_findings)
        return Scan(
            self.scanner, (replace(finding, path=renamed_files.get(finding.path, finding.path)) for finding in findings)
        )

    def count_findings(self, group: _Group) -> int:
        return len(self.groups.get(group, ()))

    def has_finding_at_issue_line(self, issue: Issue) -> bool:
        return any(finding.line == issue.line for finding in self.groups.get(_get_group_key(issue), ()))


class ScanComparison:
    """Compares the scans before and after a patch that must fix `target_issues`.

    Paths and line numbers in `target_issues` refer to `scan_after`. The lines only attribute a failure to an issue.
    """

    def __init__(self, scan_before: Scan, scan_after: Scan, target_issues: Iterable[Issue]) -> None:
        self.scan_before = scan_before
        self.scan_after = scan_after
        self._target_issues_by_key = {issue.key: issue for issue in target_issues}
        self._target_issues_by_group = _group_issues(self._target_issues_by_key.values())

    def find_unfixed_issues(self) -> Iterator[Failure]:
        for group, issues in self._target_issues_by_group.items():
            if self._count_extra_fixes(group) >= 0:
                continue
            remaining_issues = [issue for issue in issues if self.scan_after.has_finding_at_issue_line(issue)]
            before_count, after_count = self.scan_before.count_findings(group), self.scan_after.count_findings(group)
            is_none_fixed = after_count >= before_count
            yield Failure(
                f"The re-scan still finds {issues[0].rule} in {group[1]}: {before_count} before and "
                f"{after_count} after, with {len(issues)} to fix. {self._format_examples(group, remaining_issues)}",
                keys=frozenset(issue.key for issue in (issues if is_none_fixed else remaining_issues)),
                paths=frozenset([group[1]]),
            )

    def find_paths_with_untargeted_findings(self) -> set[str]:
        """Return the files in which another finding of the same rule could have been fixed instead of a target."""
        return {
            group[1]
            for group, issues in self._target_issues_by_group.items()
            if self.scan_before.count_findings(group) > len(issues)
        }

    def find_wrong_line_fixes(
        self, target_issues: Iterable[Issue], old_sources: Sources, new_sources: Sources
    ) -> Iterator[Failure]:
        """Detect `target_issues` whose line text is still flagged. Their line numbers refer to `old_sources`."""
        for group, issues in _group_issues(target_issues).items():
            if group[1] not in old_sources or self._count_extra_fixes(group) < 0:
                continue
            old_lines, new_lines = old_sources[group[1]].splitlines(), new_sources.get(group[1], b"").splitlines()
            before_counts = Counter(
                _hash_line_by_number(old_lines, finding.line) for finding in self.scan_before.groups.get(group, ())
            )
            after_counts = Counter(
                _hash_line_by_number(new_lines, finding.line) for finding in self.scan_after.groups.get(group, ())
            )
            hashes_by_key = {
                issue.key: _hash_line_by_number(old_lines, issue.line)
                for issue in issues
                if self.scan_before.has_finding_at_issue_line(issue)
            }
            target_counts = Counter(hashes_by_key.values())
            if unfixed_keys := [
                key
                for key, line_hash in hashes_by_key.items()
                if line_hash and after_counts[line_hash] > max(0, before_counts[line_hash] - target_counts[line_hash])
            ]:
                yield Failure(
                    f"The re-scan still finds {issues[0].rule} in {group[1]} on the code flagged for "
                    f"{', '.join(unfixed_keys)}. Another finding of that rule was changed instead.",
                    keys=frozenset(unfixed_keys),
                    paths=frozenset([group[1]]),
                )

    def find_new_findings(self, exempt_paths: Collection[str]) -> Iterator[Failure]:
        for group, findings in self.scan_after.groups.items():
            before_count = self.scan_before.count_findings(group)
            if len(findings) > before_count and group[1] not in exempt_paths:
                yield Failure(
                    f"The re-scan reports more {findings[0].rule} findings in {group[1] or 'the project'}: "
                    f"{before_count} before and {len(findings)} after. {self._format_examples(group, [])}",
                    paths=frozenset([group[1]]),
                )

    def find_paths_with_extra_fixes(self) -> set[str]:
        return {group[1] for group in self.scan_before.groups if self._count_extra_fixes(group) > 0}

    def find_incidentally_fixed_issues(self, other_issues: Iterable[Issue]) -> list[Issue]:
        """Return the `other_issues` that `scan_after` omits, at most `_count_extra_fixes` per group."""
        return [
            issue
            for group, issues in _group_issues(other_issues).items()
            for issue in [*filter(self._is_issue_unreported, issues)][: max(0, self._count_extra_fixes(group))]
        ]

    def build_evidence(self, issues: Sequence[Issue], new_files: Collection[str]) -> ScanEvidence:
        issues = [self._target_issues_by_key.get(issue.key, issue) for issue in issues]
        rules_by_group = {
            group: group_issues[0].rule
            for group, group_issues in _group_issues(issues).items()
            if self.scan_before.count_findings(group)
        }
        if new_files:
            rules_by_group |= {
                group: findings[0].rule for group, findings in self.scan_after.groups.items() if group[1] in new_files
            }
        return ScanEvidence(
            scanner=self.scan_after.scanner,
            counts=[
                RuleCount(
                    rule=rule,
                    path=group[1],
                    before=self.scan_before.count_findings(group),
                    after=self.scan_after.count_findings(group),
                )
                for group, rule in rules_by_group.items()
            ],
            unseen=[issue.key for issue in issues if not self._is_issue_verifiable(issue)],
        )

    def _is_issue_verifiable(self, issue: Issue) -> bool:
        """Whether the scans can verify `issue`. A scanner that fails on a file may have omitted any finding in it."""
        has_scan_error = self.scan_after.count_findings((SCAN_ERROR, issue.path)) > 0
        return self.scan_before.count_findings(_get_group_key(issue)) > 0 and not has_scan_error

    def _is_issue_unreported(self, issue: Issue) -> bool:
        """Whether `scan_after` omits `issue`. Findings with the same line and rule are distinguished by message."""
        was_reported, is_reported = (
            any(finding.message == issue.message for finding in scan.groups.get(_get_group_key(issue), ()))
            for scan in (self.scan_before, self.scan_after)
        )
        return not self.scan_after.has_finding_at_issue_line(issue) or (was_reported and not is_reported)

    def _count_extra_fixes(self, group: _Group) -> int:
        """Return the decrease in the finding count of `group` minus the required decrease.

        A negative value means that targets are unfixed.
        """
        before_count = self.scan_before.count_findings(group)
        target_count = min(before_count, len(self._target_issues_by_group.get(group, ())))
        return before_count - self.scan_after.count_findings(group) - target_count if before_count else 0

    def _format_examples(self, group: _Group, unfixed_issues: Sequence[Issue]) -> str:
        old_messages = {finding.message for finding in self.scan_before.groups.get(group, ())}
        issue_lines = {issue.line for issue in unfixed_issues}
        findings = sorted(
            self.scan_after.groups[group],
            key=lambda finding: (finding.line not in issue_lines, finding.message in old_messages),
        )
        return " ".join(f"Line {finding.line}: {redact(finding.message)[:200]}" for finding in findings[:_MAX_EXAMPLES])


def _hash_line_by_number(lines: Sequence[bytes], line_number: int | None) -> str | None:
    return hash_line(lines[line_number - 1]) if line_number and line_number <= len(lines) else None


def _get_group_key(issue: Issue) -> _Group:
    return normalize_rule_key(issue.rule), issue.path


def _group_issues(issues: Iterable[Issue]) -> dict[_Group, list[Issue]]:
    groups = defaultdict(list)
    for issue in issues:
        groups[_get_group_key(issue)].append(issue)
    return groups
