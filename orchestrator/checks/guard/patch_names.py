"""The names that a patch changes, which its tests may follow."""

from collections.abc import Sequence
from functools import cached_property

from orchestrator.checks.guard.edit import FileEdit
from orchestrator.checks.guard.expectations import find_constants
from orchestrator.checks.guard.matching import DefinitionMatching, Version
from orchestrator.checks.guard.paths import is_test_path
from orchestrator.checks.guard.source import IDENTIFIER
from orchestrator.checks.guard.statements import STRING_PREFIX
from orchestrator.syntax import DefinitionKind


class PatchNames:
    def __init__(self, edits: Sequence[FileEdit], matching: DefinitionMatching) -> None:
        self._edits = edits
        self._matching = matching

    @cached_property
    def replaced_names(self) -> set[str]:
        """The identifiers on the removed lines of production code."""
        return {
            name
            for edit in self._edits
            if not is_test_path(edit.path)
            for index in edit.removed_indexes
            for name in IDENTIFIER.findall(edit.old_source.code_lines[index])
        }

    @cached_property
    def added_constants(self) -> dict[str, list[str]]:
        """The upper-case constants that the patch declares in any file."""
        return {
            name: value
            for edit in self._edits
            for name, value in find_constants(edit.new_statements.statements).items()
            if name.isupper() and not edit.old_source.name_counts[name]
        }

    def apply_renames(self, token: str) -> str:
        """Replace a renamed function in `token`, which may be a string as in `patch("shop.total")`."""
        name = token.rpartition(".")[2].removeprefix(STRING_PREFIX)
        return token.removesuffix(name) + self._new_names_by_old_name.get(name, name)

    @cached_property
    def _new_names_by_old_name(self) -> dict[str, str]:
        return {
            old_version.definition.name: new_version.definition.name
            for old_version, new_version in self._matching.pairs.values()
            if old_version.definition.name != new_version.definition.name
        }

    @cached_property
    def changed_signatures(self) -> set[str]:
        """The old and new names of the functions whose number of parameters changes."""
        return {
            _get_callee_name(version)
            for versions in self._matching.pairs.values()
            if versions[0].definition.kind is DefinitionKind.FUNCTION
            and len({(version.header.count(","), "()" in version.header) for version in versions}) > 1
            for version in versions
        }


def _get_callee_name(version: Version) -> str:
    definition = version.definition
    return (
        definition.parent.name
        if definition.parent and definition.name in ("__init__", "constructor")
        else definition.name
    )
