"""Every detected suite that can cover a changed file runs, and other files are reported as untested."""

import json

import pytest

from orchestrator.checks.suite.discovery import discover_suites, select_suites
from tests.support.executables import require_executable
from tests.support.harness import create_issue, generate_module
from tests.support.suites import build_link_modules_command, write_files

PACKAGE_JSON = json.dumps({"scripts": {"test": "true"}})
FAILING_PACKAGE_JSON = json.dumps({"scripts": {"test": "false", "build": "cd .. && make"}})
TEST_SOURCE = "import app\n\n\ndef test_value():\n    assert app.value() == 1\n"
BREAK_FIRST_ATTEMPT = """
def develop(request):
    default_agent.develop(request)
    old_text, new_text = ("return 2", "return 1") if request["feedback"] else ("return 1", "return 2")
    write_file("backend/app.py", read_file("backend/app.py").replace(old_text, new_text))
    return {"summary": "Cleaned."}
"""
BACKEND_FILES = {
    "backend/app.py": generate_module(1),
    "backend/tests/test_app.py": TEST_SOURCE,
    "package.json": PACKAGE_JSON,
}
MAVEN_FILES = {
    "pom.xml": "<modules><module>core</module></modules>",
    "core/pom.xml": "",
    "core/src/test/ATest.java": "",
}
WORKSPACE_FILES = {
    "a/package.json": json.dumps({"name": "a", "scripts": {"test": "jest"}}),
    "b/package.json": json.dumps({"name": "b", "scripts": {"test": "jest"}, "dependencies": {"a": "*"}}),
    "c/package.json": json.dumps({"name": "c", "scripts": {"test": "jest"}, "dependencies": {"b": "file:../b"}}),
    "d/package.json": PACKAGE_JSON,
    "examples/e/package.json": json.dumps({"scripts": {"test": "jest"}, "dependencies": {"a": "*"}}),
    "a/test/fixtures/package.json": PACKAGE_JSON,
    "template/package.json": "{{ name }}",
}


@pytest.mark.parametrize(
    ("files", "changed_path", "expected_suites", "is_tested"),
    [
        (BACKEND_FILES, "backend/app.py", ["node:", "python:backend"], True),
        (BACKEND_FILES, "backend/schema.sql", ["node:", "python:backend"], True),
        (BACKEND_FILES, "web/a.js", ["node:"], True),
        (BACKEND_FILES, "shared/util.py", ["node:", "python:backend"], False),
        (BACKEND_FILES, "tools/a.rb", ["node:"], False),
        ({"package.json": PACKAGE_JSON, "setup.py": "", "tests/test_a.py": ""}, "a.py", ["node:", "python:"], True),
        ({"package.json": PACKAGE_JSON, "requirements.txt": ""}, "a.py", ["node:"], False),
        ({"pyproject.toml": "", "api/pyproject.toml": "", "api/test_a.py": ""}, "api/a.py", ["python:api"], True),
        (MAVEN_FILES, "core/src/main/A.java", ["jvm:"], True),
        (
            MAVEN_FILES | {"tool/pom.xml": "", "tool/src/test/T.java": ""},
            "tool/src/main/A.java",
            ["jvm:", "jvm:tool"],
            True,
        ),
        ({"settings.gradle": "", "a/build.gradle": "", "a/src/test/T.kt": ""}, "a/src/main/A.kt", ["jvm:"], True),
        ({"go.mod": "", "sub/go.mod": "", "sub/a_test.go": ""}, "sub/a.go", ["go:", "go:sub"], True),
        ({"go.work": "use ./sub", "sub/go.mod": "", "sub/a_test.go": ""}, "sub/a.go", ["go:"], True),
        ({"go.mod": "", "Makefile": "test:\n"}, "a.go", ["go:"], True),
        ({"go.mod": "", "Makefile": "test:\n"}, "a.c", ["go:", "make:"], True),
        (WORKSPACE_FILES, "a/index.js", ["node:a", "node:b", "node:c"], True),
        (WORKSPACE_FILES, "d/index.js", ["node:d"], True),
    ],
)
def test_the_suites_that_can_cover_a_file_are_selected(tmp_path, files, changed_path, expected_suites, is_tested):
    write_files(tmp_path, files)

    specs, untested_paths = select_suites(discover_suites(tmp_path, "", list(files)), [changed_path])

    assert [f"{spec.ecosystem.name}:{spec.directory}" for spec in specs] == expected_suites
    assert untested_paths == ([] if is_tested else [changed_path])


