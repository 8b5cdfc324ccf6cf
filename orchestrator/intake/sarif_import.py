"""Imports SARIF, either from a scan of the base commit or from a file."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from orchestrator.domain.issues import IssueImport
from orchestrator.errors import UsageError
from orchestrator.intake.files import InvalidFileError
from orchestrator.intake.findings import build_imports
from orchestrator.sarif import InvalidSarifError, SarifRun, read_sarif
from orchestrator.sarif.paths import RepositoryLayout
from orchestrator.store import key_value
from orchestrator.store.database import Database
from orchestrator.workspace.base_tracking import track_base
from orchestrator.workspace.project import Project
lazy from orchestrator.checks.scanners import create_command_scanner


def scan_project(project: Project) -> list[IssueImport]:
    clone, settings, base_commit = project.clone, project.settings, project.base_commit
    with FileLock(clone.directory / "intake.lock"):
        worktree = project.open_worktree("intake", base_commit)
        scanner = create_command_scanner(settings, project.sandbox, worktree)
        if scanner is None:
            raise UsageError(
                f"No scanner is configured for {project.name}. Set SCAN_COMMAND to a command that prints SARIF, "
                "or run `sonar init`, which detects ESLint and PMD."
            )
        if settings.scan_command:  # the scanner may be a dependency of the project, as ESLint usually is
            suite = project.suite
            suite.prepare_worktree(worktree)
        runs = scanner.collect_runs(worktree)
    track_base(project)
    return build_imports(runs, project.name, clone, base_commit, base_commit, is_base_scan=True)


def import_sarif_logs(project: Project, database: Database, path: Path, sarif_logs: list[Any]) -> list[IssueImport]:
    """Return one import per scanner in `sarif_logs`, which are the parsed SARIF documents of the file `path`."""
    clone, repository = project.clone, project.repository
    layout = RepositoryLayout(
        repository.checkout, repository.subdirectory, lambda: set(clone.list_paths(project.base_commit))
    )
    try:
        runs = [run for sarif_log in sarif_logs for run in read_sarif(sarif_log, layout)]
    except InvalidSarifError as error:
        raise InvalidFileError(path, f"is not valid SARIF: {error}", "Export it again.") from None
    if not any(run.succeeded or run.findings for run in runs):
        raise InvalidFileError(path, "contains no completed scan", "Check the scanner's output, and scan again.")
    track_base(project)
    scanned_commit = _resolve_scanned_commit(project, database, runs)
    return build_imports(runs, project.name, clone, scanned_commit, project.base_commit, is_base_scan=False)


def _resolve_scanned_commit(project: Project, database: Database, runs: Sequence[SarifRun]) -> str:
    """Return the commit that the line numbers in `runs` refer to. The commit is stored for a repeated import."""
    clone, repository = project.clone, project.repository
    storage_key = f"sarif:{project.name}:{_hash_runs(runs)}"
    with database.connect() as connection:
        candidate_commits = [key_value.get_value(connection, storage_key), *(run.revision for run in runs)]
    if known_commit := next((commit for commit in candidate_commits if commit and clone.has_commit(commit)), None):
        return known_commit
    # A local scan ran in the checkout, whose HEAD is often behind or ahead of the base.
    is_local_scan = any(run.is_local for run in runs)
    commit = clone.fetch_ref(str(repository.checkout), "HEAD") if is_local_scan else project.base_commit
    with database.begin_transaction() as connection:
        key_value.set_value(connection, storage_key, commit)
    return commit


def _hash_runs(runs: Sequence[SarifRun]) -> str:
    """Return the SHA-256 of `runs`. It is part of a stored key, so a rename must not change the hashed text."""
    serialized_runs = []
    for run in runs:
        findings = ", ".join(
            f"Finding(rule={finding.rule!a}, path={finding.path!a}, line={finding.line}, message={finding.message!a}, "
            f"severity={finding.severity!a}, type={finding.type!a}, suppressed={finding.suppressed})"
            for finding in run.findings
        )
        rules = [
            f"Rule(key={rule.key!a}, name={rule.name!a}, text={rule.text!a}, url={rule.url!a})" for rule in run.rules
        ]
        trailing_comma = "," if len(rules) == 1 else ""
        serialized_runs.append(
            f"Run(tool={run.tool!a}, findings=[{findings}], rules=({', '.join(rules)}{trailing_comma}), "
            f"succeeded={run.succeeded}, is_local={run.is_local}, revision={run.revision!a})"
        )
    return hashlib.sha256(f"[{', '.join(serialized_runs)}]".encode()).hexdigest()
