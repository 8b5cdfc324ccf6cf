"""The local scanner: calibrates on the base, scans later commits, and predicts SonarQube's new issues."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress

from orchestrator.checks.scanners.command import ScanFailedError, get_subdirectory_prefix
from orchestrator.checks.scanners.launch import SONAR_SCANNER
from orchestrator.checks.scanners.local.analyzer import Analyzer
from orchestrator.checks.scanners.local.base_cache import BaseAnalysisCache, compute_fingerprint
from orchestrator.checks.scanners.local.calibration import calibrate_analysis, create_tracked_file
from orchestrator.checks.scanners.local.incremental import IncrementalAnalyzer
from orchestrator.checks.scanners.local.proxy import ScannerProxy
from orchestrator.domain.evidence import GateEvidence, NewIssue
from orchestrator.errors import ServiceUnavailableError, UsageError
from orchestrator.git.clone import Clone
from orchestrator.git.worktree import Worktree
from orchestrator.redaction import redact
from orchestrator.sandbox import Sandbox
from orchestrator.sarif import SCAN_ERROR, Finding
from orchestrator.settings import Settings
from orchestrator.sonarqube.client import SonarQube, SonarQubeRequestError, get_server_branch
from orchestrator.sonarqube.quality_gate import fetch_quality_gate
from orchestrator.sonarqube.tracking import match_issues


class LocalScanner:
    name = "SonarQube's scanner"

    def __init__(
        self,
        settings: Settings,
        sandbox: Sandbox,
        clone: Clone,
        command: list[str],
        base_worktree: Worktree,
        *,
        use_cache: bool,
    ) -> None:
        """Analyze `base_worktree` and calibrate. Raise `SonarError` if no issue can be re-scanned."""
        self._clone, self._base_commit = clone, base_worktree.get_head_commit()
        self._server = server = SonarQube.from_settings(settings)
        if server.is_cloud:
            raise UsageError("SonarQube Cloud is not supported. Run `sonar init --rescan` to use a scratch project.")
        project = server.get_project(settings.sonarqube_project_key or "", get_server_branch(settings))
        analyzer = Analyzer(command, project.key, ScannerProxy(server, project.key), sandbox, settings.test_timeout)
        local_inputs = [self._base_commit, command, settings.setup_command, os.environ.get("JAVA_HOME")]
        cache = BaseAnalysisCache(
            clone.directory / "base-analysis.json", compute_fingerprint(server, project.key, local_inputs)
        )
        self._quality_gate = fetch_quality_gate(server, project.key)
        cached_analysis = cache.load_analysis() if use_cache else None
        self._base_analysis = analysis = cached_analysis or analyzer.analyze_project(base_worktree)
        if not analysis:
            raise ScanFailedError(f"{self.name} analyzed no file. Check sonar.sources and the exclusions.")
        self.calibration = calibrate_analysis(
            server, project, analysis, clone, self._base_commit, get_subdirectory_prefix(base_worktree)
        )
        if self.calibration.disagreement and not self.calibration.reproduced_count:
            raise ScanFailedError(self.calibration.disagreement)
        if not cached_analysis:
            cache.save_analysis(analysis)
        self._analyzer = IncrementalAnalyzer(
            analyzer, clone, self._base_commit, analysis, has_class_files=command[0] != SONAR_SCANNER
        )

    def scan(self, worktree: Worktree) -> list[Finding]:
        return [finding for file in self._analyzer.analyze_worktree(worktree).values() for finding in file.findings]

    def build_gate_evidence(self, commit: str, paths: Collection[str], renames: Mapping[str, str]) -> GateEvidence:
        """Predict the new issues in `paths` if the scanned `commit` replaces the base. `renames` is by old path."""
        analysis = self._analyzer.get_analysis(commit)
        original_paths = {new_path: old_path for old_path, new_path in renames.items()}
        old_paths = {path: original_paths.get(path, path) for path in paths if path in analysis}
        old_contents = self._clone.read_files(self._base_commit, old_paths.values())
        new_contents = self._clone.read_files(commit, old_paths)
        new_findings = []
        for path, old_path in sorted(old_paths.items()):
            old_findings = self._base_analysis[old_path].findings if old_path in self._base_analysis else ()
            findings = [finding for finding in analysis[path].findings if finding.rule != SCAN_ERROR]
            matches = match_issues(
                create_tracked_file(old_findings, old_contents.get(old_path)),
                create_tracked_file(findings, new_contents.get(path)),
            )
            new_findings += [finding for index, finding in enumerate(findings) if index not in matches]
        return GateEvidence(
            quality_gate=self._quality_gate,
            new_issues=[self._create_new_issue(finding) for finding in new_findings],
            main_paths=sorted(path for path in old_paths if not analysis[path].is_test),
        )

    def _create_new_issue(self, finding: Finding) -> NewIssue:
        issue_type = None
        with suppress(ServiceUnavailableError, SonarQubeRequestError):  # the report has no rule types
            issue_type = self._server.get_rule_type(finding.rule)
        return NewIssue(
            rule=finding.rule,
            path=finding.path,
            line=finding.line,
            message=redact(finding.message),
            severity=finding.severity,
            type=issue_type,
        )
