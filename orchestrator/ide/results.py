"""The result models and the interface of all backends. The fields follow the bridge plugin's replies."""

from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from orchestrator.errors import SonarError
from orchestrator.ide.patterns import JUnitPattern

COMPILE_TIMEOUT_SECONDS = 300

CaseStatus = Literal["PASSED", "FAILED", "SKIPPED", "ERROR"]


class UnsupportedRequestError(SonarError):
    """This backend cannot serve the request, so the router tries the next one."""


class BackendNotRunningError(UnsupportedRequestError):
    """No server listens at the backend's URL."""


class Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=True)


class Reply(Record):
    backend: str | None = None
    # For each running backend that did not serve the request, its name and its error message.
    skipped_backends: list[str] | None = Field(default=None, serialization_alias="passedOver")

    @property
    def is_failure(self) -> bool:
        return getattr(self, "success", True) is False


class IdeProject(Record):
    name: str
    base_path: str = ""

    def is_located_at(self, directory: Path) -> bool:
        return Path(self.base_path).is_absolute() and Path(self.base_path).resolve() == directory


class CompilerMessage(Record):
    message: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    severity: str = "ERROR"


class CompileResult(Reply):
    success: bool
    project_path: str | None = None
    errors: list[CompilerMessage] = []
    warnings: list[CompilerMessage] = []
    time_ms: int = 0
    aborted: bool = False


class CaseResult(Record):
    name: str
    class_name: str
    method_name: str
    status: CaseStatus
    time_ms: int = 0
    message: str | None = None
    root_cause: str | None = None
    stack_trace: str | None = None
    file: str | None = None
    line: int | None = None

    @property
    def is_failure(self) -> bool:
        return self.status in ("FAILED", "ERROR")


class SuiteResult(Reply):
    success: bool
    project_path: str | None = None
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    unconfirmed: int | None = None  # the number of `passed` tests that may not have finished
    time_ms: int = 0
    error: str | None = None
    compile_errors: list[CompilerMessage] | None = None
    tests: list[CaseResult] = []

    @classmethod
    def from_cases(
        cls, case_results: list[CaseResult], *, time_ms: int, error_message: str | None = None
    ) -> SuiteResult:
        """Summarize `case_results`. `success` requires a passed test, because skipped tests verify nothing."""
        passed_count = sum(case_result.status == "PASSED" for case_result in case_results)
        failed_count = sum(case_result.is_failure for case_result in case_results)
        if not (passed_count or failed_count or error_message):
            error_message = "Every test was skipped." if case_results else "No test matches the pattern."
        return cls(
            success=not (failed_count or error_message),
            passed=passed_count,
            failed=failed_count,
            skipped=len(case_results) - passed_count - failed_count,
            time_ms=time_ms,
            error=error_message,
            tests=case_results,
        )

    @classmethod
    def from_compile_errors(cls, errors: list[CompilerMessage], *, time_ms: int) -> SuiteResult:
        return cls(success=False, time_ms=time_ms, error="The code does not compile.", compile_errors=errors)


class RunInfo(Reply):
    run_id: str
    config_name: str | None = None
    project_name: str | None = None
    start_time: int | None = None
    is_running: bool | None = None
    exit_code: int | None = None
    output: str | None = None
    message: str | None = None
    success: bool | None = None


class Backend(Protocol):
    """A build backend. Each method raises `UnsupportedRequestError` if it cannot use exactly `project_directory`."""

    name: str

    def list_projects(self) -> list[IdeProject]: ...

    def require_project(self, project_directory: Path) -> object: ...

    def compile_project(self, project_directory: Path, *, incremental: bool) -> CompileResult: ...

    def run_tests(self, project_directory: Path, pattern: JUnitPattern, *, timeout_seconds: int) -> SuiteResult: ...

    def start_run(self, project_directory: Path, config_name: str) -> RunInfo: ...
