"""The entry point of `sonar run` and `sonar sync`: selects issues, prepares each project, and schedules the work."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, partial
from itertools import chain

from orchestrator import reports
from orchestrator.agents import get_agent_name
from orchestrator.decisions import apply_current_decisions
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import FIXED, OPEN_PATCH, Issue, State, get_utc_now
from orchestrator.errors import PausedError, ServiceUnavailableError, UsageError
from orchestrator.pipeline.batch_queue import BatchQueue
from orchestrator.pipeline.budget import Budget, BudgetExhaustedError
from orchestrator.pipeline.issue_selection import IssueSelector
from orchestrator.pipeline.planner import Plan
from orchestrator.pipeline.project_pipeline import ProjectPipeline
from orchestrator.pipeline.run_store import RunStore
from orchestrator.pipeline.scheduler import ProjectHandlers, Scheduler
from orchestrator.store.issue_queries import ALL_ISSUES, IssueFilter
from orchestrator.store.run_lease import RunLease
from orchestrator.team_sync import TeamSync
from orchestrator.ticket_sync import open_ticket_sync
from orchestrator.workspace.base_tracking import mark_merged_batches
from orchestrator.workspace.progress import Progress, describe_issues
from orchestrator.workspace.project import Project
from orchestrator.workspace.workspace import Workspace

# Issues that return to CLAIMED, after a fixer's failure or a conflict, are packed again in the next round.
_MAX_ROUNDS = 4
_DEFAULT_PAUSE = timedelta(minutes=15)
_MAX_BACKOFF_SECONDS = 300


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    issue_filter: IssueFilter = ALL_ISSUES
    claim_waiting: bool = False
    limit: int | None = None
    use_jira: bool = True
    wait: bool = False
    renew_budget: bool = False


class PipelineRun:
    def __init__(self, workspace: Workspace, request: RunRequest, progress: Progress) -> None:
        database, backlog, settings, owner = (
            workspace.database,
            workspace.backlog,
            workspace.settings,
            workspace.current_user,
        )
        self.issues_needing_model: dict[str, Issue] = {}
        self._workspace = workspace
        self._request = request
        self._progress = progress
        self._worker_count = settings.max_concurrent_agents
        self._lease = RunLease(database, owner, workspace.root)
        self._store = RunStore(database, backlog, self._lease, progress, owner)
        self._budget = Budget(self._store, settings)
        self._team_sync = TeamSync(
            backlog,
            partial(apply_current_decisions, workspace),
            lambda project: open_ticket_sync(workspace, project) if request.use_jira else None,
            progress.print_message,
        )
        self._pipelines: dict[str, ProjectPipeline] = {}
        self._pause_count = 0

    def process_issues(self) -> None:
        with self._open_run(allow_offline=True):
            if self._request.renew_budget:
                self._budget.reset_spend()
            self._write_missing_reports()
            selector = self._create_selector(self._get_pipeline)
            selected_keys = selector.claim_keys()
            self.issues_needing_model = {issue.key: issue for issue in selector.skipped_issues}
            round_count = 0
            while round_count < _MAX_ROUNDS:
                try:
                    if not self._run_round(selected_keys):
                        break
                    round_count += 1
                except (PausedError, ServiceUnavailableError) as error:
                    self._wait_for_resume(error)
            self._record_unfixable_rules()
            self._budget.reset_spend()

    def create_plans(self) -> dict[str, Plan]:
        """Return, by project name, the plan that `process_issues` would execute. No issue is changed."""
        with self._lease.acquire_lease(self._progress.print_message):
            get_pipeline = cache(self._create_pipeline)
            selector = self._create_selector(get_pipeline)
            selected_issues = selector.preview_issues()
            self.issues_needing_model = {issue.key: issue for issue in selector.skipped_issues}
            issues_by_project = defaultdict(list)
            for issue in selected_issues:
                issues_by_project[issue.project].append(issue)
            return {
                project_name: get_pipeline(project_name).create_plan(issues)
                for project_name, issues in issues_by_project.items()
            }

    def sync_patches(self) -> list[Issue]:
        """Verify patches on the current base, with no agent. Return merged issues that the server still reports."""
        with self._open_run(allow_offline=False):
            pipelines = self._map_patched_projects(self._get_pipeline)
            for project_name, pipeline in pipelines.items():
                if batches := self._store.find_batches([State.TESTING], project_name):
                    pipeline.resolve_base_lines(batches)
                    pipeline.run_merge_train(batches)
            return [issue for pipeline in pipelines.values() for issue in pipeline.flag_still_reported_issues()]

    def mark_merged_patches(self) -> None:
        """Do the part of `sync_patches` that needs no lease, because it changes no batch that a run is processing."""
        batches_by_project = self._map_patched_projects(
            lambda project_name: mark_merged_batches(Project(self._workspace, project_name))
        )
        for batch in chain.from_iterable(batches_by_project.values()):
            self._progress.print_message(f"MERGED   {describe_issues(batch.issues)}")

    def _map_patched_projects[T](self, function: Callable[[str], T]) -> dict[str, T]:
        """Call `function` with the name of each selected project that has patches, and return its results by name."""
        results = {}
        for project_name, owners in self._store.find_project_owners(FIXED | {State.TESTING}).items():
            try:
                if project_name in (self._request.issue_filter.projects or [project_name]):
                    results[project_name] = function(project_name)
            except UsageError:
                # A shared database may contain projects whose repository this member has not configured.
                if self._store.owner in owners:
                    raise
        return results

    @contextmanager
    def _open_run(self, *, allow_offline: bool) -> Iterator[None]:
        with (
            self._lease.acquire_lease(self._progress.print_message),
            self._team_sync.sync_in_background(self._store.find_project_owners(FIXED), allow_offline=allow_offline),
        ):
            yield

    def _write_missing_reports(self) -> None:
        """Write the reports that are missing because a run was killed after it stored a patch."""
        for batch in self._store.find_batches(OPEN_PATCH, project_name=None):
            if not self._workspace.get_report_directory(batch.keys[-1]).exists():
                reports.write_reports(self._workspace, batch)

    def _record_unfixable_rules(self) -> None:
        """After a run over the whole queue, record that no fixer accepts the issues that remain of each rule."""
        request, issues = self._request, self.issues_needing_model.values()
        if request.claim_waiting and request.limit is None and request.issue_filter == ALL_ISSUES:
            for project_name in {issue.project for issue in issues}:
                project_issues = [issue for issue in issues if issue.project == project_name]
                self._store.save_fixer_support(project_name, project_issues, fixable_keys=())

    def _create_selector(self, get_pipeline: Callable[[str], ProjectPipeline]) -> IssueSelector:
        return IssueSelector(
            store=self._store,
            issue_filter=self._workspace.exclude_configured_rules(self._request.issue_filter),
            limit=self._request.limit,
            claim_waiting=self._request.claim_waiting,
            has_model=cache(lambda project: get_agent_name(self._workspace.load_project_settings(project)) != "none"),
            create_plan=lambda project, issues: get_pipeline(project).create_plan(issues),
            print_message=self._progress.print_message,
        )

    def _run_round(self, selected_keys: set[str]) -> bool:
        """Plan and process the batches of `selected_keys`. Return False if there was no batch to process."""
        planned_batches: list[Batch] = []
        started_batches: list[Batch] = []
        handlers = {}
        rows = self._store.read_unfinished_rows(ALL_ISSUES, "key", "project")
        for project_name in sorted({issue_project_name for key, issue_project_name in rows if key in selected_keys}):
            pipeline = self._get_pipeline(project_name)
            resumed_batches = pipeline.resume_batches(selected_keys)
            plan = pipeline.plan_claimed_issues(selected_keys - self.issues_needing_model.keys())
            self.issues_needing_model |= {issue.key: issue for issue in plan.issues_needing_model}
            if batches := [*resumed_batches, *plan.batches]:
                ticket_sync = self._team_sync.get_ticket_sync(project_name)
                pipeline.run_preflight_checks(batches, ticket_sync)
                execute_step = pipeline.create_step_function(batches, ticket_sync, self._budget)
                handlers[project_name] = ProjectHandlers(execute_step, pipeline.stream_merge_train)
            # Finished patches return to the integration branch first, because unfinished patches may need them.
            if finished_batches := [batch for batch in resumed_batches if batch.sequence]:
                started_batches += pipeline.run_merge_train(finished_batches)
            started_batches += [batch for batch in resumed_batches if not batch.sequence]
            planned_batches += plan.batches
        self._progress.track_issues(issue for batch in (*started_batches, *planned_batches) for issue in batch.issues)
        if handlers:
            batch_queue = BatchQueue(planned_batches, started_batches, self._worker_count)
            Scheduler(batch_queue, handlers, self._store, self._progress, self._worker_count).process_queue()
        return bool(handlers)

    def _get_pipeline(self, project_name: str) -> ProjectPipeline:
        if project_name not in self._pipelines:
            with self._progress.track_activity("fetching", project_name):
                pipeline = self._create_pipeline(project_name)
            pipeline.sync_base()
            self._pipelines[project_name] = pipeline
        return self._pipelines[project_name]

    def _create_pipeline(self, project_name: str) -> ProjectPipeline:
        return ProjectPipeline(self._workspace, project_name, self._store, self._progress)

    def _wait_for_resume(self, error: PausedError | ServiceUnavailableError) -> None:
        if not self._request.wait or isinstance(error, BudgetExhaustedError):
            raise error
        resume_at = (error.resume_at if isinstance(error, PausedError) else None) or get_utc_now() + _DEFAULT_PAUSE
        self._progress.print_message(f"{error} Waiting until {resume_at:%Y-%m-%d %H:%M} UTC.")
        # A provider may return a `resume_at` in the past, so the minimum delay doubles with each pause.
        resume_at = max(resume_at, get_utc_now() + timedelta(seconds=min(2**self._pause_count, _MAX_BACKOFF_SECONDS)))
        self._pause_count += 1
        while get_utc_now() < resume_at:  # Polls the wall clock, because the machine may be suspended meanwhile.
            time.sleep(1)
