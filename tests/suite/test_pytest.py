import subprocess
import sys

import pytest

from orchestrator.checks.suite import WHOLE_SUITE, Baseline
from orchestrator.errors import SonarError, UsageError
from tests.support.suites import create_venv, write_files

SHOP_SOURCE = "def total(prices):\n    return sum(prices)\n"
BROKEN_SOURCE = "def total(prices):\n    return sum(prices) / 0\n"
TEST_SOURCE = """
    from shop import total

    def test_total():
        assert total([1, 2]) == 3

    def test_one():
        pass

    def test_two():
        pass
"""
PROJECT_FILES = {"shop.py": SHOP_SOURCE, "tests/test_shop.py": TEST_SOURCE}
KNOWN_FAILURE_FILES = {"tests/test_old.py": "def test_old():\n    assert False\n"}
TOTAL_TEST_ID = "tests/test_shop.py::test_total"
PYTEST_COMMAND = f"{sys.executable} -m pytest"


def test_broken_test_is_reported_with_its_trace_and_referenced_files(create_suite_harness):
    harness = create_suite_harness(PROJECT_FILES)
    baseline = harness.create_baseline()
    result = harness.run_tests({"shop.py": BROKEN_SOURCE})

    assert baseline.find_broken_tests(result) == {TOTAL_TEST_ID}
    assert (result.cases[TOTAL_TEST_ID].file, result.cases[TOTAL_TEST_ID].line) == ("tests/test_shop.py", 3)
    failure = harness.suite.explain_failure(baseline.find_broken_tests(result), result)
    assert TOTAL_TEST_ID in failure.reason and "ZeroDivisionError" in failure.reason
    assert failure.paths == {"shop.py", "tests/test_shop.py"}
    assert Baseline.model_validate_json(baseline.model_dump_json()) == baseline


@pytest.mark.parametrize(
    "module_source",
    [
        "import pytest\ndef total(prices):\n    pytest.skip()\n",
        "import pytest\ndef total(prices):\n    pytest.xfail()\n",
        "import pytest\ndef total(prices):\n    pytest.exit('fine', returncode=0)\n",
        "import os\ndef total(prices):\n    os._exit(0)\n",
        "import os\nos._exit(0)\n",
        "def total(:\n",
    ],
)
def test_code_that_skips_or_aborts_its_test_counts_as_broken(create_suite_harness, module_source):
    result = create_suite_harness(PROJECT_FILES).run_tests({"shop.py": module_source})
    assert Baseline(per_test=True, passed={TOTAL_TEST_ID}).find_broken_tests(result) & {TOTAL_TEST_ID, WHOLE_SUITE}


def test_syntax_error_references_its_file(create_suite_harness):
    harness = create_suite_harness(PROJECT_FILES | {"other.py": ""})
    result = harness.run_tests({"shop.py": "def total(:\n"})
    failure = harness.suite.explain_failure(
        Baseline(per_test=True, passed={TOTAL_TEST_ID}).find_broken_tests(result), result
    )
    assert "SyntaxError" in failure.reason
    assert failure.paths == {"shop.py", "tests/test_shop.py"}


def test_known_and_flaky_failures_are_distinguished_and_block_no_patch(create_suite_harness, tmp_path):
    flaky_source = f"""
        def test_flaky():
            with open({str(tmp_path / "runs")!r}, "a") as runs:
                runs.write("x")
                assert runs.tell() % 3
    """
    harness = create_suite_harness(
        PROJECT_FILES
        | KNOWN_FAILURE_FILES
        | {"tests/test_flaky.py": flaky_source, "pytest.ini": "[pytest]\naddopts = -x\n"}
    )
    baseline = harness.create_baseline()

    assert baseline.failed == {"tests/test_old.py::test_old"}
    assert baseline.flaky == {"tests/test_flaky.py::test_flaky"}
    assert baseline.find_broken_tests(harness.run_tests()) == set()
    assert baseline.find_broken_tests(harness.run_tests({"shop.py": BROKEN_SOURCE})) == {TOTAL_TEST_ID}


