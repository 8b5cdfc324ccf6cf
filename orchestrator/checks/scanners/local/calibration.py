"""Compares the local analysis of the base with the server's issues. Only a reproduced issue can be re-scanned."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import batched

from orchestrator.checks.scanners.local.report import Analysis
from orchestrator.git.clone import Clone
from orchestrator.sarif import Finding
from orchestrator.sonarqube.client import Json, SonarQube, SonarQubeProject
from orchestrator.sonarqube.search import search_issues
from orchestrator.sonarqube.tracking import TrackedFile, TrackedIssue, hash_lines, match_issues

_MAX_EXAMPLE_RULES = 3
_FILES_PER_READ = 500


@dataclass(frozen=True, slots=True)
class Calibration:
    reproduced_count: int
    unreproduced_keys: frozenset[str]
    disagreement: str  # a description of `unreproduced_keys` with the likely causes; empty if there are none


def calibrate_analysis(
    server: SonarQube, project: SonarQubeProject, analysis: Analysis, clone: Clone, base_commit: str, path_prefix: str
) -> Calibration:
    """Match the open issues of `project` with `analysis`, which is that of `base_commit`."""
    issues_by_path: dict[str, dict[str, TrackedIssue]] = defaultdict(dict)
    for key, path, issue in search_issues(server, project, {"resolved": False}, convert=_parse_issue):
        if not issue.rule.startswith("external_"):  # imported from another tool's report
            issues_by_path[path_prefix + path][key] = issue
    unreproduced_rules: dict[str, str] = {}
    for paths in batched(issues_by_path, _FILES_PER_READ, strict=False):
        contents = clone.read_files(base_commit, paths)
        for path in paths:
            local_file = create_tracked_file(analysis[path].findings if path in analysis else (), contents.get(path))
            server_issues = issues_by_path[path]
            matched_indexes = set(match_issues(TrackedFile([*server_issues.values()]), local_file).values())
            unreproduced_rules |= {
                key: issue.rule
                for index, (key, issue) in enumerate(server_issues.items())
                if index not in matched_indexes
            }
    issue_count = sum(map(len, issues_by_path.values()))
    return Calibration(
        issue_count - len(unreproduced_rules),
        frozenset(unreproduced_rules),
        _describe_disagreement(Counter(unreproduced_rules.values()), issue_count),
    )


def create_tracked_file(findings: Iterable[Finding], content: bytes | None) -> TrackedFile:
    line_hashes = hash_lines(content or b"")
    hashes_by_line: dict[int | None, str] = dict(enumerate(line_hashes, 1))
    issues = [
        TrackedIssue(finding.rule, finding.line, hashes_by_line.get(finding.line, ""), finding.message)
        for finding in findings
    ]
    return TrackedFile(issues, line_hashes)


def _parse_issue(entry: Json) -> tuple[str, str, TrackedIssue]:
    issue = TrackedIssue(entry["rule"], entry.get("line"), entry.get("hash", ""), entry.get("message", ""))
    return entry["key"], entry["path"], issue


def _describe_disagreement(counts_by_rule: Counter[str], issue_count: int) -> str:
    if not counts_by_rule:
        return ""
    rules = ", ".join(rule for rule, _ in counts_by_rule.most_common(_MAX_EXAMPLE_RULES))
    return (
        f"The local scan of the base does not report {counts_by_rule.total():,} of the server's {issue_count:,} open "
        f"issues (most often {rules}). Either the server analyzed another commit, or CI passes options to the scanner: "
        "put those in SCANNER_ARGS."
    )
