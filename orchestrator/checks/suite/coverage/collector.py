"""Adds the coverage tools to one run of a suite, and reads their output."""

from collections.abc import Callable
from pathlib import Path

from orchestrator.checks.suite import go, junit, jvm
from orchestrator.checks.suite.coverage import go_profile, hook_records
from orchestrator.checks.suite.coverage.model import PYTHON_TOOL, Coverage
from orchestrator.checks.suite.file_index import FileIndex
from orchestrator.sandbox import Sandbox
lazy from orchestrator.checks.suite.coverage.jacoco import Jacoco, JacocoError


class CoverageCollector:
    def __init__(self, sandbox: Sandbox, directory: Path, output_directory: Path) -> None:
        """`directory` is the working directory of the test command. The tools write to `output_directory`."""
        self._sandbox = sandbox
        self._directory = directory
        self._output_directory = output_directory
        self._readers: list[Callable[[FileIndex], Coverage]] = []
        self._error = ""

    @property
    def has_instrumented_run(self) -> bool:
        """Whether a tool ran inside the tests, and so could have changed their results."""
        return bool(self._readers) or any(self._output_directory.iterdir())

    def instrument_command(self, command: str, file_index: FileIndex) -> tuple[str, dict[str, str]]:
        """Return the command and variables that measure coverage. The Python and Node hooks need one variable."""
        self._output_directory.mkdir()
        env = {"SONAR_COVERAGE_DIRECTORY": str(self._output_directory)}
        if jvm.is_jvm_command(command):
            jacoco = Jacoco(self._sandbox, file_index.worktree_root, self._directory, self._output_directory)
            try:
                env |= jacoco.install_agent(command, file_index)
                self._readers.append(jacoco.read_coverage)
            except JacocoError as error:
                self._error = str(error)
        if go.is_go_test_command(command):
            self._readers.append(self._read_go_coverage)
            self._project_profiles = go_profile.find_project_profiles(command, self._directory)
            self._stale_versions = junit.get_report_versions(self._project_profiles)
            is_workspace = (self._directory / "go.work").is_file()
            command = go_profile.instrument_command(command, self._output_directory, is_workspace=is_workspace)
        return command, env

    def read_coverage(self, file_index: FileIndex) -> Coverage:
        coverages = [
            Coverage(error=self._error),
            hook_records.read_coverage(self._output_directory.glob("python.jsonl"), PYTHON_TOOL),
            hook_records.read_coverage(self._output_directory.glob("node-*.jsonl"), "V8"),
        ]
        for read_tool_coverage in self._readers:
            try:
                coverages.append(read_tool_coverage(file_index))
            except JacocoError as error:
                coverages.append(Coverage(error=str(error)))
        return Coverage.merge_all(coverages)

    def _read_go_coverage(self, file_index: FileIndex) -> Coverage:
        project_profiles = junit.find_updated_reports(self._stale_versions, self._project_profiles)
        return go_profile.read_coverage([*self._output_directory.glob("go-*"), *project_profiles], file_index)
