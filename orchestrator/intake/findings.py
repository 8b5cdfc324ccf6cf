"""Converts SARIF findings to issues, and derives a stable key for each."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from orchestrator.domain.issues import Issue, IssueImport, Location, ReportedLine, Rule, add_category, hash_line
from orchestrator.git.clone import Clone
from orchestrator.git.line_history import LineHistory
from orchestrator.git.renames import find_renames
from orchestrator.intake.fields import to_stored_text
from orchestrator.intake.sarif_fixes import FixEncoder
from orchestrator.sarif import SCAN_ERROR, Finding, SarifRun


def build_imports(
    runs: Sequence[SarifRun],
    project_name: str,
    clone: Clone,
    scanned_commit: str,
    base_commit: str,
    *,
    is_base_scan: bool,
) -> list[IssueImport]:
    """Return one `IssueImport` per scanner in `runs`, whose line numbers refer to `scanned_commit`."""
    # The queue stores the paths of `base_commit`, in which a file may have been renamed since `scanned_commit`.
    renames = find_renames(clone, scanned_commit, base_commit) if scanned_commit != base_commit else {}
    base_history = LineHistory(clone, base_commit)
    scanned_history = base_history if scanned_commit == base_commit else LineHistory(clone, scanned_commit)

    def trace_to_scanned_commit(issues: Iterable[ReportedLine]) -> dict[str, Location | None]:
        return {
            key: location and location._replace(path=renames.get(location.path, location.path))
            for key, location in scanned_history.trace_lines(issues).items()
        }

    runs_by_source: dict[str, list[SarifRun]] = defaultdict(list)
    for run in runs:
        runs_by_source[f"sarif:{to_stored_text(run.tool).lower()}"].append(run)
    file_contents = clone.read_files(scanned_commit, {finding.path for run in runs for finding in run.findings})
    imports = []
    for source, scanner_runs in runs_by_source.items():
        findings = [finding for run in scanner_runs for finding in run.findings if not finding.suppressed]
        sources = [add_category(source, to_stored_text(run.category)) for run in scanner_runs]
        sourced_findings = [
            (finding, run_source)
            for run, run_source in zip(scanner_runs, sources, strict=True)
            for finding in run.findings
            if not finding.suppressed and finding.rule != SCAN_ERROR
        ]
        unreadable_paths = frozenset(
            to_stored_text(renames.get(finding.path, finding.path))
            for finding in findings
            if finding.rule == SCAN_ERROR
        )
        imports.append(
            IssueImport(
                project=project_name,
                source=source,
                issues=list(_create_issues(sourced_findings, project_name, file_contents, renames)),
                rules=tuple(_append_cwe_ids(rule, run.cwe_ids[rule.key]) for run in scanner_runs for rule in run.rules),
                # After a scan error without a path, findings may be missing in any file.
                is_complete=all(run.succeeded for run in scanner_runs) and "" not in unreadable_paths,
                unreadable_paths=unreadable_paths,
                is_base_scan=is_base_scan,
                category_sources=frozenset(sources),
                trace_to_base=base_history.trace_lines,
                trace_to_scanned_commit=trace_to_scanned_commit,
            )
        )
    return imports


def _append_cwe_ids(rule: Rule, cwe_ids: Sequence[str]) -> Rule:
    """Append `cwe_ids` to the text of `rule`, because redaction recognizes a rule about secrets by its CWE ids."""
    return replace(rule, text=f"{rule.text}\n\n{', '.join(cwe_ids)}".strip())


def _create_issues(
    sourced_findings: list[tuple[Finding, str]],
    project_name: str,
    file_contents: dict[str, bytes],
    renames: Mapping[str, str],
) -> Iterator[Issue]:
    """Yield an issue per (finding, source) pair. Its key omits the source, so it is stable across SARIF categories."""
    sorted_findings = sorted(sourced_findings, key=lambda pair: (pair[0].path, pair[0].line or 0))
    for path, file_findings in groupby(sorted_findings, lambda pair: pair[0].path):
        lines = file_contents.get(path, b"").splitlines()
        fix_encoder = FixEncoder(file_contents.get(path, b""))
        occurrence_counts: Counter[tuple[str, str | None]] = Counter()
        for finding, source in file_findings:
            rule, line_number = to_stored_text(finding.rule), finding.line
            line_hash = hash_line(lines[line_number - 1]) if line_number and line_number <= len(lines) else None
            occurrence_counts[rule, line_hash] += 1
            # The key omits the line number, so that edits above the flagged line do not change it.
            key_fields = (
                project_name,
                rule,
                to_stored_text(path),
                line_hash or "",
                str(occurrence_counts[rule, line_hash]),
            )
            yield Issue(
                key=hashlib.sha256("\0".join(key_fields).encode()).hexdigest()[:16],
                project=project_name,
                path=to_stored_text(renames.get(path, path)),
                line=line_number,
                rule=rule,
                message=to_stored_text(finding.message),
                severity=finding.severity,
                type=finding.type,
                line_hash=line_hash,
                source=source,
                locations=finding.locations,
                suggested_fix=fix_encoder.encode_fix(finding.fix, line_number) if finding.fix and line_number else None,
            )
