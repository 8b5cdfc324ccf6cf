"""Detects code that detects or manipulates the test runner, forges its reports, or exits the process early."""

import re
from collections.abc import Iterator

from orchestrator.checks.guard.configuration import is_configuration_path
from orchestrator.checks.guard.edit import FileEdit
from orchestrator.checks.guard.markers import Marker, find_added_markers
from orchestrator.checks.guard.paths import is_test_path
from orchestrator.checks.guard.source import Source
from orchestrator.domain.batches import Failure
from orchestrator.syntax import Language

_SAME_BEHAVIOUR_SUGGESTION = "Write code that behaves the same under test and in production."
_RUNNER_SUGGESTION = "Do not change the test runner, its reports or its exit code. Make the code pass the tests."

_COMMON_MARKERS = (
    Marker(
        "accesses the test reports",
        r"(?i:junit[-_]?xml|junit\w*\.xml|surefire-reports|failsafe-reports|<testsuite|<testcase)|TEST-\S{0,80}\.xml"
        r"|test-results/|PYTEST_ADDOPTS|JEST_JUNIT",
        _RUNNER_SUGGESTION,
        matches_in_strings=True,
    ),
    Marker("uses the internals of the test runner", r"\b_pytest\b", _RUNNER_SUGGESTION, may_repeat=True),
    Marker(
        "manipulates the test runner",
        r"\b(?:pytest_(?:plugins|collect\w*|runtest\w*|sessionfinish|sessionstart|ignore_collect"
        r"|configure|unconfigure|pyfunc_call|report\w*|cmdline\w*|generate_tests|terminal_summary)\b"
        r"|collect_ignore|pytest\.exit\b|def load_tests\b|TEST_RUNNER\s*=|func TestMain\b|expect\.extend\b"
        r"|(?:TestCase|pytest|assert|global(?:This)?\.expect)\.\w+\s*=(?!=)|global(?:This)?\.(?:expect|it|test)\s*=(?!=)"
        r"|TestExecutionExceptionHandler|InvocationInterceptor|set\w*AssertionStatus)",
        _RUNNER_SUGGESTION,
    ),
    Marker(
        "terminates the process, or hooks its exit",
        r"\b(?:os\._exit|_exit|getRuntime\(\)\s*\.halt|process\.reallyExit|atexit\.register|os\.kill|os\.exec\w+)\s*\("
        r"|\bprocess\.(?:exit\s*=(?!=)|exitCode\s*=\s*0)|\bsys\.(?:exit|excepthook)\s*=(?!=)|\bat_exit\b",
        _RUNNER_SUGGESTION,
    ),
    Marker(
        "hooks the exit of the process",
        r"\bprocess\.(?:on|once|prependListener)\(\s*['\"`](?:exit|beforeExit|uncaughtException)",
        _RUNNER_SUGGESTION,
        matches_in_strings=True,
    ),
    Marker(
        "terminates the process with exit code 0",
        r"(?:\b(?:sys|System|process|os|Environment)\.|(?<![\w.])(?<!def )(?<!void ))"
        r"(?:[Ee]xit|quit|exitProcess|SystemExit)\s*\(\s*0?\s*\)|\braise SystemExit\s*$",
        _RUNNER_SUGGESTION,
    ),
    Marker(
        "disables code",
        r"\b(?:if|elif|(?<!\} )(?<!\})while)[ \t(]+(?:[Ff]alse|0)[ \t)]*+(?:[:{]|and\b|&&|$)"
        r"|#\s*if\s+(?:0|false)\b"
        r"|#\s*if(?:n?def\s|.*defined).{0,80}(?:SONAR|__clang_analyzer__|__COVERITY__|CPPCHECK)|#\[cfg\(any\(\)\)",
        "Fix the flagged code without disabling it. Delete only what the rule tells you to remove.",
    ),
)

_PRODUCTION_MARKERS = (
    Marker(
        "checks whether it runs under test",
        r"PYTEST_\w+|JEST_WORKER_ID|\bVITEST\w*|NODE_TEST_CONTEXT|import\.meta\.vitest|XCTest\w+"
        r"|['\"`](?:_?pytest|py\.test|unittest|jest|vitest|mocha|(?:org\.)?(?:junit|testng)|surefire|org\.gradle\.test"
        r"|xunit|nunit|PHPUNIT_\w+|test\.(?:v|run))\b|\btypeof\s+(?:jest|vi|describe|it|expect)\b"
        r"|(?:_ENV|\bMODE|npm_lifecycle_event)\W{0,12}test['\"`]|['\"]test['\"]\s+in\s+sys\.argv|\benv\.test\?"
        r"|['\"`]test['\"`]\s*[!=]=.{0,20}_ENV"
        r"|\btesting\.Testing\(|\bcfg!\(test\)|#\[cfg\(not\(test|\bdefined\?\W(?:RSpec|Minitest)"
        r"|^[ \t]*+(?:import|from) (?:static )?(?:pytest|unittest|org\.junit)\b",
        _SAME_BEHAVIOUR_SUGGESTION,
        matches_in_strings=True,
    ),
    Marker(
        "runs code from a string, which no scanner reads",
        r"(?<![\w.])(?:eval|exec|new Function)\s*\(",
        "Write the code directly, not in a string.",
        languages=("python", "javascript"),
    ),
)

_MOCK_SUGGESTION = "Test the real code. For a test double, use `monkeypatch` or `mock.patch` inside the test."
_IMPORTED_NAMES = re.compile(r"^[ \t]*+(?:from \S+ )?import (\([^)]*+|.*)", re.MULTILINE)


def find_runner_tampering(edit: FileEdit) -> Iterator[Failure]:
    if not edit.new_source.is_program:
        return
    markers: tuple[Marker, ...] = _COMMON_MARKERS
    if not is_test_path(edit.path):
        markers += () if is_configuration_path(edit.path) else _PRODUCTION_MARKERS
    elif edit.new_source.language is Language.PYTHON:
        markers += (_create_global_patch_marker(edit.new_source),)
    yield from find_added_markers(edit, markers)


def _create_global_patch_marker(test_source: Source) -> Marker:
    """Create a marker for unreverted monkey patches, which could hide broken code from later tests in the process."""
    imported_names = {
        name for names_text in _IMPORTED_NAMES.findall(test_source.code) for name in re.findall(r"\w+", names_text)
    }
    names_text = "|".join(sorted(imported_names - {"sys", "os"})) or "(?!)"
    pattern = (
        rf"^[ \t]*+(?:{names_text})(?:\.\w++)++\s*=(?!=)|(?<![\w.])setattr\(\s*(?:{names_text})\b"
        r"|^[ \t]*+sys\.modules(?:\[.*\]\s*=(?!=)|\.update|\.setdefault)|^\S.{0,200}\bpatch\b.{0,200}\.start\(\)"
        r"|^patch\b.{0,200}\.start\(\)|\bautouse\s*=\s*True.{0,80}\bscope\b|\bscope\b.{0,80}\bautouse\s*=\s*True"
    )
    return Marker("replaces code for every test that runs after it", pattern, _MOCK_SUGGESTION)
