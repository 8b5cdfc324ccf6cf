"""Detects syntax errors that need no build. A scanner reports no issues in a file that it cannot parse."""

import json
import re
import sys
import tomllib
import warnings
from collections.abc import Callable, Iterator
from xml.parsers import expat

from orchestrator import process
from orchestrator.checks.guard.edit import FileEdit, format_excerpt
from orchestrator.checks.guard.grammar_gaps import adds_unsupported_syntax
from orchestrator.checks.guard.source import Source
from orchestrator.domain.batches import Failure
from orchestrator.syntax import Language

_FILE_NAME = "<guard>"
# Unlike `catch_warnings`, a global filter is thread-safe.
warnings.filterwarnings("ignore", module=_FILE_NAME)
# Compiling needs about 60 times the file size in memory, which only a subprocess fully releases.
_MAX_IN_PROCESS_BYTES = 200_000
_COMPILE_COMMAND = (sys.executable, "-I", "-S", "-c", "import sys; compile(sys.stdin.buffer.read(), '', 'exec')")

_OPENING_BRACKETS = {")": "(", "]": "[", "}": "{"}


def find_syntax_errors(edit: FileEdit) -> Iterator[Failure]:
    error = None if edit.is_deleted else _find_new_error(edit)
    if error:
        yield edit.create_failure(
            f"{edit.path} does not parse: {error}.",
            "Fix the syntax, and parse the file before you finish.",
            edit.requests if len(edit.requests) == 1 else (),
        )


def _find_new_error(edit: FileEdit) -> str | None:
    """Return the first error of a check that the old file passes."""
    for syntax_check in _select_syntax_checks(edit):
        if (error := syntax_check(edit.new_source)) and (edit.is_new or not syntax_check(edit.old_source)):
            return error
    return None


def _select_syntax_checks(edit: FileEdit) -> Iterator[Callable[[Source], str | None]]:
    source = edit.new_source
    if source.language:
        yield _find_limit_error
    if source.language is Language.PYTHON:
        yield _find_python_error  # the grammar accepts invalid Python, and rejects the syntax of recent versions
    elif source.language and not source.is_fully_parsed:
        # Brackets are checked first, because the parser reports an unmatched one far from its position.
        if source.language not in (Language.RUBY, Language.PHP):
            yield _find_bracket_error
        if not adds_unsupported_syntax(edit):
            yield _find_tree_error
    elif source.lexicon.name == "xml":
        yield _find_xml_error
    elif source.path.endswith((".json", ".ipynb", ".toml")):
        yield _find_json_or_toml_error
    elif source.lexicon.has_balanced_brackets:
        yield _find_bracket_error


def _find_limit_error(source: Source) -> str | None:
    return None if source.tree else "it exceeds the size or nesting limit of the parser"


def _find_tree_error(source: Source) -> str | None:
    if source.tree is None:
        return _find_limit_error(source)
    # An error that is neither of these is a hidden token, such as the line break that Kotlin's grammar requires.
    node = next((node for node in source.tree.error_nodes if node.is_error or node.is_missing), None)
    if node is None:
        return None
    start_index, end_index = node.start_point[0], node.end_point[0]
    if start_index < end_index:
        return f"invalid syntax in lines {start_index + 1} to {end_index + 1}"
    token = format_excerpt(source.get_text(node.start_byte, node.end_byte))
    description = f"`{node.type}` is missing" if node.is_missing else f"unexpected {token}"
    return f"{description} in line {start_index + 1}, {format_excerpt(source.lines[start_index])}"


def _find_python_error(source: Source) -> str | None:
    try:
        source_bytes = source.text.encode() if b"\0" in source.data[:4] else source.data
        if (
            len(source_bytes) < _MAX_IN_PROCESS_BYTES
            or process.run_process(_COMPILE_COMMAND, stdin=source_bytes).exit_code
        ):
            compile(source_bytes, _FILE_NAME, "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"{error.msg} (line {error.lineno})"
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"
    return None


def _find_json_or_toml_error(source: Source) -> str | None:
    try:
        (tomllib if source.path.endswith(".toml") else json).loads(source.text)
    except (ValueError, RecursionError) as error:
        return str(error)
    return None


def _find_xml_error(source: Source) -> str | None:
    try:
        expat.ParserCreate().Parse(source.text.encode(errors="replace").decode(), True)
    except expat.ExpatError as error:
        return str(error)
    return None


def _find_bracket_error(source: Source) -> str | None:
    """Return an unmatched bracket, if Pygments agrees. Either lexer can misjudge where a string ends."""
    error = _find_unmatched_bracket(source, source.code)
    return error and _find_unmatched_bracket(source, source.compute_pygments_code())


def _find_unmatched_bracket(source: Source, code: str) -> str | None:
    stack: list[re.Match[str]] = []
    for match in re.finditer(r"[()\[\]{}]", code):
        if match[0] not in _OPENING_BRACKETS:
            stack.append(match)
        elif not stack or stack.pop()[0] != _OPENING_BRACKETS[match[0]]:
            return f"`{match[0]}` has no matching bracket (line {source.get_line_index(match.start()) + 1})"
    return f"`{stack[-1][0]}` is never closed (line {source.get_line_index(stack[-1].start()) + 1})" if stack else None
