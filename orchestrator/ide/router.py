"""Routes each request to the first backend that can serve it, and stores the last results per project."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from orchestrator.errors import SonarError, UsageError
from orchestrator.ide import sources
from orchestrator.ide.bridge import BridgeBackend, PluginReply, RunList
from orchestrator.ide.headless import HeadlessBackend
from orchestrator.ide.jetbrains import JetBrainsBackend
from orchestrator.ide.patterns import JUnitPattern
from orchestrator.ide.results import (
    Backend,
    BackendNotRunningError,
    CompileResult,
    IdeProject,
    Reply,
    RunInfo,
    SuiteResult,
    UnsupportedRequestError,
)
from orchestrator.ide.runs import RunRegistry
from orchestrator.ide.settings import IdeSettings
from orchestrator.redaction import register_env_files
from orchestrator.sandbox.secrets import Secrets
from orchestrator.settings import Settings


class StatusReply(Reply):
    project_path: str


class ProjectList(Reply):
    projects: list[IdeProject]


class BackendRouter:
    def __init__(self, settings: Settings) -> None:
        ide_settings = settings.load_section(IdeSettings)
        self._default_project_directory = settings.workspace.resolve()
        secrets = Secrets(settings)
        self._run_registry = RunRegistry(secrets.mask_output)
        self._bridge = BridgeBackend(
            ide_settings.bridge_url, allow_unconfirmed=ide_settings.ide_backend == BridgeBackend.name
        )
        all_backends: list[Backend] = [
            self._bridge,
            JetBrainsBackend(ide_settings.intellij_mcp_url, self._run_registry),
            HeadlessBackend(self._default_project_directory, secrets, self._run_registry),
        ]
        self._backends = [backend for backend in all_backends if ide_settings.ide_backend in ("auto", backend.name)]
        # The last results are stored here per project, because the IDE has a single last result for all projects.
        self._last_compile_results: dict[Path, CompileResult] = {}
        self._last_suite_results: dict[Path, SuiteResult] = {}
        self._compiled_snapshots: dict[Path, sources.Snapshot] = {}

    def resolve_project_directory(self, path_or_name: str | None) -> Path:
        path = (self._default_project_directory / Path(path_or_name or "").expanduser()).resolve()
        if not path.is_dir():
            matching_projects = [
                project
                for project in self.list_projects().projects
                if project.name.lower() == str(path_or_name).lower()
            ]
            if len(matching_projects) != 1:
                raise UsageError(f"{path_or_name} is neither a directory nor the name of exactly one open project.")
            path = Path(matching_projects[0].base_path).resolve()
        return path

    def get_status(self, project_directory: Path) -> StatusReply:
        def check_backend(backend: Backend) -> StatusReply:
            backend.require_project(project_directory)
            return StatusReply(project_path=str(project_directory))

        return self._route_request(check_backend)

    def list_projects(self) -> ProjectList:
        return self._route_request(lambda backend: ProjectList(projects=backend.list_projects()))

    def compile_project(self, project_directory: Path, *, incremental: bool) -> CompileResult:
        register_env_files(project_directory)
        self._last_compile_results.pop(project_directory, None)
        self._compiled_snapshots[project_directory] = sources.create_snapshot(project_directory)
        result = self._route_request(
            lambda backend: backend.compile_project(project_directory, incremental=incremental)
        )
        result.project_path = str(project_directory)
        self._last_compile_results[project_directory] = result
        return result

    def collect_diagnostics(self, project_directory: Path) -> CompileResult:
        """Compile `project_directory` incrementally, and add the omitted previous warnings of unchanged files."""
        previous_result, previous_snapshot = (
            self._last_compile_results.get(project_directory),
            self._compiled_snapshots.get(project_directory, {}),
        )
        result = self.compile_project(project_directory, incremental=True)
        unchanged_paths = {
            str(path) for path, _ in previous_snapshot.items() & self._compiled_snapshots[project_directory].items()
        }
        result.warnings += [
            warning
            for warning in (previous_result.warnings if previous_result else ())
            if warning not in result.warnings and warning.file in unchanged_paths
        ]
        return result

    def get_last_compile_result(self, project_directory: Path) -> CompileResult | None:
        return self._last_compile_results.get(project_directory)

    def get_last_suite_result(self, project_directory: Path) -> SuiteResult | None:
        return self._last_suite_results.get(project_directory)

    def is_compile_result_stale(self, project_directory: Path) -> bool:
        """Whether a source file of `project_directory` changed after the last compilation."""
        return sources.create_snapshot(project_directory) != self._compiled_snapshots.get(project_directory)

    def run_tests(self, project_directory: Path, pattern: JUnitPattern, *, timeout_seconds: int) -> SuiteResult:
        register_env_files(project_directory)
        self._last_suite_results.pop(project_directory, None)
        result = self._route_request(
            lambda backend: backend.run_tests(project_directory, pattern, timeout_seconds=timeout_seconds)
        )
        result.project_path = str(project_directory)
        sources.locate_failures(project_directory, result.tests)
        self._last_suite_results[project_directory] = result
        return result

    def start_run(self, project_directory: Path, config_name: str) -> RunInfo:
        register_env_files(project_directory)
        return self._route_request(lambda backend: backend.start_run(project_directory, config_name))

    def list_runs(self) -> RunList:
        runs = self._run_registry.list_runs()
        with suppress(SonarError):
            runs += [
                run.model_copy(update={"backend": BridgeBackend.name}) for run in self._require_bridge().list_runs()
            ]
        return RunList(runs=runs, backend=", ".join(sorted({str(run.backend) for run in runs})) or "none")

    def read_output(self, run_id: str, *, clear: bool) -> RunInfo:
        if run_id in self._run_registry:
            return self._run_registry.read_output(run_id, clear=clear)
        return self._request_bridge_run(run_id, lambda bridge: bridge.read_output(run_id, clear=clear))

    def stop_run(self, run_id: str) -> RunInfo:
        if run_id in self._run_registry:
            return self._run_registry.stop_run(run_id)
        return self._request_bridge_run(run_id, lambda bridge: bridge.stop_run(run_id))

    def call_plugin_action(self, action: str, **body: str) -> PluginReply:
        try:
            reply = self._require_bridge().call_plugin_action(action, **body)
        except UnsupportedRequestError as error:
            raise SonarError(f"Only the bridge backend can serve this tool. {error}") from None
        return reply.model_copy(update={"backend": BridgeBackend.name})

    def _request_bridge_run(self, run_id: str, send_request: Callable[[BridgeBackend], RunInfo]) -> RunInfo:
        try:
            return send_request(self._require_bridge()).model_copy(update={"backend": BridgeBackend.name})
        except UnsupportedRequestError:
            raise UsageError(f"There is no run {run_id}. intellij_run_list shows the existing runs.") from None

    def _require_bridge(self) -> BridgeBackend:
        if self._bridge not in self._backends:
            raise UnsupportedRequestError("IDE_BACKEND selects another backend.")
        return self._bridge

    def _route_request[ReplyT: Reply](self, send_request: Callable[[Backend], ReplyT]) -> ReplyT:
        errors_by_backend: dict[str, UnsupportedRequestError] = {}
        for backend in self._backends:
            try:
                reply = send_request(backend)
            except UnsupportedRequestError as error:
                errors_by_backend[backend.name] = error
                continue
            except SonarError as error:
                raise SonarError(f"{backend.name}: {error}") from error
            reply.backend = backend.name
            skipped_backends = [
                f"{backend_name}: {backend_error}"
                for backend_name, backend_error in errors_by_backend.items()
                if not isinstance(backend_error, BackendNotRunningError)
            ]
            reply.skipped_backends = skipped_backends or None
            return reply
        reasons = "\n".join(
            f"{backend_name}: {backend_error}" for backend_name, backend_error in errors_by_backend.items()
        )
        raise SonarError(f"No backend can serve this request.\n{reasons}")
