"""Each runner's coverage, measured on real projects. A comment at the end of a source line gives its expected state."""

import json
import re
import sys

import pytest

from orchestrator.verification.measurement import Measurement
from tests.suite.test_jvm import create_gradle_files, create_maven_files
from tests.support.executables import require_executable
from tests.support.suites import build_link_modules_command

STATES = {"executed": True, "unexecuted": False, "inert": None}

PYTHON_SOURCE = '''
    import os  # executed
    import sys  # unexecuted
    import json  # executed

    RATE = 2  # executed
    LIMIT = 3  # unexecuted
    EXPORTED = 4  # executed
    BASE = 5  # executed
    TOTAL = BASE + 1  # executed
    negate = lambda number: -number  # unexecuted


    def price(  # executed
        count: int,  # executed
    ):
        """Return the price."""  # executed
        # inert
        if count > 100:  # executed
            return LIMIT  # unexecuted
        else:  # executed
            return (  # executed
                count * RATE + TOTAL * len(os.sep)  # executed
            )  # executed


    @staticmethod  # unexecuted
    def untested(
        count=1,  # unexecuted
    ):
        return sys.maxsize  # unexecuted


    def only_failing():  # unexecuted
        return 1  # unexecuted


    def also_passing():
        global RATE  # executed
        return 1  # executed
        print("unreachable")  # unexecuted


    def in_child_process():
        return 1  # executed


    class Used:  # executed
        size = 1  # executed
        colour = 2  # unexecuted

        def get_size(self):
            return self.size


    class Unused:  # unexecuted
        def get_weight(self): return 1  # unexecuted
'''
PYTHON_TESTS = """
    import subprocess, sys, unittest
    import shop

    class ShopTest(unittest.TestCase):
        def test_1_fails(self):
            assert shop.only_failing() + shop.also_passing() == 0

        def test_2_passes(self):
            assert shop.price(1) == 8 and shop.also_passing() and shop.Used().get_size() and shop.EXPORTED

        def test_3_starts_a_process(self):
            subprocess.run([sys.executable, "-c", "import shop; shop.in_child_process()"], check=True)
"""

JAVA_SOURCE = """
    package shop;

    import java.util.List; // executed
    import java.util.Map; // unexecuted
    import java.util.Set; // inert

    public class Shop { // executed
        private static final int RATE = 2; // executed
        private static final int LIMIT = 3; // unexecuted
        private int unused = 1; // unexecuted

        @SuppressWarnings("all") // executed
        int price( // executed
                int count) { // executed
            // inert
            if (count > 100) { // executed
                return LIMIT; // unexecuted
            } else { // executed
                List<Integer> counts = List.of( // executed
                        count); // executed
                counts.stream().map(number -> number + 1); // unexecuted
                return count * RATE; // executed
            }
        } // executed

        @Deprecated // unexecuted
        Object untested() { // unexecuted
            return Map.of(); // unexecuted
        }
    }
"""
OTHER_JAVA_SOURCE = """
    package shop;

    class Shop {
        int price(int count) {
            boolean isLarge = count > 100; // executed
            if (isLarge) throw new IllegalStateException(); // unexecuted
            return 2; // executed
        }
    }
"""
JAVA_TEST = "package shop; class PriceTest { @org.junit.jupiter.api.Test void runs() { new Shop().price(1); } }"
JACOCO_BUILD_XML = """
    <build><plugins><plugin>
        <groupId>org.jacoco</groupId><artifactId>jacoco-maven-plugin</artifactId><version>0.8.16</version>
        <executions><execution><goals><goal>prepare-agent</goal></goals></execution></executions>
    </plugin></plugins></build>
"""

SCRIPT_SOURCE = """
    const RATE = 2; // executed
    const LIMIT = 3; // unexecuted

    export function price( // executed
      count, // executed
    ) {
      // inert
      if (count > 100) { // executed
        return LIMIT; // unexecuted
      } else { // executed
        const counts = []; // executed
        counts.map((number) => number + 1); // unexecuted
        return count * RATE; // executed
      }
    } // executed

    export const untested = () => { // unexecuted
      return 1; // unexecuted
    };

    export function onlyFailing() { // unexecuted
      return 1; // unexecuted
    }
"""
TYPESCRIPT_SOURCE = """
    interface Order { // executed
      count: number; // executed
      note?: string; // unexecuted
    }
    type Unused = string; // unexecuted
""" + SCRIPT_SOURCE.replace("count * RATE;", "({ count } as Order).count * RATE;")
COMMONJS_SOURCE = SCRIPT_SOURCE.replace("export ", "") + "    module.exports = { price, onlyFailing, LIMIT };\n"

GO_SOURCE = """
    package shop // inert

    import "strings" // unexecuted

    const rate = 2 // executed
    const limit = 3 // unexecuted

    func Price( // executed
        count int, // executed
    ) int {
        // inert
        if count > 100 { // executed
            return limit // unexecuted
        }
        switch count { // executed
        case 7: // unexecuted
            return 0
        }
        return count * // executed
            rate // executed
    }

    func OnlyFailing() int { // unexecuted
        return len(strings.ToLower("a")) // unexecuted
    }
"""


