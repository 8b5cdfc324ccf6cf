"""Finds the style checks that a Maven or Gradle build runs after its tests, and builds their commands."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import relpath
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from orchestrator.checks.formatting.detection import (
    find_gradle_root,
    find_maven_root,
    is_maven_preferred,
    list_parent_directories,
    read_config,
    read_gradle_scripts,
)
from orchestrator.checks.suite import jvm

_EFFECTIVE_POM_GOAL = "org.apache.maven.plugins:maven-help-plugin:3.6.0:effective-pom"
_PHASES_AFTER_TEST = frozenset(
    {"prepare-package", "package", "pre-integration-test", "integration-test", "post-integration-test", "verify"}
    | {"install"}
)
# The prefix and the checking goals of each plugin, by artifact id. A goal without a phase runs in `verify`, or in an
# earlier phase, where running it again does no harm.
_MAVEN_PLUGINS = {
    "maven-checkstyle-plugin": ("checkstyle", ("check",)),
    "spotless-maven-plugin": ("spotless", ("check",)),
    "spring-javaformat-maven-plugin": ("spring-javaformat", ("validate",)),
    "apache-rat-plugin": ("apache-rat", ("check",)),
    "license-maven-plugin": ("license", ("check", "check-file-header")),
    "formatter-maven-plugin": ("formatter", ("validate",)),
    "fmt-maven-plugin": ("fmt", ("check",)),
    "impsort-maven-plugin": ("impsort", ("check",)),
    "prettier-maven-plugin": ("prettier", ("check",)),
    "editorconfig-maven-plugin": ("editorconfig", ("check",)),
    "ktlint-maven-plugin": ("ktlint", ("check",)),
    "sortpom-maven-plugin": ("sortpom", ("verify",)),
}
# A parent POM from a registry may bind any plugin. Spring Boot's, the most common one, binds no style check.
_EXTERNAL_PARENT = re.compile(r"(?s)<parent>(?!.{0,300}?spring-boot-starter-parent)")
_GRADLE_PLUGIN = re.compile(r"(?i)checkstyle|spotless|javaformat|licen[cs]e|\brat\b|ktlint|kotlinter")
_GRADLE_TASK = re.compile(
    r"(?m)^((?::[\w.-]+)*:(?:checkstyle\w+|spotless\w+Check|checkFormat\w+|license(?!Format|Report)[A-Z]\w*"
    r"|checkLicense[A-Z]\w*|rat|ktlint\w+Check|lintKotlin\w+)) SKIPPED$"
)


class StyleCheck(NamedTuple):
    name: str  # as the reports show it
    argument: str  # the Maven goal or Gradle task
    failure_pattern: str  # a regex that matches the build's output if this check failed


@dataclass(frozen=True, slots=True)
class StyleBuild:
    """A Gradle build or one Maven module that may have style checks."""

    directory: str  # the working directory of `command`, relative to the repository root
    command: str  # without goals or tasks
    is_maven: bool

    def build_listing_command(self, output_path: Path) -> str:
        """Return the command that writes the input of `parse_listing` to `output_path`."""
        quoted_path = shlex.quote(str(output_path))
        if self.is_maven:
            return f"{self.command} -q {_EFFECTIVE_POM_GOAL} -Doutput={quoted_path}"
        return f"{self.command} check --dry-run >{quoted_path}"

    def parse_listing(self, listing: bytes) -> list[StyleCheck]:
        """Return the style checks in `listing`. Raise `SyntaxError` if it is a malformed POM."""
        if self.is_maven:
            return list(dict.fromkeys(_iter_maven_checks(ElementTree.fromstring(listing))))
        tasks = _GRADLE_TASK.findall(listing.decode(errors="replace"))
        return [StyleCheck(task.removeprefix(":"), task, f"Task {re.escape(task)} FAILED") for task in tasks]

    def build_check_command(self, checks: Sequence[StyleCheck]) -> str:
        return f"{self.command} {shlex.join(check.argument for check in checks)}"


def find_style_builds(root: Path, paths: Sequence[str], test_command: str | None) -> list[StyleBuild]:
    """Return the builds that contain `paths` and whose files suggest a style check. No process is started."""
    paths_by_directory = {path.rpartition("/")[0]: path for path in paths}
    builds = (build for path in paths_by_directory.values() for build in _iter_builds(root, path, test_command))
    return list(dict.fromkeys(builds))


def _iter_builds(root: Path, path: str, test_command: str | None) -> Iterator[StyleBuild]:
    directories = list_parent_directories(root, path)
    if not is_maven_preferred(directories, test_command) and (gradle_root := find_gradle_root(directories)):
        if _GRADLE_PLUGIN.search(read_gradle_scripts(directories, gradle_root)):
            command = f"{jvm.find_gradle_launcher(gradle_root)} --no-daemon --console=plain --continue"
            yield StyleBuild(relpath(gradle_root, root), command, is_maven=False)
    elif maven_root := find_maven_root(directories):
        poms = {
            directory: pom
            for directory in directories[: directories.index(maven_root) + 1]
            if (pom := read_config(directory, ["pom.xml"]))
        }
        names_plugin = any(artifact_id in pom for pom in poms.values() for artifact_id in _MAVEN_PLUGINS)
        # A parent module's check may cover the files of all modules, as licence checks often do.
        for directory in poms if names_plugin or _EXTERNAL_PARENT.search(poms.get(maven_root, "")) else ():
            module_option = "-N" if directory == maven_root else f"-pl {shlex.quote(relpath(directory, maven_root))}"
            command = f"{jvm.find_maven_launcher(maven_root)} -B -ntp {module_option}"
            yield StyleBuild(relpath(maven_root, root), command, is_maven=True)


def _iter_maven_checks(project: ElementTree.Element) -> Iterator[StyleCheck]:
    default_goals = project.findtext("{*}build/{*}defaultGoal", "").split()
    for plugin in project.iterfind("{*}build/{*}plugins/{*}plugin"):
        artifact_id = plugin.findtext("{*}artifactId", "")
        prefix, check_goals = _MAVEN_PLUGINS.get(artifact_id, ("", ()))
        coordinates = f"{plugin.findtext('{*}groupId', 'org.apache.maven.plugins')}:{artifact_id}"
        # A project whose CI runs plain `mvn` lists its checks in `defaultGoal`.
        executions = [(goal, "default-cli") for goal in check_goals if f"{prefix}:{goal}" in default_goals]
        executions += [
            (goal.text, execution.findtext("{*}id", "default"))
            for execution in plugin.iterfind("{*}executions/{*}execution")
            if execution.findtext("{*}phase", "verify") in _PHASES_AFTER_TEST
            for goal in execution.iterfind("{*}goals/{*}goal")
            if goal.text and goal.text in check_goals
        ]
        for goal_name, execution_id in executions:
            yield StyleCheck(
                f"{prefix}:{goal_name}",
                f"{coordinates}:{goal_name}@{execution_id}",
                rf"Failed to execute goal {re.escape(coordinates)}:\S+:{goal_name} \({re.escape(execution_id)}\)",
            )
