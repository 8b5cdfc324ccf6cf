"""Compares the statements of one test before and after a patch, and finds what it no longer asserts."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from orchestrator.checks.guard.expectations import Expectation
from orchestrator.checks.guard.issue_intent import Intent, IssueRequest

_MAX_CANDIDATES = 20  # the number of new assertions that a changed assertion is compared with
_EXCEPTION_NAME = re.compile(r"(?i)\b(?:e|ex|exc|err|t)\b|\. expect|expected =|thrown|exception|error|message|cause")
_BOOLEAN_COMPARISON = re.compile(r"\bassert(?P<result>True|False) \(.{0,500}? (?P<comparison>[=!]=|\. equals \()")
_DEDICATED_ASSERTION = re.compile(r"\b(?P<name>assert(?P<negation>Not)?(?P<matcher>Equals?|Same|Null)) \(")


class Weakening(NamedTuple):
    expectation: Expectation  # before the patch
    description: str  # completes the sentence "The patch ..."


@dataclass(frozen=True)
class AssertionComparison:
    """The changed statements of one test. Statements that the patch leaves as they are do not appear here."""

    lost_expectations: Sequence[Expectation]
    gained_expectations: Sequence[Expectation]  # includes the statements of new helpers that the test calls
    requests_by_expectation: Mapping[Expectation, Sequence[IssueRequest]]  # only for flagged statements
    test_requests: Sequence[IssueRequest]  # all issues in the test
    replaceable_names: Collection[str]  # identifiers that the patch renames, inlines or removes
    file_value_deltas: Mapping[str, int]  # the change in the number of uses of each value in the file
    may_change_expectations: bool

    def find_weakening(self) -> Weakening | None:
        return next(self._iter_weakenings(), None)

    def _iter_weakenings(self) -> Iterator[Weakening]:
        lost_assertions = [
            expectation
            for expectation in self.lost_expectations
            if expectation.assertion_count and not self._is_removal_requested(expectation)
        ]
        gained_assertions = [expectation for expectation in self.gained_expectations if expectation.assertion_count]
        gained_words = {word for expectation in self.gained_expectations for word in expectation.words}
        if self._has_intent(Intent.ASSERTION_CHAIN):  # a chain keeps the matchers and values of its statements
            lost_assertions = [assertion for assertion in lost_assertions if not assertion.words <= gained_words]
        if not self.may_change_expectations:
            yield from self._find_changed_values()
            lost_assertions, gained_assertions = self._match_unflagged_assertions(lost_assertions, gained_assertions)
        if not lost_assertions:
            return
        # One exception assertion may replace `fail()` and all checks of the caught exception.
        is_exception_test = self._has_intent(Intent.EXCEPTION_TEST) and any(
            assertion.expects_exception for assertion in gained_assertions
        )
        required_assertions = [
            assertion for assertion in lost_assertions if not (is_exception_test and _concerns_exception(assertion))
        ]
        required_count = _count_assertions(required_assertions) + (len(required_assertions) < len(lost_assertions))
        if _count_assertions(gained_assertions) < required_count:
            yield Weakening(_find_least_preserved(lost_assertions, gained_words), "has fewer assertions")
        if sum(expectation.is_exact for expectation in lost_assertions) > sum(
            not expectation.is_weak for expectation in gained_assertions
        ) and any(expectation.is_weak for expectation in gained_assertions):
            yield Weakening(_find_least_preserved(lost_assertions, gained_words), "weakens an assertion")
        if self.may_change_expectations:
            return
        for expectation in lost_assertions:
            requests = self.requests_by_expectation.get(expectation)
            if not requests and not (is_exception_test and _concerns_exception(expectation)):
                yield Weakening(expectation, "changes what a test expects, and that line has no issue")
            may_change_values = any(request.has_intent(Intent.VALUES) for request in requests or ())
            if not may_change_values and not expectation.significant_words <= gained_words:
                yield Weakening(expectation, "changes what a test expects, and no issue requests another value")

    def _has_intent(self, intent: Intent) -> bool:
        return any(request.has_intent(intent) for request in self.test_requests)

    def _is_removal_requested(self, expectation: Expectation) -> bool:
        return any(
            request.has_intent(Intent.DEAD_BLOCK)
            or (
                request.line_index in expectation.statement.line_indexes
                and request.has_intent(Intent.ASSERTION_REMOVAL)
            )
            for request in self.requests_by_expectation.get(expectation, ())
        )

    def _find_changed_values(self) -> Iterator[Weakening]:
        """Detect an unflagged variable, table or annotation that remains, but without one of its values."""
        gained_values: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        lost_values: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for expectation in self.gained_expectations:
            gained_values[_get_head(expectation)].update(expectation.values)
        for expectation in self.lost_expectations:
            head = _get_head(expectation)
            if expectation.assertion_count or expectation in self.requests_by_expectation or head not in gained_values:
                continue
            lost_values[head].update(expectation.values)
            if any(
                lost_values[head][value] > gained_values[head][value] and self.file_value_deltas.get(value, 0) < 0
                for value in expectation.values
            ):
                yield Weakening(expectation, "changes what a test expects, and that line has no issue")

    def _match_unflagged_assertions(
        self, lost_assertions: list[Expectation], gained_assertions: list[Expectation]
    ) -> tuple[list[Expectation], list[Expectation]]:
        """Pair each unflagged assertion with an equivalent one, and return the rest of both lists."""
        inlined_values = {
            value
            for expectation in self.lost_expectations
            if not expectation.assertion_count
            for value in expectation.values
        }
        extracted_expectations = [
            expectation for expectation in self.gained_expectations if not expectation.assertion_count
        ]
        extracted_values = {value for expectation in extracted_expectations for value in expectation.values}
        extracted_names = {name for expectation in extracted_expectations for name in expectation.names}

        def is_equivalent(old_assertion: Expectation, new_assertion: Expectation) -> bool:
            if _is_dedicated_form(old_assertion, new_assertion):
                return True
            lost_names = {
                name
                for name in old_assertion.names - new_assertion.names
                if name not in self.replaceable_names and name not in extracted_names
            }
            return (
                old_assertion.operators == new_assertion.operators
                and (old_assertion.values - new_assertion.values).keys() <= extracted_values
                and (new_assertion.values - old_assertion.values).keys() <= inlined_values
                and old_assertion.assertion_count <= new_assertion.assertion_count
                and old_assertion.statement.condition_depth >= new_assertion.statement.condition_depth
                and old_assertion.is_weak >= new_assertion.is_weak
                and not (
                    lost_names and (lost_names & old_assertion.matchers or new_assertion.names - old_assertion.names)
                )
            )

        candidates = deque(gained_assertions)
        unmatched_assertions = []
        skipped_candidates: list[Expectation] = []
        for assertion in lost_assertions:
            nearby_candidates = () if assertion in self.requests_by_expectation else islice(candidates, _MAX_CANDIDATES)
            if counterpart := next((item for item in nearby_candidates if is_equivalent(assertion, item)), None):
                candidates.remove(counterpart)
                continue
            unmatched_assertions.append(assertion)
            # The window of candidates advances past the rewritten versions of flagged assertions.
            if len(unmatched_assertions) - len(skipped_candidates) > _MAX_CANDIDATES // 2 and candidates:
                skipped_candidates.append(candidates.popleft())
        return unmatched_assertions, [*skipped_candidates, *candidates]


def _is_dedicated_form(old_assertion: Expectation, new_assertion: Expectation) -> bool:
    """Whether `assertTrue(a == b)` or one of its variants became the `assertEquals(a, b)` that means the same."""
    old_match, new_match = (
        _BOOLEAN_COMPARISON.search(old_assertion.code),
        _DEDICATED_ASSERTION.search(new_assertion.code),
    )
    if not (old_match and new_match) or old_assertion.operators.total() > (old_match["comparison"] != ". equals ("):
        return False
    is_negated = (old_match["result"] == "False") != (old_match["comparison"] == "!=")
    return (
        is_negated == bool(new_match["negation"])
        and not new_assertion.operators
        and old_assertion.values == new_assertion.values + Counter(["null"] if new_match["matcher"] == "Null" else [])
        and old_assertion.names ^ new_assertion.names <= {f"assert{old_match['result']}", new_match["name"], "equals"}
        and old_assertion.statement.condition_depth >= new_assertion.statement.condition_depth
    )


def _count_assertions(expectations: Sequence[Expectation]) -> int:
    return sum(expectation.assertion_count for expectation in expectations)


def _get_head(expectation: Expectation) -> tuple[str, ...]:
    """Return the tokens that identify a statement across an edit: its assignment target, or else its first two."""
    tokens = expectation.statement.tokens
    if expectation.statement.is_definition_header:
        return ()
    return (tokens[tokens.index("=") - 1], "=") if "=" in tokens[1:8] else tuple(tokens[:2])


def _concerns_exception(expectation: Expectation) -> bool:
    return expectation.is_failure_call or _EXCEPTION_NAME.search(expectation.code) is not None


def _find_least_preserved(expectations: Sequence[Expectation], gained_words: set[str]) -> Expectation:
    return max(expectations, key=lambda expectation: len(expectation.words - gained_words))
