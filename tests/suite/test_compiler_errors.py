"""The feedback for a failed build is the compiler's errors, and for a failed test its assertion."""

import pytest

from orchestrator.checks.suite import Suite
from orchestrator.checks.suite.results import CaseResult, SuiteResult

BUILD_NOISE = "[INFO] Downloading a plugin\n[WARNING] src/Old.java:[1,1] [deprecation] stop() is deprecated\n" * 100
MAVEN_ERROR = "src/Cart.java:[3,12] cannot find symbol\n  symbol:   variable c\n  location: class Cart"
MAVEN_LOG = """\
[ERROR] COMPILATION ERROR :
[ERROR] src/Cart.java:[3,12] cannot find symbol
  symbol:   variable c
  location: class Cart
[INFO] 1 error
[ERROR] Failed to execute goal org.apache.maven.plugins:maven-compiler-plugin:3.14.0:compile: Compilation failure
[ERROR] src/Cart.java:[3,12] cannot find symbol
[ERROR]   symbol:   variable c
[ERROR]   location: class Cart
[ERROR] -> [Help 1]
"""
COMPILER_ERRORS = {
    "javac": "src/Cart.java:2: error: cannot find symbol\n  return y;\n         ^\n  symbol:   variable y",
    "Kotlin": "e: src/Cart.kt:12:5 Unresolved reference 'total'.",
    "tsc": "src/cart.ts(3,5): error TS2322: Type 'A' is not assignable to type 'B'.\n  Property 'id' is missing.",
    "tsc --pretty": "src/cart.ts:3:5 - error TS2304: Cannot find name 'total'.",
    "Go": "./cart.go:3:24: not enough arguments in call to f\n\thave (number)\n\twant (int, int)",
    "GCC": "cart.cc:1:20: error: 'y' was not declared in this scope\n    1 | int main(){ return y; }",
    "rustc": 'error[E0308]: mismatched types\n --> cart.rs:1:25\n  |\n1 | fn main(){ let x: i32 = "a"; }',
    "C#": "Cart.cs(7,20): error CS0103: The name 'y' does not exist in the current context",
}


def explain_log(log, exit_code=1):
    result = SuiteResult(command="build", per_test=True, exit_code=exit_code, log=log)
    return Suite.explain_failure({"CartTest.total"}, result).reason


@pytest.mark.parametrize(
    ("log", "expected_error"),
    [(MAVEN_LOG, MAVEN_ERROR), *((error, error) for error in COMPILER_ERRORS.values())],
    ids=["Maven", *COMPILER_ERRORS],
)
def test_feedback_has_only_the_compiler_errors(log, expected_error):
    reason = explain_log(f"{BUILD_NOISE}{log}\nerror: aborting due to 1 previous error\n{BUILD_NOISE}")
    assert reason == f"The code does not compile (`build`):\n{expected_error}"


def test_many_compiler_errors_are_counted():
    reason = explain_log("\n".join(f"a.ts({line},1): error TS2304: No." for line in range(100)))
    assert reason.endswith("a.ts(11,1): error TS2304: No.\n... and 88 more.")


def test_successful_build_that_prints_an_error_is_not_a_compile_failure():
    assert "CartTest.total passed before and no longer runs" in explain_log(COMPILER_ERRORS["tsc"], exit_code=0)


def test_trace_keeps_the_assertion_and_the_frames_of_the_project():
    framework_frames = "\tat org.junit.jupiter.api.AssertEquals.fail(AssertEquals.java:197)\n" * 30
    trace = (
        f"expected: <3> but was: <4>\n{framework_frames}\tat shop.CartTest.total(CartTest.java:9)\n{framework_frames}"
    )
    cases = {"total": CaseResult("total", "failed", "No", trace)}
    reason = Suite.explain_failure(cases, SuiteResult(command="mvn", per_test=True, exit_code=1, cases=cases)).reason
    assert reason.endswith("expected: <3> but was: <4>\n\tat shop.CartTest.total(CartTest.java:9)")
