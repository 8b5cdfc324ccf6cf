"""`sonar mcp ide`: the 14 `intellij_*` tools and the three resources."""

from typing import Annotated

from mcp.types import ToolAnnotations
from pydantic import Field

from orchestrator.errors import UsageError
from orchestrator.ide.patterns import JUnitPattern
from orchestrator.ide.results import CaseResult, CompileResult, CompilerMessage, Reply, RunInfo, SuiteResult
from orchestrator.ide.router import BackendRouter
from orchestrator.mcp_servers.catalog import Arguments, Catalog, Endpoint, Resource
from orchestrator.settings import Settings

_MAX_TRACE_LINES = 8
_NON_DESTRUCTIVE = ToolAnnotations(read_only_hint=False, destructive_hint=False)
_DESTRUCTIVE = ToolAnnotations(read_only_hint=False, destructive_hint=True)


class ProjectArguments(Arguments):
    project_path: str | None = Field(None, description="The project directory. Default: the server's directory")


class CompileArguments(ProjectArguments):
    incremental: bool = Field(True, description="false rebuilds everything")


class PatternArguments(ProjectArguments):
    pattern: str = Field(description="pkg.*, pkg.FooTest, pkg.FooTest#method or pkg.FooTest$Nested#method")
    timeout: Annotated[int, Field(ge=1, le=24 * 3600, description="Seconds")] = 300


class ResultArguments(ProjectArguments):
    test_name: str | None = Field(None, description="Part of a test's name, to get its full stack trace")


class StartArguments(ProjectArguments):
    config_name: str = Field(description="A saved run configuration; without an IDE, also a goal such as bootRun")


class RunArguments(Arguments):
    run_id: str


class OutputArguments(RunArguments):
    clear: bool = Field(False, description="Discard the returned output, so that the next call returns only new output")


class ReinstallArguments(Arguments):
    plugin_path: str | None = Field(None, description="The plugin's zip file")


class NoResult(Reply):
    backend: str | None = "none"
    status: str


class MatchingTests(Reply):
    tests: list[CaseResult]


class Diagnostics(Reply):
    success: bool
    project_name: str
    stale: bool = False
    errors: list[CompilerMessage]
    warnings: list[CompilerMessage]


def get_status(router: BackendRouter, arguments: ProjectArguments) -> Reply:
    """Which backend serves this project: the bridge plugin, JetBrains' own server, or Maven or Gradle."""
    return router.get_status(router.resolve_project_directory(arguments.project_path))


def compile_project(router: BackendRouter, arguments: CompileArguments) -> CompileResult:
    """Compile the project and its tests. Errors and warnings come with file, line and column."""
    return router.compile_project(
        router.resolve_project_directory(arguments.project_path), incremental=arguments.incremental
    )


def run_tests(router: BackendRouter, arguments: PatternArguments) -> SuiteResult:
    """Run JUnit tests. Returns the counts and each failure's location; intellij_test_results has the details."""
    result = router.run_tests(
        router.resolve_project_directory(arguments.project_path),
        JUnitPattern.from_text(arguments.pattern),
        timeout_seconds=arguments.timeout,
    )
    failures = [
        case_result.model_copy(
            update={"stack_trace": "\n".join((case_result.stack_trace or "").splitlines()[:_MAX_TRACE_LINES])}
        )
        for case_result in result.tests
        if case_result.is_failure
    ]
    return result.model_copy(update={"tests": failures})


def collect_diagnostics(router: BackendRouter, arguments: ProjectArguments) -> Diagnostics:
    """The errors and warnings of the current code. Compiles the changed files."""
    project_directory = router.resolve_project_directory(arguments.project_path)
    return Diagnostics(project_name=project_directory.name, **dict(router.collect_diagnostics(project_directory)))


def get_last_diagnostics(router: BackendRouter, arguments: ProjectArguments) -> Reply:
    """The errors and warnings of the last compilation, and whether the code has changed since."""
    # Clients read resources without the user's confirmation, so this handler must not start a build.
    project_directory = router.resolve_project_directory(arguments.project_path)
    if (result := router.get_last_compile_result(project_directory)) is None:
        return NoResult(status="no_compilation_yet")
    return Diagnostics(
        project_name=project_directory.name, stale=router.is_compile_result_stale(project_directory), **dict(result)
    )


