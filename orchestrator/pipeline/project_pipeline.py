"""Constructs and connects one project's pipeline objects. It has no logic of its own."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from orchestrator import reports
from orchestrator.agents import Agent, ContextProvider, Fixer, create_agent, create_fixers, get_agent_name
from orchestrator.checks.formatting import find_formatter
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import Issue
from orchestrator.pipeline import server_queries
from orchestrator.pipeline.agent_invoker import AgentInvoker
from orchestrator.pipeline.base_sync import BaseSync
from orchestrator.pipeline.budget import Budget
from orchestrator.pipeline.characterization import CharacterizationRunner
from orchestrator.pipeline.coverage_gate import CoverageGate
from orchestrator.pipeline.coverage_test_writer import CoverageTestWriter
from orchestrator.pipeline.edit_steps import EditSteps
from orchestrator.pipeline.failure_handler import FailureHandler
from orchestrator.pipeline.incidental_fixes import IncidentalFixFinder
from orchestrator.pipeline.integration_branch import IntegrationBranch
from orchestrator.pipeline.issue_locator import IssueLocator
from orchestrator.pipeline.merge_train import MergeTrain, TrainResult
from orchestrator.pipeline.patch_validation import PatchValidator
from orchestrator.pipeline.planner import Plan, Planner
from orchestrator.pipeline.preflight import Preflight
from orchestrator.pipeline.run_store import RunStore
from orchestrator.pipeline.step_executor import StepExecutor
from orchestrator.ticket_sync import TicketSync
from orchestrator.verification.check_runner import CheckRunner
from orchestrator.verification.coverage_tracker import CoverageTracker
from orchestrator.verification.equivalence_checker import EquivalenceChecker
from orchestrator.verification.project_tools import ProjectTools
from orchestrator.verification.rescanner import Rescanner
from orchestrator.verification.scan_runner import ScanRunner
from orchestrator.verification.suite_verifier import SuiteVerifier
from orchestrator.workspace.base_tracking import track_base
from orchestrator.workspace.progress import Progress
from orchestrator.workspace.project import Project
from orchestrator.workspace.workspace import Workspace
from orchestrator.workspace.worktree_pool import WorktreePool


class ProjectPipeline:
    """The pipeline of one project. The constructor fetches the project's base commit."""

    def __init__(self, workspace: Workspace, project_name: str, store: RunStore, progress: Progress) -> None:
        project = Project(workspace, project_name)
        base_commit, clone, settings, sandbox = project.base_commit, project.clone, project.settings, project.sandbox
        self._project_name, self._clone, self._settings, self._sandbox = project_name, clone, settings, sandbox
        self._store, self._progress = store, progress
        self._run_setup = project.suite.prepare_worktree
        self._track_base = partial(track_base, project)
        self._get_history_directory = workspace.get_history_directory if settings.debug_mode else None

        self._branch = branch = IntegrationBranch(clone, base_commit)
        self._locator = locator = IssueLocator(
            clone, branch.get_snapshot, partial(store.get_issue_locations, project_name)
        )
        self._worktree_pool = WorktreePool(clone, project.suite, base_commit)
        self._project_tools = ProjectTools(project, self._worktree_pool, progress)
        find_file_formatter = partial(find_formatter, settings.format_command, test_command=settings.test_command)
        self._context_provider = ContextProvider(clone, base_commit, find_file_formatter)
        self._check_runner = check_runner = CheckRunner(project, base_commit, progress, store.record_usage)
        scan_runner = ScanRunner(project, base_commit, progress, store.record_usage)
        self._rescanner = rescanner = Rescanner(scan_runner, clone, locator.locate_issues)
        has_model = get_agent_name(settings) != "none"
        self._failure_handler = failure_handler = FailureHandler(store, progress, has_model)
        self._coverage_tracker = coverage_tracker = CoverageTracker(clone, check_runner, base_commit)
        self._base_sync = BaseSync(
            project_name,
            project.repository,
            clone,
            branch,
            check_runner,
            SuiteVerifier(project, check_runner),
            rescanner,
            failure_handler,
            store,
            progress,
        )
        self._merge_train = MergeTrain(
            branch,
            clone,
            locator,
            SuiteVerifier(project, check_runner),
            EquivalenceChecker(clone, check_runner),
            CharacterizationRunner(check_runner, coverage_tracker, clone, failure_handler, store),
            coverage_tracker,
            CoverageGate(clone, check_runner, coverage_tracker, store, progress, has_model),
            self._project_tools,
            rescanner,
            IncidentalFixFinder(clone, locator, store),
            failure_handler,
            store,
            progress,
            partial(reports.write_reports, workspace),
            settings.patches_per_train,
        )

    def sync_base(self) -> None:
        self._check_runner.kill_orphan_processes()
        self._base_sync.sync_patches(self._track_base())

    def create_plan(self, issues: Sequence[Issue]) -> Plan:
        return self._planner.create_plan(issues)

    def resume_batches(self, selected_keys: set[str]) -> list[Batch]:
        return self._planner.resume_batches(selected_keys)

    def plan_claimed_issues(self, selected_keys: set[str]) -> Plan:
        return self._planner.plan_claimed_issues(selected_keys)

    def run_preflight_checks(self, batches: Sequence[Batch], ticket_sync: TicketSync | None) -> None:
        Preflight(
            self._settings,
            self._sandbox,
            ticket_sync,
            self._check_runner,
            self._worktree_pool,
            self._rescanner,
            self._progress,
            self._agent is not None,
        ).run_checks(batches, self._branch.get_snapshot())

    def create_step_function(
        self, batches: Sequence[Batch], ticket_sync: TicketSync | None, budget: Budget
    ) -> Callable[[Batch, Sequence[Batch]], list[Batch]]:
        """Return the function that executes the next worker step of any of `batches`."""
        issues = [issue for batch in batches for issue in batch.issues]
        rules = server_queries.load_rules(self._store, self._settings, issues, self._progress.print_message)
        invoker = AgentInvoker(
            self._agent,
            budget,
            self._store,
            self._progress,
            rules,
            self._context_provider,
            self._coverage_tracker,
            self._get_history_directory,
        )
        edit_steps = EditSteps(
            self._branch.get_snapshot,
            self._clone,
            self._locator,
            self._worktree_pool,
            invoker,
            self._fixers,
            PatchValidator(
                self._clone, self._worktree_pool, self._check_runner, self._project_tools, self._settings, rules
            ),
            self._coverage_tracker,
            self._failure_handler,
            self._store,
            self._progress,
        )
        return StepExecutor(
            self._branch,
            self._clone,
            self._locator,
            invoker,
            edit_steps,
            CoverageTestWriter(self._branch.get_snapshot, self._clone, self._locator, edit_steps, invoker, self._store),
            ticket_sync,
            self._failure_handler,
            self._store,
            self._progress,
        ).execute_step

    def run_merge_train(self, batches: Sequence[Batch]) -> list[Batch]:
        """Run a merge train to its end, and return the batches that have a next step."""
        return [batch for result in self.stream_merge_train(batches) for batch in result.next_batches]

    def stream_merge_train(self, batches: Sequence[Batch]) -> Iterator[TrainResult]:
        return self._merge_train.process_batches(batches)

    def resolve_base_lines(self, batches: Sequence[Batch]) -> None:
        self._locator.resolve_base_lines(issue for batch in batches for issue in batch.issues)

    def flag_still_reported_issues(self) -> list[Issue]:
        committed_at = self._clone.get_commit_time(self._branch.get_snapshot().base_commit)
        return server_queries.flag_still_reported_issues(self._store, self._settings, self._project_name, committed_at)

    # `_agent`, `_fixers` and `_planner` are lazy, because `sync` must work where no agent or fixer can be configured.

    @cached_property
    def _agent(self) -> Agent | None:
        return create_agent(self._settings, self._sandbox)

    @cached_property
    def _fixers(self) -> dict[str, Fixer]:
        return {fixer.name: fixer for fixer in create_fixers(self._settings, self._sandbox, self._run_setup)}

    @cached_property
    def _planner(self) -> Planner:
        return Planner(
            self._project_name,
            self._branch.get_snapshot,
            self._locator,
            self._worktree_pool,
            self._fixers,
            self._failure_handler,
            self._store,
            self._progress,
            self._agent is not None,
            self._settings.issues_per_batch,
        )
