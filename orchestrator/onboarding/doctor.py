"""Checks each configured part by running it, through the code that `intake` and `run` use."""

import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from orchestrator.agents import Role, Task, create_agent, create_fixers
from orchestrator.checks.suite import Baseline
from orchestrator.checks.suite.discovery import MAKE, SuiteSpec
from orchestrator.errors import RunInterruptedError, SonarError, UsageError
from orchestrator.git.repository import find_repository
from orchestrator.intake.importer import list_configured_projects
from orchestrator.onboarding import sample
from orchestrator.onboarding.tool_diagnostics import describe_project_tools
from orchestrator.reports.text import join_names
from orchestrator.sandbox import Sandbox
from orchestrator.sarif import SCAN_ERROR
from orchestrator.sonarqube.client import SonarQube, get_server_branch
from orchestrator.store import issue_queries
from orchestrator.store.database import Database
from orchestrator.ticket_sync import open_ticket_sync
from orchestrator.verification.check_runner import CheckRunner
from orchestrator.verification.scan_runner import ScanRunner
from orchestrator.workspace.progress import Progress
from orchestrator.workspace.project import Project
from orchestrator.workspace.workspace import Workspace

PARTS = ("queue", "sonarqube", "jira", "sandbox", "agent", "repository", "tests", "scanner")

_AGENT_BUDGET_USD = 1.0
_AGENT_SETTING_PATTERN = re.compile(r"AGENT_|FIXER|CODING_RULES_PATH|\w+_MODEL$")


class DiagnosticStatus(StrEnum):
    OK = "ok"
    OFF = "off"  # the part is optional and not configured, or its check was skipped
    FAILED = "FAILED"


@dataclass(frozen=True, slots=True)
class Diagnostic:
    part: str
    status: DiagnosticStatus
    text: str
    project: str | None = None


class _NotConfiguredError(Exception):
    """The part cannot be checked. The message states the consequence for a run."""


