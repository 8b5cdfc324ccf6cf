"""Runs JaCoCo in the test JVMs of Maven and Gradle, through `jacoco_tools/CoverageAgent.java`."""

import json
import os
import shlex
import shutil
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestrator import redaction
from orchestrator.checks.suite import jvm, shell
from orchestrator.checks.suite.coverage.java_branches import find_conditional_code_lines
from orchestrator.checks.suite.coverage.model import Coverage, FileExecution
from orchestrator.checks.suite.file_index import FileIndex
from orchestrator.checks.suite.setup_state import compute_digest
from orchestrator.errors import SonarError
from orchestrator.sandbox import Sandbox
from orchestrator.syntax import parse_source

_VERSION = "0.8.16"
_SOURCE_DIRECTORY = Path(__file__).with_name("jacoco_tools")
_AGENT_JAR = "sonar-coverage.jar"
_RUNTIME_JAR = f"org.jacoco.agent-{_VERSION}-runtime.jar"
_LIBRARY_JAR = f"org.jacoco.cli-{_VERSION}-nodeps.jar"
_SOURCE_SUFFIXES = (".java", ".kt", ".groovy", ".scala")
_TOOL_TIMEOUT_SECONDS = 600


class JacocoError(SonarError):
    """JaCoCo could not be installed, or its data could not be read."""


class Jacoco:
    def __init__(self, sandbox: Sandbox, worktree_root: Path, directory: Path, output_directory: Path) -> None:
        """`directory` is the build's directory. The test JVMs write their data to `output_directory`."""
        self._sandbox = sandbox
        self._worktree_root = worktree_root
        self._directory = directory
        self._output_directory = output_directory
        source_digest = compute_digest(_VERSION, [path.read_text() for path in sorted(_SOURCE_DIRECTORY.iterdir())])
        self._tool_directory = sandbox.clone_directory / f"jacoco-{source_digest}"

    def install_agent(self, command: str, file_index: FileIndex) -> dict[str, str]:
        """Return the variables that load the agent. Unlike Surefire's `argLine`, a build cannot override them."""
        if not all(
            zipfile.is_zipfile(self._tool_directory / name) for name in (_AGENT_JAR, _RUNTIME_JAR, _LIBRARY_JAR)
        ):
            self._build_tools(command)
        agent_option = json.dumps(f"-javaagent:{self._tool_directory / _AGENT_JAR}", ensure_ascii=False)
        inherited_options = self._sandbox.get_inherited_variable("JAVA_TOOL_OPTIONS")
        return {
            "JAVA_TOOL_OPTIONS": f"{inherited_options} {agent_option}".strip(),
            "SONAR_COVERAGE_RUNTIME": str(self._tool_directory / _RUNTIME_JAR),
            "SONAR_COVERAGE_INCLUDES": ":".join(_list_class_patterns(file_index)),
        }

    def read_coverage(self, file_index: FileIndex) -> Coverage:
        if not any(self._output_directory.glob("*.exec")):
            raise JacocoError("No forked test JVM wrote JaCoCo data.")
        class_paths = "\n".join(path for path in file_index.paths if path.endswith(".class"))
        class_path = os.pathsep.join(str(self._tool_directory / name) for name in (_AGENT_JAR, _LIBRARY_JAR))
        arguments = ["-XX:TieredStopAtLevel=1", "-cp", class_path, "sonar.coverage.LineReport"]
        report = self._run_tool(
            "read its data",
            [_find_jdk_executable("java"), *arguments, str(self._worktree_root), str(self._output_directory)],
            stdin=os.fsencode(class_paths),
        )
        return parse_report(report, file_index)

    def _build_tools(self, command: str) -> None:
        """Download JaCoCo with the project's build tool, which knows its mirrors, and compile the agent."""
        with tempfile.TemporaryDirectory(prefix="sonar-jacoco-") as temporary_directory:
            build_directory = Path(shutil.copytree(_SOURCE_DIRECTORY, Path(temporary_directory, "tools")))
            env = {"SONAR_JACOCO_VERSION": _VERSION, "SONAR_JACOCO_DIRECTORY": str(build_directory)}
            self._run_tool("be downloaded", self._build_download_command(command, build_directory), env=env)
            options = ["-nowarn", "-source", "8", "-target", "8", "-cp", str(build_directory / _LIBRARY_JAR)]
            sources = map(str, build_directory.glob("*.java"))
            self._run_tool("be set up", [_find_jdk_executable("javac"), *options, "-d", str(build_directory), *sources])
            with zipfile.ZipFile(build_directory / _AGENT_JAR, "w") as agent_jar:
                agent_jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: sonar.coverage.CoverageAgent\n")
                for class_file in build_directory.rglob("*.class"):
                    agent_jar.write(class_file, class_file.relative_to(build_directory))
            self._tool_directory.mkdir(exist_ok=True)
            for jar_path in build_directory.glob("*.jar"):
                shutil.move(jar_path, self._tool_directory / jar_path.name)

    def _build_download_command(self, command: str, build_directory: Path) -> str:
        if shell.invokes_executable(command, jvm.GRADLE):
            options = ["--no-daemon", "--quiet", "--init-script", str(build_directory / "download.gradle"), "help"]
            return f"{jvm.find_gradle_launcher(self._directory) or 'gradle'} {shlex.join(options)}"
        options = ["--batch-mode", "--quiet", "--file", str(build_directory / "pom.xml")]
        return f"{jvm.find_maven_launcher(self._directory) or 'mvn'} {shlex.join(options)}"

    def _run_tool(
        self, purpose: str, command: str | Sequence[str], *, env: Mapping[str, str] | None = None, stdin: bytes = b""
    ) -> str:
        result = self._sandbox.run_command(
            command if isinstance(command, str) else shlex.join(command),
            worktree=self._worktree_root,
            cwd=self._directory,
            env=env,
            stdin=stdin,
            timeout=_TOOL_TIMEOUT_SECONDS,
            is_agent=False,
            installs_packages=env is not None,
        )
        if result.exit_code:
            output = " ".join(redaction.redact(result.get_output_tail()).split())[:400]
            raise JacocoError(f"JaCoCo {_VERSION} could not {purpose}: {output}")
        return result.stdout.decode(errors="replace")


