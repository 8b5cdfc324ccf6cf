"""Checks each test that a patch edits, merges or removes, and records the changes that an issue requests."""

from collections.abc import Iterator
from typing import Literal

from orchestrator.checks.guard.assertions import AssertionComparison
from orchestrator.checks.guard.cases import create_case_reference, is_no_longer_collected, is_test_case
from orchestrator.checks.guard.comparisons import ComparisonBuilder, is_outermost_callable
from orchestrator.checks.guard.definitions import DefinitionReview
from orchestrator.checks.guard.edit import FileEdit, format_excerpt
from orchestrator.checks.guard.issue_intent import Intent
from orchestrator.checks.guard.matching import Version
from orchestrator.checks.guard.patch_names import PatchNames
from orchestrator.checks.guard.replacements import ReplacementFinder, is_parameterized
from orchestrator.checks.guard.testcode import SUGGESTION, count_skips
from orchestrator.domain.batches import Failure
from orchestrator.domain.evidence import AllowedTestChange
from orchestrator.syntax import Definition

_MAX_FAILURES = 25


class EditedTestFile:
    """One existing test file. `behaviour_rule` is the rule whose analysis lets it change expectations, if any.

    The tests that it allows to be merged, renamed or removed are also entered in `review`.
    """

    def __init__(
        self, edit: FileEdit, review: DefinitionReview, patch_names: PatchNames, behaviour_rule: str | None
    ) -> None:
        self._edit = edit
        self._review = review
        self._behaviour_rule = behaviour_rule
        self._builder = ComparisonBuilder(edit, review, patch_names, may_change_expectations=bool(behaviour_rule))
        self.test_changes: list[AllowedTestChange] = []
        self._resolve_removed_tests()
        self.failures = list(self._compare_versions())[:_MAX_FAILURES]

    def _list_pairs(self) -> list[tuple[Version, Version]]:
        pairs = self._review.matching.pairs
        return [pairs[definition] for definition in self._edit.old_source.definitions if definition in pairs]

    def _record_change(
        self,
        kind: Literal["renamed", "merged", "removed", "rewritten"],
        rule: str,
        old_version: Version,
        new_version: Version | None,
    ) -> None:
        replacement = create_case_reference(new_version) if new_version else None
        test = create_case_reference(old_version)
        self.test_changes.append(AllowedTestChange(kind=kind, rule=rule, test=test, replacement=replacement))

    def _resolve_removed_tests(self) -> None:
        """Allow the tests that were parameterized, deleted as duplicates, or renamed with their expectations."""
        edit, review, matching = self._edit, self._review, self._review.matching
        retained_pairs = [pair for pair in self._list_pairs() if is_test_case(pair[0])]
        finder = ReplacementFinder(edit, retained_pairs, list(filter(is_test_case, matching.get_added_versions(edit))))
        merge_request = next(iter(edit.get_requests_with_intent(Intent.PARAMETERIZATION)), None)
        removed_tests = [
            version
            for version in matching.removed_versions
            if version.edit is edit and version.definition not in matching.pairs and is_test_case(version)
        ]
        parameterized_tests = [
            old_version
            for old_version, new_version in retained_pairs
            if merge_request and is_parameterized(new_version) and not is_parameterized(old_version)
        ]
        for version in (*parameterized_tests, *removed_tests):
            definition = version.definition
            if merge_request and (replacement := finder.find_parameterized_test(version)):
                review.removal_requests[definition] = merge_request
                self._record_change("merged", merge_request.rule, version, replacement)
            elif definition in matching.pairs:
                continue
            elif duplicate := finder.find_duplicate_test(version):
                review.removal_requests[definition] = duplicate[0]
                self._record_change("removed", duplicate[0].rule, version, duplicate[1])
            elif request := review.removal_requests.get(definition):
                self._record_change("removed", request.rule, version, None)
            elif self._behaviour_rule:
                matching.match_renamed_version(version)

    def _compare_versions(self) -> Iterator[Failure]:
        for old_version, new_version in self._list_pairs():
            definition = old_version.definition
            if definition in self._review.removal_requests:
                continue  # a merged test that keeps its name
            if is_no_longer_collected(old_version, new_version):
                yield self._create_failure(definition, "is no longer collected as a test")
            elif new_version.header != old_version.header and count_skips(new_version) > count_skips(old_version):
                yield self._create_failure(definition, "is now skipped")
            elif is_outermost_callable(definition):
                comparison = self._builder.compare_functions(old_version, new_version)
                yield from self._report_weakening(comparison, definition)
                if is_test_case(old_version):
                    self._record_retained_test(old_version, new_version, comparison)
        yield from self._report_weakening(self._builder.compare_top_level_statements(), None)

    def _record_retained_test(
        self, old_version: Version, new_version: Version, comparison: AssertionComparison
    ) -> None:
        edit, review = self._edit, self._review
        old_reference, new_reference = create_case_reference(old_version), create_case_reference(new_version)
        if old_reference.qualified_name != new_reference.qualified_name or new_version.edit is not edit:
            requests = [
                *filter(None, map(review.rename_requests.get, old_version.definition.iter_ancestors_and_self())),
                *edit.get_requests_with_intent(Intent.MOVE),
            ]
            if rule := requests[0].rule if requests else self._behaviour_rule:
                self._record_change("renamed", rule, old_version, new_version)
        elif any(expectation.assertion_count for expectation in comparison.lost_expectations):
            requests = list(comparison.test_requests)
            if rule := requests[0].rule if requests else self._behaviour_rule:
                self._record_change("rewritten", rule, old_version, new_version)

    def _create_failure(self, definition: Definition, description: str) -> Failure:
        reason = f"{self._edit.path}:{definition.name_line}: {format_excerpt(definition.name)} {description}."
        return self._edit.create_failure(reason, SUGGESTION, self._edit.get_requests_at_header(definition))

    def _report_weakening(self, comparison: AssertionComparison, definition: Definition | None) -> Iterator[Failure]:
        if weakening := comparison.find_weakening():
            source, statement = self._edit.old_source, weakening.expectation.statement
            location = f"{self._edit.path}:{statement.line_indexes[0] + 1}"
            location += f", in {format_excerpt(definition.name)}," if definition else ""
            excerpt = format_excerpt(source.text[statement.start : min(statement.stop, statement.start + 500)])
            yield self._edit.create_failure(
                f"{location} {weakening.description}. Before the patch: {excerpt}.",
                SUGGESTION,
                self._edit.get_requests_at_lines(set(statement.line_indexes)),
            )
