"""The fixtures follow the SARIF that ruff, ESLint, PMD and Semgrep produce."""

import json
import weakref
from pathlib import Path
from unicodedata import normalize
from urllib.parse import quote

import pytest

from orchestrator.sarif import SCAN_ERROR, InvalidSarifError, compact_result, read_sarif
from orchestrator.sarif.paths import RepositoryLayout

FILES = {"src/cart.py", "cart.py", "src/한 글%20#.py", "app/src/main.py"}


def build_locations(uri, line=3, **artifact):
    physical_location = {"artifactLocation": {"uri": uri, **artifact}, "region": {"startLine": line}}
    return {"locations": [{"physicalLocation": physical_location}]}


def build_result(uri="src/cart.py", **fields):
    return {"ruleId": "F401", "message": {"text": "Unused."}, **build_locations(uri), **fields}


def read_run(*results, tool="ruff", rules=(), subdirectory="", **run_fields):
    sarif_log = {
        "runs": [{"tool": {"driver": {"name": tool, "rules": list(rules)}}, "results": list(results), **run_fields}]
    }
    return read_sarif(sarif_log, RepositoryLayout(Path("/home/me/shop"), subdirectory, lambda: FILES))[0]


def list_paths(run):
    return [finding.path for finding in run.findings]


@pytest.mark.parametrize(
    "uri",
    [
        "src/cart.py",
        "./src/cart.py",
        "src\\cart.py",
        "/home/me/shop/src/cart.py",
        "file:/home/me/shop/src/cart.py",
        "file:///home/me/shop/src/cart.py",
        "file://localhost/home/me/shop/src/cart.py",
        "file:///home/runner/work/shop/shop/src/cart.py",
        "file:///C:/Users/%EA%B9%80/shop/src/cart.py",
        "file:///c%3A/shop/src/cart.py",
        "file://server/share/shop/src/cart.py",
        "C:\\My Code\\shop\\src\\cart.py",
    ],
)
def test_every_uri_form_resolves_to_a_root_relative_path(uri):
    assert list_paths(read_run(build_result(uri))) == ["src/cart.py"]


def test_percent_encoding_is_decoded_once_except_for_semgrep():
    assert list_paths(read_run(build_result("src/%ED%95%9C%20%EA%B8%80%2520%23.py"))) == ["src/한 글%20#.py"]
    assert list_paths(read_run(build_result("src/한 글%20#.py"), tool="Semgrep OSS")) == ["src/한 글%20#.py"]


def test_base_ids_are_resolved_and_a_cycle_terminates():
    uri_bases = {
        "ROOT": {"uri": "file:///ci/shop/"},
        "SRC": {"uri": "src/", "uriBaseId": "ROOT"},
        "LOOP": {"uriBaseId": "LOOP"},
    }
    results = [
        build_result(**build_locations("cart.py", uriBaseId=base_id)) for base_id in ("SRC", "%SRCROOT%", "LOOP")
    ]
    assert list_paths(read_run(*results, originalUriBaseIds=uri_bases)) == ["src/cart.py", "cart.py", "cart.py"]


def test_one_checkout_root_is_inferred_for_paths_from_another_machine():
    uris = ["/ci/shop/src/cart.py", "/ci/shop/app/src/main.py", "/ci/shop/gone.py", "/usr/lib/cart.py"]
    assert list_paths(read_run(*map(build_result, uris))) == [
        "src/cart.py",
        "app/src/main.py",
        "gone.py",
        "/usr/lib/cart.py",
    ]


def test_relative_path_resolves_against_the_scan_directory_then_the_root():
    uris = ["src/main.py", "app/src/main.py", "new.py", "../../etc/passwd"]
    paths = list_paths(read_run(*map(build_result, uris), subdirectory="app"))
    assert paths == ["app/src/main.py", "app/src/main.py", "app/new.py", "../etc/passwd"]


def test_rule_artifact_and_message_references_are_resolved():
    physical_location = {"physicalLocation": {"artifactLocation": {"index": 0}}}
    run = read_run(
        {"ruleIndex": 1, "message": {"id": "default", "arguments": ["x"]}, "locations": [physical_location]},
        rules=[{"id": "A"}, {"id": "B", "messageStrings": {"default": {"text": "Remove {0}."}}}],
        artifacts=[{"location": {"uri": "cart.py"}}],
    )
    [finding] = run.findings
    assert (finding.rule, finding.path, finding.line, finding.message) == ("B", "cart.py", None, "Remove x.")
    assert [rule.key for rule in run.rules] == ["B"]


def test_suppressed_results_are_marked_and_passed_checks_are_omitted():
    run = read_run(
        build_result(suppressions=[]),
        build_result(suppressions=[{"kind": "inSource"}]),
        build_result(suppressions=[{"kind": "external", "status": "rejected"}]),
        build_result(kind="pass"),
        build_result(baselineState="absent"),
    )
    assert [finding.suppressed for finding in run.findings] == [False, True, False]


def test_finding_type_defaults_to_code_smell():
    rules = [
        {"id": "no-eval", "defaultConfiguration": {"level": "error"}, "properties": {"tags": ["security"]}},
        {"id": "Naming", "properties": {"priority": 4, "tags": ["Code Style"]}},
    ]
    run = read_run(
        build_result(level="error"), build_result(ruleId="no-eval"), build_result(ruleId="Naming"), rules=rules
    )
    severities_and_types = [(finding.severity, finding.type) for finding in run.findings]
    assert severities_and_types == [("MAJOR", "CODE_SMELL"), ("CRITICAL", "VULNERABILITY"), ("MINOR", "CODE_SMELL")]


