"""Decides for each removed or renamed definition whether an issue requests that."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from orchestrator.checks.guard.cases import is_test_case
from orchestrator.checks.guard.edit import FileEdit
from orchestrator.checks.guard.implied_removals import RemovalContext, is_private
from orchestrator.checks.guard.issue_intent import Intent, IssueRequest
from orchestrator.checks.guard.matching import DefinitionMatching, Version
from orchestrator.checks.guard.source import IDENTIFIER, Source
from orchestrator.domain.batches import Failure
from orchestrator.syntax import Definition

_SUGGESTION = "Keep every function and type under its name, and fix the flagged code inside it."
_MAX_LISTED_NAMES = 10
_MAX_LINE_CHARACTERS = 240  # the length of the line prefix that is searched for a declaration


class DefinitionReview:
    """The verdicts on the definitions that a patch removes. `matching` gains a pair for each allowed rename."""

    def __init__(self, edits: Sequence[FileEdit], matching: DefinitionMatching) -> None:
        self.matching = matching
        # The issue that requests each allowed rename and removal. Some removals only follow from another change.
        self.rename_requests: dict[Definition, IssueRequest] = {}
        self.removal_requests: dict[Definition, IssueRequest | None] = {}
        self.refused_versions: list[Version] = []
        self._contexts = {edit: RemovalContext(edit) for edit in edits}
        # A requested rename or removal extends to overrides and tests in the other files.
        self.requests_by_renamed_name: dict[str, IssueRequest] = {}
        self.requests_by_removed_name: dict[str, IssueRequest] = {}
        self._requested_removals: set[tuple[Definition | None, str]] = set()
        for version in matching.removed_versions:
            self._collect_requests(version)
        for version in matching.removed_versions:
            self._review_version(version)

    def _collect_requests(self, version: Version) -> None:
        edit, definition, name = version.edit, version.definition, version.definition.name
        requests = [request for request in edit.get_requests_at_header(definition) if request.requests_rename(name)]
        if request := next(iter(requests), None) or edit.find_quoting_request(name, Intent.RENAME):
            self.requests_by_renamed_name[name] = request
        elif (request := edit.find_removal_request(definition)) and not is_private(version):
            self.requests_by_removed_name[name] = request
            self._requested_removals.add((definition.parent, name))

    def _review_version(self, version: Version) -> None:
        edit, definition = version.edit, version.definition
        parent = definition.parent
        if parent and parent in self.removal_requests and (self.removal_requests[parent] or not is_test_case(version)):
            self.removal_requests[definition] = self.removal_requests[parent]
            return
        rename_request = self.requests_by_renamed_name.get(definition.name) or edit.find_quoting_request(
            definition.name, Intent.REDEFINITION
        )
        if rename_request and self.matching.match_renamed_version(version):
            self.rename_requests[definition] = rename_request
        elif request := self._find_removal_request(version):
            self.removal_requests[definition] = request
        elif not is_test_case(version) and self._contexts[edit].is_removal_implied(version):
            self.removal_requests[definition] = None
        else:
            self.refused_versions.append(version)

    def _find_removal_request(self, version: Version) -> IssueRequest | None:
        edit, definition = version.edit, version.definition
        if request := edit.find_removal_request(definition) or self._contexts[edit].find_indirect_request(version):
            return request
        if is_test_case(version):  # a test of a removed member
            names = IDENTIFIER.findall(version.source.get_text(definition.start_byte, definition.end_byte))
            return next(filter(None, map(self.requests_by_removed_name.get, names)), None)
        is_overload = (definition.parent, definition.name) in self._requested_removals
        return None if is_overload else self.requests_by_removed_name.get(definition.name)

    def find_failures(self) -> Iterator[Failure]:
        """Report the refused definitions that the checks of test files have not allowed since."""
        refused_definitions = {version.definition for version in self.refused_versions} - self.matching.pairs.keys()
        definitions_by_edit = defaultdict(list)
        for version in self.refused_versions:
            definition = version.definition
            is_refused = definition in refused_definitions and definition not in self.removal_requests
            if is_refused and definition.parent not in refused_definitions:
                definitions_by_edit[version.edit].append(definition)
        for edit, definitions in definitions_by_edit.items():
            yield _create_failure(
                edit,
                [(definition.name, definition.name_line) for definition in definitions],
                [request for definition in definitions for request in edit.get_requests_in_definition(definition)],
            )


def find_removed_declarations(edits: Sequence[FileEdit]) -> Iterator[Failure]:
    """Detect removed functions and types in files without a grammar, from the keywords that declare them."""
    edits = [edit for edit in edits if edit.old_source.lexicon.declaration_pattern]
    added_counts = Counter(
        name for edit in edits for name, _ in _list_declarations(edit.new_source, edit.added_indexes)
    )
    rename_requests = [request for edit in edits for request in edit.get_requests_with_intent(Intent.RENAME)]
    renamed_names = {name for request in rename_requests for name in request.quoted_names}
    for edit in edits:
        refused_declarations = []
        is_removal_allowed, previous_index = False, -1
        for name, index in _list_declarations(edit.old_source, edit.removed_indexes):
            requests = edit.get_requests_at_lines(range(max(index - 1, 0), index + 1))
            # The members of a removed type follow it in the same run of removed lines.
            is_removal_allowed = any(request.requests_removal(name) for request in requests) or (
                is_removal_allowed and all(map(edit.is_line_removed, range(previous_index, index)))
            )
            previous_index = index
            is_renamed = name in renamed_names or any(request.requests_rename(name) for request in requests)
            if added_counts[name] > 0:
                added_counts[name] -= 1
            elif not is_removal_allowed and not (is_renamed and added_counts.total()):
                refused_declarations.append((name, index + 1))
        if refused_declarations:
            requests = edit.get_requests_at_lines(line - 1 for _, line in refused_declarations)
            yield _create_failure(edit, refused_declarations, requests)


def _list_declarations(source: Source, indexes: Sequence[int]) -> list[tuple[str, int]]:
    pattern = re.compile(source.lexicon.declaration_pattern)
    return [
        (match["name"], index)
        for index in indexes
        if (match := pattern.match(source.code_lines[index].lstrip()[:_MAX_LINE_CHARACTERS]))
    ]


def _create_failure(edit: FileEdit, names_and_lines: list[tuple[str, int]], requests: list[IssueRequest]) -> Failure:
    formatted_names = ", ".join(f"`{name[:80]}` (line {line})" for name, line in names_and_lines[:_MAX_LISTED_NAMES])
    if (omitted_count := len(names_and_lines) - _MAX_LISTED_NAMES) > 0:
        formatted_names += f" and {omitted_count} more"
    reason = f"{edit.path} no longer defines {formatted_names}, and no issue requests that."
    return edit.create_failure(reason, _SUGGESTION, requests)