def get_last_compile_result(router: BackendRouter, arguments: ProjectArguments) -> Reply:
    """The result of this project's last compilation."""
    project_directory = router.resolve_project_directory(arguments.project_path)
    return router.get_last_compile_result(project_directory) or NoResult(status="no_compilation_yet")


def get_last_test_results(router: BackendRouter, arguments: ResultArguments) -> Reply:
    """Each test of this project's last run, or those that match testName."""
    result = router.get_last_suite_result(router.resolve_project_directory(arguments.project_path))
    if result is None or arguments.test_name is None:
        return result or NoResult(status="no_tests_run_yet")
    name_fragment = arguments.test_name.lower()
    matching_results = [
        case_result
        for case_result in result.tests
        if name_fragment in f"{case_result.class_name}#{case_result.method_name} {case_result.name}".lower()
    ]
    if not matching_results:
        test_names = ", ".join(case_result.name for case_result in result.tests[:50])
        raise UsageError(
            f"No test of the last run has {arguments.test_name!r} in its name. Its tests include: {test_names}."
        )
    return MatchingTests(backend=result.backend, tests=matching_results)


def start_run(router: BackendRouter, arguments: StartArguments) -> RunInfo:
    """Start a run configuration in the background. Returns the runId for the other run tools."""
    return router.start_run(router.resolve_project_directory(arguments.project_path), arguments.config_name)


def read_run_output(router: BackendRouter, arguments: OutputArguments) -> RunInfo:
    """A run's output so far. Without an exitCode it has not ended, and has not passed."""
    return router.read_output(arguments.run_id, clear=arguments.clear)


def stop_run(router: BackendRouter, arguments: RunArguments) -> RunInfo:
    """Stop a run."""
    return router.stop_run(arguments.run_id)


def list_runs(router: BackendRouter, arguments: Arguments) -> Reply:
    """All runs that were started, including those that have ended."""
    return router.list_runs()


def list_projects(router: BackendRouter, arguments: Arguments) -> Reply:
    """The projects that are open in the IDE; without an IDE, the server's own project."""
    return router.list_projects()


def reinstall_plugin(router: BackendRouter, arguments: ReinstallArguments) -> Reply:
    """Install the bridge plugin again from a zip file. Use it only at the user's request."""
    return router.call_plugin_action("reinstall", **arguments.model_dump(by_alias=True, exclude_none=True))


def restart_ide(router: BackendRouter, arguments: Arguments) -> Reply:
    """Restart the IDE. Use it only at the user's request."""
    return router.call_plugin_action("restart")


def get_plugin_info(router: BackendRouter, arguments: Arguments) -> Reply:
    """The bridge plugin's version and where it is installed."""
    return router.call_plugin_action("info")


def create_catalog(settings: Settings) -> Catalog:
    return Catalog(
        name="mcp-intellij",
        instructions="Compiles, tests and runs a JVM project through IntelliJ IDEA if it is open there, "
        "and otherwise through Maven or Gradle. Pass projectPath for another directory or worktree.",
        context=BackendRouter(settings),
        has_output_schemas=False,
        tools=[
            Endpoint("intellij_status", get_status),
            Endpoint("intellij_compile", compile_project, _NON_DESTRUCTIVE),
            Endpoint("intellij_test", run_tests, _NON_DESTRUCTIVE),
            Endpoint("intellij_errors", collect_diagnostics, _NON_DESTRUCTIVE),
            Endpoint("intellij_compile_status", get_last_compile_result),
            Endpoint("intellij_test_results", get_last_test_results),
            Endpoint("intellij_run_start", start_run, _DESTRUCTIVE),
            Endpoint("intellij_run_output", read_run_output),
            Endpoint("intellij_run_stop", stop_run, _DESTRUCTIVE),
            Endpoint("intellij_run_list", list_runs),
            Endpoint("intellij_projects", list_projects),
            Endpoint("intellij_plugin_reinstall", reinstall_plugin, _DESTRUCTIVE),
            Endpoint("intellij_plugin_restart", restart_ide, _DESTRUCTIVE),
            Endpoint("intellij_plugin_info", get_plugin_info),
        ],
        resources=[
            Resource("intellij://compile/last", get_last_compile_result, display_name="last_compile"),
            Resource("intellij://test/last", get_last_test_results, display_name="last_tests"),
            Resource("intellij://diagnostics", get_last_diagnostics, display_name="last_diagnostics"),
        ],
    )