def assert_line_states(harness, *paths):
    """Measure the baseline, and compare each marked line of `paths` with its marker. Return the baseline."""
    harness.suite.prepare_worktree(harness.worktree)
    baseline = harness.suite.create_baseline(harness.worktree, measure_coverage=True)
    assert baseline.coverage.error == ""
    measurement = Measurement(harness.clone, harness.base_commit, baseline.coverage)
    for path in paths:
        content = (harness.checkout / path).read_bytes()
        markers = (re.search(r"(?:#|//) (\w+)$", text) for text in content.decode().split("\n"))
        expected_states = {line: STATES[marker[1]] for line, marker in enumerate(markers, 1) if marker}
        states = measurement.classify_lines(path, content, expected_states)
        assert not [
            content.split(b"\n")[line - 1] for line in expected_states if states.get(line) != expected_states[line]
        ]
    return baseline


@pytest.mark.parametrize(
    "command",
    [
        "python -m pytest",
        "python -m unittest",
        pytest.param("python -m pytest -n 1", marks=pytest.mark.slow),
        pytest.param("coverage run -m pytest && coverage report --fail-under=70", marks=pytest.mark.slow),
    ],
)
def test_python_lines_count_only_for_passing_tests(create_suite_harness, command):
    files = {"shop.py": PYTHON_SOURCE, "unloaded.py": "import os  # unexecuted\n", "test_shop.py": PYTHON_TESTS}
    harness = create_suite_harness(files, TEST_COMMAND=command, VENV_PATH=sys.prefix)
    assert len(assert_line_states(harness, "shop.py", "unloaded.py").failed) == 1


def test_suite_that_instrumentation_breaks_has_a_baseline_without_coverage(create_suite_harness):
    tests = """
        import sys, unittest
        class ToolTest(unittest.TestCase):
            def test_has_no_tool(self):
                assert not sys.monitoring.get_tool(4)
    """
    harness = create_suite_harness({"test_tool.py": tests}, TEST_COMMAND="python -m unittest", VENV_PATH=sys.prefix)
    baseline = harness.suite.create_baseline(harness.worktree, measure_coverage=True)
    assert (len(baseline.passed), baseline.failed, baseline.flaky) == (1, set(), set())
    assert not baseline.coverage.files
    assert "instrumentation" in baseline.coverage.error


@pytest.mark.parametrize(
    ("script", "source_path", "source"),
    [
        ("node --test", "shop.ts", TYPESCRIPT_SOURCE),
        pytest.param("node --test --experimental-test-coverage", "shop.mjs", SCRIPT_SOURCE, marks=pytest.mark.slow),
        pytest.param("mocha", "shop.cjs", COMMONJS_SOURCE, marks=pytest.mark.slow),
        pytest.param("vitest --globals", "shop.ts", TYPESCRIPT_SOURCE, marks=pytest.mark.slow),
        pytest.param("jest --coverage", "shop.js", COMMONJS_SOURCE, marks=pytest.mark.slow),
        pytest.param("jest --coverage --coverageProvider=v8", "shop.js", COMMONJS_SOURCE, marks=pytest.mark.slow),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_node_lines_are_mapped_to_their_source(create_suite_harness, script, source_path, source):
    require_executable("node")
    is_commonjs = source is COMMONJS_SOURCE
    header = (
        f"const shop = require('../{source_path}');" if is_commonjs else f"import * as shop from '../{source_path}';"
    )
    header += "import { it } from 'node:test';" if script.startswith("node") else ""
    suffix = "js" if is_commonjs else "mjs"
    files = {
        "package.json": json.dumps({"scripts": {"test": script}}),
        source_path: source,
        f"test/price.test.{suffix}": f"{header} it('passes', () => {{ shop.price(1); }});",
    }
    if "coverage" not in script:  # A failing test costs three more runs.
        files[f"test/failing.test.{suffix}"] = f"{header} it('fails', () => {{ shop.onlyFailing(); throw Error(); }});"
    assert_line_states(create_suite_harness(files, SETUP_COMMAND=build_link_modules_command()), source_path)


@pytest.mark.slow
def test_go_lines_count_for_the_passing_tests_of_any_package(create_suite_harness):
    require_executable("go")
    test_source = 'package app\nimport ("testing"; "example.com/m/shop")\nfunc Test{}(t *testing.T) {{ {} }}\n'
    files = {
        "go.mod": "module example.com/m\n\ngo 1.27\n",
        "shop/shop.go": GO_SOURCE,
        "app/price_test.go": test_source.format("Price", "shop.Price(1)"),
        "app/failing_test.go": test_source.format("Failing", "shop.OnlyFailing(); t.Fail()"),
    }
    assert_line_states(create_suite_harness(files), "shop/shop.go")


@pytest.mark.slow
@pytest.mark.parametrize("create_build_files", [create_maven_files, create_gradle_files])
def test_jvm_modules_are_measured_separately_with_or_without_their_own_jacoco(create_suite_harness, create_build_files):
    files = create_build_files() | {
        "core/src/main/java/shop/Shop.java": JAVA_SOURCE,
        "core/src/test/java/shop/PriceTest.java": JAVA_TEST,
        "web/src/main/java/shop/Shop.java": OTHER_JAVA_SOURCE,
        "web/src/test/java/shop/PriceTest.java": JAVA_TEST,
    }
    if "build.gradle" in files:
        files["build.gradle"] += "subprojects { repositories { mavenCentral() } }\n"
        files["web/build.gradle"] = "apply plugin: 'jacoco'\n"
    else:
        files["web/pom.xml"] = files["web/pom.xml"].replace("</project>", f"{JACOCO_BUILD_XML}</project>")
    harness = create_suite_harness(files)
    assert_line_states(harness, "core/src/main/java/shop/Shop.java", "web/src/main/java/shop/Shop.java")
    (project_data_file,) = harness.worktree.root.rglob("*.exec")
    assert b"shop/Shop" in project_data_file.read_bytes()