def _find_jdk_executable(name: str) -> str:
    return str(Path(java_home, "bin", name)) if (java_home := os.environ.get("JAVA_HOME")) else name


def _list_class_patterns(file_index: FileIndex) -> list[str]:
    """Return JaCoCo patterns for the project's packages, so that no library is instrumented."""
    source_paths = [Path(path) for path in file_index.paths if path.endswith(_SOURCE_SUFFIXES)]
    packages: dict[Path, str] = {}  # by directory
    prefixes = set()
    for path in source_paths:
        if not packages.get(path.parent) and (file_index.worktree_root / path).is_file():
            packages[path.parent] = jvm.read_class_name(file_index.worktree_root / path).rpartition(".")[0]
        package = packages.get(path.parent)
        prefixes.add(f"{package}." if package else path.stem)
    patterns: list[str] = []
    for prefix in sorted(prefixes):
        if not (patterns and prefix.startswith(patterns[-1][:-1])):
            patterns.append(f"{prefix}*")
    return patterns


def parse_report(report: str, file_index: FileIndex) -> Coverage:
    """Parse the output of `LineReport.java`. A line that several classes share is executed only if all executed it."""
    lines_by_path: dict[str, tuple[set[int], set[int], set[int]]] = {}
    for row in report.splitlines():
        if len(fields := row.split("\t")) != 5:
            continue  # The JVM may print warnings.
        class_path, source_suffix, *line_lists = fields
        # A Kotlin file need not be in its package's directory.
        source_paths = file_index.find_paths_by_suffix(source_suffix)
        if not source_paths and source_suffix.endswith(".kt"):
            source_paths = file_index.find_paths_by_name(source_suffix.rpartition("/")[2])
        if source_path := _select_source_path(source_paths, class_path):
            line_sets = lines_by_path.setdefault(source_path, (set(), set(), set()))
            for line_set, line_list in zip(line_sets, line_lists, strict=True):
                line_set.update(map(int, line_list.split()))
    files = {}
    for path, (executed_lines, partial_lines, missed_lines) in lines_by_path.items():
        missed_lines |= _select_missed_lines(file_index.worktree_root / path, partial_lines)
        files[path] = FileExecution(
            tool="JaCoCo",
            executed_lines=frozenset((executed_lines | partial_lines) - missed_lines),
            missed_lines=frozenset(missed_lines),
        )
    return Coverage(files=files)


def _select_missed_lines(source_path: Path, partial_lines: set[int]) -> set[int]:
    """Return the `partial_lines` whose missed instructions may do more than yield a constant or a variable."""
    is_readable_java = bool(partial_lines) and source_path.suffix == ".java" and source_path.is_file()
    tree = parse_source(source_path.name, source_path.read_bytes()) if is_readable_java else None
    return partial_lines & find_conditional_code_lines(tree) if tree else partial_lines


def _select_source_path(source_paths: Sequence[str], class_path: str) -> str | None:
    """Return the only one of `source_paths` that is closest to `class_path`: modules may repeat a class name."""
    depths = [len(Path(os.path.commonpath([path, class_path])).parts) for path in source_paths]
    closest_paths = [path for path, depth in zip(source_paths, depths, strict=True) if depth == max(depths)]
    return closest_paths[0] if len(closest_paths) == 1 else None
