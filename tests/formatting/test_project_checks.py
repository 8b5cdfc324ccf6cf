"""Formatting, style checks and type checks, with the real tools."""

import json
import re
from pathlib import Path

import pytest

from orchestrator.checks.formatting import StyleBuild
from orchestrator.checks.type_checks import find_type_checks
from orchestrator.domain.evidence import ToolEvidence
from tests.support.executables import require_executable
from tests.support.harness import PYTEST_PROJECT, create_issue, generate_module
from tests.support.suites import FAST_STARTUP_JVM_OPTIONS, write_files

CART_PATH = "src/main/java/Cart.java"
CART_SOURCE = "class Cart {\n\n\tint total() {\n\t\tint sum = 1;\n\t\treturn sum;\n\t}\n\n}\n"
TYPESCRIPT_MANIFEST = {"devDependencies": {"typescript": "*"}}
# Prints what Gradle 9 prints for two licence tasks. A real Gradle would need five slow starts.
FAKE_GRADLE_WRAPPER = """
case "$*" in *--dry-run*) printf ':%s SKIPPED\\n' compileJava licenseLegacy licenseMain check; exit;; esac
for name in Legacy Main; do
  case "$*" in *license$name*) grep -q Header $name.java && continue;; *) continue;; esac
  echo "> Task :license$name FAILED"; echo "$PWD/$name.java has no header" >&2; exit_code=1
done
exit ${exit_code:-0}
"""


def test_fix_and_tests_are_formatted_and_the_reports_init_and_doctor_name_the_formatter(create_harness):
    files = PYTEST_PROJECT | {"ruff.toml": "[format]\n", "a.py": generate_module(1), "AGENTS.md": "TEAM-RULE"}
    harness = create_harness(files, TEST_COMMAND=None)
    harness.set_agent_script("""
        def characterize(request):
            source = "import a\\ndef test_value(): assert a.value()==1\\ndef test_v1(): assert a.V1\\n"
            write_file("tests/test_a.py", source)
            return {"tests": ["tests/test_a.py"]}

        def develop(request):
            edit_line(request["issues"][0], ' = "smell"', "='clean'")
            return {"summary": "Cleaned."}
    """)
    harness.add_issues(create_issue("k1", "a.py", type="BUG"))
    harness.run_sonar("run", "--all")

    [batch] = harness.get_batches()
    assert batch.state == "DONE" and b'+V1 = "clean"\n' in batch.patch
    assert b"+def test_value():\n+    assert a.value() == 1\n" in batch.patch
    assert "ruff format reformatted a.py" in harness.read_report("k1", 8).replace("`", "")
    [request] = harness.get_agent_requests("characterize")
    assert all(text in request["prompt"] for text in ("TEAM-RULE", "Formatter: ruff format", '"test_a.py"'))
    assert "Formatter: ruff format (detected" in harness.run_sonar("init").stdout
    harness.update_settings(TEST_COMMAND="true")
    assert "formatter: ruff format ran on a.py" in harness.run_sonar("doctor", "tests").stdout
    harness.update_settings(FORMAT_COMMAND="exit 3")
    assert "FORMAT_COMMAND exited with 3" in harness.run_sonar("doctor", "tests", code=1).stdout


