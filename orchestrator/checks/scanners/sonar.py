"""Scans with SonarQube's scanner into the scratch project `RESCAN_PROJECT_KEY`."""

import hashlib
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from orchestrator import process
from orchestrator.checks.scanners.command import ScanFailedError, get_subdirectory_prefix
from orchestrator.checks.scanners.launch import (
    COMMON_PROPERTIES,
    build_scanner_command,
    create_scan_error_finding,
    find_unparsed_paths,
    format_properties,
    prepare_private_caches,
)
from orchestrator.checks.scanners.scratch import SCRATCH_VERSION, ScratchProject
from orchestrator.cloud_regions import DEFAULT_REGION, find_region
from orchestrator.errors import ServiceUnavailableError, UsageError
from orchestrator.git.worktree import Worktree
from orchestrator.sandbox import Sandbox
from orchestrator.sarif import Finding
from orchestrator.settings import Settings
from orchestrator.sonarqube.client import Json, SonarQube, SonarQubeProject, get_server_branch
from orchestrator.sonarqube.search import search_issues

_MAX_ATTEMPTS = 3


class SonarScanner:
    name = "SonarQube's scanner"

    def __init__(self, settings: Settings, sandbox: Sandbox, worktree: Worktree, scratch_key: str) -> None:
        if not (original_key := settings.sonarqube_project_key):
            raise UsageError("RESCAN_PROJECT_KEY needs SONARQUBE_PROJECT_KEY, to copy the rules from. Set it.")
        if scratch_key.casefold() == original_key.casefold():
            raise UsageError(
                f"RESCAN_PROJECT_KEY is the real project's key, whose results a re-scan would overwrite. "
                f"Choose another, such as {original_key}-rescan."
            )
        self._settings = settings
        self._sandbox = sandbox
        self._cache_directory = sandbox.clone_directory / "scanner-caches"
        self._server = SonarQube.from_settings(settings)
        self._command = build_scanner_command(worktree.directory, settings.scanner_args, is_cloud=self._server.is_cloud)
        self._original_project = self._server.get_project(original_key, get_server_branch(settings))
        self._scratch_project = ScratchProject(self._server, scratch_key, self._original_project)

    def scan(self, worktree: Worktree) -> list[Finding]:
        with self._lock_scratch_project():
            self._scratch_project.prepare_project()
            for _ in range(_MAX_ATTEMPTS):
                task_id, unparsed_paths = self._upload_analysis(worktree)
                if self._wait_for_analysis(task_id):
                    findings = self._fetch_findings(worktree, unparsed_paths)
                    if self._scratch_project.is_latest_task(task_id):
                        return findings
        raise ServiceUnavailableError(
            f"Another machine repeatedly overwrites {self._scratch_project.key}. Give each user a RESCAN_PROJECT_KEY."
        )

    @contextmanager
    def _lock_scratch_project(self) -> Iterator[None]:
        digest = hashlib.sha256(f"{self._server.url} {self._scratch_project.key}".encode()).hexdigest()[:16]
        lock = FileLock(user_cache_path("sonar", ensure_exists=True) / f"rescan-{digest}.lock")
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire(timeout=0.5)
            process.sleep_interruptibly(0)
        try:
            yield
        finally:
            lock.release()

    def _upload_analysis(self, worktree: Worktree) -> tuple[str, set[str]]:
        """Run the scanner, and return the id of the server's background task and the files with a parse error."""
        metadata_path = worktree.directory / ".scannerwork" / f"report-task-{uuid.uuid4().hex}.txt"
        result = self._sandbox.run_command(
            [*self._command, *format_properties(self._build_properties(metadata_path))],
            worktree=worktree.root,
            cwd=worktree.directory,
            env={"SONAR_TOKEN": self._settings.sonarqube_token or "", **prepare_private_caches(self._cache_directory)},
            is_agent=False,
            installs_packages=True,
            writable_directory=self._cache_directory,
            timeout=self._settings.test_timeout,
        )
        metadata = metadata_path.read_text() if metadata_path.is_file() else ""
        task_id_match = re.search(r"(?m)^ceTaskId=(\S+)", metadata)
        if result.exit_code or not task_id_match:
            raise ScanFailedError.from_result(f"{self.name} uploaded no analysis.", result)
        return task_id_match[1], find_unparsed_paths(result, worktree.directory)

    def _build_properties(self, metadata_path: Path) -> dict[str, object]:
        region = find_region(self._server.url)
        # The scanner rejects the name of the default region.
        cloud_properties = {
            "sonar.organization": self._server.organization,
            "sonar.region": region if region != DEFAULT_REGION else None,
        }
        return {
            "maven.repo.local": self._cache_directory / "maven/repository",
            "sonar.host.url": self._server.url,
            "sonar.projectKey": self._scratch_project.key,
            "sonar.projectName": self._scratch_project.key,
            "sonar.projectVersion": SCRATCH_VERSION,
            "sonar.scanner.metadataFilePath": metadata_path,
            **COMMON_PROPERTIES,
        } | {name: value for name, value in cloud_properties.items() if value}

    def _wait_for_analysis(self, task_id: str) -> bool:
        """Wait for `task_id`. Return False if a newer analysis from another machine superseded it."""
        task = self._scratch_project.wait_for_task(task_id, self._settings.test_timeout)
        reason = task.get("errorMessage", "no reason given")
        if task["status"] != "SUCCESS" and "newer report" not in reason:
            # A patch cannot cause a server-side failure, so this must not count as a failed attempt.
            raise ServiceUnavailableError(
                f"SonarQube did not process the scan ({task['status']}: {reason}). Run again later."
            )
        return bool(task["status"] == "SUCCESS")

    def _fetch_findings(self, worktree: Worktree, unparsed_paths: set[str]) -> list[Finding]:
        analysed_files = self._fetch_files(SonarQubeProject(self._scratch_project.key))
        if not analysed_files:
            raise ScanFailedError(f"{self.name} analysed no file. Check sonar.sources and the exclusions.")
        # With SCM support disabled, the scanner also reads ignored files, such as build output.
        unignored_paths = worktree.list_unignored_paths()
        prefix = get_subdirectory_prefix(worktree)
        project_paths = {path.removeprefix(prefix) for path in unignored_paths if path.startswith(prefix)}
        issues: list[Json] = search_issues(
            self._server, self._server.get_project(self._scratch_project.key), {"resolved": False}
        )
        findings = [
            Finding(issue["rule"], prefix + issue["path"], issue.get("line"), issue.get("message", ""))
            for issue in issues
            # A scan does not regenerate imported reports, so their issues do not reflect the patch.
            if issue["path"] in project_paths and not issue["rule"].startswith("external_")
        ]
        unscanned_paths = project_paths & (self._find_skipped_paths(analysed_files) | unparsed_paths)
        return findings + [create_scan_error_finding(prefix + path) for path in sorted(unscanned_paths)]

    def _find_skipped_paths(self, analysed_files: dict[str, bool]) -> set[str]:
        return {
            path
            for path, was_parsed in self._expected_files.items()
            if path not in analysed_files or (was_parsed and not analysed_files[path])
        }

    @cached_property
    def _expected_files(self) -> dict[str, bool]:
        return self._fetch_files(self._original_project)

    def _fetch_files(self, project: SonarQubeProject) -> dict[str, bool]:
        """Map each analysed path of `project` to whether it was parsed, which its `ncloc` measure indicates."""
        parameters: Json = {
            "component": project.key,
            "metricKeys": "ncloc",
            "qualifiers": "FIL,UTS",
            "s": "path",  # the default sort by name is unstable across pages for files with the same name
            **project.ref_params,
        }
        files = self._server.get_all_pages("measures/component_tree", "components", **parameters)
        return {file["path"]: bool(file.get("measures")) for file in files}