def test_pytest_in_a_subdirectory_runs_in_addition_to_the_root_npm_suite(create_harness):
    require_executable("npm")
    harness = create_harness(BACKEND_FILES, TEST_COMMAND=None)
    harness.set_agent_script(BREAK_FIRST_ATTEMPT)
    harness.add_issues(create_issue("a", "backend/app.py"))

    harness.run_sonar("run", "--all")

    assert "backend/tests/test_app.py::test_value" in str(harness.get_agent_requests("develop")[1]["feedback"])
    assert harness.get_states() == {"a": "DONE"}
    assert "(npm test) && (cd backend && python3 -m pytest)" in harness.read_report("a", 6)


def test_a_suite_that_the_root_command_runs_is_not_run_twice(create_harness):
    makefile = "test:\n\tcd backend && python3 -m pytest\n"
    harness = create_harness(
        {"backend/tests/test_it.py": "def test_it():\n    pass\n", "Makefile": makefile}, TEST_COMMAND=None
    )

    output = harness.run_sonar("doctor", "tests").stdout

    assert "make in .: 1 pass" in output and "python in backend" not in output


def test_a_nested_suite_that_cannot_run_stops_the_run_before_any_agent_starts(create_harness):
    require_executable("npm")
    harness = create_harness(BACKEND_FILES | {"backend/tests/test_app.py": "import absent\n"}, TEST_COMMAND=None)
    harness.add_issues(create_issue("a", "backend/app.py"))

    assert "No module named 'absent'" in harness.run_sonar("run", "--all", code=1).stderr
    assert harness.get_agent_requests() == []


def test_a_patch_that_no_suite_can_cover_is_not_reported_as_tested(create_harness):
    require_executable("npm")
    harness = create_harness({"package.json": PACKAGE_JSON, "a.py": generate_module(1)}, TEST_COMMAND=None)
    harness.add_issues(create_issue("a", "a.py"))

    harness.run_sonar("run", "--all")

    report = harness.read_report("a", 6)
    assert "No detected test suite covers a.py" in report and "**PASS**" not in report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "flagged_path", "is_tested"),
    [
        ({"examples/demo/package.json": FAILING_PACKAGE_JSON}, "examples/demo/a.js", False),
        ({"website/package.json": FAILING_PACKAGE_JSON}, "src/a.js", True),
        ({"test/server.py": ""}, "src/a.css", True),
        ({"test/server.py": ""}, "tools/a.py", False),
    ],
    ids=["failing example", "failing dependent", "data file beside an empty suite", "source file of an empty suite"],
)
def test_an_optional_suite_that_cannot_run_is_skipped(create_harness, files, flagged_path, is_tested):
    require_executable("npm")
    harness = create_harness(
        {"package.json": PACKAGE_JSON, flagged_path: generate_module(1), **files}, TEST_COMMAND=None, SCAN_COMMAND=None
    )
    harness.add_issues(create_issue("a", flagged_path))

    output = harness.run_sonar("run", "--all").stdout

    assert output.count("Skipping the") == 1
    assert harness.get_states() == {"a": "DONE"}
    assert (f"No detected test suite covers {flagged_path}" not in harness.read_report("a", 6)) == is_tested


@pytest.mark.parametrize("runner", ["jest", "vitest", "mocha"])
def test_a_node_runner_without_test_files_is_recognized(create_suite_harness, runner):
    manifest = json.dumps({"scripts": {"test": runner}})
    assert (
        create_suite_harness({"package.json": manifest}, SETUP_COMMAND=build_link_modules_command())
        .run_tests()
        .has_no_tests
    )
