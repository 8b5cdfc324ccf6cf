"""The lines that one or more runs executed."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from orchestrator.syntax import Language, detect_language

PYTHON_TOOL = "sys.monitoring"  # the only tool that separates the lines of passing and failing tests by itself


class FileExecution(BaseModel, frozen=True):
    """One file's line numbers. A line in neither set has no instruction of its own."""

    tool: str
    executed_lines: frozenset[int] = frozenset()
    missed_lines: frozenset[int] = frozenset()  # includes partly executed lines
    excluded_lines: frozenset[int] = frozenset()  # the `missed_lines` that ran, but possibly only for failed tests

    def exclude_lines(self, lines: frozenset[int]) -> FileExecution:
        excluded_lines = self.executed_lines & lines
        return FileExecution(
            tool=self.tool,
            executed_lines=self.executed_lines - excluded_lines,
            missed_lines=self.missed_lines | excluded_lines,
            excluded_lines=excluded_lines,
        )


class Coverage(BaseModel, frozen=True):
    files: dict[str, FileExecution] = {}  # by path relative to the repository root
    unmapped_paths: frozenset[str] = frozenset()  # files that ran transformed, without a source map
    error: str = ""  # why a tool measured nothing, as a sentence

    @classmethod
    def merge_all(cls, coverages: Iterable[Self]) -> Self:
        """Return the union of `coverages`, which are measurements of the same tree."""
        files: dict[str, FileExecution] = {}
        unmapped_paths: set[str] = set()
        errors = []
        for coverage in coverages:
            for path, execution in coverage.files.items():
                previous_execution = files.get(path)
                files[path] = _merge_executions(previous_execution, execution) if previous_execution else execution
            unmapped_paths |= coverage.unmapped_paths
            errors.append(coverage.error)
        return cls(files=files, unmapped_paths=frozenset(unmapped_paths), error=next(filter(None, errors), ""))

    @property
    def includes_failed_tests(self) -> bool:
        """Whether the executed lines may include lines that only a failed test executed."""
        return any(execution.tool != PYTHON_TOOL for execution in self.files.values())

    def exclude_failed_tests(self, failure_coverage: Coverage) -> Coverage:
        """Return a copy in which the lines of `failure_coverage`, a run of the failed tests, are not executed."""
        files = dict(self.files)
        for path in files.keys() & failure_coverage.files.keys():
            if files[path].tool != PYTHON_TOOL:
                files[path] = files[path].exclude_lines(failure_coverage.files[path].executed_lines)
        return self.model_copy(update={"files": files})

    def find_execution(self, path: str) -> FileExecution | None:
        """Return the lines of `path`, or None if they were not measured.

        A file that no test loaded has no executed line, provided that other files of its language were measured.
        """
        if path in self.files:
            return self.files[path]
        language = _get_language_family(path)
        if language is None or path in self.unmapped_paths or path.endswith("_test.go"):  # Go does not measure tests.
            return None
        tools = (execution.tool for other, execution in self.files.items() if _get_language_family(other) is language)
        return next((FileExecution(tool=tool) for tool in tools), None)


NO_COVERAGE = Coverage()


def _merge_executions(first: FileExecution, second: FileExecution) -> FileExecution:
    executed_lines = first.executed_lines | second.executed_lines
    missed_lines = (first.missed_lines | second.missed_lines) - executed_lines
    excluded_lines = (first.excluded_lines | second.excluded_lines) - executed_lines
    return FileExecution(
        tool=first.tool, executed_lines=executed_lines, missed_lines=missed_lines, excluded_lines=excluded_lines
    )


def _get_language_family(path: str) -> Language | None:
    language = None if path.endswith((".kts", ".pyi")) else detect_language(path)  # build scripts and type stubs
    return Language.TYPESCRIPT if language is Language.TSX else language
