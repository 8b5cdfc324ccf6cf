"""Detects Maven and Gradle builds, adds the test options to their commands, and finds their reports."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from orchestrator.checks.suite import shell
from orchestrator.checks.suite.file_index import FileIndex
from orchestrator.checks.suite.requirements import read_text

MAVEN = "mvnw?"
GRADLE = "gradlew?"

_GRADLE_FILES = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")
_REPORT = re.compile(r"(?:^|/)(?:surefire-reports|failsafe-reports|test-results)/(?:.*/)?TEST-[^/]*\.xml$")
_MODULE = re.compile(r"<(?:module|subproject)>\s*([^<]*?)\s*</")
_PACKAGE = re.compile(rb"^(?:\xef\xbb\xbf)?\s*package\s+([\w.]+)", re.MULTILINE)


def find_gradle_launcher(directory: Path) -> str | None:
    """Returns the shell command that starts Gradle, or None if `directory` has no Gradle build."""
    if not any((directory / file_name).is_file() for file_name in _GRADLE_FILES):
        return None
    # Many repositories ignore *.jar, which leaves a wrapper that cannot start.
    is_wrapper_usable = (directory / "gradle/wrapper/gradle-wrapper.jar").is_file() or not shutil.which("gradle")
    return (is_wrapper_usable and _get_wrapper_command(directory / "gradlew")) or "gradle"


def find_maven_launcher(directory: Path) -> str | None:
    """Returns the shell command that starts Maven, or None if `directory` has no Maven build."""
    if not (directory / "pom.xml").is_file():
        return None
    is_wrapper_usable = (directory / ".mvn/wrapper").is_dir() or not shutil.which("mvn")
    return (is_wrapper_usable and _get_wrapper_command(directory / "mvnw")) or "mvn"


def detect_command(directory: Path) -> str | None:
    launcher = find_gradle_launcher(directory) or find_maven_launcher(directory)
    return launcher and f"{launcher} test"


def is_build_module(directory: Path, search_root: Path) -> bool:
    """Whether the build of a parent directory, up to `search_root`, includes the build in `directory`."""
    parents = [parent for parent in directory.parents if parent.is_relative_to(search_root)]
    if any((directory / name).is_file() for name in _GRADLE_FILES):
        has_settings = [any(parent.glob("settings.gradle*")) for parent in (directory, *parents)]
        return not has_settings[0] and any(has_settings)
    modules = ((parent, _MODULE.findall(read_text(parent / "pom.xml"))) for parent in parents)
    return any(
        directory == parent / name.removesuffix("pom.xml") for parent, module_names in modules for name in module_names
    )


def is_jvm_command(command: str) -> bool:
    return shell.invokes_executable(command, f"{MAVEN}|{GRADLE}")


def instrument_command(command: str, hook_directory: Path, test_files: Sequence[Path]) -> tuple[str, dict[str, str]]:
    """Returns `command` and variables that run `test_files`, or all tests, in every module even after a failure."""
    class_names = [read_class_name(path) for path in test_files if path.suffix in (".java", ".kt", ".groovy", ".scala")]
    maven_options = ["--batch-mode", "-Dmaven.test.failure.ignore=true"]
    if class_names:
        test_filter = ",".join(f"{class_name},{class_name}$*" for class_name in class_names)
        maven_options += [f"-Dtest={test_filter}", "-Dsurefire.failIfNoSpecifiedTests=false", "-DfailIfNoTests=false"]
    # A daemon that is already running would run the tests outside the sandbox.
    gradle_options = [
        "--no-daemon",
        "--continue",
        "--console=plain",
        "--init-script",
        str(hook_directory / "tests.gradle"),
    ]
    command = shell.insert_options(command, MAVEN, shlex.join(maven_options))
    return shell.insert_options(command, GRADLE, shlex.join(gradle_options)), {
        "SONAR_TEST_CLASSES": ",".join(class_names)
    }


def find_reports(file_index: FileIndex) -> list[Path]:
    """Returns all Maven and Gradle reports, including stale ones. See `junit.find_updated_reports`."""
    return [file_index.worktree_root / path for path in file_index.paths if _REPORT.search(path)]


def read_class_name(source_path: Path) -> str:
    package_match = _PACKAGE.search(source_path.read_bytes())
    return f"{package_match[1].decode()}.{source_path.stem}" if package_match else source_path.stem


def _get_wrapper_command(script_path: Path) -> str | None:
    if not script_path.is_file():
        return None
    return f"./{script_path.name}" if os.access(script_path, os.X_OK) else f"sh ./{script_path.name}"
