"""One changed file, with the issues reported in it."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property

from orchestrator.checks.guard.alignment import Hunk, compute_hunks
from orchestrator.checks.guard.issue_intent import Intent, IssueRequest
from orchestrator.checks.guard.source import Source
from orchestrator.checks.guard.statements import StatementList
from orchestrator.domain.batches import Failure
from orchestrator.git.patches import Change
from orchestrator.syntax import Definition

REGULAR_MODES = {"100644", "100755"}


class FileEdit:
    def __init__(self, change: Change, requests: Sequence[IssueRequest] = (), old_path: str | None = None) -> None:
        self.path = change.path
        self.is_new = change.before is None
        self.is_deleted = change.after is None
        self.old_source = Source(old_path or change.path, change.before)
        self.new_source = Source(change.path, change.after)
        self.requests = requests
        self.requests_by_index: dict[int, list[IssueRequest]] = {}  # keyed by line index in `old_source`
        self._requests_by_intent: dict[Intent, list[IssueRequest]] = {}
        self._quoting_requests: dict[Intent, dict[str, IssueRequest]] = {}
        for request in requests:
            if request.line_index is not None and 0 <= request.line_index < len(self.old_source.lines):
                self.requests_by_index.setdefault(request.line_index, []).append(request)

    @cached_property
    def hunks(self) -> list[Hunk]:
        return [
            line_hunk
            for hunk in compute_hunks(self.old_source.lines, self.new_source.lines)
            for line_hunk in hunk.split_by_line()
        ]

    @cached_property
    def removed_indexes(self) -> list[int]:
        return [index for hunk in self.hunks for index in hunk.old_range]

    @cached_property
    def added_indexes(self) -> list[int]:
        return [index for hunk in self.hunks for index in hunk.new_range]

    @cached_property
    def origin_ranges(self) -> list[range]:
        """For each new line, the range of old lines that it corresponds to or replaces."""
        origin_ranges: list[range] = []
        old_index = 0
        for old_range, new_range in self.hunks:
            origin_ranges += [range(index, index + 1) for index in range(old_index, old_range.start)] + [
                old_range
            ] * len(new_range)
            old_index = old_range.stop
        return origin_ranges + [range(index, index + 1) for index in range(old_index, len(self.old_source.lines))]

    @cached_property
    def old_statements(self) -> StatementList:
        return StatementList(self.old_source)

    @cached_property
    def new_statements(self) -> StatementList:
        return StatementList(self.new_source)

    @cached_property
    def unused_names(self) -> set[str]:
        """The names that an issue requests to remove, and that the new code no longer has."""
        return {
            name
            for request in self.get_requests_with_intent(Intent.REMOVAL)
            for name in request.quoted_names
            if not self.new_source.name_counts[name]
        }

    def is_line_removed(self, old_index: int) -> bool:
        insertion_index = bisect_left(self.removed_indexes, old_index)
        return self.removed_indexes[insertion_index : insertion_index + 1] == [old_index]

    def get_requests_with_intent(self, intent: Intent) -> list[IssueRequest]:
        if intent not in self._requests_by_intent:
            self._requests_by_intent[intent] = [request for request in self.requests if request.has_intent(intent)]
        return self._requests_by_intent[intent]

    def get_requests_at_lines(self, indexes: Iterable[int]) -> list[IssueRequest]:
        return [request for index in indexes for request in self.requests_by_index.get(index, ())]

    def get_requests_at_header(self, definition: Definition) -> list[IssueRequest]:
        return self.get_requests_at_lines(self.old_source.get_header_range(definition))

    def get_requests_in_definition(self, definition: Definition) -> list[IssueRequest]:
        start, stop = (
            bisect_left(self._flagged_indexes, line) for line in (definition.start_line - 1, definition.end_line)
        )
        return self.get_requests_at_lines(self._flagged_indexes[start:stop])

    @cached_property
    def _flagged_indexes(self) -> list[int]:
        return sorted(self.requests_by_index)

    def find_removal_request(self, definition: Definition) -> IssueRequest | None:
        """Return an issue that requests removing `definition` itself, as opposed to a parameter or a statement."""
        # A redefinition is reported on the second definition, but the first may be the one that is removed.
        return self.find_quoting_request(definition.name, Intent.REDEFINITION) or next(
            (
                request
                for request in self.get_requests_at_header(definition)
                if request.requests_removal(definition.name)
            ),
            None,
        )

    def find_quoting_request(self, name: str, intent: Intent) -> IssueRequest | None:
        """Return an issue that has `intent` and whose message quotes `name`."""
        if intent not in self._quoting_requests:
            requests = reversed(self.get_requests_with_intent(intent))
            self._quoting_requests[intent] = {
                quoted_name: request for request in requests for quoted_name in request.quoted_names
            }
        return self._quoting_requests[intent].get(name)

    def create_failure(
        self, reason: str, suggestion: str, responsible_requests: Iterable[IssueRequest] = ()
    ) -> Failure:
        issue_keys = frozenset(request.key for request in responsible_requests)
        return Failure(reason, issue_keys, frozenset({self.path, self.old_source.path}), (suggestion,))


def format_excerpt(text: str) -> str:
    """Format `text` as one short, printable line for a failure reason."""
    line = " ".join(text.split()).encode(errors="replace").decode()
    return f"`{line[:80]}{'…' if len(line) > 80 else ''}`"
