"""Runs SonarQube's scanner once, through the proxy, on all files or on some."""

import re
import tempfile
from collections.abc import Mapping
from dataclasses import replace

from orchestrator.checks.scanners.command import ScanFailedError, get_subdirectory_prefix
from orchestrator.checks.scanners.launch import (
    COMMON_PROPERTIES,
    create_scan_error_finding,
    find_unparsed_paths,
    format_properties,
    prepare_scanner_cache,
)
from orchestrator.checks.scanners.local.proxy import ProxySession, ScannerProxy
from orchestrator.checks.scanners.local.report import Analysis, read_report
from orchestrator.errors import ServiceUnavailableError, SonarError
from orchestrator.git.worktree import Worktree
from orchestrator.process import ProcessResult
from orchestrator.sandbox import Sandbox

_LOCAL_PROPERTIES = {
    "sonar.cpd.exclusions": "**/*",  # the server computes duplications, so the scanner's input for them is unused
    "sonar.sca.enabled": "false",  # dependency analysis uploads the project's manifests
}
# These plugins produce no input for the analysis, and `spotless:apply` would change the scanned files.
_MAVEN_PROPERTIES = {
    f"{plugin}.skip": "true" for plugin in ("checkstyle", "enforcer", "rat", "spotless", "animal.sniffer", "jacoco")
}
_TEST_JAR_DEPENDENCY = re.compile(rb"<type>\s*test-jar|<classifier>\s*tests")
_MAX_INCLUSIONS_LENGTH = 100_000  # Linux limits one argument to 128 KiB
_PATTERN_METACHARACTER = re.compile(r"[^\w./-]", re.ASCII)
_NO_FILE_PATTERN = "no-file-has-this-name"  # an empty list of inclusions would select every file
# A short run ends before the optimizing compiler pays off. Without that compiler stack frames are larger, and javac
# overflows the default stack on a long call chain. Only JDK_JAVA_OPTIONS can set the main thread's stack size.
_SHORT_RUN_JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -Xss16m"


class Analyzer:
    def __init__(
        self, command: list[str], project_key: str, proxy: ScannerProxy, sandbox: Sandbox, timeout_seconds: float
    ) -> None:
        self._command = command
        self._project_key = project_key
        self._proxy = proxy
        self._sandbox = sandbox
        self._timeout_seconds = timeout_seconds

    def analyze_project(self, worktree: Worktree) -> Analysis:
        return self._run_scanner(worktree, {}, {})

    def analyze_files(self, worktree: Worktree, is_test_by_path: Mapping[str, bool], *, has_tests: bool) -> Analysis:
        """Analyze at least the files in `is_test_by_path`. `has_tests` is whether the project declares test files.

        The scanner excludes the test inclusions from the main files, so each file must be in the correct list.
        """
        prefix = get_subdirectory_prefix(worktree)
        patterns: dict[bool, list[str]] = {False: [], True: []}
        for path, is_test in sorted(is_test_by_path.items()):
            patterns[is_test].append(_PATTERN_METACHARACTER.sub("?", path.removeprefix(prefix)))
        properties = {"sonar.inclusions": ",".join(patterns[False]) or _NO_FILE_PATTERN}
        # Some analyzers detect test files by name unless a test property is set.
        if has_tests:
            properties["sonar.test.inclusions"] = ",".join(patterns[True]) or _NO_FILE_PATTERN
        if max(map(len, properties.values())) > _MAX_INCLUSIONS_LENGTH:
            return self.analyze_project(worktree)
        if _is_maven_project(worktree) and not (patterns[True] or _has_test_jar_dependency(worktree)):
            properties["maven.test.skip"] = "true"
        jvm_options = f"{_SHORT_RUN_JVM_OPTIONS} {self._sandbox.get_inherited_variable('JDK_JAVA_OPTIONS')}".strip()
        return self._run_scanner(worktree, properties, {"JDK_JAVA_OPTIONS": jvm_options})

    def _run_scanner(self, worktree: Worktree, properties: Mapping[str, str], env: Mapping[str, str]) -> Analysis:
        cache_directory = self._sandbox.clone_directory / "scanner-caches"
        build_properties = _MAVEN_PROPERTIES if _is_maven_project(worktree) else {}
        with tempfile.TemporaryFile() as upload_file:
            with self._proxy.open_session(upload_file) as session:
                server_properties = {"sonar.host.url": session.url, "sonar.projectKey": self._project_key}
                server_env = {"SONAR_HOST_URL": session.url, "SONAR_TOKEN": session.secret}
                result = self._sandbox.run_command(
                    [
                        *self._command,
                        *format_properties({**COMMON_PROPERTIES, **_LOCAL_PROPERTIES, **build_properties}),
                        *format_properties({**properties, **server_properties}),
                    ],
                    worktree=worktree.root,
                    cwd=worktree.directory,
                    env={**env, **server_env, **prepare_scanner_cache(cache_directory)},
                    is_agent=False,
                    installs_packages=True,
                    writable_directory=cache_directory,
                    timeout=self._timeout_seconds,
                )
            if result.exit_code or result.timed_out or not session.has_upload or session.server_errors:
                raise _create_scan_error(session, result)
            analysis = read_report(upload_file, get_subdirectory_prefix(worktree))
        # With SCM support disabled, the scanner also reads ignored files, such as build output.
        analysis = {path: analysis[path] for path in worktree.list_tracked_paths() if path in analysis}
        return _mark_unparsed_files(analysis, result, worktree)


def _is_maven_project(worktree: Worktree) -> bool:
    return (worktree.directory / "pom.xml").is_file()


def _has_test_jar_dependency(worktree: Worktree) -> bool:
    """Return whether a module depends on another's test classes, which its main code may then need."""
    pom_paths = (worktree.root / path for path in worktree.list_tracked_paths() if path.endswith("pom.xml"))
    return any(path.is_file() and _TEST_JAR_DEPENDENCY.search(path.read_bytes()) for path in pom_paths)


def _mark_unparsed_files(analysis: Analysis, result: ProcessResult, worktree: Worktree) -> Analysis:
    prefix = get_subdirectory_prefix(worktree)
    unparsed_paths = {prefix + path for path in find_unparsed_paths(result, worktree.directory)}
    return analysis | {
        path: replace(analysis[path], is_parsed=False, findings=(create_scan_error_finding(path),))
        for path in unparsed_paths & analysis.keys()
    }


def _create_scan_error(session: ProxySession, result: ProcessResult) -> SonarError:
    for server_error in session.server_errors:
        if isinstance(server_error, ServiceUnavailableError):
            return server_error
    if session.server_errors:
        return ScanFailedError(
            f"{session.server_errors[0]} If the status is 403, the token's user needs the Execute Analysis permission "
            "on the project to read its rules. Nothing is uploaded with it."
        )
    message = "SonarQube's scanner produced no report."
    if session.refused_requests:
        message += f" The proxy did not forward {', '.join(dict.fromkeys(session.refused_requests))[:300]}."
    return ScanFailedError.from_result(message, result)
