"""Reads JUnit XML, as Surefire, Gradle, pytest and most other runners write it."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from orchestrator.checks.suite.file_index import FileIndex
from orchestrator.checks.suite.results import CaseResult, Outcome

ReportVersions = dict[Path, tuple[int, int]]


def get_report_versions(report_paths: Iterable[Path]) -> ReportVersions:
    """Returns each report's inode and ctime, to detect later writes. Unlike an mtime, a ctime cannot be set."""
    file_stats = ((path, path.stat()) for path in report_paths if path.is_file())
    return {path: (file_stat.st_ino, file_stat.st_ctime_ns) for path, file_stat in file_stats}


def find_updated_reports(previous_versions: ReportVersions, report_paths: Iterable[Path]) -> list[Path]:
    return sorted(
        path
        for path, report_version in get_report_versions(report_paths).items()
        if previous_versions.get(path) != report_version
    )


def parse_report(report_file: Path, file_index: FileIndex, *, excluded_suite: str | None = None) -> list[CaseResult]:
    """Returns the cases in `report_file`. A truncated or non-XML file has none, so its tests count as missing."""
    try:
        document = ElementTree.parse(report_file).getroot()
    except ElementTree.ParseError, LookupError, ValueError:
        return []
    report_path = str(report_file).removeprefix(f"{file_index.worktree_root}/")
    return [
        _parse_case(case_element, suite_element, file_index, report_path)
        for suite_element, case_element in _find_case_elements(document, excluded_suite)
    ]


def _find_case_elements(
    document: ElementTree.Element, excluded_suite: str | None
) -> Iterator[tuple[ElementTree.Element, ElementTree.Element]]:
    for suite_element in document.iter():
        if suite_element.tag in ("testsuite", "testsuites") and suite_element.get("name", "") != excluded_suite:
            yield from ((suite_element, case_element) for case_element in suite_element.findall("testcase"))


def _parse_case(
    case_element: ElementTree.Element, suite_element: ElementTree.Element, file_index: FileIndex, report_path: str
) -> CaseResult:
    class_name = case_element.get("classname") or suite_element.get("name", "")
    declared_path = case_element.get("file") or suite_element.get("file")
    matching_paths = file_index.find_paths_by_suffix(declared_path) if declared_path else []
    source_path = matching_paths[0] if len(matching_paths) == 1 else None
    source_path = source_path or file_index.find_class_source(class_name, report_path=report_path)
    source_path = source_path or file_index.find_class_source(suite_element.get("name", ""), report_path=report_path)
    failure_element = next((child for child in case_element if child.tag in ("failure", "error")), None)
    outcome: Outcome = "skipped" if case_element.find("skipped") is not None else "passed"
    trace = "" if failure_element is None else failure_element.text or ""
    line_match = re.search(rf"{re.escape(Path(source_path).name)}:(\d+)", trace) if source_path and trace else None
    return CaseResult(
        # The file distinguishes classes that have the same name in different modules.
        id="::".join(
            filter(None, (source_path, class_name if class_name != source_path else "", case_element.get("name")))
        ),
        outcome=outcome if failure_element is None else "failed",
        message="" if failure_element is None else failure_element.get("message") or trace.strip().partition("\n")[0],
        trace=trace,
        seconds=_parse_duration_seconds(case_element.get("time", "")),
        file=source_path,
        line=int(line_match[1]) if line_match else None,
    )


def _parse_duration_seconds(time_attribute: str) -> float:
    try:
        return float(time_attribute.replace(",", ""))
    except ValueError:
        return 0
