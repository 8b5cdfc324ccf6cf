"""Backend for the third-party "MCP Bridge" plugin, which serves plain HTTP and runs one build or test at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
from filelock import FileLock
from platformdirs import user_cache_path
from pydantic import ConfigDict, ValidationError

from orchestrator.domain.issues import sanitize_identifier
from orchestrator.errors import SonarError
from orchestrator.ide import sources
from orchestrator.ide.patterns import JUnitPattern
from orchestrator.ide.results import (
    COMPILE_TIMEOUT_SECONDS,
    BackendNotRunningError,
    CompileResult,
    IdeProject,
    Record,
    Reply,
    RunInfo,
    SuiteResult,
    UnsupportedRequestError,
)

# Added to each timeout: before it starts a request, the plugin waits up to 30 s for its lock and 60 s for a build.
_PLUGIN_QUEUE_SECONDS = 100
# The plugin reports messages with these prefixes as build errors, although it compiled nothing.
_BUSY_MESSAGE_PREFIXES = ("No project open", "Timed out waiting for")
_STILL_RUNNING_MESSAGE = "It may still be running in the IDE."


class HealthReply(Record):
    open_projects: list[IdeProject]
    target_project: IdeProject | None = None


class RunList(Reply):
    runs: list[RunInfo]


class PluginReply(Reply):
    model_config = ConfigDict(extra="allow")


class BridgeBackend:
    name = "bridge"

    def __init__(self, url: str, *, allow_unconfirmed: bool = False) -> None:
        self._url = url
        self._allow_unconfirmed = allow_unconfirmed
        self._compiled_snapshots: dict[Path, sources.Snapshot] = {}

    def list_projects(self) -> list[IdeProject]:
        return self._get_health().open_projects

    def require_project(self, project_directory: Path) -> str:
        """Return the IDE's exact path for `project_directory`. For other paths, the plugin builds its first project."""
        open_projects = self.list_projects()
        ide_project_path = next(
            (open_project.base_path for open_project in open_projects if open_project.is_located_at(project_directory)),
            None,
        )
        if ide_project_path is None:
            open_paths = ", ".join(open_project.base_path for open_project in open_projects) or "none"
            raise UnsupportedRequestError(f"{project_directory} is not open in the IDE (open: {open_paths}).")
        target_project = self._get_health(projectPath=ide_project_path).target_project
        if target_project is None or target_project.base_path != ide_project_path:
            raise UnsupportedRequestError(
                f"The plugin resolves {ide_project_path} to another open project. Close that project."
            )
        return ide_project_path

    def compile_project(self, project_directory: Path, *, incremental: bool) -> CompileResult:
        with self._lock_ide(project_directory):
            return self._compile_from_disk(project_directory, incremental=incremental)

    def run_tests(self, project_directory: Path, pattern: JUnitPattern, *, timeout_seconds: int) -> SuiteResult:
        with self._lock_ide(project_directory):
            _require_supported_pattern(project_directory, pattern)
            compile_result = self._compile_from_disk(project_directory, incremental=True)
            if not compile_result.success:
                return SuiteResult.from_compile_errors(compile_result.errors, time_ms=compile_result.time_ms)
            reply = self._post_project_request(
                SuiteResult, project_directory, "/test", timeout_seconds, pattern=str(pattern), timeout=timeout_seconds
            )
        _raise_if_busy(reply.error)
        if reply.error and "timed out" in reply.error:
            return SuiteResult.from_cases(
                [], time_ms=reply.time_ms, error_message=f"{reply.error}. {_STILL_RUNNING_MESSAGE}"
            )
        if all(case_result.class_name == "Unknown" for case_result in reply.tests):
            raise UnsupportedRequestError(
                f"The plugin ran no test and may have selected the wrong module: {reply.error}"
            )
        result = SuiteResult.from_cases(reply.tests, time_ms=reply.time_ms, error_message=reply.error)
        # The plugin reports a test in an unknown state as PASSED. Only a finished test has a duration.
        result.unconfirmed = (
            sum(case_result.status == "PASSED" and not case_result.time_ms for case_result in reply.tests) or None
        )
        if result.success and result.unconfirmed and not self._allow_unconfirmed:
            raise UnsupportedRequestError(
                f"{result.unconfirmed} of the passed tests have no duration, which is also how the plugin reports "
                "a test that did not finish. IDE_BACKEND=bridge accepts such a result."
            )
        return result

    def start_run(self, project_directory: Path, config_name: str) -> RunInfo:
        body = {"configName": config_name, "projectPath": self.require_project(project_directory)}
        return self._send_request(RunInfo, "POST", "/run/start", json=body)

    def list_runs(self) -> list[RunInfo]:
        return self._send_request(RunList, "GET", "/run/list").runs

    def read_output(self, run_id: str, *, clear: bool) -> RunInfo:
        return self._send_request(RunInfo, "GET", f"/run/{quote(run_id, safe='')}/output", params={"clear": clear})

    def stop_run(self, run_id: str) -> RunInfo:
        return self._send_request(RunInfo, "POST", f"/run/{quote(run_id, safe='')}/stop", json={})

    def call_plugin_action(self, action: str, **body: str) -> PluginReply:
        self._get_health()
        if action == "info":
            return self._send_request(PluginReply, "GET", "/plugin/info")
        return self._send_request(PluginReply, "POST", f"/plugin/{action}", json=body)

    @contextmanager
    def _lock_ide(self, project_directory: Path) -> Iterator[None]:
        """Serialize the requests of all MCP servers on this machine, because the plugin's lock times out after 30 s."""
        self.require_project(project_directory)
        cache_directory = user_cache_path("sonar", ensure_exists=True)
        with FileLock(cache_directory / f"ide-{sanitize_identifier(self._url)}.lock"):
            yield

    def _compile_from_disk(self, project_directory: Path, *, incremental: bool) -> CompileResult:
        """Compile `project_directory`, and rebuild if classes are stale: the plugin never refreshes the file cache."""
        snapshot = sources.create_snapshot(project_directory)
        result = self._post_project_request(
            CompileResult, project_directory, "/compile", COMPILE_TIMEOUT_SECONDS, incremental=incremental
        )
        for compiler_message in result.errors:
            _raise_if_busy(None if compiler_message.file else compiler_message.message)
        if result.aborted:
            for compiler_message in result.errors:
                compiler_message.message += (
                    f". {_STILL_RUNNING_MESSAGE}" if "timed out" in compiler_message.message else ""
                )
        elif incremental and sources.has_stale_classes(
            project_directory, self._compiled_snapshots.get(project_directory, {}), snapshot
        ):
            return self._compile_from_disk(project_directory, incremental=False)
        if result.success:
            self._compiled_snapshots[project_directory] = snapshot
        return result

    def _post_project_request[RecordT: Record](
        self, reply_model: type[RecordT], project_directory: Path, route: str, timeout_seconds: int, /, **body: Any
    ) -> RecordT:
        """POST to `route`. The reply names no project, so verify that `project_directory` is open before and after."""
        body["projectPath"] = self.require_project(project_directory)
        reply = self._send_request(
            reply_model, "POST", route, json=body, timeout_seconds=timeout_seconds + _PLUGIN_QUEUE_SECONDS
        )
        self.require_project(project_directory)
        return reply

    def _get_health(self, **params: str) -> HealthReply:
        try:
            return self._send_request(HealthReply, "GET", "/health", params=params, timeout_seconds=5)
        except BackendNotRunningError:
            raise
        except SonarError as error:
            raise UnsupportedRequestError(str(error)) from None

    def _send_request[RecordT: Record](
        self,
        reply_model: type[RecordT],
        method: str,
        route: str,
        *,
        timeout_seconds: float = 60,
        **request_options: Any,
    ) -> RecordT:
        try:
            # Plain HTTP, so there are no certificates to load.
            response = httpx.request(
                method, self._url + route, timeout=timeout_seconds, trust_env=False, verify=False, **request_options
            )
            body = response.json()
            # A failed build or test has status 500 and a normal result body, which includes `timeMs`.
            if response.is_error and "timeMs" not in body:
                raise SonarError(f"The IDE returned an error: {body.get('error') or body.get('message') or body}")
            return reply_model.model_validate(body)
        except httpx.ConnectError, httpx.ConnectTimeout:
            raise BackendNotRunningError(f"No MCP Bridge plugin listens at {self._url}.") from None
        except httpx.HTTPError as error:
            raise SonarError(f"The IDE stopped responding at {self._url} ({error}). Check its window.") from None
        except ValidationError, ValueError, AttributeError, TypeError:
            raise SonarError(
                f"{self._url} returned a response that is not from the MCP Bridge plugin. Check INTELLIJ_PORT."
            ) from None


def _raise_if_busy(error_message: str | None) -> None:
    if error_message and error_message.startswith(_BUSY_MESSAGE_PREFIXES):
        raise SonarError(f"The IDE did not start the request: {error_message} Try again after its current build.")


def _require_supported_pattern(project_directory: Path, pattern: JUnitPattern) -> None:
    pattern_text = str(pattern)
    if pattern.classes and not pattern.method and "." in pattern_text and not pattern_text.endswith("Test"):
        raise UnsupportedRequestError(
            f"The plugin would parse the class {pattern_text} as a package. Name one of its methods."
        )
    if not pattern.classes and len(sources.find_test_directories(project_directory)) > 1:
        raise UnsupportedRequestError(
            "The plugin runs a package's tests in one module only, and this project has several."
        )
