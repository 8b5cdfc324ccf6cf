"""Pairs each definition before a patch with its version after the patch."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.checks.guard.edit import FileEdit
from orchestrator.checks.guard.paths import is_test_path
from orchestrator.checks.guard.source import IDENTIFIER, Source
from orchestrator.syntax import Definition

_PREFIX_BYTES = 1000  # the part of a definition's text that distinguishes it from others with its name
_MAX_RENAME_CANDIDATES = 50
_MIN_RENAME_SIMILARITY = 0.5


@dataclass(frozen=True)
class Version:
    """A definition on one side of an edit."""

    edit: FileEdit
    source: Source
    definition: Definition

    @cached_property
    def header(self) -> str:
        return self.source.get_header_text(self.definition)

    @cached_property
    def text_prefix(self) -> str:
        start_byte = self.definition.start_byte
        return self.source.get_text(start_byte, min(self.definition.end_byte, start_byte + _PREFIX_BYTES))

    @cached_property
    def prefix_words(self) -> frozenset[str]:
        return frozenset(IDENTIFIER.findall(self.text_prefix.replace(self.definition.name, " ")))


class DefinitionMatching:
    """Matches definitions by name. One may move between files, but not between test and production code."""

    def __init__(self, edits: Sequence[FileEdit]) -> None:
        self.pairs: dict[Definition, tuple[Version, Version]] = {}  # keyed by the old definition
        # Among overloads, one that an issue requests to remove is matched last.
        self.removed_versions = sorted(
            (
                Version(edit, edit.old_source, definition)
                for edit in edits
                for definition in edit.old_source.definitions
            ),
            key=lambda version: version.edit.find_removal_request(version.definition) is not None,
        )
        added_versions = [
            Version(edit, edit.new_source, definition) for edit in edits for definition in edit.new_source.definitions
        ]
        name_ids = _assign_qualified_name_ids(edits)
        test_edits = {edit for edit in edits if is_test_path(edit.path)}
        key_functions: tuple[Callable[[Version], Hashable], ...] = (
            lambda version: (name_ids[version.definition], "".join(version.text_prefix.split())),
            lambda version: (name_ids[version.definition], "".join(version.header.split())),
            lambda version: name_ids[version.definition],
            lambda version: (version.edit, version.definition.name, "".join(version.header.split())),
            lambda version: (version.edit, version.definition.name),
            lambda version: (version.edit in test_edits, version.definition.name),
        )
        for get_key in key_functions:
            added_versions = self._match_by_key(added_versions, get_key)
        self.removed_versions.sort(key=lambda version: (version.edit.path, version.definition.start_byte))
        self._added_versions_by_edit: dict[FileEdit, deque[Version]] = defaultdict(deque)
        for version in added_versions:
            self._added_versions_by_edit[version.edit].append(version)

    def _match_by_key(self, added_versions: list[Version], get_key: Callable[[Version], Hashable]) -> list[Version]:
        """Pair the unmatched versions that have equal keys, and return the rest of `added_versions`."""
        candidates_by_key: dict[Hashable, deque[Version]] = defaultdict(deque)
        for version in added_versions:
            candidates_by_key[get_key(version)].append(version)
        matched_versions = set()
        for version in self.removed_versions:
            if candidates := candidates_by_key.get(get_key(version)):
                matched_versions.add(candidates[0])
                self.pairs[version.definition] = (version, candidates.popleft())
        self.removed_versions = [version for version in self.removed_versions if version.definition not in self.pairs]
        return [version for version in added_versions if version not in matched_versions]

    def get_added_versions(self, edit: FileEdit) -> Sequence[Version]:
        return self._added_versions_by_edit[edit]

    def match_renamed_version(self, old_version: Version) -> Version | None:
        """Pair `old_version` with the added definition that is most like it, if one is similar or replaces its line."""
        added_versions = self._added_versions_by_edit[old_version.edit]
        best_score, best_version = 0.0, None
        for _, version in zip(range(_MAX_RENAME_CANDIDATES), added_versions, strict=False):
            if version.definition.is_callable == old_version.definition.is_callable:
                origin_range = version.edit.origin_ranges[version.definition.name_line - 1]
                score = compute_similarity(old_version.prefix_words, version.prefix_words)
                score += _MIN_RENAME_SIMILARITY * (old_version.definition.name_line - 1 in origin_range)
                if score >= _MIN_RENAME_SIMILARITY and score > best_score:
                    best_score, best_version = score, version
        if best_version:
            added_versions.remove(best_version)
            self.pairs[old_version.definition] = (old_version, best_version)
        return best_version


def compute_similarity(left_words: frozenset[str], right_words: frozenset[str]) -> float:
    return len(left_words & right_words) / (len(left_words | right_words) or 1)


def _assign_qualified_name_ids(edits: Sequence[FileEdit]) -> dict[Definition, int]:
    """Give equal numbers to definitions of one file that have equal qualified names, without building those names."""
    ids_by_key: dict[tuple[object, str], int] = {}
    name_ids: dict[Definition, int] = {}
    for edit in edits:
        for definition in (*edit.old_source.definitions, *edit.new_source.definitions):
            key = (name_ids[definition.parent] if definition.parent else edit, definition.name)
            name_ids[definition] = ids_by_key.setdefault(key, len(ids_by_key))
    return name_ids