def test_known_failure_does_not_skip_later_steps_of_a_compound_command(create_suite_harness):
    files = PROJECT_FILES | KNOWN_FAILURE_FILES | {"more/test_more.py": "def test_more():\n    pass\n", "ok": ""}
    harness = create_suite_harness(
        files, TEST_COMMAND=f"{PYTEST_COMMAND} tests && (cd more && PYTHONPATH=. {PYTEST_COMMAND}) && test -e ok"
    )
    first_result = harness.run_tests()

    assert {TOTAL_TEST_ID, "more/test_more.py::test_more"} <= first_result.passed_test_ids
    assert Baseline.from_runs([first_result]).find_broken_tests(harness.run_tests({"ok": None})) == {WHOLE_SUITE}


def test_ids_are_the_same_in_every_run_and_worktree(create_suite_harness):
    test_source = """
        import pytest, random, uuid

        @pytest.mark.parametrize("value", [__file__, repr(object()), repr(object()), str(uuid.uuid4())])
        def test_volatile(value):
            pass

        @pytest.mark.parametrize("value", [random.random() for _ in range(3)])
        def test_random(value):
            pass
    """
    harness = create_suite_harness({"test_ids.py": test_source})
    first_result = harness.run_tests()
    second_result = harness.suite.run_tests(harness.add_worktree("worker-2"))

    assert len(first_result.passed_test_ids) == 7
    assert {test_id for test_id in first_result.passed_test_ids if "volatile" in test_id} == {
        test_id for test_id in second_result.passed_test_ids if "volatile" in test_id
    }
    assert Baseline.from_runs([first_result]).find_broken_tests(second_result) == set()
    assert Baseline.from_runs([first_result]).find_broken_tests(
        harness.run_tests({"test_ids.py": test_source.replace("range(3)", "range(2)")})
    )


def test_characterization_tests_run_alone_outside_testpaths(create_suite_harness):
    config = {"pytest.ini": "[pytest]\ntestpaths = tests\naddopts = -n 1\n"}
    harness = create_suite_harness(
        PROJECT_FILES | KNOWN_FAILURE_FILES | config, TEST_COMMAND=f"true && {PYTEST_COMMAND} tests"
    )
    test_paths = ["핀 tests/spec.py", "tests/test_shop.py"]
    result = harness.run_tests({test_paths[0]: "def test_spec():\n    pass\n"}, test_paths=test_paths)

    assert result.is_successful
    assert result.find_tests_in_files(test_paths[:1]) == {"핀 tests/spec.py::test_spec"}
    assert TOTAL_TEST_ID in result.passed_test_ids and len(result.passed_test_ids) == 4


def test_nested_pytest_run_is_not_reported(create_suite_harness):
    outer_source = """
        import subprocess, sys

        def test_it_fails():
            assert subprocess.run([sys.executable, "-m", "pytest", "inner.py"]).returncode == 1
    """
    result = create_suite_harness(
        {"test_outer.py": outer_source, "inner.py": "def test_inner():\n    assert False\n"}
    ).run_tests()
    assert result.is_successful and result.passed_test_ids == {"test_outer.py::test_it_fails"}


def test_pytest_reports_results_when_the_plugin_cannot_load(create_suite_harness):
    harness = create_suite_harness(PROJECT_FILES | KNOWN_FAILURE_FILES, TEST_COMMAND=f"{sys.executable} -E -m pytest")
    first_result = harness.run_tests()
    assert len(first_result.find_tests_in_files(["tests/test_shop.py"]) & first_result.passed_test_ids) == 3
    assert len(Baseline.from_runs([first_result]).find_broken_tests(harness.run_tests({"shop.py": BROKEN_SOURCE}))) == 1


