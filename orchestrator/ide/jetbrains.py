"""Backend for the MCP server built into JetBrains IDEs. Its tools differ by release, so each call lists them first."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import anyio
import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent
from pydantic import ValidationError

from orchestrator.errors import SonarError
from orchestrator.ide.patterns import JUnitPattern
from orchestrator.ide.results import (
    COMPILE_TIMEOUT_SECONDS,
    BackendNotRunningError,
    CompileResult,
    CompilerMessage,
    IdeProject,
    Record,
    RunInfo,
    SuiteResult,
    UnsupportedRequestError,
)
from orchestrator.ide.runs import Job, RunRegistry

_RUN_TIMEOUT_SECONDS = 24 * 3600
_OPEN_PROJECTS_MARKER = "Currently open projects:"


class IdeToolError(SonarError):
    """The IDE returned a tool error."""


class BuildProblem(Record):
    message: str
    kind: str = "ERROR"
    description: str | None = None
    file: str | None = None
    line: int | None = None
    column: int | None = None


class BuildReply(Record):
    is_success: bool | None = None
    timed_out: bool | None = None
    problems: tuple[BuildProblem, ...] = ()


class ConfigurationName(Record):
    name: str  # the other fields are dropped, because the environment variables may contain secrets


class ConfigurationsReply(Record):
    configurations: tuple[ConfigurationName, ...] = ()


class ExecutionReply(Record):
    exit_code: int | None = None
    output: str = ""
    full_output_path: str | None = None


class JetBrainsBackend:
    name = "jetbrains"

    def __init__(self, url: str, run_registry: RunRegistry) -> None:
        self._url = url.removesuffix("/sse").removesuffix("/stream")
        self._run_registry = run_registry

    def list_projects(self) -> list[IdeProject]:
        if (projects := self._find_open_projects()) is None:
            raise UnsupportedRequestError("This release of the IDE does not list its open projects.")
        return projects

    def require_project(self, project_directory: Path) -> Path:
        """Verify that `project_directory` is an open project, because the IDE also accepts a project's subdirectory."""
        if (open_projects := self._find_open_projects()) is not None:
            if matching_project := next(
                (open_project for open_project in open_projects if open_project.is_located_at(project_directory)), None
            ):
                return Path(matching_project.base_path)
        elif self._probe_project_error(project_directory.parent) and not self._probe_project_error(project_directory):
            return project_directory
        raise UnsupportedRequestError(f"{project_directory} is not open in the IDE as a separate project.")

    def compile_project(self, project_directory: Path, *, incremental: bool) -> CompileResult:
        started_at = time.monotonic()
        build_reply = self._call_tool(
            BuildReply,
            "build_project",
            self.require_project(project_directory),
            COMPILE_TIMEOUT_SECONDS,
            rebuild=not incremental,
        )
        messages = [_convert_problem(project_directory, problem) for problem in build_reply.problems]
        errors = [message for message in messages if message.severity == "ERROR"]
        if build_reply.timed_out:
            errors.append(CompilerMessage(message="The build timed out. It may still be running in the IDE."))
        return CompileResult(
            success=bool(build_reply.is_success) and not errors,
            errors=errors,
            warnings=[message for message in messages if message.severity != "ERROR"],
            time_ms=int(1000 * (time.monotonic() - started_at)),
            aborted=bool(build_reply.timed_out),
        )

    def run_tests(self, project_directory: Path, pattern: JUnitPattern, *, timeout_seconds: int) -> SuiteResult:
        self.require_project(project_directory)
        raise UnsupportedRequestError("JetBrains' server cannot run tests by pattern.")

    def start_run(self, project_directory: Path, config_name: str) -> RunInfo:
        ide_project_path = self.require_project(project_directory)
        config_names = [
            configuration.name
            for configuration in self._call_tool(
                ConfigurationsReply, "get_run_configurations", ide_project_path
            ).configurations
        ]
        if config_name not in config_names:
            raise SonarError(f"The IDE has no run configuration {config_name!r}. It has: {', '.join(config_names)}.")

        def execute_configuration(job: Job) -> int | None:
            arguments = {"configurationName": config_name}
            execution = self._call_tool(
                ExecutionReply, "execute_run_configuration", ide_project_path, _RUN_TIMEOUT_SECONDS, **arguments
            )
            output_hint = f"\nThe full output is in {execution.full_output_path}." if execution.full_output_path else ""
            job.log_file.write((execution.output + output_hint).encode())
            return execution.exit_code

        run = self._run_registry.start_task(self.name, project_directory, config_name, execute_configuration)
        run.message = "The IDE may ask for confirmation. The output is available after the run ends."
        return run

    def _find_open_projects(self) -> list[IdeProject] | None:
        """Parse the open projects from the error for an unknown path, because no tool lists them.

        Return None if the error has no project list.
        """
        error_text = self._probe_project_error(Path(f"/{uuid4().hex}")) or ""
        try:
            document, _ = json.JSONDecoder().raw_decode(error_text.partition(_OPEN_PROJECTS_MARKER)[2].strip())
            return [
                IdeProject(name=Path(entry["path"]).name, base_path=entry["path"]) for entry in document["projects"]
            ]
        except ValueError, LookupError, TypeError:
            return None

    def _probe_project_error(self, path: Path) -> str | None:
        """Return the IDE's error message for `path`, or None if the IDE accepts `path` as a project."""
        try:
            self._call_tool(ConfigurationsReply, "get_run_configurations", path)
        except IdeToolError as error:
            return str(error)
        return None

    def _call_tool[RecordT: Record](
        self,
        reply_model: type[RecordT],
        tool_name: str,
        project_directory: Path,
        timeout_seconds: int = 10,
        **arguments: Any,
    ) -> RecordT:
        # The IDE's `timeout` is in milliseconds, and its default is too short for a build.
        arguments |= {"projectPath": str(project_directory), "timeout": 1000 * timeout_seconds}
        is_error, reply_text = anyio.run(self._send_tool_call, tool_name, arguments, timeout_seconds + 5)
        if is_error:
            raise IdeToolError(f"The IDE returned an error: {reply_text}")
        try:
            return reply_model.model_validate_json(reply_text)
        except ValidationError:
            raise UnsupportedRequestError(
                f"This release of the IDE returns an unsupported result format for {tool_name}."
            ) from None

    async def _send_tool_call(
        self, tool_name: str, arguments: dict[str, Any], timeout_seconds: int
    ) -> tuple[bool, str]:
        result = None
        try:
            async with self._connect(arguments["projectPath"], timeout_seconds) as client:
                tools_by_name = {tool.name: tool for tool in (await client.list_tools()).tools}
                if tool_name in tools_by_name:
                    parameter_names = tools_by_name[tool_name].input_schema.get("properties", {})
                    result = await client.call_tool(
                        tool_name, {name: value for name, value in arguments.items() if name in parameter_names}
                    )
        except UnsupportedRequestError:
            raise
        except Exception as error:
            raise SonarError(f"The IDE stopped responding at {self._url}. Check its window.") from error
        if result is None:
            raise UnsupportedRequestError(f"This release of the IDE has no {tool_name} tool, or it is disabled.")
        return result.is_error, "".join(part.text for part in result.content if isinstance(part, TextContent))

    @asynccontextmanager
    async def _connect(self, project_path: str, timeout_seconds: int) -> AsyncIterator[Client]:
        def create_http_client(*_: Any, **__: Any) -> httpx2.AsyncClient:
            # Early releases read the project path only from this header.
            headers = {"IJ_MCP_SERVER_PROJECT_PATH": project_path if project_path.isascii() else quote(project_path)}
            return httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(5, read=timeout_seconds), trust_env=False)

        async with AsyncExitStack() as exit_stack:
            try:
                http_client = await exit_stack.enter_async_context(create_http_client())
                async with http_client.stream("GET", f"{self._url}/stream", timeout=5) as probe_response:
                    is_sse_only = probe_response.status_code == 404
                if is_sse_only:
                    transport = sse_client(
                        f"{self._url}/sse", sse_read_timeout=timeout_seconds, httpx_client_factory=create_http_client
                    )
                else:
                    transport = streamable_http_client(f"{self._url}/stream", http_client=http_client)
                client = Client(
                    transport, mode="legacy", read_timeout_seconds=timeout_seconds, validate_tool_results=False
                )
                await exit_stack.enter_async_context(client)
            except httpx2.ConnectError, httpx2.ConnectTimeout:
                raise BackendNotRunningError(f"No JetBrains MCP server listens at {self._url}.") from None
            except Exception:
                raise UnsupportedRequestError(
                    f"{self._url} returned a response that is not from an IDE's MCP server. Check INTELLIJ_MCP_URL."
                ) from None
            yield client


def _convert_problem(project_directory: Path, problem: BuildProblem) -> CompilerMessage:
    return CompilerMessage(
        message="\n".join(filter(None, (problem.message, problem.description))),
        file=problem.file and str(project_directory / problem.file),
        line=problem.line,
        column=problem.column,
        severity=problem.kind.upper(),
    )
