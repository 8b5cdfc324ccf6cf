"""A test change or a rename that a rule requests passes the guard, the per-test comparison and the re-scan."""

import json
import shlex
import sys

import pytest

from tests.support.executables import REPOSITORY_ROOT, require_executable
from tests.support.harness import PYTEST_PROJECT, create_issue
from tests.support.suites import FAST_STARTUP_JVM_OPTIONS, POM_XML

PYTHON_RULES = {
    "S1578": ("Rename this module to match this regular expression.", r"test_Cart\.py:import"),
    "S1542": ('Rename function "test_Value" to match the regular expression.', "def test_Value"),
    "SMELL": ("A smell.", "smell"),
}
PYTHON_PROJECT = PYTEST_PROJECT | {
    "shop/cart.py": "def value():\n    return 1\n",
    "shop/price.py": 'def value():\n    return len("smell")\n',
    "tests/test_Cart.py": (
        'import shop.cart\n\nFIRST = "smell"\nSECOND = "smell"\n\n\n'
        "def test_Value():\n    assert shop.cart.value() == 1\n\n\n"
        "def test_type():\n    assert isinstance(shop.cart.value(), int)\n"
    ),
}
PYTHON_AGENT = """
CHARACTERIZATION_PATH = "tests/test_price.py"

def analyze(request):
    reply = default_agent.analyze(request)
    for analysis in reply["issues"]:
        analysis["files"] = ["tests/test_cart.py"] if analysis["key"] == "file" else []
        analysis["tdd"] = analysis["changes_behaviour"] = analysis["key"] == "price"
    return reply

def characterize(request):
    source = "import shop.price\\n\\n\\ndef test_is_5():\\n    assert shop.price.value() == 5\\n"
    write_file(CHARACTERIZATION_PATH, source)
    return {"tests": [CHARACTERIZATION_PATH]}

def develop(request):
    for issue in reversed(request["issues"]):
        if issue["key"] == "file":
            os.rename(issue["path"], "tests/test_cart.py")
        elif issue["key"] == "test":
            edit_line(issue, "test_Value", "test_value")
        else:
            edit_line(issue, "smell", "neat")
        if issue["key"] == "price":
            write_file(CHARACTERIZATION_PATH, read_file(CHARACTERIZATION_PATH).replace("5", "4"))
    return {"summary": "Fixed."}
"""

JAVA_RULES = {
    "java:S5976": ("Replace these 3 tests with a single Parameterized one.", r"void parsesOne\("),
    "java:S5777": ("Move assertions into separate method or use assertThrows or try-catch instead.", r"\(expected ="),
    "java:S4144": (
        'Update this method so that its implementation is not identical to "parsesZero" on line 8.',
        r"void parsesZeroAgain\(",
    ),
}
JAVA_TEST_TEMPLATE = """package shop;

import static org.junit.jupiter.api.Assertions.*;

import org.junit.jupiter.api.Test;

class {class_name} {{
{methods}}}
"""
JAVA_METHOD_TEMPLATE = """    @Test
    void parses{name}() {{
        int number = Integer.parseInt("{number}");
        assertEquals({number}, number);
    }}
"""
PARAMETERIZED_METHOD = """    @org.junit.jupiter.params.ParameterizedTest
    @org.junit.jupiter.params.provider.CsvSource({"1, 1", "2, 2", "3, 3"})
    void parsesDigits(String text, int expected) {
        int number = Integer.parseInt(text);
        assertEquals(expected, number);
    }
"""
JUNIT_4_TEST = """package shop;

import static org.junit.Assert.*;

import org.junit.Test;

public class ErrorTest {
    @Test(expected = NumberFormatException.class)
    public void refusesText() {
        assertEquals(1, Integer.parseInt("1"));
        Integer.parseInt("one");
    }
}
"""


def build_scan_command(rules):
    scanner_path = REPOSITORY_ROOT / "tests/support/pattern_scanner.py"
    return shlex.join([sys.executable, "-S", str(scanner_path), json.dumps(rules)])


def build_java_test(class_name, **numbers_by_name):
    methods = (JAVA_METHOD_TEMPLATE.format(name=name, number=number) for name, number in numbers_by_name.items())
    return JAVA_TEST_TEMPLATE.format(class_name=class_name, methods="\n".join(methods))


