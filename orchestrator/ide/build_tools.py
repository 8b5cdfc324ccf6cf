"""The Maven and Gradle commands that compile, test and run a project."""

import shlex
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.checks.suite import jvm
from orchestrator.checks.suite.file_index import FileIndex
from orchestrator.errors import SonarError
from orchestrator.ide.configurations import RunConfiguration
from orchestrator.ide.patterns import JUnitPattern
from orchestrator.ide.results import UnsupportedRequestError

_BUILD_AND_RUN_SCRIPT = """
export SONAR_CLASSPATH_FILE="$(mktemp)" module_classes=
{build_command}
build_exit_code=$? classpath="${{module_classes:+$module_classes:}}$(cat "$SONAR_CLASSPATH_FILE")"
rm "$SONAR_CLASSPATH_FILE"
[ $build_exit_code = 0 ] || exit $build_exit_code
cd {directory} && exec "${{JAVA_HOME:+$JAVA_HOME/bin/}}java" -cp "${{classpath%:}}" {java_arguments}
"""


@dataclass(frozen=True, slots=True)
class ShellCommand:
    script: str
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class BuildTool(ABC):
    project_directory: Path
    launcher: str

    def format_command_line(self, *arguments: str) -> str:
        return f"{self.launcher} {shlex.join(arguments)}"

    @abstractmethod
    def get_compile_command(self, incremental: bool) -> ShellCommand: ...

    @abstractmethod
    def get_test_command(self, pattern: JUnitPattern) -> ShellCommand: ...

    @abstractmethod
    def format_goals_command(self, configuration: RunConfiguration) -> str: ...

    @abstractmethod
    def format_classpath_command(self, source_path: Path) -> str:
        """Return a command that builds the module of `source_path` and writes its class path to $SONAR_CLASSPATH_FILE.

        If that class path lacks the module's own classes, the command sets $module_classes to their directory.
        """

    def get_run_command(self, configuration: RunConfiguration) -> ShellCommand:
        if configuration.goals:
            return ShellCommand(self.format_goals_command(configuration), configuration.env)
        if not configuration.main_class:
            raise UnsupportedRequestError(
                f"A configuration of type {configuration.kind} needs the IDE. For tests, use intellij_test."
            )
        file_index = FileIndex(self.project_directory)
        source_path = file_index.find_class_source(configuration.main_class) or file_index.find_class_source(
            configuration.main_class.removesuffix("Kt")
        )
        if not source_path:
            raise SonarError(f"The project has no class {configuration.main_class}. Correct the run configuration.")
        java_arguments = shlex.join([*configuration.vm_options, configuration.main_class, *configuration.arguments])
        script = _BUILD_AND_RUN_SCRIPT.format(
            build_command=self.format_classpath_command(self.project_directory / source_path),
            directory=shlex.quote(configuration.working_directory or str(self.project_directory)),
            java_arguments=java_arguments,
        )
        return ShellCommand(script, configuration.env)


class Maven(BuildTool):
    def get_compile_command(self, incremental: bool) -> ShellCommand:
        goals = ["test-compile"] if incremental else ["clean", "test-compile"]
        return ShellCommand(self.format_command_line("-Dmaven.compiler.showWarnings=true", *goals))

    def get_test_command(self, pattern: JUnitPattern) -> ShellCommand:
        # The pattern may match no test in some modules, and a failure in one module must not skip the later modules.
        options = [
            "-Dsurefire.failIfNoSpecifiedTests=false",
            "-DfailIfNoTests=false",
            "-Dmaven.test.failure.ignore=true",
        ]
        return ShellCommand(
            self.format_command_line(
                "test", f"-Dtest={pattern.to_surefire_filter()}", "-DtrimStackTrace=false", *options
            )
        )

    def format_goals_command(self, configuration: RunConfiguration) -> str:
        return self.format_command_line("--file", configuration.working_directory or ".", *configuration.goals)

    def format_classpath_command(self, source_path: Path) -> str:
        module_directory = next(directory for directory in source_path.parents if (directory / "pom.xml").is_file())
        module_options = (
            []
            if module_directory == self.project_directory
            else ["--projects", str(module_directory.relative_to(self.project_directory)), "--also-make"]
        )
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
        build_command = self.format_command_line("--quiet", *module_options, "compile", goal, "-DincludeScope=runtime")
        # Each module of the reactor overwrites the output file. This module is the last, so its class path remains.
        module_classes = shlex.quote(str(module_directory / "target/classes"))
        return f'module_classes={module_classes}; {build_command} -Dmdep.outputFile="$SONAR_CLASSPATH_FILE"'


class Gradle(BuildTool):
    def get_compile_command(self, incremental: bool) -> ShellCommand:
        return ShellCommand(self.format_command_line("testClasses", *([] if incremental else ["--rerun-tasks"])))

    def get_test_command(self, pattern: JUnitPattern) -> ShellCommand:
        init_script = Path(jvm.__file__).with_name("hooks") / "tests.gradle"
        command_line = self.format_command_line("test", "--continue", "--init-script", str(init_script))
        return ShellCommand(command_line, {"SONAR_TEST_CLASSES": pattern.to_gradle_filter()})

    def format_goals_command(self, configuration: RunConfiguration) -> str:
        return self.format_command_line("--project-dir", configuration.working_directory or ".", *configuration.goals)

    def format_classpath_command(self, source_path: Path) -> str:
        init_script = Path(__file__).with_name("classpath.gradle")
        build_command = self.format_command_line("--quiet", "--init-script", str(init_script), "sonarClasspath")
        return f"SONAR_MAIN_SOURCE={shlex.quote(str(source_path))} {build_command}"


def find_build_tool(project_directory: Path) -> BuildTool:
    if launcher := jvm.find_gradle_launcher(project_directory):
        # A daemon would keep running after the build's process is killed.
        return Gradle(project_directory, f"{launcher} --no-daemon --console=plain")
    if launcher := jvm.find_maven_launcher(project_directory):
        return Maven(project_directory, f"{launcher} --batch-mode --no-transfer-progress")
    raise UnsupportedRequestError(
        f"{project_directory} has no pom.xml or Gradle build. Pass the project's directory as projectPath."
    )
