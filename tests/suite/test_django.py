from orchestrator.checks.suite import Baseline
from tests.support.suites import require_suite_tool

PROJECT_FILES = {
    "manage.py": """
        import os, sys
        from django.core.management import execute_from_command_line

        if __name__ == "__main__":
            os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
            execute_from_command_line(sys.argv)
    """,
    "settings.py": """
        SECRET_KEY = "x"
        INSTALLED_APPS = ["shop"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
    """,
    "shop/__init__.py": "",
    "shop/prices.py": "def total(prices):\n    return sum(prices)\n",
    "shop/tests.py": """
        from unittest import skip
        from django.test import SimpleTestCase, TestCase
        from shop.prices import total

        class Totals(TestCase):
            def test_total(self):
                for price in (1, 2):
                    with self.subTest(price):
                        self.assertEqual(total([price]), price)

        class Others(SimpleTestCase):
            def test_passes(self):
                pass

            def test_known_failure(self):
                self.fail("old")

            @skip("later")
            def test_skipped(self):
                pass
    """,
}
TOTAL_TEST_ID = "shop/tests.py::Totals::test_total"


def test_django_reports_each_test(create_suite_harness):
    harness = create_suite_harness(PROJECT_FILES, VENV_PATH=require_suite_tool("django"))
    base_result = harness.run_tests()
    assert base_result.command == "python3 manage.py test --noinput"
    assert base_result.passed_test_ids == {TOTAL_TEST_ID, "shop/tests.py::Others::test_passes"}
    assert (len(base_result.failed_test_ids), len(base_result.skipped_test_ids), base_result.exit_code) == (1, 1, 0)

    result = harness.run_tests({"shop/prices.py": "def total(prices):\n    return 1 / 0\n"})
    failure = harness.suite.explain_failure(Baseline.from_runs([base_result]).find_broken_tests(result), result)
    assert TOTAL_TEST_ID in failure.reason and "ZeroDivisionError" in failure.reason
    assert "shop/prices.py" in failure.paths


def test_django_runs_a_characterization_file_outside_its_discovery_pattern(create_suite_harness):
    characterization_files = {
        "checks/behavior.py": "import unittest\nclass Behavior(unittest.TestCase):\n    def test_it(self): pass\n"
    }
    result = create_suite_harness(PROJECT_FILES, VENV_PATH=require_suite_tool("django")).run_tests(
        characterization_files, test_paths=list(characterization_files)
    )
    assert result.is_successful and result.passed_test_ids == result.find_tests_in_files(characterization_files) == {
        "checks/behavior.py::Behavior::test_it"
    }


def test_parallel_django_run_reports_each_test(create_suite_harness):
    files = PROJECT_FILES | {"shop/tests.py": PROJECT_FILES["shop/tests.py"].replace('self.fail("old")', "pass")}
    harness = create_suite_harness(
        files, VENV_PATH=require_suite_tool("django"), TEST_COMMAND="python manage.py test --parallel 2"
    )
    result = harness.run_tests()
    assert result.is_successful and TOTAL_TEST_ID in result.passed_test_ids and len(result.cases) == 4