@pytest.mark.slow
@pytest.mark.usefixtures("formatter_setup_command")
def test_missing_blank_line_costs_no_attempt_under_spring_javaformat_and_checkstyle_runs(create_harness):
    require_executable("mvn")
    files = {"pom.xml": (Path(__file__).parent / "pom.xml").read_text(), CART_PATH: CART_SOURCE}
    # The project has no tests, so the command must not be recognized as Maven, which would have to report some.
    harness = create_harness(files, SCAN_COMMAND=None, TEST_COMMAND="sh -c '\"$0\" -q validate' mvn")
    harness.set_agent_script(f"""
        def develop(request):
            write_file("{CART_PATH}", "class Cart {{\\n    int total() {{\\n        return 1;\\n    }}\\n}}\\n")
            return {{"summary": "Inlined."}}
    """)
    harness.add_issues(create_issue("k1", CART_PATH, 4, rule="java:S1488"))
    harness.run_sonar("run", "--all", env={"JAVA_TOOL_OPTIONS": FAST_STARTUP_JVM_OPTIONS})

    [batch] = harness.get_batches()
    assert batch.state == "DONE" and len(harness.get_agent_requests("develop")) == 1
    assert b" \n \tint total() {\n-\t\tint sum = 1;\n-\t\treturn sum;\n+\t\treturn 1;\n \t}\n \n }" in batch.patch
    assert batch.evidence.style_checks == [ToolEvidence(name="checkstyle:check")]


def test_style_check_that_fails_at_the_base_is_not_held_against_a_patch(create_tool_harness):
    files = {"gradlew": FAKE_GRADLE_WRAPPER, "gradle/wrapper/gradle-wrapper.jar": "", "build.gradle": "license {}"}
    harness = create_tool_harness(files | {"Main.java": "// Header\n", "Legacy.java": "\n"})
    failure = harness.check_style({"Main.java": "class Main {}\n"})
    assert failure.reason == "The project's style check licenseMain fails with the patch:\nMain.java has no header"
    assert failure.paths == {"Main.java"} and "licenseLegacy fails without a patch too" in harness.messages[0]
    assert harness.check_style({"Main.java": "// Header\nclass Main {}\n"}) == [
        ToolEvidence(name="licenseLegacy", is_usable=False),
        ToolEvidence(name="licenseMain"),
    ]


def test_maven_check_in_an_earlier_phase_is_left_to_the_test_run():
    [check] = StyleBuild(".", "mvn", is_maven=True).parse_listing((Path(__file__).parent / "pom.xml").read_bytes())
    assert check.argument == "org.apache.maven.plugins:maven-checkstyle-plugin:check@braces"
    message = "Failed to execute goal org.apache.maven.plugins:maven-checkstyle-plugin:3.6.0:check (braces) on project"
    assert re.search(check.failure_pattern, message)


@pytest.mark.slow
def test_type_check_fails_only_on_errors_that_the_base_lacks(create_tool_harness, formatter_setup_command):
    files = {
        "package.json": json.dumps(TYPESCRIPT_MANIFEST),
        "tsconfig.json": '{"compilerOptions": {"lib": ["es5"], "types": []}}',
        "a.ts": "export const a: number = 'old';\nexport const b = 1;\n",
        "b.ts": "import { b } from './a';\nexport const c: number = b;\n",
    }
    harness = create_tool_harness(files, SETUP_COMMAND=formatter_setup_command)
    [result] = harness.check_types({"a.ts": "\n" + files["a.ts"]})
    assert (result.is_usable, result.old_error_count) == (True, 1), harness.messages
    failure = harness.check_types({"a.ts": files["a.ts"].replace("b = 1", "b = 'new'")})
    assert "b.ts(2,14): error TS2322" in failure.reason and "a.ts(1" not in failure.reason


@pytest.mark.parametrize(
    ("scripts", "config", "expected_commands"),
    [
        ({"build": 'echo "${A}"', "check:types": "tsc"}, "{}", ["npm run check:types"]),
        ({"tsc": "tsc --watch"}, "{}", ["npx --no-install tsc --noEmit --project ."]),
        ({}, '{"files": [], "references": []}', ["npx --no-install tsc --build ."]),
        ({}, None, []),
    ],
)
def test_type_check_is_the_project_script_or_else_the_compiler(tmp_path, scripts, config, expected_commands):
    files = {"package.json": json.dumps({"scripts": scripts} | TYPESCRIPT_MANIFEST), "tsconfig.json": config}
    write_files(tmp_path, {path: text for path, text in files.items() if text})
    assert [check.command for check in find_type_checks(tmp_path, ["src/a.ts", "README.md"])] == expected_commands
