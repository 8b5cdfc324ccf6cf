"""Detects a function whose body is emptied or replaced by a stub."""

import re
from collections.abc import Iterator

from orchestrator.checks.guard.definitions import DefinitionReview
from orchestrator.checks.guard.issue_intent import Intent
from orchestrator.checks.guard.matching import Version
from orchestrator.checks.guard.statements import STRING_PREFIX, Statement
from orchestrator.domain.batches import Failure
from orchestrator.syntax import is_block

_MAX_STUB_BYTES = 2000
# TypeScript assigns such a constructor parameter to the property of the same name.
_PARAMETER_PROPERTY = re.compile(r"\b(?:private|protected|public|readonly)\s++(?:readonly\s++)?+([\w$]++)")
# These patterns match text without whitespace.
_CONSTANT = r"(?:None|null|nil|undefined|[Tt]rue|[Ff]alse|-?[01]|\"\"|''|\[\]|\{\}|Unit)"
_EMPTY_BODY = re.compile(r"(?:pass|\.\.\.|return|[rbu]?\"|[{}();])*+")
_STUB_BODY = re.compile(
    rf"[{{\"]*+(?:=>|=|return)?(?:{_CONSTANT}|(?:raise|thrownew|throw)(?:NotImplemented|UnsupportedOperation)[^;]*+"
    r"|thrownewError\([\"'`](?i:notimplemented|todo)[^;]*+|TODO\([^;]*+|(?:todo|unimplemented)![^;]*+);?\}?"
)


def find_stubbed_bodies(review: DefinitionReview) -> Iterator[Failure]:
    for old_version, new_version in review.matching.pairs.values():
        edit, definition = old_version.edit, old_version.definition
        if not definition.is_callable or definition.node.has_error or new_version.definition.node.has_error:
            continue
        stub_size = _measure_stub(new_version)
        if stub_size is None or _measure_stub(old_version) == 0 or edit.find_removal_request(definition):
            continue
        property_names = _PARAMETER_PROPERTY.findall(new_version.header) if definition.name == "constructor" else []
        lost_statements = [
            tokens
            for tokens in _list_required_statements(old_version, review)
            if not any(tokens[:4] == ["this", ".", name, "="] and len(tokens) == 5 for name in property_names)
        ]
        requests = edit.get_requests_in_definition(definition)
        # A fix may inline one statement into the `return`. An unflagged function has no reason to lose a call.
        loses_call = (
            not requests and _measure_stub(old_version) is None and any("(" in tokens for tokens in lost_statements)
        )
        if len(lost_statements) > stub_size or loses_call:
            yield edit.create_failure(
                f"{edit.path}:{definition.name_line}: the body of `{definition.name}` is empty or has become a stub.",
                "Preserve the function's behaviour, and change only the flagged code.",
                requests,
            )


def _measure_stub(version: Version) -> int | None:
    """Return 0 for an empty body, 1 for a body that only returns a constant or throws, and otherwise None."""
    source, body = version.source, version.definition.body
    if body is None:
        return 0 if source.language_name == "ruby" else None
    start, stop = source.get_offset(body.start_byte), source.get_offset(body.end_byte)
    if stop - start > 10 * _MAX_STUB_BYTES:
        return None
    code = "".join(source.code[start:stop].split())
    if _EMPTY_BODY.fullmatch(code) and not re.search(r'return[(\s]*[rbu]?"|return\{', code) and is_block(body):
        return 0
    # A docstring is masked in `code`, and a returned string is not empty in the text.
    text = "".join(source.uncommented_text[start:stop].split())
    return 1 if _STUB_BODY.fullmatch(code) or _STUB_BODY.fullmatch(text) else None


def _list_required_statements(version: Version, review: DefinitionReview) -> list[list[str]]:
    """Return the tokens of each body statement of `version` that no issue allows to remove."""
    edit, definition = version.edit, version.definition
    if definition.body and not is_block(definition.body):
        is_flagged = bool(edit.get_requests_in_definition(definition))
        return [] if is_flagged else [re.findall(r"\w+|\(", version.text_prefix.partition(version.header)[2])]
    if any(request.has_intent(Intent.GENERATED_MEMBERS) for request in edit.requests) and (
        definition.name == "constructor"
    ):
        return []
    removable_statements: set[Statement] = set()
    required_statements = []
    for statement in edit.old_statements.select_body(definition):
        tokens = statement.tokens
        if (
            statement.parent in removable_statements
            or edit.get_requests_at_lines(set(statement.line_indexes))
            or any(token in review.requests_by_removed_name or token in edit.unused_names for token in tokens)
        ):
            removable_statements.add(statement)
        elif tokens not in (["pass"], ["return"]) and not (len(tokens) == 1 and tokens[0].startswith(STRING_PREFIX)):
            required_statements.append(tokens)
    return required_statements
