"""The reasons, other than an issue on a definition itself, for which a fix may remove it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from orchestrator.checks.guard.cases import is_test_case
from orchestrator.checks.guard.edit import FileEdit
from orchestrator.checks.guard.issue_intent import Intent, IssueRequest
from orchestrator.checks.guard.matching import Version
from orchestrator.checks.guard.paths import is_test_path
from orchestrator.checks.guard.source import IDENTIFIER, Source
from orchestrator.syntax import Definition, DefinitionKind, Language, get_line_range

_NOT_NULL = r"(?!\s*(?:None|null|undefined|nil)\b)"
_ASSIGNED_NAME = re.compile(rf"(?<![\w$])([\w$]++)\s*+(?::[^=\n]{{1,80}})?=(?![=>]){_NOT_NULL}")
_PROPERTY_NAME = re.compile(rf"(?:^|[{{,]|readonly)\s*+([\w$]++)(?:\??:{_NOT_NULL}|(?=\s*+[,}}]|$))")
_GENERATED_MEMBER = re.compile(r"(?i)(?:get|set|is)?_?(?P<field>\w+)")
_OBJECT_MEMBER = re.compile(r"(?i)equals|(?:get)?hashCode|toString|constructor|__(?:init|eq|ne|hash|repr)__")
_TYPE_ONLY_DECLARATIONS = ("interface_declaration", "type_alias_declaration")
_PRIVATE_HEADERS = {
    Language.GO: r"\A(?:func\s*(?:\([^()]*\))?|type)\s*[a-z_]",
    Language.RUST: r"\A(?!(?s:.*)\bpub\b)",
    Language.C: r"\bstatic\b",
    Language.CPP: r"\bstatic\b",
}


class RemovalContext:
    def __init__(self, edit: FileEdit) -> None:
        self._edit = edit

    def find_indirect_request(self, version: Version) -> IssueRequest | None:
        edit, definition = self._edit, version.definition
        if request := self._requests_by_removable_index.get(definition.name_line - 1):
            return request
        requests = edit.get_requests_at_header(definition)
        if is_test_case(version):
            return None
        candidates = [request for request in requests if request.has_intent(Intent.DUPLICATION) or definition.is_local]
        candidates += filter(None, [edit.find_quoting_request(definition.name, Intent.DUPLICATION)])
        if definition.body is None or not IDENTIFIER.search(_get_body_text(version)):
            candidates += self._requests_by_overload_name[definition.name]
        if definition.parent and _is_generated_member(version):
            requests += edit.get_requests_at_header(definition.parent)
            candidates += [request for request in requests if request.has_intent(Intent.GENERATED_MEMBERS)]
        return next(iter(candidates), None)

    def is_removal_implied(self, version: Version) -> bool:
        edit, definition = self._edit, version.definition
        if not (edit.old_source.is_fully_parsed and edit.new_source.is_fully_parsed) and (
            not edit.is_line_removed(definition.name_line - 1) or definition.name in self._added_names
        ):
            return True  # the parser lost the definition while it recovered from an error
        return (
            definition.name in self._bound_names
            or (definition.parent is None and definition.name in self._top_level_bound_names)
            or self._is_scope_replaced(definition)
            or (is_private(version) and (self._is_last_use_removed(version) or self._is_inlined(version)))
        )

    def _is_inlined(self, version: Version) -> bool:
        """Whether the helper `version` has a flagged signature, and its body replaces a call of it."""
        edit, definition = self._edit, version.definition
        if not (definition.is_callable and definition.body and edit.get_requests_at_header(definition)):
            return False
        body_indexes = get_line_range(definition.body)
        lost_names = {
            name
            for index in body_indexes
            if index >= definition.name_line and edit.is_line_removed(index)
            for name in IDENTIFIER.findall(edit.old_source.code_lines[index])
        }
        name = definition.name.lstrip("#")
        loses_call = edit.old_source.name_counts[name] - edit.new_source.name_counts[name] > 1
        has_own_lines = body_indexes[-1] >= definition.name_line
        return loses_call and has_own_lines and lost_names - {"return"} <= self._added_names

    def _is_scope_replaced(self, definition: Definition) -> bool:
        """Whether the anonymous class, lambda or object literal around a local `definition` was rewritten whole."""
        scope_index = self._find_scope_index(definition)
        return (
            definition.is_local
            and self._edit.is_line_removed(scope_index)
            and (scope_index == definition.start_line - 1 or not self._edit.old_source.find_definition(scope_index))
            and scope_index not in self._retained_scope_indexes
        )

    def _find_scope_index(self, definition: Definition) -> int:
        source, index = self._edit.old_source, definition.start_line - 1
        start_offset = source.get_offset(definition.start_byte)
        starts_line = not source.code[max(start_offset - 200, 0) : start_offset].rpartition("\n")[2].strip()
        return next(source.iter_ancestors(index), index) if starts_line else index

    @cached_property
    def _retained_scope_indexes(self) -> set[int]:
        return {
            self._find_scope_index(definition)
            for definition in self._edit.old_source.definitions
            if definition.is_local and not self._edit.is_line_removed(definition.name_line - 1)
        }

    def _is_last_use_removed(self, version: Version) -> bool:
        """Whether the fix of another function left the helper `version` unused, which a scanner would flag."""
        edit, definition, name = self._edit, version.definition, version.definition.name.lstrip("#")
        if edit.new_source.name_counts[name]:
            return False
        own_count = IDENTIFIER.findall(version.source.get_text(definition.start_byte, definition.end_byte)).count(name)
        if edit.old_source.name_counts[name] <= own_count:
            return False
        if definition.node.type in _TYPE_ONLY_DECLARATIONS or name in self._removable_code_names:
            return True
        # Deleting a flagged function together with its calls is no fix.
        is_flagged = not definition.is_local and bool(edit.get_requests_in_definition(definition))
        return not is_flagged and (name in self._flagged_names or bool(edit.get_requests_with_intent(Intent.REMOVAL)))

    @cached_property
    def _removable_code_names(self) -> set[str]:
        """The identifiers in the definitions that an issue requests to remove."""
        source = self._edit.old_source
        return {
            name
            for definition in source.definitions
            if not definition.is_local and self._edit.find_removal_request(definition)
            for name in IDENTIFIER.findall(source.get_text(definition.start_byte, definition.end_byte))
        }

    @cached_property
    def _flagged_names(self) -> set[str]:
        """The identifiers in the flagged statements and in the functions that contain an issue."""
        edit, source = self._edit, self._edit.old_source
        indexes = {line_index for index in edit.requests_by_index for line_index in source.get_block_range(index)}
        for definition in source.definitions:
            if definition.is_callable and not definition.is_local and edit.get_requests_in_definition(definition):
                indexes.update(range(definition.start_line - 1, definition.end_line))
        return {name for index in indexes for name in IDENTIFIER.findall(source.code_lines[index])}

    @cached_property
    def _added_names(self) -> set[str]:
        edit = self._edit
        return {name for index in edit.added_indexes for name in IDENTIFIER.findall(edit.new_source.lines[index])}

    @cached_property
    def _bound_names(self) -> set[str]:
        """The names that the edit starts to assign or import. Either may replace a function definition."""
        edit = self._edit
        old_indexes = [index for index in edit.removed_indexes if not edit.old_source.find_definition(index)]
        return set(_count_bindings(edit.new_source, edit.added_indexes) - _count_bindings(edit.old_source, old_indexes))

    @cached_property
    def _top_level_bound_names(self) -> set[str]:
        """The names that a new, unindented line assigns or imports, as when a fallback definition is removed."""
        source = self._edit.new_source
        return {
            name
            for index in self._edit.added_indexes
            if not source.lines[index][:1].isspace()
            for name in _count_bindings(source, [index])
            if IDENTIFIER.findall(source.code_lines[index]).count(name) == 1
            if re.match(rf"{re.escape(name)} =|from \S+ import ", source.code_lines[index])
        }

    @cached_property
    def _requests_by_overload_name(self) -> dict[str, list[IssueRequest]]:
        """The issues that request merging the overloads of each name, or that flag an empty definition."""
        requests_by_name = defaultdict(list)
        for definition in self._edit.old_source.definitions:
            for request in self._edit.get_requests_at_header(definition):
                if request.has_intent(Intent.DUPLICATION) or request.has_intent(Intent.EMPTY_BODY):
                    requests_by_name[definition.name].append(request)
        return requests_by_name

    @cached_property
    def _requests_by_removable_index(self) -> dict[int, IssueRequest]:
        """Maps the lines of each statement that is flagged as dead, or as unused and is deleted, to its issue."""
        edit, source = self._edit, self._edit.old_source
        header_indexes = {index for definition in source.definitions for index in source.get_header_range(definition)}
        requests_by_index: dict[int, IssueRequest] = {}
        for index in edit.requests_by_index.keys() - header_indexes:
            block_range = source.get_block_range(index)
            is_deleted = edit.is_line_removed(index) and edit.is_line_removed(block_range[-1])
            for request in edit.requests_by_index[index]:
                if request.has_intent(Intent.DEAD_BLOCK) or (is_deleted and request.has_intent(Intent.REMOVAL)):
                    requests_by_index |= dict.fromkeys(block_range, request)
        return requests_by_index


def _count_bindings(source: Source, indexes: Sequence[int]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for index in indexes:
        code, parent_index = source.code_lines[index], next(source.iter_ancestors(index), index)
        if re.search(r"\bimport\b|\brequire\(", code + source.code_lines[parent_index][:200]):
            counts.update(IDENTIFIER.findall(code))
        else:
            counts.update(_ASSIGNED_NAME.findall(code))
            counts.update(_PROPERTY_NAME.findall(code) if source.language_name == Language.JAVASCRIPT else ())
    return counts


def _get_body_text(version: Version) -> str:
    body = version.definition.body
    return version.source.get_text(body.start_byte, min(body.end_byte, body.start_byte + 2000)) if body else ""


def is_private(version: Version) -> bool:
    """Whether only the file of `version` can refer to it."""
    definition, source = version.definition, version.source
    if definition.is_local or re.match(r"#|_(?!_.*__$)", definition.name) or re.search(r"\bprivate\b", version.header):
        return True
    if source.language_name == Language.JAVASCRIPT:
        is_member = definition.parent is not None and definition.parent.kind is DefinitionKind.TYPE
        return (
            not is_member
            and re.match(r"(?:async|function|const|let|var|class|interface|type)\b", version.header) is not None
        )
    if source.language in _PRIVATE_HEADERS:
        return re.search(_PRIVATE_HEADERS[source.language], version.header) is not None
    return is_test_path(source.path) and source.language is Language.PYTHON and "@" not in version.header


def _is_generated_member(version: Version) -> bool:
    """Whether a record or data class would generate `version`: a constructor, an accessor or an object method."""
    definition = version.definition
    if _OBJECT_MEMBER.fullmatch(definition.name) or (definition.parent and definition.parent.name == definition.name):
        return True
    name_match = _GENERATED_MEMBER.fullmatch(definition.name)
    body_text = _get_body_text(version).lower()
    return bool(
        name_match and "(" not in body_text and (name_match["field"].lower() in body_text or "get;" in body_text)
    )