def run_diagnostics(
    workspace: Workspace, progress: Progress, *, parts: Collection[str], projects: Sequence[str]
) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each of `parts`. Only invalid settings, which every check needs, end the iteration."""
    settings_diagnostic = _run_check("settings", lambda: _check_settings(workspace))
    yield settings_diagnostic
    if settings_diagnostic.status is DiagnosticStatus.FAILED:
        return
    if "queue" in parts:
        with progress.track_activity("checking", "queue"):
            yield _run_check("queue", lambda: _check_queue(workspace))
    agent_results: dict[str, Diagnostic] = {}
    for project_name in projects or _list_projects(workspace):
        try:
            diagnostics = ProjectDiagnostics(workspace, project_name, progress, agent_results)
        except UsageError as error:
            yield Diagnostic("settings", DiagnosticStatus.FAILED, str(error), project_name)
            continue
        for part in (part for part in PARTS[1:] if part in parts):
            with progress.track_activity("checking", f"{part} of {project_name}"):
                yield diagnostics.check_part(part)


def _run_check(part: str, check: Callable[[], str], project_name: str | None = None) -> Diagnostic:
    try:
        return Diagnostic(part, DiagnosticStatus.OK, check(), project_name)
    except RunInterruptedError:
        raise
    except _NotConfiguredError as error:
        return Diagnostic(part, DiagnosticStatus.OFF, str(error), project_name)
    except SonarError as error:
        return Diagnostic(part, DiagnosticStatus.FAILED, str(error), project_name)
    except OSError as error:
        return Diagnostic(
            part, DiagnosticStatus.FAILED, f"{error}. Check its permissions and the free disk space.", project_name
        )


def _check_suites(check_runner: CheckRunner) -> str:
    """Record a new baseline of each suite, and return a summary. A failing suite does not skip the other suites."""
    # Auxiliary and make suites run only for their own files, or for files that no other suite can cover.
    specs = [
        spec
        for spec in check_runner.suite_specs
        if spec.is_default or not (spec.is_auxiliary or spec.ecosystem is MAKE)
    ]
    specs = specs or check_runner.suite_specs
    if len(specs) <= 1:
        return _describe_baseline(check_runner.get_runner(next(iter(specs), None)).record_baseline())
    summaries, usable_specs, has_failed_suite = [], list[SuiteSpec](), False
    for spec in specs:
        if check_runner.is_run_by_enclosing_suite(spec, [*usable_specs, spec]):
            continue
        try:
            summary = _describe_baseline(check_runner.get_runner(spec).record_baseline())
            usable_specs.append(spec)
        except RunInterruptedError:
            raise
        except SonarError as error:
            summary, has_failed_suite = str(error), True
        summaries.append(f"{spec.ecosystem.name} in {spec.directory or '.'}: {summary}")
    if has_failed_suite:
        raise SonarError("\n".join(summaries))
    return "\n".join(summaries)


def _describe_baseline(baseline: Baseline) -> str:
    if not baseline.per_test:
        return "passed by exit code only; set TEST_REPORTS to compare per-test results"
    tools = sorted({execution.tool for execution in baseline.coverage.files.values()})
    coverage_note = (
        f"coverage by {', '.join(tools)}" if tools else f"no coverage. {baseline.coverage.error}".rstrip(". ")
    )
    summary = f"{len(baseline.passed):,} pass ({coverage_note})"
    if failures := baseline.describe_failures():
        summary += f"; {len(failures):,} fail or are flaky before any patch, and cannot verify one:"
    return "\n".join([summary, *failures])


def _check_queue(workspace: Workspace) -> str:
    backlog = workspace.backlog
    return backlog.check_access()


def _check_settings(workspace: Workspace) -> str:
    env_file = workspace.root / ".env"
    settings_source = env_file if env_file.exists() else "no .env, so the defaults apply"
    return f"{settings_source}; the current user is {workspace.current_user}"


def _list_projects(workspace: Workspace) -> list[str]:
    try:
        if configured_projects := list_configured_projects(workspace):
            return configured_projects
    except UsageError:  # One project's settings file is invalid. Its own diagnostic reports that.
        return sorted(file.stem for file in workspace.root.glob("projects/*.env"))
    with suppress(SonarError):
        if stored_projects := _list_stored_projects(workspace.database):
            return stored_projects
    with suppress(SonarError):
        return [find_repository(workspace.settings).name]
    return [workspace.root.name]


def _list_stored_projects(database: Database) -> list[str]:
    with database.connect() as connection:
        return sorted(
            project_name
            for project_name, _ in issue_queries.count_issues_by_columns(
                connection, issue_queries.ALL_ISSUES, "project"
            )
        )


class ProjectDiagnostics:
    """Checks the parts of one project. Each `_check_` method returns a description of its part, or raises."""

    def __init__(
        self, workspace: Workspace, project_name: str, progress: Progress, agent_results: dict[str, Diagnostic]
    ) -> None:
        self._workspace, self._project_name, self._progress = workspace, project_name, progress
        self._settings = workspace.load_project_settings(project_name)
        self._project: Project | None = None
        self._has_tried_to_fetch = False
        self._agent_results = agent_results

    def check_part(self, part: str) -> Diagnostic:
        if part == "agent":
            return self._check_agent_once()
        checks = {
            "sonarqube": self._check_sonarqube,
            "jira": self._check_jira,
            "sandbox": self._check_sandbox,
            "repository": self._check_repository,
            "tests": self._check_tests,
            "scanner": self._check_scanner,
        }
        return _run_check(part, checks[part], self._project_name)

    def _check_sonarqube(self) -> str:
        if not self._settings.sonarqube_url:
            raise _NotConfiguredError("SONARQUBE_URL is not set, so issues come from `sonar intake --scan` or `--file`")
        with SonarQube.from_settings(self._settings) as server:
            project = server.get_project(
                self._settings.sonarqube_project_key or self._project_name, get_server_branch(self._settings)
            )
        branch = project.branch or "its main branch"
        if not project.analysed_at:
            raise SonarError(f"{project.key} has no analysis on {branch}. Analyse it, or set REPO_BRANCH.")
        return f"{project.key} at {server.url}; {branch} was analysed on {project.analysed_at[:10]}"

    def _check_jira(self) -> str:
        if ticket_sync := open_ticket_sync(self._workspace, self._project_name):
            return ticket_sync.check_configuration()
        raise _NotConfiguredError("report mode: JIRA_URL is not set, or JIRA_ENABLED is false")

    def _check_sandbox(self) -> str:
        sandbox = Sandbox(self._settings, checkout=None, clone_directory=self._workspace.cache_directory)
        if not sandbox.is_active:
            if self._settings.agent_sandbox == "auto":
                remedy = "Install bubblewrap, or set AGENT_SANDBOX=off"
                raise _NotConfiguredError(f"{sandbox.description}, so no agent will start. {remedy}")
            raise _NotConfiguredError(f"{sandbox.description}, so agents and tests run with your full permissions")
        return sandbox.description

    def _check_agent_once(self) -> Diagnostic:
        """Check the agent, with one cached result for each set of agent settings, because each agent run is billed."""
        setting_values = self._settings.values
        cache_key = repr(sorted(item for item in setting_values.items() if _AGENT_SETTING_PATTERN.search(item[0])))
        if cache_key not in self._agent_results:
            self._agent_results[cache_key] = _run_check("agent", self._check_agent)
        return replace(self._agent_results[cache_key], project=self._project_name)

    def _check_repository(self) -> str:
        project = self._fetch_project()
        repository = project.repository
        location, branch = repository.checkout or "REPO_URL", repository.branch or "the default branch"
        return f"{location}; the base is {project.base_commit[:10]}, from {branch}"

    def _check_tests(self) -> str:
        summary, project = _check_suites(self._check_runner), self._fetch_project()
        # The checks have their own worktree, because a concurrent run may be using the workers' worktrees.
        worktree = project.open_worktree("doctor", project.base_commit)
        self._check_runner.require_quick_check_pass(worktree)
        return "\n".join([summary, *describe_project_tools(project, worktree, self._progress.print_message)])

    def _check_scanner(self) -> str:
        project = self._fetch_project()
        scan_runner = ScanRunner(project, project.base_commit, self._progress, lambda _usage: None, use_cache=False)
        findings = scan_runner.list_findings(project.base_commit)
        limitation = scan_runner.describe_limitation()
        if findings is None:
            remedy = "Unset LOCAL_RESCAN" if self._settings.sonarqube_url else "Run `sonar init`"
            raise _NotConfiguredError(
                limitation or f"fixes will be marked as not re-scanned. {remedy}, or set SCAN_COMMAND"
            )
        finding_count = sum(finding.rule != SCAN_ERROR and not finding.suppressed for finding in findings)
        unreadable_paths = sorted({finding.path or "a file" for finding in findings if finding.rule == SCAN_ERROR})
        suffix = f"; it could not read {join_names(unreadable_paths)}" * bool(unreadable_paths)
        if local_scanner := scan_runner.local_scanner:
            suffix += f"; issues of the server reproduced: {local_scanner.calibration.reproduced_count:,}"
        return f"{scan_runner.scanner_name} ran; findings in the base: {finding_count:,}{suffix}\n{limitation}".rstrip()

    def _check_agent(self) -> str:
        """Run the agent on the sample repository, which is cheap and independent of the user's repository."""
        with tempfile.TemporaryDirectory(prefix="sonar-doctor-", ignore_cleanup_errors=True) as temporary_directory:
            source_directory, clone_directory = Path(temporary_directory, "sample"), Path(temporary_directory, "clone")
            sandbox = Sandbox(self._settings, checkout=self._find_checkout(), clone_directory=clone_directory)
            create_fixers(self._settings, sandbox)
            agent = create_agent(self._settings, sandbox)
            if agent is None:
                raise _NotConfiguredError(
                    "only fixes that need no model will be made. Install Claude Code or Codex, or set AGENT_CLI"
                )
            worktree = sample.create_worktree(source_directory, clone_directory)
            task = Task(
                role=Role.ANALYZE,
                worktree=worktree,
                issues=[sample.UNUSED_IMPORT_ISSUE],
                rules={},
                attempt=1,
                feedback=(),
                budget_usd=_AGENT_BUDGET_USD,
            )
            result = agent.run_task(task)
        if result.fatal_error:
            raise result.fatal_error
        if result.failure:
            raise SonarError(
                f"{result.failure}\nCheck AGENT_CLI or AGENT_COMMAND, and that the executable runs outside sonar."
            )
        cost_text = f" for ${result.cost_usd:.2f}" if result.is_metered and result.cost_usd else ""
        return f"{result.actor} analysed a sample issue in {result.duration_seconds:.0f} s{cost_text}"

    def _find_checkout(self) -> Path | None:
        with suppress(UsageError):
            return find_repository(self._settings).checkout
        return None

    @cached_property
    def _check_runner(self) -> CheckRunner:
        """A runner that records no durations, so that the checks also run when the queue is unavailable."""
        project = self._fetch_project()
        return CheckRunner(project, project.base_commit, self._progress, lambda _usage: None)

    def _fetch_project(self) -> Project:
        if self._project is None:
            if self._has_tried_to_fetch:
                raise _NotConfiguredError("skipped, because this check requires the repository")
            self._has_tried_to_fetch = True
            project = Project(self._workspace, self._project_name)
            _ = project.base_commit  # Raises if the fetch fails.
            self._project = project
        return self._project
