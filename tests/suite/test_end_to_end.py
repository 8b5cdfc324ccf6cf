"""Runs from an analyzer's SARIF to applied patches, with real build tools and a scripted agent."""

import json
import subprocess

import pytest

from tests.support.executables import require_executable
from tests.support.suites import FAST_STARTUP_JVM_OPTIONS, POM_XML, build_link_modules_command, require_suite_tool

CART_SOURCE = """package shop;

import java.util.List;

public class Cart {
    public static boolean isEmpty(List<String> items) {
        return items.size() == 0;
    }
}
"""
STOCK_SOURCE = CART_SOURCE.replace("Cart", "Stock").replace("isEmpty", "isSoldOut")
STOCK_TEST = """package shop;

import static org.junit.jupiter.api.Assertions.assertTrue;

class StockTest {
    @org.junit.jupiter.api.Test
    void nothingLeftIsSoldOut() {
        assertTrue(Stock.isSoldOut(java.util.List.of()));
    }
}
"""
CART_TEST = STOCK_TEST.replace("StockTest", "CartCharacterizationTest").replace("Stock.isSoldOut", "Cart.isEmpty")
JAVA_AGENT = f"""
def analyze(request):
    reply = default_agent.analyze(request)
    for plan, issue in zip(reply["issues"], request["issues"]):
        plan["tdd"] = "Cart" in issue["path"]
    return reply

def characterize(request):
    write_file("src/test/java/shop/CartCharacterizationTest.java", {CART_TEST!r})
    return {{"tests": ["src/test/java/shop/CartCharacterizationTest.java"]}}

def develop(request):
    for issue in request["issues"]:
        is_incorrect = "Stock" in issue["path"] and "nothingLeftIsSoldOut" not in str(request["feedback"])
        edit_line(issue, "!items.isEmpty()", "items.size() == 0")
        edit_line(issue, "items.size() == 0", "!items.isEmpty()" if is_incorrect else "items.isEmpty()")
    return {{"summary": "All tests pass."}}
"""

PRICE_SOURCE = "export function isFree(price) {\n  return price == 0;\n}\n"
NAME_SOURCE = "export function isMissing(name) {\n  return name == null;\n}\n"
NAME_TEST = """import assert from "node:assert";
import { test } from "node:test";
import { isMissing } from "../src/name.js";

test("undefined is missing", () => assert(isMissing(undefined)));
"""
PRICE_TEST = NAME_TEST.replace("isMissing(undefined)", "isFree(0)").replace("undefined is missing", "zero is free")
PRICE_TEST = PRICE_TEST.replace("isMissing", "isFree").replace("name.js", "price.js")
JAVASCRIPT_AGENT = f"""
def characterize(request):
    write_file("test/price.test.js", {PRICE_TEST!r})
    return {{"tests": ["test/price.test.js"]}}

def develop(request):
    for issue in request["issues"]:
        if "undefined is missing" in str(request["feedback"]):
            edit_line(issue, "name === null", "name === null || name === undefined")
        edit_line(issue, " == ", " === ")
    return {{"summary": "All tests pass."}}
"""


def import_sarif(harness):
    """Run the SCAN_COMMAND of `harness` in its checkout, and import the SARIF report."""
    scan_result = subprocess.run(
        harness.settings["SCAN_COMMAND"], shell=True, cwd=harness.repository, env=harness.env, capture_output=True
    )
    (harness.directory / "findings.sarif").write_bytes(scan_result.stdout)
    harness.run_sonar("intake", "--file", harness.directory / "findings.sarif")


def fix_issues_and_apply_patches(harness):
    harness.run_sonar("run", "--all")
    assert [(issue.state, issue.rescanned) for issue in harness.get_issues().values()] == [("DONE", True)] * 2
    assert harness.run_git("status", "--porcelain") == ""
    assert {batch.evidence_level for batch in harness.get_batches()} == {"covered"}
    harness.run_sonar("approve", "--all")
    harness.run_sonar("apply")


@pytest.mark.slow
def test_maven_project_with_pmd_findings_produces_applied_patches(create_harness):
    require_executable("mvn")
    rule = "category/java/bestpractices.xml/UseCollectionIsEmpty"
    pmd = require_executable("pmd")
    sources = {"src/main/java/shop/Cart.java": CART_SOURCE, "src/main/java/shop/Stock.java": STOCK_SOURCE}
    harness = create_harness(
        {"pom.xml": POM_XML, "src/test/java/shop/StockTest.java": STOCK_TEST, **sources},
        TEST_COMMAND=None,
        SCAN_COMMAND=f"{pmd} check --no-cache --no-progress --format sarif --dir src/main --rulesets {rule}",
    )
    harness.env["JAVA_TOOL_OPTIONS"] = FAST_STARTUP_JVM_OPTIONS
    harness.set_agent_script(JAVA_AGENT)

    import_sarif(harness)
    fix_issues_and_apply_patches(harness)

    for path, original_source in sources.items():
        assert harness.read_file(path) == original_source.replace("size() == 0", "isEmpty()")
    status_lines = harness.run_git("status", "--porcelain", "--untracked-files=all").splitlines()
    assert {line[3:] for line in status_lines} == {*sources, "src/test/java/shop/CartCharacterizationTest.java"}
    assert any("nothingLeftIsSoldOut" in str(request["feedback"]) for request in harness.get_agent_requests("develop"))


def test_javascript_project_with_eslint_findings_produces_applied_patches(create_harness):
    formatter = require_suite_tool("node") / "node_modules/@microsoft/eslint-formatter-sarif/sarif.js"
    harness = create_harness(
        {
            "package.json": json.dumps({"type": "module", "scripts": {"test": "node --test"}}),
            "eslint.config.js": 'export default [{ rules: { eqeqeq: "error" } }];\n',
            "src/name.js": NAME_SOURCE,
            "src/price.js": PRICE_SOURCE,
            "test/name.test.js": NAME_TEST,
        },
        TEST_COMMAND=None,
        SETUP_COMMAND=build_link_modules_command(),
        SCAN_COMMAND=f"{require_executable('eslint')} --format {formatter} src",
    )
    harness.set_agent_script(JAVASCRIPT_AGENT)

    import_sarif(harness)
    fix_issues_and_apply_patches(harness)

    assert harness.read_file("src/price.js") == PRICE_SOURCE.replace("==", "===")
    assert harness.read_file("src/name.js") == NAME_SOURCE.replace("== null", "=== null || name === undefined")
    assert {line[3:] for line in harness.run_git("status", "--porcelain").splitlines()} == {
        "src/name.js",
        "src/price.js",
        "test/price.test.js",  # No test of the project executes price.js.
    }