def test_stale_bytecode_is_never_run(create_suite_harness):
    harness = create_suite_harness(
        PROJECT_FILES, SETUP_COMMAND=f"{sys.executable} -m compileall -q --invalidation-mode unchecked-hash ."
    )
    assert harness.run_tests({"shop.py": BROKEN_SOURCE}).failed_test_ids == {TOTAL_TEST_ID}


FINDER_TEMPLATE = """
    import importlib.util, sys

    class Finder:
        @staticmethod
        def find_spec(name, path=None, target=None):
            if name == "shop":
                return importlib.util.spec_from_file_location(name, {!r})

    sys.meta_path.{}Finder)
"""


@pytest.mark.parametrize(
    ("install_method", "source_root", "settings"),
    [
        ("path file", "src", {}),
        ("path file", "code/python", {"AGENT_SANDBOX": "off"}),
        ("path file", "code/python", {"TEST_COMMAND": "PYTHONPATH=. .venv/bin/python -m pytest"}),
        ("path file", "src", {"TEST_COMMAND": "make test"}),
        ("insert(0, ", "src", {}),
        ("append(", "code/python", {"TEST_COMMAND": '"$REPO_PATH/.venv/bin/python" -m pytest'}),
        ("copy", "src", {"VENV_PATH": ".venv"}),
    ],
)
def test_tests_import_the_worktree_for_each_install_method(create_suite_harness, install_method, source_root, settings):
    module_path = f"{source_root}/shop/__init__.py"
    makefile = "test:\n\tPYTHONPATH=. python -m pytest\n"
    harness = create_suite_harness(
        {module_path: SHOP_SOURCE, "tests/test_shop.py": TEST_SOURCE, "Makefile": makefile}, **settings
    )
    site_packages = create_venv(harness.checkout)
    import_hook_files = {
        "shop.pth": "import finder\n",
        "finder.py": FINDER_TEMPLATE.format(str(harness.checkout / module_path), install_method),
    }
    files_by_method = {
        "path file": {"shop.pth": f"{harness.checkout / source_root}\n"},
        "copy": {"shop/__init__.py": SHOP_SOURCE},
    }
    write_files(site_packages, files_by_method.get(install_method, import_hook_files))
    subprocess.run([harness.checkout / ".venv/bin/python", "-c", "import shop"], check=True)

    result = harness.run_tests({module_path: BROKEN_SOURCE})

    assert result.failed_test_ids == {TOTAL_TEST_ID} and len(result.passed_test_ids) == 2


def test_command_that_would_import_the_checkout_is_rejected(create_suite_harness):
    script = 'PYTHONPATH=. "$REPO_PATH/.venv/bin/python" -m pytest\n'
    files = {"src/shop.py": SHOP_SOURCE, "tests/test_shop.py": TEST_SOURCE, "test.sh": script}
    harness = create_suite_harness(files, TEST_COMMAND="sh test.sh")
    write_files(create_venv(harness.checkout), {"shop.pth": f"{harness.checkout / 'src'}\n"})
    with pytest.raises(UsageError, match="replaces PYTHONPATH"):
        harness.create_baseline()


@pytest.mark.parametrize(
    ("files", "expected_message"),
    [
        ({"pyproject.toml": ""}, "no test ran"),
        ({"shop.py": "import absent\n", "tests/test_shop.py": TEST_SOURCE}, "1 of 1 fail"),
    ],
)
def test_empty_or_mostly_failing_suite_stops_the_run(create_suite_harness, files, expected_message):
    with pytest.raises(SonarError, match=rf"{expected_message}.*SETUP_COMMAND"):
        create_suite_harness(files).create_baseline()


def test_a_secret_in_a_failure_is_masked(create_suite_harness):
    token = "squ_" + "5f" * 20
    harness = create_suite_harness(
        {"test_it.py": f"def test_it():\n    assert {token!r} is None\n"}, SONARQUBE_TOKEN=token
    )
    result = harness.run_tests()
    assert "***" in result.cases["test_it.py::test_it"].trace
    assert token not in repr(result)
