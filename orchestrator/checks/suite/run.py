"""One run of a suite. Reporting hooks are injected through the environment, so they work with any command."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrator import redaction
from orchestrator.checks.suite import go, junit, jvm, node, python, shell
from orchestrator.checks.suite.coverage.collector import CoverageCollector
from orchestrator.checks.suite.explain import truncate_text_middle
from orchestrator.checks.suite.file_index import FileIndex
from orchestrator.checks.suite.plan import SuitePlan
from orchestrator.checks.suite.results import CaseResult, SuiteResult, index_cases_by_stable_id
from orchestrator.errors import UsageError
from orchestrator.git.worktree import Worktree
from orchestrator.process import ProcessResult
from orchestrator.sandbox import Sandbox

_HOOK_SOURCE_DIRECTORY = Path(__file__).parent / "hooks"
_CONTROL_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\0")
_MAX_LOG_CHARACTERS = 20_000
_MAX_TRACE_CHARACTERS = 8_000
_MAX_PARSED_TRACES = 200


class SuiteRun:
    def __init__(
        self, sandbox: Sandbox, worktree: Worktree, command: str, plan: SuitePlan, temporary_directory: Path
    ) -> None:
        self._sandbox = sandbox
        self._report_pattern = plan.report_pattern
        self._worktree_root = worktree.root.resolve()
        self._directory = plan.directory.resolve()
        subdirectory = plan.directory.relative_to(worktree.directory)
        self._displayed_command = f"cd {shlex.quote(str(subdirectory))} && {command}" if subdirectory.parts else command
        self._command = command
        self._hook_directory = temporary_directory / "hooks"
        self._report_directory = temporary_directory / "reports"
        self._coverage_collector = CoverageCollector(sandbox, self._directory, temporary_directory / "coverage")
        self._venv = venv = plan.python_environment
        checkout = sandbox.checkout
        self._installed_directories = python.find_installed_directories(venv, checkout) if venv and checkout else []

    def run_tests(
        self, test_paths: Sequence[str], env: dict[str, str], timeout_seconds: float, *, measure_coverage: bool
    ) -> SuiteResult:
        shutil.copytree(_HOOK_SOURCE_DIRECTORY, self._hook_directory, ignore=shutil.ignore_patterns("__pycache__"))
        self._report_directory.mkdir()
        file_index = FileIndex(self._worktree_root)
        _remove_bytecode(file_index)
        stale_versions = junit.get_report_versions(self._find_project_reports(file_index))
        test_files = [self._worktree_root / path for path in test_paths if (self._worktree_root / path).is_file()]
        command = python.instrument_command(self._command)
        command, jvm_env = jvm.instrument_command(command, self._hook_directory, test_files)
        if measure_coverage:
            command, coverage_env = self._coverage_collector.instrument_command(command, file_index)
            env = env | coverage_env
        process_result = self._sandbox.run_command(
            shell.enable_pipefail(command if self._report_pattern else go.instrument_command(command, test_files)),
            worktree=self._worktree_root,
            cwd=self._directory,
            env=self._install_hooks(test_files) | jvm_env | env,
            timeout=timeout_seconds,
            is_agent=False,
        )
        self._require_import_redirection()
        file_index = FileIndex(self._worktree_root)
        result = self._collect_result(process_result, stale_versions, file_index)
        if not measure_coverage:
            return result
        collector = self._coverage_collector
        return replace(
            result, coverage=collector.read_coverage(file_index), is_instrumented=collector.has_instrumented_run
        )

    def _install_hooks(self, test_files: list[Path]) -> dict[str, str]:
        """Returns the environment variables that load the hooks and restrict the run to `test_files`."""
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "SONAR_TEST_ROOT": str(self._worktree_root),
            "SONAR_TEST_REPORTS": str(self._report_directory),
            "SONAR_TEST_FILES": json.dumps(list(map(str, test_files))),
            "SONAR_TEST_RUNNING": "",  # The outermost runner sets this variable, so that nested runners do not report.
            "SONAR_COVERAGE_DIRECTORY": "",
            "SONAR_COVERAGE_RUNNER": "",
        }
        if not (self._venv and self._venv.resolve().is_relative_to(self._worktree_root)):
            env["PYTHONDONTWRITEBYTECODE"] = "1"  # Bytecode would be written to the user's own environment.
        if self._venv:
            env["PATH"] = f"{self._venv / 'bin'}{os.pathsep}{env['PATH']}"
            python.add_launchers(self._hook_directory, self._venv)
        if not self._report_pattern:
            # A fallback for a pytest that cannot load `sonar_pytest`. The plugin removes the option when it loads.
            report_option = shlex.quote(f"--junitxml={self._report_directory / 'pytest.xml'}")
            env["PYTEST_ADDOPTS"] = f"{self._sandbox.get_inherited_variable('PYTEST_ADDOPTS')} {report_option}".strip()
            node_options = self._sandbox.get_inherited_variable("NODE_OPTIONS")
            env |= node.install_hooks(self._hook_directory, env["PATH"], node_options)
        env["PATH"] = f"{self._hook_directory / 'bin'}{os.pathsep}{env['PATH']}"
        clone_directory = self._sandbox.clone_directory
        worktree_roots = [path.parent.resolve() for path in clone_directory.glob("*/.git")]
        return env | python.install_hooks(
            self._hook_directory,
            project_directories=[
                self._directory,
                *(self._worktree_root / path for path in self._installed_directories),
            ],
            other_roots=[
                path for path in (*worktree_roots, self._sandbox.checkout) if path and path != self._worktree_root
            ],
            worktree_root=self._worktree_root,
        )

    def _find_project_reports(self, file_index: FileIndex) -> list[Path]:
        """Returns the JUnit XML files that match TEST_REPORTS, or else those of Maven and Gradle."""
        if not self._report_pattern:
            return jvm.find_reports(file_index) if jvm.is_jvm_command(self._command) else []
        patterns = (self._directory / pattern.strip() for pattern in self._report_pattern.split(","))
        paths = [path for pattern in patterns for path in Path("/").glob(str(pattern).lstrip("/"))]
        return [report_path for path in paths for report_path in (path.rglob("*.xml") if path.is_dir() else [path])]

    def _collect_result(
        self, process_result: ProcessResult, stale_versions: junit.ReportVersions, file_index: FileIndex
    ) -> SuiteResult:
        stdout = process_result.stdout.decode(errors="replace")
        cases = [*self._read_hook_cases(file_index), *self._read_project_cases(file_index, stale_versions)]
        if go.is_go_test_command(self._command) and not self._report_pattern:
            go_cases, stdout = go.parse_output(stdout, file_index)
            cases += go_cases
        # Redaction precedes the final truncation, because a truncated secret would not be recognized.
        stderr = process_result.stderr[-2 * _MAX_LOG_CHARACTERS :].decode(errors="replace")
        log = "".join(
            self._sanitize_text(output[-2 * _MAX_LOG_CHARACTERS :])[-_MAX_LOG_CHARACTERS:]
            for output in (stdout, stderr)
        )
        cases_by_id = index_cases_by_stable_id(map(self._sanitize_case, cases), self._worktree_root)
        failed_cases = [case for case in cases_by_id.values() if case.outcome == "failed"][:_MAX_PARSED_TRACES]
        traces = {case.id: f"{case.message}\n{case.trace}" for case in failed_cases} | {"": _remove_warnings(log)}
        return SuiteResult(
            command=redaction.redact(self._displayed_command),
            per_test=bool(cases) or self._is_report_expected(),
            cases=cases_by_id,
            exit_code=process_result.exit_code,
            timed_out=process_result.timed_out,
            log=log.strip()[-_MAX_LOG_CHARACTERS:],
            duration_seconds=process_result.duration_seconds,
            may_import_checkout=bool(self._installed_directories) and not self._has_python_hook_reported(),
            referenced_paths={test_id: file_index.find_referenced_paths(trace) for test_id, trace in traces.items()},
        )

    def _has_python_hook_reported(self) -> bool:
        """Whether a Python hook wrote a report, which proves that the import redirection was loaded too."""
        report_paths = self._report_directory.glob("*.jsonl")
        return any(report_path.name.startswith(("pytest-", "unittest-")) for report_path in report_paths)

    def _read_hook_cases(self, file_index: FileIndex) -> Iterator[CaseResult]:
        for report_path in sorted(self._report_directory.glob("*.jsonl")):
            for line in report_path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A killed runner may leave an incomplete last line.
                    yield CaseResult(**json.loads(line), sets_exit_code=False)
        for report_path in sorted(self._report_directory.glob("*.xml")):
            yield from junit.parse_report(report_path, file_index)

    def _read_project_cases(self, file_index: FileIndex, stale_versions: junit.ReportVersions) -> Iterator[CaseResult]:
        ignores_failures = jvm.is_jvm_command(self._command) and not self._report_pattern
        excluded_suite = "pytest" if any(self._report_directory.glob("pytest-*")) else None  # the hook reported it
        for report_path in junit.find_updated_reports(stale_versions, self._find_project_reports(file_index)):
            for case_result in junit.parse_report(report_path, file_index, excluded_suite=excluded_suite):
                yield replace(case_result, sets_exit_code=not ignores_failures)

    def _is_report_expected(self) -> bool:
        runs_jvm_tests = jvm.is_jvm_command(self._command) and re.search(r"\s(test|verify|check)\b", self._command)
        has_hook_report = any(self._report_directory.iterdir())
        return bool(self._report_pattern or runs_jvm_tests or go.is_go_test_command(self._command) or has_hook_report)

    def _require_import_redirection(self) -> None:
        """Raises if pytest ran without `sitecustomize` while the checkout is installed in its environment."""
        if (
            self._installed_directories
            and (self._report_directory / "pytest.xml").exists()
            and not (self._hook_directory / "pytest-redirected").exists()
        ):
            raise UsageError(
                f"`{self._command}` replaces PYTHONPATH, so its tests would import the copy of the project "
                f"that is installed in {self._venv}, and not the patched one. Add to PYTHONPATH instead "
                "(PYTHONPATH=src:$PYTHONPATH), or set TEST_COMMAND to call pytest directly."
            )

    def _sanitize_case(self, case_result: CaseResult) -> CaseResult:
        test_id = self._sandbox.mask_secrets(case_result.id).encode(errors="replace").decode()
        message = self._sanitize_text(case_result.message)
        if case_result.outcome != "failed":
            return replace(case_result, id=test_id, message=message[:_MAX_TRACE_CHARACTERS], trace="")
        trace = truncate_text_middle(self._sanitize_text(case_result.trace), _MAX_TRACE_CHARACTERS)
        return replace(
            case_result, id=test_id, message=truncate_text_middle(message, _MAX_TRACE_CHARACTERS), trace=trace
        )

    def _sanitize_text(self, text: str) -> str:
        """Removes terminal control sequences, the worktree's absolute path and secrets from `text`."""
        text = (
            _CONTROL_SEQUENCE.sub("", text)
            .replace(f"file://{self._worktree_root}/", "")
            .replace(f"{self._worktree_root}/", "")
        )
        return redaction.redact(text).encode(errors="replace").decode()


def _remove_bytecode(file_index: FileIndex) -> None:
    """Deletes the .pyc files in `file_index`.

    Python would reuse stale bytecode if an edit keeps the source's size and its mtime in whole seconds.
    """
    for path in file_index.paths:
        if path.endswith(".pyc") and Path(path).parent.name == "__pycache__":
            (file_index.worktree_root / path).unlink(missing_ok=True)


def _remove_warnings(log: str) -> str:
    return "\n".join(line for line in log.splitlines() if not re.search(r"(?i)warning|^w: ", line))
