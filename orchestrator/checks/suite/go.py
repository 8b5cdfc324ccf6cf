"""Detects Go modules, and parses the events that `go test -json` prints."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from orchestrator.checks.suite import shell
from orchestrator.checks.suite.file_index import FileIndex
from orchestrator.checks.suite.requirements import read_text
from orchestrator.checks.suite.results import CaseResult, Outcome

GO_TEST = r"go\s+test"
_OUTCOMES: dict[str, Outcome] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_TEST_FUNCTION = re.compile(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.MULTILINE)
_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)


def detect_command(directory: Path) -> str | None:
    if (directory / "go.work").is_file():
        return "go test $(go list -m -f '{{.Path}}/...')"
    return "go test ./..." if (directory / "go.mod").is_file() else None


def is_workspace_member(directory: Path, search_root: Path) -> bool:
    """Whether the go.work of a parent directory, up to `search_root`, uses the module in `directory`."""
    parents = (parent for parent in directory.parents if parent.is_relative_to(search_root))
    return any(
        directory == parent / entry.strip('"') for parent in parents for entry in read_text(parent / "go.work").split()
    )


def is_go_test_command(command: str) -> bool:
    return shell.invokes_executable(command, GO_TEST)


def instrument_command(command: str, test_files: Sequence[Path]) -> str:
    options = ["-json", "-count=1"]  # -count=1 disables the test result cache
    if test_names := [
        test_name
        for path in test_files
        if path.suffix == ".go"
        for test_name in _TEST_FUNCTION.findall(read_text(path))
    ]:
        options.append(f"-run=^({'|'.join(test_names)})$")
    return shell.insert_options(command, GO_TEST, shlex.join(options))


def parse_output(output: str, file_index: FileIndex) -> tuple[list[CaseResult], str]:
    """Returns the test results in `output`, and the log as it would be without `-json`."""
    output_by_test: dict[tuple[str, str], list[str]] = defaultdict(list)
    locations = _locate_test_functions(file_index)
    case_results, log_chunks, failed_packages = [], [], set()
    for event in _parse_events(output):
        package, test_name = event.get("Package") or event.get("ImportPath", ""), event.get("Test", "")
        if output_text := event.get("Output"):
            output_by_test[package, test_name].append(output_text)
            log_chunks.append(output_text)
        outcome = _OUTCOMES.get(event.get("Action", ""))
        # A package is reported only if it failed without a failed test, which means a compile error or a crash.
        if outcome and (test_name or (outcome == "failed" and package not in failed_packages)):
            output_key = (event["FailedBuild"], "") if "FailedBuild" in event else (package, test_name)
            trace = "".join(output_by_test[output_key])
            file, line = locations.get((package, test_name.partition("/")[0]), (None, None))
            message = next(
                (output_text for output_text in trace.splitlines() if not output_text.startswith(("===", "---", "#"))),
                "",
            )
            test_id = f"{package}::{test_name}" if test_name else package
            case_results.append(
                CaseResult(test_id, outcome, message.strip(), trace, event.get("Elapsed", 0), file, line)
            )
            if outcome == "failed":
                failed_packages.add(package)
    return case_results, "".join(log_chunks)


def _parse_events(output: str) -> Iterator[dict[str, Any]]:
    for line in output.split("\n"):
        try:
            event = json.loads(line) if line.startswith(('{"Time":', '{"ImportPath":')) else {}
        except ValueError:
            event = {}
        yield event if "Action" in event else {"Output": f"{line}\n"}


def map_import_paths(file_index: FileIndex, suffix: str) -> Iterator[tuple[PurePosixPath, str]]:
    """Yields each file whose name ends with `suffix`, and the import path of its package."""
    modules_by_directory = {
        PurePosixPath(path).parent: module_match[1]
        for path in file_index.find_paths_by_name("go.mod")
        if (module_match := _MODULE.search(read_text(file_index.worktree_root / path)))
    }
    for path in (PurePosixPath(path) for path in file_index.paths if path.endswith(suffix)):
        module_directory = next((directory for directory in path.parents if directory in modules_by_directory), None)
        if module_directory is not None:
            yield path, str(modules_by_directory[module_directory] / path.parent.relative_to(module_directory))


def _locate_test_functions(file_index: FileIndex) -> dict[tuple[str, str], tuple[str, int]]:
    """Maps the package and name of each test function to its file and line number."""
    locations = {}
    for path, package in map_import_paths(file_index, "_test.go"):
        for line_number, line in enumerate(read_text(file_index.worktree_root / path).split("\n"), 1):
            if function_match := _TEST_FUNCTION.match(line):
                locations[package, function_match[1]] = (str(path), line_number)
    return locations