@pytest.mark.slow
def test_renamed_file_and_tests_pass_later_merge_trains_sync_and_apply(create_harness):
    harness = create_harness(
        PYTHON_PROJECT, TEST_COMMAND=None, SCAN_COMMAND=build_scan_command(PYTHON_RULES), ISSUES_PER_BATCH=2
    )
    harness.set_agent_script(PYTHON_AGENT)
    harness.add_issues(
        *(
            create_issue(key, path, line, rule=rule, message=PYTHON_RULES[rule][0])
            for key, path, line, rule in (
                ("price", "shop/price.py", 2, "SMELL"),
                ("file", "tests/test_Cart.py", 1, "S1578"),
                ("first", "tests/test_Cart.py", 3, "SMELL"),
                ("test", "tests/test_Cart.py", 7, "S1542"),
            )
        )
    )

    def assert_all_issues_verified(expected_state):
        outcomes = {(issue.state, issue.rescanned, issue.fix_attempts) for issue in harness.get_issues().values()}
        assert outcomes == {(expected_state, True, 0)}

    harness.run_sonar("run", "--all")

    assert_all_issues_verified("DONE")
    assert len(harness.get_agent_requests("characterize")) == 1
    assert "is renamed to tests/test_cart.py" in harness.read_report("file", 8).replace("\\", "")
    assert "is renamed to test_value (S1542)" in harness.read_report("test", 6).replace("\\", "")

    harness.commit_files({"README.md": "A new base.\n"})
    harness.run_sonar("sync")
    assert_all_issues_verified("DONE")

    harness.run_sonar("approve", "--all", "--include-uncovered")
    harness.run_sonar("apply", "--commit")
    expected_source = PYTHON_PROJECT["tests/test_Cart.py"].replace("smell", "neat", 1).replace("_Value", "_value")
    assert harness.read_file("tests/test_cart.py") == expected_source
    harness.run_sonar("sync")
    assert_all_issues_verified("MERGED")


@pytest.mark.slow
def test_parameterized_rewritten_and_deleted_junit_tests_are_done_and_listed(create_harness):
    require_executable("mvn")
    digit_path, error_path, zero_path = (f"src/test/java/shop/{name}Test.java" for name in ("Digit", "Error", "Zero"))
    fixed_sources = {
        digit_path: JAVA_TEST_TEMPLATE.format(class_name="DigitTest", methods=PARAMETERIZED_METHOD),
        error_path: JUNIT_4_TEST.replace("(expected = NumberFormatException.class)", "").replace(
            'Integer.parseInt("one")', 'assertThrows(NumberFormatException.class, () -> Integer.parseInt("one"))'
        ),
        zero_path: build_java_test("ZeroTest", Zero=0),
    }
    harness = create_harness(
        {
            "pom.xml": POM_XML,
            "junit4": "",  # activates the profile of that name
            digit_path: build_java_test("DigitTest", One=1, Two=2, Three=3),
            error_path: JUNIT_4_TEST,
            zero_path: build_java_test("ZeroTest", Zero=0, ZeroAgain=0),
        },
        TEST_COMMAND=None,
        SCAN_COMMAND=build_scan_command(JAVA_RULES),
    )
    harness.env["JAVA_TOOL_OPTIONS"] = FAST_STARTUP_JVM_OPTIONS
    harness.set_agent_script(f"""
        def develop(request):
            for issue in request["issues"]:
                write_file(issue["path"], {fixed_sources!r}[issue["path"]])
            return {{"summary": "Fixed."}}
    """)
    harness.run_sonar("intake", "--scan")

    harness.run_sonar("run", "--all")

    issues = harness.get_issues().values()
    assert [(issue.state, issue.rescanned, issue.fix_attempts) for issue in issues] == [("DONE", True, 0)] * 3
    test_reports = "".join(harness.read_report(issue.key, 6) for issue in issues).replace("\\", "")
    for name in ("One", "Two", "Three"):
        assert f"parses{name} in {digit_path} is merged into DigitTest > parsesDigits (java:S5976)" in test_reports
    assert f"refusesText in {error_path} is rewritten (java:S5777)" in test_reports
    assert f"parsesZeroAgain in {zero_path} is removed, and its duplicate ZeroTest > parsesZero remains" in test_reports
