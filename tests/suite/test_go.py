import pytest

from orchestrator.checks.suite import Baseline
from tests.support.executables import require_executable

TOTAL_SOURCE = "package cart\n\nfunc Total(a, b int) int { return a + b }\n"
PROJECT_FILES = {
    "go.mod": "module example.com/shop\n\ngo 1.27\n",
    "cart/cart.go": TOTAL_SOURCE,
    "cart/cart_test.go": """
        package cart

        import "testing"

        func TestTotal(t *testing.T) {
            t.Run("two", func(t *testing.T) {
                if Total(1, 2) != 3 { t.Error("wrong total") }
            })
        }
        func TestKnownFailure(t *testing.T) { t.Fatal("old") }
        func TestSkipped(t *testing.T) { t.Skip() }
    """,
}


@pytest.mark.slow
def test_go_reports_each_test_and_the_file_of_a_compile_error(create_suite_harness):
    require_executable("go")
    harness = create_suite_harness(PROJECT_FILES)
    base_result = harness.run_tests()
    baseline = Baseline.from_runs([base_result])
    assert base_result.passed_test_ids == {
        "example.com/shop/cart::TestTotal",
        "example.com/shop/cart::TestTotal/two",
    }, base_result.log
    assert (
        baseline.find_broken_tests(base_result) == set()
        and len(base_result.failed_test_ids) == len(base_result.skipped_test_ids) == 1
    )
    assert "--- FAIL: TestKnownFailure" in base_result.log and '"Action"' not in base_result.log

    failing_result = harness.run_tests({"cart/cart.go": TOTAL_SOURCE.replace("+", "-")})
    assert baseline.find_broken_tests(failing_result) == base_result.passed_test_ids
    assert "wrong total" in harness.suite.explain_failure(base_result.passed_test_ids, failing_result).reason

    compile_error_result = harness.run_tests({"cart/cart.go": TOTAL_SOURCE.replace("+ b", "+ c")})
    failure = harness.suite.explain_failure(baseline.find_broken_tests(compile_error_result), compile_error_result)
    assert "undefined: c" in failure.reason and failure.paths == {"cart/cart.go"}

    characterization_files = {
        "cart/behavior_test.go": 'package cart\nimport "testing"\nfunc TestBehavior(t *testing.T) {}\n'
    }
    characterization_result = harness.run_tests(characterization_files, test_paths=list(characterization_files))
    assert (
        characterization_result.is_successful
        and characterization_result.passed_test_ids
        == characterization_result.find_tests_in_files(characterization_files)
        == {"example.com/shop/cart::TestBehavior"}
    )
