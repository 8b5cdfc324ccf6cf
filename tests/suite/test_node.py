import json

import pytest

from orchestrator.checks.suite import WHOLE_SUITE, Baseline
from tests.support.executables import require_executable
from tests.support.suites import build_link_modules_command

TEST_TEMPLATE = """
    {imports}
    describe("shop", () => {{
      it("totals", () => assert.equal(total([1, 2]), 3));
      it("duplicate name", () => {{}});
      it("duplicate name", () => {{}});
      it("is old", () => assert.fail("old"));
      it.skip("is skipped", () => {{}});
    }});
"""
COMMONJS_IMPORTS = 'const assert = require("assert"), { total } = require("../src/shop.js");'
ESM_IMPORTS = 'import assert from "assert"; import { total } from "../src/shop.js";'
RUNNERS = {
    "jest": ("NODE_OPTIONS=--no-warnings jest --bail", COMMONJS_IMPORTS),
    "vitest": ("vitest", f'{ESM_IMPORTS} import {{ describe, it }} from "vitest";'),
    "mocha": ("mocha --bail -R dot", COMMONJS_IMPORTS),
    "node": ("node --test --test-reporter=dot", f'{COMMONJS_IMPORTS} const {{ describe, it }} = require("node:test");'),
}


def create_source(runner, function_body):
    return f"{'export const total' if runner == 'vitest' else 'exports.total'} = (prices) => {function_body};\n"


def create_project_files(runner, **manifest):
    script, imports = RUNNERS[runner]
    return {
        "package.json": json.dumps({"name": "shop", "version": "1.0.0", "scripts": {"test": script}, **manifest}),
        "src/shop.js": create_source(runner, "prices[0] + prices[1]"),
        "test/shop.test.js": TEST_TEMPLATE.format(imports=imports),
    }


@pytest.mark.parametrize("runner", RUNNERS)
def test_each_runner_reports_per_test_results(create_suite_harness, runner):
    harness = create_suite_harness(create_project_files(runner), SETUP_COMMAND=build_link_modules_command())
    base_result = harness.run_tests()
    assert (
        len(base_result.passed_test_ids),
        len(base_result.failed_test_ids),
        len(base_result.skipped_test_ids),
        base_result.exit_code,
    ) == (
        3,
        1,
        1,
        0,
    ), base_result.log

    result = harness.run_tests({"src/shop.js": create_source(runner, "prices.absent.length")})
    (broken_test,) = Baseline.from_runs([base_result]).find_broken_tests(result)
    assert broken_test.startswith("test/shop.test.js::shop") and broken_test.endswith("totals")
    failure = harness.suite.explain_failure({broken_test}, result)
    assert "Cannot read properties of undefined" in failure.reason
    assert "src/shop.js" in failure.paths


@pytest.mark.parametrize(
    ("runner", "jest_config"),
    [
        ("jest", {"roots": ["test"], "testMatch": ["**/*.test.js"]}),
        ("jest", {"testRegex": "test.js$"}),
        ("vitest", {}),
        ("mocha", {}),
        ("node", {}),
    ],
)
def test_characterization_tests_run_outside_the_configured_patterns(create_suite_harness, runner, jest_config):
    harness = create_suite_harness(
        create_project_files(runner, jest=jest_config), SETUP_COMMAND=build_link_modules_command()
    )
    characterization_files = {
        "new (tests)/spec.js": f'{RUNNERS[runner][1]}\nit("adds", () => assert.equal(total([2, 2]), 4));\n'
    }
    result = harness.run_tests(characterization_files, test_paths=list(characterization_files))
    assert (
        result.find_tests_in_files(characterization_files) == {"new (tests)/spec.js::adds"} <= result.passed_test_ids
    ), result.log
    assert result.is_successful or runner == "mocha"


@pytest.mark.parametrize(
    ("runner", "script"), [("jest", "jest --roots out"), ("mocha", "mocha out/*.js"), ("node", "node --test out/*.js")]
)
def test_characterization_test_runs_from_the_compiled_output(create_suite_harness, runner, script):
    build_command = "esbuild --log-level=error --format=cjs --outdir=out test/*.ts"
    files = create_project_files(runner, scripts={"test": f"{build_command} && {script}"}) | {
        "src/sum.test.js": "throw 'same file name';"
    }
    files["test/shop.test.ts"] = files.pop("test/shop.test.js")
    harness = create_suite_harness(files, SETUP_COMMAND=build_link_modules_command())
    test_source = f'{RUNNERS[runner][1]}\nconst sum: number = 4;\nit("adds", () => assert.equal(total([2, 2]), sum));\n'
    characterization_files = {"test/sum.test.ts": test_source}

    result = harness.run_tests(characterization_files, test_paths=list(characterization_files))

    assert result.find_tests_in_files(characterization_files) == {"test/sum.test.ts::adds"} <= result.passed_test_ids, (
        result.log
    )


def test_characterization_tests_that_never_ran_are_not_green(create_suite_harness):
    characterization_files = {"tests/test_sum.py": "def test_sum():\n    pass\n"}
    assert (
        not create_suite_harness(create_project_files("node"))
        .run_tests(characterization_files, test_paths=list(characterization_files))
        .is_successful
    )


def test_load_failure_references_the_file_with_the_syntax_error(create_suite_harness):
    harness = create_suite_harness(create_project_files("node"))
    result = harness.run_tests({"src/shop.js": "exports.total = (;\n"})
    failure = harness.suite.explain_failure(result.failed_test_ids, result)
    assert result.failed_test_ids == {"test/shop.test.js"}
    assert "SyntaxError" in failure.reason and "src/shop.js" in failure.paths


@pytest.mark.parametrize(
    ("package_manager", "package_manager_version"), [("npm", None), ("pnpm", "12.31.0"), ("yarn", "1.22.22")]
)
def test_each_package_manager_installs_and_runs_the_tests(
    create_suite_harness, package_manager, package_manager_version
):
    require_executable(package_manager)
    manifest_fields = (
        {"packageManager": f"{package_manager}@{package_manager_version}"} if package_manager_version else {}
    )
    files = create_project_files("node", dependencies={"sum": "file:./vendor/sum"}, **manifest_fields) | {
        "vendor/sum/package.json": '{"name": "sum", "version": "1.0.0"}',
        "vendor/sum/index.js": "module.exports = (a, b) => a + b;",
        "src/shop.js": create_source("node", 'require("sum")(...prices)'),
    }
    harness = create_suite_harness(files)
    result = harness.run_tests()
    assert result.command == f"{package_manager} test"
    assert len(result.passed_test_ids) == 3, result.log
    assert harness.worktree.create_snapshot() == harness.clone.get_tree(harness.base_commit)


def test_every_workspace_member_is_tested_after_one_fails(create_suite_harness):
    files = {"package.json": '{"private": true, "workspaces": ["a", "b"]}'}
    for member in "ab":
        files |= {f"{member}/{path}": content for path, content in create_project_files("node", name=member).items()}
    harness = create_suite_harness(files)
    assert len(harness.run_tests().passed_test_ids) == 6
    assert {case.file for case in harness.run_tests(test_paths=["b/test/shop.test.js"]).cases.values()} == {
        "b/test/shop.test.js"
    }


def test_unknown_runner_is_evaluated_by_its_exit_code(create_suite_harness):
    harness = create_suite_harness({"package.json": '{"scripts": {"test": "node check.js"}}', "check.js": ""})
    baseline = harness.create_baseline()
    assert not baseline.per_test
    assert baseline.find_broken_tests(harness.run_tests({"check.js": "throw 1"})) == {WHOLE_SUITE}
