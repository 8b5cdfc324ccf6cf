"""Prepares the comparison of a test's two versions: its changed statements, their issues and their constants."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import islice, pairwise

from orchestrator.checks.guard.assertions import AssertionComparison
from orchestrator.checks.guard.definitions import DefinitionReview
from orchestrator.checks.guard.edit import FileEdit
from orchestrator.checks.guard.expectations import Constants, Expectation, count_assertions, find_constants
from orchestrator.checks.guard.issue_intent import Intent, IssueRequest
from orchestrator.checks.guard.matching import Version
from orchestrator.checks.guard.patch_names import PatchNames
from orchestrator.checks.guard.statements import Statement, StatementList
from orchestrator.syntax import Definition, DefinitionKind

_MAX_HELPER_STATEMENTS = 500
_MAX_NESTING_DEPTH = 50


class ComparisonBuilder:
    def __init__(
        self, edit: FileEdit, review: DefinitionReview, patch_names: PatchNames, *, may_change_expectations: bool
    ) -> None:
        self._edit = edit
        self._review = review
        self._patch_names = patch_names
        self._may_change_expectations = may_change_expectations

    def compare_functions(self, old_version: Version, new_version: Version) -> AssertionComparison:
        return self._create_comparison(
            self._edit.old_statements.select_definition(old_version.definition),
            new_version.edit.new_statements.select_definition(new_version.definition),
            old_version.definition,
        )

    def compare_top_level_statements(self) -> AssertionComparison:
        """Compare the statements outside functions. In a file without a syntax tree, those are all of its lines."""
        old_statements, new_statements = map(
            _list_top_level_statements, (self._edit.old_statements, self._edit.new_statements)
        )
        return self._create_comparison(old_statements, new_statements, None)

    def _create_comparison(
        self, old_statements: list[Statement], new_statements: list[Statement], definition: Definition | None
    ) -> AssertionComparison:
        edit = self._edit
        lost_statements = [
            statement
            for statement in _subtract_statements(old_statements, new_statements)
            if not any(token in self._review.requests_by_removed_name for token in statement.tokens)
        ]
        if not lost_statements:
            return AssertionComparison((), (), {}, (), (), {}, False)
        requests_by_statement = self._map_requests(old_statements, definition)
        test_requests = list({request: None for requests in requests_by_statement.values() for request in requests})
        if not edit.old_source.is_program:
            lost_statements = [statement for statement in lost_statements if not requests_by_statement[statement]]
        gained_statements = _subtract_statements(new_statements, old_statements)
        gained_statements += self._list_extracted_statements(old_statements, gained_statements, test_requests)
        old_constants = ChainMap(find_constants(old_statements), self._old_constants)
        new_constants = ChainMap(find_constants(new_statements), self._new_constants)
        lost_expectations = [
            self._create_expectation(statement, old_constants, self._old_helper_counts) for statement in lost_statements
        ]
        return AssertionComparison(
            lost_expectations,
            [
                self._create_expectation(statement, new_constants, self._new_helper_counts)
                for statement in gained_statements
            ],
            {
                expectation: requests
                for expectation in lost_expectations
                if (requests := requests_by_statement.get(expectation.statement))
            },
            test_requests,
            self._replaceable_names,
            self._value_deltas,
            self._may_change_expectations,
        )

    def _create_expectation(
        self, statement: Statement, constants: Constants, helper_counts: dict[str, int]
    ) -> Expectation:
        expectation = Expectation(statement, constants, self._patch_names.changed_signatures)
        expectation.tokens = [self._patch_names.apply_renames(token) for token in expectation.tokens]
        if not self._edit.old_source.is_program:
            expectation.assertion_count = 1  # every line of a snapshot or data file is an expected value
        elif not statement.is_definition_header:
            calls = (name for name, next_token in pairwise(statement.tokens) if next_token == "(")
            expectation.assertion_count = expectation.assertion_count or sum(
                helper_counts.get(name, 0) for name in calls
            )
        return expectation

    def _map_requests(
        self, statements: list[Statement], definition: Definition | None
    ) -> dict[Statement, list[IssueRequest]]:
        """Return the issues that apply to each statement: those anywhere in the same outermost statement."""
        edit = self._edit
        roots: dict[Statement, Statement] = {}
        requests_by_root: dict[Statement, list[IssueRequest]] = defaultdict(list)
        for statement in statements:
            parent = statement.parent
            is_nested = parent in roots and parent is not None and not parent.is_definition_header
            roots[statement] = roots[parent] if parent and is_nested else statement
            requests_by_root[roots[statement]] += edit.get_requests_at_lines(set(statement.line_indexes))
        shared_requests = self._file_requests + [
            request
            for request in (edit.get_requests_at_header(definition) if definition else ())
            if request.has_intent(Intent.ASSERTIONS)
            or request.has_intent(Intent.EXCEPTION_TEST)
            or not (request.has_intent(Intent.RENAME) or request.has_intent(Intent.TARGETS_DETAIL))
        ]
        requests_by_root = {root: [*requests, *shared_requests] for root, requests in requests_by_root.items()}
        return {statement: requests_by_root[root] for statement, root in roots.items()}

    @cached_property
    def _file_requests(self) -> list[IssueRequest]:
        """The issues about assertions that have no line, or are reported on a class."""
        source = self._edit.old_source
        return [
            request
            for request in self._edit.get_requests_with_intent(Intent.ASSERTIONS)
            if request.line_index is None
            or ((definition := source.find_definition(request.line_index)) and not definition.is_callable)
        ][:1]

    def _list_extracted_statements(
        self, old_statements: list[Statement], gained_statements: list[Statement], requests: Sequence[IssueRequest]
    ) -> list[Statement]:
        """Return the statements of the helpers that a test starts to call, and of the new tests if it is split."""
        visited_names = {token for statement in old_statements for token in statement.tokens}
        pending_names = [token for statement in gained_statements for token in statement.tokens]
        if any(request.has_intent(Intent.MOVE) for request in requests):
            added_versions = islice(self._review.matching.get_added_versions(self._edit), _MAX_HELPER_STATEMENTS)
            pending_names += [version.definition.name for version in added_versions]
        extracted_statements: list[Statement] = []
        while pending_names and len(extracted_statements) < _MAX_HELPER_STATEMENTS:
            if (name := pending_names.pop()) in self._new_bodies and name not in visited_names:
                visited_names.add(name)
                body = self._new_bodies[name][:_MAX_HELPER_STATEMENTS]
                extracted_statements += body
                pending_names += [token for statement in body for token in statement.tokens]
        return extracted_statements

    @cached_property
    def _new_bodies(self) -> dict[str, list[Statement]]:
        bodies: dict[str, list[Statement]] = defaultdict(list)
        for definition in filter(is_outermost_callable, self._edit.new_source.definitions):
            bodies[definition.name] += self._edit.new_statements.select_body(definition)
        return dict(bodies)

    @cached_property
    def _old_helper_counts(self) -> dict[str, int]:
        return _count_helper_assertions(self._edit.old_statements)

    @cached_property
    def _new_helper_counts(self) -> dict[str, int]:
        return _count_helper_assertions(self._edit.new_statements)

    @cached_property
    def _old_constants(self) -> dict[str, list[str]]:
        return find_constants(_list_top_level_statements(self._edit.old_statements))

    @cached_property
    def _new_constants(self) -> dict[str, list[str]]:
        return self._patch_names.added_constants | find_constants(_list_top_level_statements(self._edit.new_statements))

    @cached_property
    def _value_deltas(self) -> Counter[str]:
        edit = self._edit
        old_statements, new_statements = edit.old_statements.statements, edit.new_statements.statements
        new_constants = self._new_constants
        deltas: Counter[str] = Counter()
        for statement in _subtract_statements(new_statements, old_statements):
            deltas.update(Expectation(statement, new_constants).values)
        for statement in _subtract_statements(old_statements, new_statements):
            deltas.subtract(Expectation(statement, self._old_constants).values)
        return deltas

    @cached_property
    def _replaceable_names(self) -> set[str]:
        """The names that the patch changes in production code, and those that a fix in this file replaces."""
        edit = self._edit
        names = self._patch_names.replaced_names | self._review.requests_by_renamed_name.keys()
        for statement in edit.old_statements.statements:
            requests = edit.get_requests_at_lines(set(statement.line_indexes))
            if statement.tokens[0] in ("import", "from") or requests:
                names.update(token for token in statement.tokens if not edit.new_source.name_counts[token])
            if requests and not count_assertions(statement):
                names.update(statement.tokens)
        return names


def is_outermost_callable(definition: Definition) -> bool:
    ancestors = islice(definition.iter_ancestors_and_self(), 1, _MAX_NESTING_DEPTH)
    return definition.is_callable and not any(ancestor.is_callable for ancestor in ancestors)


def _list_top_level_statements(statement_list: StatementList) -> list[Statement]:
    nested_statements = {
        statement
        for definition in statement_list.source.definitions
        if is_outermost_callable(definition)
        for statement in statement_list.select_definition(definition)
    }
    return [statement for statement in statement_list.statements if statement not in nested_statements]


def _count_helper_assertions(statement_list: StatementList) -> dict[str, int]:
    return {
        definition.name: count
        for definition in statement_list.source.definitions
        if is_outermost_callable(definition)
        and definition.kind is DefinitionKind.FUNCTION
        and (count := sum(map(count_assertions, statement_list.select_body(definition))))
    }


def _subtract_statements(statements: Sequence[Statement], other_statements: Sequence[Statement]) -> list[Statement]:
    """Return the `statements` that have no equal among `other_statements`, counting repetitions."""
    counts = Counter((statement.condition_depth, *statement.tokens) for statement in other_statements)
    remaining_statements = []
    for statement in statements:
        key = (statement.condition_depth, *statement.tokens)
        counts[key] -= 1
        if counts[key] < 0:
            remaining_statements.append(statement)
    return remaining_statements
