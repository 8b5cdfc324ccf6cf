"""Backend that needs no IDE. It runs Maven or Gradle, and reuses the pipeline's launchers and JUnit report parser."""

import os
import re
import threading
from collections import defaultdict
from pathlib import Path

from orchestrator import process
from orchestrator.checks.suite import junit, jvm, results
from orchestrator.checks.suite.file_index import FileIndex
from orchestrator.errors import SonarError
from orchestrator.ide.build_tools import BuildTool, ShellCommand, find_build_tool
from orchestrator.ide.configurations import read_configurations
from orchestrator.ide.diagnostics import parse_compiler_messages
from orchestrator.ide.patterns import JUnitPattern
from orchestrator.ide.results import (
    COMPILE_TIMEOUT_SECONDS,
    CaseResult,
    CaseStatus,
    CompileResult,
    CompilerMessage,
    IdeProject,
    RunInfo,
    SuiteResult,
)
from orchestrator.ide.runs import RunRegistry
from orchestrator.redaction import register_variables
from orchestrator.sandbox.secrets import Secrets

# Any other goal needs a saved run configuration, so that an agent cannot publish or release by accident.
_ALLOWED_GOAL_PATTERN = re.compile(
    r"(?::?[\w.-]+:)*(?:run|bootRun|java|dev|quarkusDev|compile|classes|test|check|verify|package|assemble|build)"
)
# With `maven.test.failure.ignore`, older Surefire releases exit with 0 even after this crash.
_SUREFIRE_CRASH_MESSAGE = b"The forked VM terminated without properly saying goodbye"
_STATUS_BY_OUTCOME: dict[results.Outcome, CaseStatus] = {"passed": "PASSED", "failed": "FAILED", "skipped": "SKIPPED"}


class HeadlessBackend:
    name = "headless"

    def __init__(self, default_project_directory: Path, secrets: Secrets, run_registry: RunRegistry) -> None:
        self._default_project_directory, self._secrets, self._run_registry = (
            default_project_directory,
            secrets,
            run_registry,
        )
        # Two concurrent builds in one directory would overwrite each other's classes and reports.
        self._project_locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)

    def list_projects(self) -> list[IdeProject]:
        self.require_project(self._default_project_directory)
        return [IdeProject(name=self._default_project_directory.name, base_path=str(self._default_project_directory))]

    def require_project(self, project_directory: Path) -> BuildTool:
        return find_build_tool(project_directory)

    def compile_project(self, project_directory: Path, *, incremental: bool) -> CompileResult:
        with self._project_locks[project_directory]:
            build_result = self._run_build(
                project_directory,
                self.require_project(project_directory).get_compile_command(incremental),
                COMPILE_TIMEOUT_SECONDS,
            )
        messages = self._parse_messages(build_result)
        errors = [message for message in messages if message.severity == "ERROR"]
        if build_result.timed_out or (build_result.exit_code and not errors):
            errors.append(CompilerMessage(message=self._describe_failure(build_result)))
        return CompileResult(
            success=not build_result.exit_code,
            errors=errors,
            warnings=[message for message in messages if message.severity != "ERROR"],
            time_ms=int(1000 * build_result.duration_seconds),
            aborted=build_result.timed_out,
        )

    def run_tests(self, project_directory: Path, pattern: JUnitPattern, *, timeout_seconds: int) -> SuiteResult:
        with self._project_locks[project_directory]:
            command = self.require_project(project_directory).get_test_command(pattern)
            report_versions = junit.get_report_versions(jvm.find_reports(FileIndex(project_directory)))
            build_result = self._run_build(project_directory, command, timeout_seconds)
            file_index = FileIndex(project_directory)
            case_results = [
                case_result
                for report_path in junit.find_updated_reports(report_versions, jvm.find_reports(file_index))
                for case_result in junit.parse_report(report_path, file_index)
            ]
        time_ms = int(1000 * build_result.duration_seconds)
        errors = [message for message in self._parse_messages(build_result) if message.severity == "ERROR"]
        if build_result.exit_code and errors and not case_results:
            return SuiteResult.from_compile_errors(errors, time_ms=time_ms)
        # The command ignores test failures, so a non-zero exit code means that some tests did not run.
        is_incomplete = build_result.exit_code or _SUREFIRE_CRASH_MESSAGE in build_result.stdout
        error_message = self._describe_failure(build_result) if is_incomplete else None
        return SuiteResult.from_cases(
            [self._convert_case_result(project_directory, case_result) for case_result in case_results],
            time_ms=time_ms,
            error_message=error_message,
        )

    def start_run(self, project_directory: Path, config_name: str) -> RunInfo:
        build_tool, configurations = self.require_project(project_directory), read_configurations(project_directory)
        if config_name in configurations:
            register_variables(configurations[config_name].env)
            command = build_tool.get_run_command(configurations[config_name])
        elif _ALLOWED_GOAL_PATTERN.fullmatch(config_name) and not config_name.startswith("-"):
            command = ShellCommand(build_tool.format_command_line(config_name))
        else:
            raise SonarError(
                f"{config_name!r} is neither a saved run configuration ({', '.join(configurations) or 'none exists'}) "
                "nor a goal such as spring-boot:run, exec:java, bootRun, run or verify."
            )
        return self._run_registry.start_process(
            self.name, project_directory, config_name, ["sh", "-c", command.script], self._build_environment(command)
        )

    def _run_build(self, project_directory: Path, command: ShellCommand, timeout_seconds: int) -> process.ProcessResult:
        return process.run_process(
            ["sh", "-c", command.script],
            cwd=project_directory,
            env=self._build_environment(command),
            timeout=timeout_seconds,
        )

    def _build_environment(self, command: ShellCommand) -> dict[str, str]:
        inherited_variables = {
            name: value for name, value in os.environ.items() if not self._secrets.is_secret_variable(name, value)
        }
        return inherited_variables | command.env

    def _parse_messages(self, build_result: process.ProcessResult) -> list[CompilerMessage]:
        return parse_compiler_messages(
            self._secrets.mask_output(build_result.stdout + build_result.stderr).decode(errors="replace")
        )

    def _describe_failure(self, build_result: process.ProcessResult) -> str:
        failure_description = (
            f"timed out after {build_result.duration_seconds:.0f} seconds" if build_result.timed_out else "failed"
        )
        output_tail = self._mask_secrets(build_result.get_output_tail())
        return f"The build {failure_description}. The end of its output:\n{output_tail}"

    def _mask_secrets(self, text: str) -> str:
        return self._secrets.mask_output(text.encode()).decode()

    def _convert_case_result(self, project_directory: Path, case_result: results.CaseResult) -> CaseResult:
        class_name, _, test_name = case_result.id.removeprefix(f"{case_result.file}::").partition("::")
        stack_trace = self._mask_secrets(case_result.trace)
        return CaseResult(
            name=test_name or class_name,
            class_name=class_name,
            method_name=re.split(r"[(\[]", test_name)[0],
            status=_STATUS_BY_OUTCOME[case_result.outcome],
            time_ms=int(1000 * case_result.seconds),
            message=self._mask_secrets(case_result.message) or None,
            root_cause=next(reversed(re.findall(r"^Caused by: .*", stack_trace, re.MULTILINE)), None),
            stack_trace=stack_trace or None,
            file=case_result.file and str(project_directory / case_result.file),
            line=case_result.line,
        )
