"""A pytest plugin that runs and reports every test. The exit code is non-zero only for unreported errors."""

from __future__ import annotations

import os
from typing import Any

import pytest

from sonar_coverage import end_segment  # type: ignore[import-not-found]
from sonar_report import Report, get_selected_files, register_outermost_runner  # type: ignore[import-not-found]


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    if getattr(config.option, "xmlpath", None) == f"{os.environ.get('SONAR_TEST_REPORTS')}/pytest.xml":
        config.option.xmlpath = None
    is_outermost = register_outermost_runner()
    if is_outermost or hasattr(config, "workerinput"):  # An xdist worker runs the tests of the outermost runner.
        config.pluginmanager.register(_CoverageSegmenter())
    if not is_outermost:
        return
    config.option.maxfail = 0
    config.option.continue_on_collection_errors = True
    root_directory = str(getattr(config, "rootpath", None) or config.rootdir)
    selected_files = get_selected_files()
    if selected_files is not None:
        _select_files(config, root_directory, selected_files)
    config.pluginmanager.register(_Reporter(root_directory, is_full_run=selected_files is None))


def _select_files(config: Any, root_directory: str, selected_files: list[str]) -> None:
    # A command may start pytest in several directories, each with its own configuration.
    directories = (root_directory + os.sep, os.getcwd() + os.sep)
    config.args = [path for path in selected_files if path.startswith(directories)]
    config.option.pyargs = False
    config.option.dist = "no"  # xdist's workers would collect from the command line again
    coverage_plugin = config.pluginmanager.getplugin("_cov")
    if coverage_plugin:
        coverage_plugin.options.cov_fail_under = 0


class _CoverageSegmenter:
    """Ends a coverage segment after each test, and around the import of each test file."""

    def __init__(self) -> None:
        self._has_passed = True

    def pytest_collectstart(self) -> None:
        end_segment(has_passed=True)

    def pytest_collectreport(self, report: Any) -> None:
        end_segment(has_passed=report.passed)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._has_passed &= report.passed
        if report.when == "teardown":
            end_segment(has_passed=self._has_passed)
            self._has_passed = True


class _Reporter:
    def __init__(self, root_directory: str, *, is_full_run: bool) -> None:
        self._root_directory = root_directory
        self._is_full_run = is_full_run
        self._report = Report("pytest")
        self._phases: dict[str, list[Any]] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> bool | None:
        if self._is_full_run or session.config.args:
            return None
        session.items = []
        return True

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._report_result([report])

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._phases.setdefault(report.nodeid, []).append(report)
        if report.when == "teardown":
            self._report_result(self._phases.pop(report.nodeid))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        for phases in self._phases.values():  # The test crashed its xdist worker or aborted the session.
            if any(phase.failed for phase in phases):
                self._report_result(phases)
        is_failure_reported = session.exitstatus == 1 and self._report.has_failure
        if is_failure_reported or (session.exitstatus == 5 and not self._is_full_run):
            session.exitstatus = 0

    def _report_result(self, phases: list[Any]) -> None:
        failure = next((phase for phase in phases if phase.failed), None)
        # A subtest's report has a `context`. Skipping a subtest does not skip the enclosing test.
        test_phases = [phase for phase in phases if not hasattr(phase, "context")]
        has_passed = any(phase.passed and phase.when == "call" for phase in test_phases)
        path, _, test_name = phases[0].nodeid.partition("::")
        trace = failure.longreprtext if failure else ""
        crash = getattr(failure and failure.longrepr, "reprcrash", None)
        line = (getattr(phases[0], "location", None) or (None, None))[1]
        self._report.add_result(
            os.path.normpath(os.path.join(self._root_directory, path)),
            test_name,
            "failed" if failure else "passed" if has_passed else "skipped",
            message=crash.message if crash else trace.strip().rpartition("\n")[2],
            trace=trace,
            seconds=sum(getattr(phase, "duration", 0) for phase in test_phases),
            line=line + 1 if isinstance(line, int) else None,
        )