def build_invocations(property_name, message_text, *, succeeded=False, **notification_fields):
    return {
        "invocations": [
            {
                "executionSuccessful": succeeded,
                property_name: [{"message": {"text": message_text}, **notification_fields}],
            }
        ]
    }


@pytest.mark.parametrize(
    "run_fields",
    [
        build_invocations(
            "toolConfigurationNotifications", "Parsing error", level="error", **build_locations("src/cart.py")
        )
        | {"tool": "ESLint"},
        build_invocations("toolExecutionNotifications", "ParseException", **build_locations("src/cart.py"))
        | {"tool": "PMD"},
        build_invocations("toolExecutionNotifications", "Syntax error at line src/cart.py:2:\n `(`", succeeded=True),
        build_invocations("toolExecutionNotifications", "Timeout when running a.b on src/cart.py:\n ", succeeded=True),
        {"results": [build_result(ruleId="invalid-syntax")]},
        {"results": [build_result(ruleId=None)]},
    ],
    ids=["ESLint", "PMD", "Semgrep", "Semgrep's timeout", "ruff", "older ruff"],
)
def test_unparsable_file_is_a_scan_error(run_fields):
    parsed_run = read_run(**run_fields)
    assert [(finding.rule, finding.path) for finding in parsed_run.findings] == [(SCAN_ERROR, "src/cart.py")]
    assert parsed_run.succeeded


def test_unused_eslint_directive_is_not_a_scan_error():
    notice = "Unused eslint-disable directive (no problems were reported from 'no-var')."
    run = read_run(
        **build_invocations("toolConfigurationNotifications", notice, level="error", **build_locations("cart.py")),
        tool="ESLint",
    )
    assert (run.findings, run.succeeded, run.has_findings) == ([], True, True)


@pytest.mark.parametrize(("tool", "level"), [("lint", "note"), ("lint", "error"), ("PMD", "note"), ("ESLint", "none")])
def test_failed_execution_stays_failed_despite_a_notification_with_a_location(tool, level):
    run_fields = build_invocations("toolExecutionNotifications", "Scanning", level=level, **build_locations("cart.py"))
    assert not read_run(**run_fields, tool=tool).succeeded


@pytest.mark.parametrize(
    ("automation_id", "expected_category"),
    [
        ("detekt/app/", "detekt/app"),
        ("detekt/module2", "detekt/module2"),
        ("detekt/app/17", "detekt/app"),
        ("Snyk/Code/2026-09-04T10:00:00Z", "Snyk/Code"),
        ("0d0a1fd8-ece8-4e2a-6be4-f59edf917227", ""),
    ],
)
def test_the_category_omits_the_id_of_one_execution(automation_id, expected_category):
    assert read_run(automationDetails={"id": automation_id}).category == expected_category


def test_cwe_ids_are_read_from_tags_and_relationships():
    relationship = {"target": {"id": "798", "toolComponent": {"name": "CWE"}}}
    rule = {"id": "F401", "properties": {"tags": ["external/cwe/cwe-0259"]}, "relationships": [relationship]}
    assert read_run(build_result(), rules=[rule]).cwe_ids == {"F401": ["CWE-259", "CWE-798"]}


def test_aborted_run_is_not_successful():
    assert not read_run(**build_invocations("toolExecutionNotifications", "Out of memory", level="error")).succeeded
    assert not read_run(results=None).succeeded


@pytest.mark.parametrize(
    "sarif_log", [[], {"runs": None}, {"runs": [{}]}, {"runs": [{"tool": {"driver": {"name": 1}}}]}]
)
def test_invalid_sarif_is_refused(sarif_log):
    with pytest.raises(InvalidSarifError):
        read_sarif(sarif_log, RepositoryLayout())


def test_uppercase_level_and_string_line_number_are_accepted():
    physical_location = {"physicalLocation": {"artifactLocation": {"uri": "a.py"}, "region": {"startLine": "2"}}}
    result_node = {"ruleId": "A", "level": "NOTE", "locations": [physical_location]}
    [run] = read_sarif({"runs": [{"tool": {"driver": {"name": "x"}}, "results": [result_node]}]}, RepositoryLayout())
    assert [(finding.line, finding.severity) for finding in run.findings] == [(2, "MINOR")]


@pytest.mark.parametrize("uri_prefix", ["", "file:///home/me/shop/", "file:///Users/other/shop/"])
def test_decomposed_unicode_path_is_normalized_to_the_tracked_path(uri_prefix):
    assert list_paths(read_run(build_result(uri_prefix + quote(normalize("NFD", "src/한 글%20#.py"))))) == [
        "src/한 글%20#.py"
    ]


def test_keywords_are_case_insensitive_and_a_suppression_under_review_is_ignored():
    run = read_run(
        build_result(kind="PASS"),
        build_result(baselineState="Absent"),
        build_result(suppressions=[{"status": "underReview"}]),
    )
    assert [finding.suppressed for finding in run.findings] == [False]


def test_compact_result_hook_does_not_change_the_parsed_runs():
    results = [build_result(), build_result(kind="pass"), build_result(ruleId=None, suppressions=[{}], level="note")]
    run = {"tool": {"driver": {"name": "x"}}, "results": results, "properties": {"ruleId": "A", "locations": 1}}
    sarif_log = json.loads(json.dumps({"runs": [run]}), object_hook=compact_result)
    assert read_sarif(sarif_log, RepositoryLayout()) == read_sarif({"runs": [run]}, RepositoryLayout())


def test_parsed_log_is_freed_without_the_cycle_collector():
    class WeakReferenceableDict(dict):
        pass

    run = WeakReferenceableDict(tool={"driver": {"name": "x"}}, results=[{"ruleId": "A"}])
    reference = weakref.ref(run)
    read_sarif({"runs": [run]}, RepositoryLayout())
    del run
    assert reference() is None
