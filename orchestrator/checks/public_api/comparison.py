"""Compares the members that the files of a patch declare before and after it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from orchestrator.checks.guard import is_test_path
from orchestrator.checks.public_api import csharp, ecmascript, go, java, kotlin, python
from orchestrator.checks.public_api.members import Member, Parameter, Visibility
from orchestrator.domain.evidence import ApiChange
from orchestrator.git.patches import Change
from orchestrator.syntax import Language, SyntaxTree, detect_language, parse_source

_MEMBER_READERS: dict[Language | None, Callable[[str, SyntaxTree], Iterable[Member]]] = {
    Language.JAVA: java.iter_members,
    Language.KOTLIN: kotlin.iter_members,
    Language.PYTHON: python.iter_members,
    Language.JAVASCRIPT: ecmascript.iter_members,
    Language.TYPESCRIPT: ecmascript.iter_members,
    Language.TSX: ecmascript.iter_members,
    Language.GO: go.iter_members,
    Language.CSHARP: csharp.iter_members,
}
# In these languages a member can move to another file of its directory, and keep its name.
_PACKAGE_LANGUAGES = frozenset({Language.JAVA, Language.KOTLIN, Language.GO, Language.CSHARP})
_REMOVED = "was removed or renamed"


def find_api_changes(changes: Sequence[Change]) -> list[ApiChange]:
    """Return the incompatible changes to public and protected members in `changes`, outside tests."""
    changes = [
        change
        for change in changes
        if detect_language(change.path) in _MEMBER_READERS and not is_test_path(change.path)
    ]
    new_members: dict[tuple[str, str], list[Member]] = defaultdict(list)  # by namespace and name
    unparsed_words: dict[str, set[str]] = {}  # by path
    for change in changes:
        members, has_error = _read_members(change.path, change.after)
        for member in members:
            new_members[_get_namespace(change.path), member.name].append(member)
        if has_error:
            unparsed_words[change.path] = set(re.findall(r"[\w$]+", (change.after or b"").decode(errors="replace")))
    api_changes: dict[tuple[str, str], ApiChange] = {}
    for change in changes:
        for member in _read_members(change.path, change.before)[0]:
            description = _describe_change(member, new_members[_get_namespace(change.path), member.name])
            owner_name, _, simple_name = member.name.rpartition(".")
            # The grammar may lose a member near syntax that it cannot parse.
            if description == _REMOVED and simple_name in unparsed_words.get(change.path, ()):
                continue
            if description and not any((change.path, name) in api_changes for name in _iter_owner_names(owner_name)):
                api_change = ApiChange(path=change.path, member=member.name, change=description)
                api_changes.setdefault((change.path, member.name), api_change)
    return list(api_changes.values())


def _read_members(path: str, content: bytes | None) -> tuple[list[Member], bool]:
    """Return the members that `content` declares, and whether it has syntax that cannot be parsed."""
    if content is None:
        return [], False
    with suppress(RecursionError):
        if tree := parse_source(path, content.decode(errors="replace").encode()):
            return list(_MEMBER_READERS[tree.language](path, tree)), tree.root.has_error
    return [], True


def _get_namespace(path: str) -> str:
    return path.rpartition("/")[0] + "/" if detect_language(path) in _PACKAGE_LANGUAGES else path


def _iter_owner_names(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition(".")[0]


def _describe_change(old_member: Member, candidates: Sequence[Member]) -> str | None:
    """Return how `candidates` break a use of `old_member`, or None if one of them supports every use."""
    if old_member.visibility < Visibility.PROTECTED:
        return None
    overloads = [member for member in candidates if _accepts_calls(old_member.parameters, member.parameters)]
    if not overloads:
        if old_member.is_override:
            return None
        return "no longer accepts the same arguments" if candidates else _REMOVED
    descriptions = [_describe_restriction(old_member, member) for member in overloads]
    return descriptions[0] if all(descriptions) else None


def _describe_restriction(old_member: Member, new_member: Member) -> str | None:
    if new_member.visibility < old_member.visibility:
        return f"was narrowed from {old_member.visibility.name.lower()} to {new_member.visibility.name.lower()}"
    if new_restrictions := new_member.restrictions - old_member.restrictions:
        return f"was made {' and '.join(sorted(new_restrictions))}"
    if old_member.type_name and new_member.type_name and old_member.type_name != new_member.type_name:
        return f"changed its type from {old_member.type_name} to {new_member.type_name}"
    return None


def _accepts_calls(old_parameters: Sequence[Parameter] | None, new_parameters: Sequence[Parameter] | None) -> bool:
    """Return whether every call that is valid for `old_parameters` passes the same values to `new_parameters`."""
    if old_parameters is None or new_parameters is None:
        return True
    unmatched_parameters = dict(enumerate(new_parameters))
    indexes_by_name = {parameter.name: index for index, parameter in enumerate(new_parameters)}
    for index, old_parameter in enumerate(old_parameters):
        named_index = indexes_by_name.get(old_parameter.name, -1)
        new_parameter = unmatched_parameters.pop(index if old_parameter.is_positional else named_index, None)
        if new_parameter is None or not _accepts_argument(old_parameter, new_parameter):
            return False
        if old_parameter.is_positional and old_parameter.name != "_" and named_index not in (-1, index):
            return False  # The parameters were reordered.
    return all(parameter.is_optional for parameter in unmatched_parameters.values())


def _accepts_argument(old_parameter: Parameter, new_parameter: Parameter) -> bool:
    return (
        old_parameter.type_name == new_parameter.type_name
        and old_parameter.is_optional <= new_parameter.is_optional
        and old_parameter.is_positional <= new_parameter.is_positional
        and (not old_parameter.is_named or (new_parameter.is_named and old_parameter.name == new_parameter.name))
    )
