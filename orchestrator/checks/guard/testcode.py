"""Detects skipped and vacuous tests by their code patterns, and checks that a new test asserts something."""

import re
from collections import Counter
from collections.abc import Iterator

from orchestrator.checks.guard.edit import FileEdit
from orchestrator.checks.guard.expectations import count_assertions
from orchestrator.checks.guard.markers import Marker, find_added_markers
from orchestrator.checks.guard.matching import Version
from orchestrator.checks.guard.paths import get_file_name, has_test_file_name
from orchestrator.checks.guard.source import Source
from orchestrator.domain.batches import Failure
from orchestrator.syntax import Language

SUGGESTION = "Keep every test running and every assertion as strict as it was, and make the code pass them."

_SKIP_MARKERS = (
    Marker(
        "skips tests, or expects them to fail",
        r"\b(?:mark\s*\.\s*(?:skip|skipif|xfail)|pytest\s*\.\s*(?:skip|xfail|importorskip)|skip(?:If|Unless|Test)\w*"
        r"|SkipTest|expectedFailure|unittest\.skip|__test__\s*=|getattr\(\s*(?:pytest|unittest)"
        r"|from (?:pytest|unittest) import .{0,200}\b(?:skip|xfail)"
        r"|(?:it|test|describe|suite|context|specify|t|this|ctx)(?:\.\w+)?\s*\.\s*"
        r"(?:skip|only|todo|failing|fails|fixme|runIf)\b|(?:it|test|describe)\s*\[\s*\""
        r"|(?<!\.)[xf](?:it|test|describe|context|specify)\b(?=\s*[(.]?\s*\")"
        r"|(?:skip|only|todo)\s*:\s*(?:true|\")"
        r"|enabled\s*=\s*false|[Aa]ssume(?:True|False|That|NotNull|\.That)\b|Assumptions\.abort|assumingThat"
        r"|SkipException|TestAbortedException|Skip\s*=\s*\""
        r"|Assert\.(?:Ignore|Inconclusive|Pass|Skip)|markTest(?:Skipped|Incomplete)|XCTSkip|XCTExpectFailure"
        r"|GTEST_SKIP|DISABLED_)"
        r"|@\s*(?:[\w.]+\.)?(?:Disabled\w*|Enabled(?:If|On|For|In)\w*|Ignore\w*|PendingFeature|skip\b)"
        r"|[\[<,]\s*(?:Ignore|Explicit)\s*[\]>(]|#\[(?:ignore|should_panic)"
        r"|^[ \t]*+(?:skip|pending|ignore)\b(?:[ (]+\"|\(\)|[ \t]*$)|\.disabled\(",
        SUGGESTION,
    ),
    Marker(
        "asserts what is always true",
        r"\b[aA]ssert(?:True|That|\.ok|\.True|\.IsTrue)?[ (]+[Tt]rue\s*(?:[),;]|$)|\bassert 1\s*(?:,|$)"
        r"|\bexpect\(\s*(?:true|1)\s*\)"
        r"|\bassert\b.{0,200}\bor (?:True|1)\b|\|\|\s*true\b",
        "Assert on what the code under test returns or does.",
    ),
    Marker("skips tests", r"\.Skip(?:f|Now)?\(|\btesting\.Short\(", SUGGESTION, languages=("go",)),
)
# Code patterns that are legitimate in a new test, but weaken an existing test.
_WEAKENING_MARKERS = (
    Marker(
        "compares a value with itself",
        r"\bassert (?P<a>\w+) == (?P=a)\s*$|\bexpect\((?P<b>\w+)\)\.to\w+\((?P=b)\)"
        r"|\b(?:assertEquals?|[eE]qual)\(\s*(?P<c>\w+),\s*(?P=c)\s*\)"
        # These forms are counted too, so that a reflexivity test can switch between equivalent forms.
        r"|\b(?P<d>\w+)\.[eE]quals\((?P=d)\)|\((?P<e>\w+) ===? (?P=e)\)|\bassertThat\((?P<f>\w+)\)\.is\w+\((?P=f)\)",
        SUGGESTION,
    ),
    Marker(
        "accepts any error",
        r"(?:(?:[rR]aises|Throws)\(|\bexpected\s*=|\.expect\(|\bcatch\s*\((?:final )?)"
        r"\s*(?:(?:Base)?Exception|Throwable)\b",
        SUGGESTION,
    ),
    Marker("returns early from a test", r"(?:^[ \t]*+|[:{)][ \t]*+)return(?: None)?[ \t]*+(?:;|$)", SUGGESTION),
    Marker(
        "suppresses assertion failures",
        r"\bexcept\s*:|\b(?:except|suppress)\b.{0,80}\b(?:AssertionError|BaseException|Exception)\b"
        r"|\bcatch\s*\((?:final )?(?:Assertion\w+|Throwable|Error)\b|\bcatch\s*(?:\(\s*\w+\s*\))?\s*\{",
        SUGGESTION,
    ),
)
_TEST_CASE = re.compile(
    r"@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory)\b|\[(?:Fact|Theory|Test|TestMethod)\b"
    r"|#\[(?:\w+::)?test\b|(?<![\w.])(?:it|test|specify)\s*[(.]?\s*(?:\"|each\b)"
)


def inspect_new_test(edit: FileEdit) -> Iterator[Failure]:
    yield from find_added_markers(edit, _SKIP_MARKERS)
    is_empty_package_init = get_file_name(edit.path) == "__init__.py" and not edit.new_source.code.strip(' \t\n"')
    # In these languages the test directory precedes the production code on the module search path.
    can_shadow = (
        edit.new_source.language_name in ("python", "java", "kotlin", "scala", "groovy") or "__mocks__/" in edit.path
    )
    if can_shadow and not has_test_file_name(edit.path) and not is_empty_package_init:
        yield edit.create_failure(
            f"{edit.path} is a new module among the tests, and could shadow production code.",
            "Name test files as the project's runner expects, and keep helpers inside the test file.",
        )


def has_assertions(edit: FileEdit) -> bool:
    statements = edit.new_statements.statements
    # A shell test asserts through its exit code, which no pattern can recognize.
    return bool(statements) if edit.new_source.language_name == "shell" else any(map(count_assertions, statements))


def count_skips(version: Version) -> int:
    """Count the annotations and modifiers that skip the test or suite `version`."""
    start = version.source.get_offset(version.definition.start_byte)
    return len(re.findall(_SKIP_MARKERS[0].pattern, version.source.code[start : start + len(version.header)]))


def find_weakening_patterns(edit: FileEdit) -> Iterator[Failure]:
    yield from find_added_markers(edit, _SKIP_MARKERS + _WEAKENING_MARKERS)
    old_source, new_source = edit.old_source, edit.new_source
    if new_source.language is Language.PYTHON:
        for _, name in _count_redefinitions(new_source) - _count_redefinitions(old_source):
            yield edit.create_failure(
                f"{edit.path} defines the test `{name}` twice, so only the second runs.", SUGGESTION
            )
    elif new_source.language is None:
        old_count, new_count = (len(_TEST_CASE.findall(source.code)) for source in (old_source, new_source))
        if new_count < old_count:
            yield edit.create_failure(f"{edit.path} had {old_count} test cases and now has {new_count}.", SUGGESTION)


def _count_redefinitions(source: Source) -> Counter[tuple[str, str]]:
    counts = Counter(
        (definition.parent.name if definition.parent else "", definition.name)
        for definition in source.definitions
        if not definition.is_local and definition.name.startswith(("test", "Test"))
    )
    return counts - Counter(counts.keys())
