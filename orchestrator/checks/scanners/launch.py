"""Builds the command that starts SonarQube's scanner through Maven, Gradle or its CLI, without running tests."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from orchestrator.checks.suite import jvm
from orchestrator.errors import UsageError
from orchestrator.process import ProcessResult
from orchestrator.sandbox.known_paths import BUILD_SETTINGS
from orchestrator.sarif import SCAN_ERROR, Finding

SONAR_SCANNER = "sonar-scanner"
COMMON_PROPERTIES = {
    "sonar.scm.disabled": "true",  # the scanner's git library fails in a linked worktree
    # A branch or pull request analysis would report only new issues.
    "sonar.ci.autoconfig.disabled": "true",
    "sonar.branch.name": "",
    "sonar.qualitygate.wait": "false",
}

_MAVEN_PLUGIN = "org.sonarsource.scanner.maven:sonar-maven-plugin"
_MAVEN_PLUGIN_VERSION = "5.1.0.4751"  # this version supports SonarQube Server 9.9 and later
_CLOUD_MAVEN_PLUGIN_VERSION = "5.9.0.7382"  # the first version that supports SonarQube Cloud's AU region
_GRADLE_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
# With one of these properties, a scan could bypass the proxy or the scratch project, or report only new issues.
_RESERVED_PROPERTY = re.compile(
    r"sonar\.(?:host\.url|token|login|password|projectKey|branch\.name|pullrequest\.\w+|scanner\.\w+Url)(?==)"
)
# After a parse error the scanner exits with 0 and reports the file without issues. The message varies by analyzer.
_PARSE_ERROR = re.compile(r"(?:Unable|Failed) to parse (?:source )?file\s*:?\s*(.+)")


def build_scanner_command(directory: Path, scanner_args: Sequence[str] = (), *, is_cloud: bool = False) -> list[str]:
    """Return the scanner command for `directory`. Appended `-Dname=value` arguments override project properties."""
    if reserved_match := _RESERVED_PROPERTY.search(" ".join(scanner_args)):
        raise UsageError(f"SCANNER_ARGS sets {reserved_match[0]}, which a re-scan must control. Remove it.")
    if launcher := jvm.find_maven_launcher(directory):
        is_pinned = b"sonar-maven-plugin" in (directory / "pom.xml").read_bytes()
        plugin_version = _CLOUD_MAVEN_PLUGIN_VERSION if is_cloud else _MAVEN_PLUGIN_VERSION
        plugin = _MAVEN_PLUGIN if is_pinned else f"{_MAVEN_PLUGIN}:{plugin_version}"
        command = [*shlex.split(launcher), "--batch-mode", "test-compile", f"{plugin}:sonar"]
    elif (launcher := jvm.find_gradle_launcher(directory)) and _is_scanned_by_gradle(directory):
        # A Gradle daemon would keep the token in its environment for later builds.
        command = [*shlex.split(launcher), "--no-daemon", "testClasses", "sonar", "-x", "test"]
    else:
        command = [SONAR_SCANNER]
    if not (command[0].startswith("./") or shutil.which(command[0])):
        raise UsageError(f"A re-scan needs {command[0]} on PATH. Install it.")
    return [*command, *scanner_args]


def format_properties(properties: Mapping[str, object]) -> list[str]:
    return [f"-D{name}={value}" for name, value in properties.items()]


def find_unparsed_paths(result: ProcessResult, directory: Path) -> set[str]:
    """Return the files, relative to `directory`, for which the scanner's output in `result` has a parse error."""
    scanner_log = (result.stdout + result.stderr).decode(errors="replace")
    file_names = (match[1].strip() for match in _PARSE_ERROR.finditer(scanner_log))
    paths = (re.sub(r"^['\[](.*?)['\]]( .*|\.)?$", r"\1", file_name) for file_name in file_names)
    return {path.removeprefix("file://").removeprefix(f"{directory}/") for path in paths}


def create_scan_error_finding(path: str) -> Finding:
    return Finding(SCAN_ERROR, path, None, "The scanner skipped this file or could not parse it.")


def prepare_scanner_cache(directory: Path) -> dict[str, str]:
    """Create the cache for the scanner's analyzers in `directory`, and return the variable that selects it."""
    return _prepare_private_home("SONAR_USER_HOME", directory / ".sonar", ["ssl"])


def prepare_private_caches(directory: Path) -> dict[str, str]:
    """Create the scanner's and the build's caches in `directory`, and return the variables that select them.

    Tests can write to the user's caches, and could inject code there that then runs with the token.
    """
    return {
        "MAVEN_USER_HOME": str(directory / "maven"),
        **prepare_scanner_cache(directory),
        **_prepare_private_home("GRADLE_USER_HOME", directory / ".gradle", BUILD_SETTINGS),
    }


def _prepare_private_home(variable_name: str, private_home: Path, settings_files: Iterable[str]) -> dict[str, str]:
    user_home = Path(os.environ.get(variable_name) or Path.home() / private_home.name)
    private_home.mkdir(parents=True, exist_ok=True)
    for file_name in settings_files:
        (private_home / file_name).unlink(missing_ok=True)
        if (user_home / file_name).exists():
            (private_home / file_name).symlink_to((user_home / file_name).resolve())
    return {variable_name: str(private_home)}


def _is_scanned_by_gradle(directory: Path) -> bool:
    scripts = [(directory / file_name).read_bytes() for file_name in _GRADLE_FILES if (directory / file_name).is_file()]
    has_own_settings = (directory / "sonar-project.properties").is_file()
    return any(b"sonar" in script or not has_own_settings for script in scripts)
