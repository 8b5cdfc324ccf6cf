"""Finds the test that takes over from a removed test: its duplicate, or a parameterized test with its values."""

import re
from collections.abc import Hashable, Sequence
from functools import cached_property

from orchestrator.checks.guard.edit import FileEdit
from orchestrator.checks.guard.expectations import Expectation, split_words
from orchestrator.checks.guard.issue_intent import Intent, IssueRequest
from orchestrator.checks.guard.matching import Version
from orchestrator.checks.guard.statements import StatementList

_PARAMETERIZED_HEADER = re.compile(
    r"Parameterized|paramete?ri[sz]e|\.(?:each|for)\b|Theory|TestCase(?:Source)?\(|DataRow|[dD]ataProvider|rstest"
)
_LOOP_KEYWORDS = frozenset({"for", "foreach", "forEach", "each"})
_MAX_CANDIDATES = 100
_MIN_NAME_COVERAGE = 0.6  # variables of a merged test may become parameters with other names


def is_parameterized(version: Version) -> bool:
    return _PARAMETERIZED_HEADER.search(version.header) is not None


class _TestSummary:
    def __init__(self, version: Version, statement_list: StatementList) -> None:
        definition = version.definition
        statements = statement_list.select_definition(definition)
        expectations = [Expectation(statement, {}) for statement in statements]
        body = [expectation for expectation in expectations if not expectation.statement.is_definition_header]
        title_words = split_words([definition.name]) if len(body) == len(expectations) else set()
        assertions = [expectation for expectation in expectations if expectation.assertion_count]
        self.version = version
        self.words = {word for expectation in expectations for word in expectation.words}
        self.value_words = {word for expectation in body for word in expectation.value_words} - title_words
        self.names = {name for expectation in body for name in expectation.names}
        self.assertion_count = len(assertions)
        self.strict_count = sum(not assertion.is_weak for assertion in assertions)
        # Assertions that differ only in their values may become rows of one table.
        self.distinct_count = len({frozenset(assertion.names) for assertion in assertions})
        self.has_exact_assertion = any(assertion.is_exact for assertion in assertions)
        self.has_cases = (
            is_parameterized(version)
            or definition.is_local
            or any(not _LOOP_KEYWORDS.isdisjoint(statement.tokens) for statement in statements)
        )


class ReplacementFinder:
    """Searches the tests that `edit` retains (`retained_pairs`) or adds (`added_tests`)."""

    def __init__(
        self, edit: FileEdit, retained_pairs: Sequence[tuple[Version, Version]], added_tests: Sequence[Version]
    ) -> None:
        self._edit = edit
        self._retained_pairs = retained_pairs
        self._added_tests = added_tests

    def find_duplicate_test(self, removed_test: Version) -> tuple[IssueRequest, Version] | None:
        """Return the issue that reports `removed_test` as a duplicate, and the identical test that remains."""
        edit = self._edit
        requests = edit.get_requests_with_intent(Intent.DUPLICATION)
        if not requests or not (pair := self._pairs_by_content.get(self._get_content_key(removed_test))):
            return None
        for version in (removed_test, pair[0]):
            for request in edit.get_requests_in_definition(version.definition):
                if request.has_intent(Intent.DUPLICATION):
                    return request, pair[1]
        return None

    @cached_property
    def _pairs_by_content(self) -> dict[Hashable, tuple[Version, Version]]:
        return {self._get_content_key(pair[0]): pair for pair in self._retained_pairs}

    def _get_content_key(self, old_test: Version) -> Hashable:
        """Include the annotations and the suite, which can give tests with equal bodies different inputs."""
        definition = old_test.definition
        end_byte = definition.end_byte
        text = re.sub(r"@DisplayName\(.*\)", "", old_test.source.get_text(definition.start_byte, end_byte))
        return definition.parent, "".join(text.replace(definition.name, "", 1).split())

    def find_parameterized_test(self, old_test: Version) -> Version | None:
        """Return the new test that runs the code of `old_test` with its values, and asserts as much."""
        old_summary = _TestSummary(old_test, self._edit.old_statements)
        # `@NullSource` supplies null, and a table of another notation may spell it differently.
        required_words = old_summary.value_words - {"null", "none", "undefined", "nil"} - self._added_words
        required_names = old_summary.names - self._provider_names
        matching_summaries = [
            summary
            for summary in self._parameterized_summaries
            if required_words <= summary.words
            and len(required_names - summary.names) <= (1 - _MIN_NAME_COVERAGE) * len(old_summary.names)
            and summary.assertion_count >= old_summary.distinct_count
            and (summary.strict_count or not old_summary.has_exact_assertion)
        ]
        best_summary = max(
            matching_summaries,
            key=lambda summary: (len(old_summary.names & summary.names), len(old_summary.words & summary.words)),
            default=None,
        )
        return best_summary.version if best_summary else None

    @cached_property
    def _parameterized_summaries(self) -> list[_TestSummary]:
        edit = self._edit
        added_indexes = set(edit.added_indexes)
        edited_tests = [
            version
            for _, version in self._retained_pairs
            if version.edit is edit
            and not added_indexes.isdisjoint(range(version.definition.start_line - 1, version.definition.end_line))
        ]
        summaries = (_TestSummary(version, edit.new_statements) for version in (*self._added_tests, *edited_tests))
        return [summary for summary in summaries if summary.has_cases][:_MAX_CANDIDATES]

    @cached_property
    def _provider_expectations(self) -> list[Expectation]:
        """The added statements outside tests, such as a method that supplies the arguments."""
        edit = self._edit
        added_indexes = set(edit.added_indexes)
        test_statements = {
            statement
            for version in (*self._added_tests, *(new_version for _, new_version in self._retained_pairs))
            if version.edit is edit
            for statement in edit.new_statements.select_definition(version.definition)
        }
        return [
            Expectation(statement, {})
            for statement in edit.new_statements.statements
            if statement not in test_statements and not added_indexes.isdisjoint(statement.line_indexes)
        ]

    @cached_property
    def _added_words(self) -> set[str]:
        return {word for expectation in self._provider_expectations for word in expectation.words}

    @cached_property
    def _provider_names(self) -> set[str]:
        return {name for expectation in self._provider_expectations for name in expectation.names}
