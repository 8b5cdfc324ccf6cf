"""Converts one matched case of a rule to text edits."""

import re
from collections.abc import Iterator, Mapping, Sequence

from jinja2 import UndefinedError

from orchestrator.agents.fixers.declarative.expressions import evaluate_expression, render_template
from orchestrator.agents.fixers.declarative.java import create_import_edits
from orchestrator.agents.fixers.declarative.nodes import VERBATIM_NEWLINE, Node, SourceFile, Span
from orchestrator.agents.fixers.declarative.rule_files import FixCase
from orchestrator.agents.fixers.edits import Edit


def build_edits(case: FixCase, file: SourceFile, variables: Mapping[str, object]) -> tuple[Edit, ...]:
    """Return the edits of `case`, or none if a condition fails or the code lacks a part that an expression needs."""
    variables = {**variables, "file": file}
    try:
        for name, expression in case.let.items():
            variables[name] = evaluate_expression(expression, variables)
        if not all(evaluate_expression(condition, variables) for condition in case.when):
            return ()
        edits = tuple(dict.fromkeys(_iter_edits(case, file, variables)))
    except UndefinedError:
        return ()
    return edits if case.deletes_comments or _preserves_comments(file, edits) else ()


def select_spans(expression: str, variables: Mapping[str, object]) -> list[Span]:
    """Return the spans that `expression` evaluates to: one span, or a list of them."""
    value = evaluate_expression(expression, variables)
    if value is None:
        raise UndefinedError(f"The matched code has no {expression}")
    return [value] if isinstance(value, Span) else list(value)


def _iter_edits(case: FixCase, file: SourceFile, variables: Mapping[str, object]) -> Iterator[Edit]:
    for expression, template in case.replace.items():
        for span in select_spans(expression, variables):
            yield Edit(span.start, span.end, _render_at(span, template, variables))
    for expression, template in case.insert_before.items():
        for span in select_spans(expression, variables):
            yield Edit(span.start, span.start, _render_at(span, template, variables))
    for expression, template in case.insert_after.items():
        for span in select_spans(expression, variables):
            yield Edit(span.end, span.end, _render_at(span, template, variables))
    for expression in case.delete:
        yield from map(_create_deletion, select_spans(expression, variables))
    for template in case.imports:
        if imported_name := render_template(template, variables):
            import_edits = create_import_edits(file, imported_name)
            if import_edits is None:
                raise UndefinedError(f"The name of {imported_name} is in use")
            yield from import_edits


def _render_at(span: Span, template: str, variables: Mapping[str, object]) -> str:
    """Render `template`, with its second and later lines indented like the line on which `span` starts."""
    # Jinja removes one trailing newline, which an insertion needs.
    text = render_template(f"{template}\n", {**variables, "target": span})
    return re.sub(r"\n(?!\n)", f"\n{span.indentation}", text).replace(VERBATIM_NEWLINE, "\n")


def _create_deletion(span: Span) -> Edit:
    """Return the edit that deletes `span` with its list separator, and its lines if nothing else is on them."""
    file = span.file
    if isinstance(span, Node) and span.next and span.next.kind == ",":
        span = span.extend_to(span.next)
    elif isinstance(span, Node) and span.previous and span.previous.kind == ",":
        return Edit(span.previous.start, span.end, "")
    if span.starts_line and span.ends_line:
        return Edit(file.get_line_start(span.start), min(file.get_line_end(span.end) + 1, len(file.text)), "")
    if span.ends_line:
        line_start = file.get_line_start(span.start)
        return Edit(line_start + len(file.text[line_start : span.start].rstrip()), span.end, "")
    if file.text[span.start - 1 : span.start] in (";", "}"):
        return Edit(span.start, span.end, "")
    line_remainder = file.text[span.end : file.get_line_end(span.end)]
    return Edit(span.start, span.end + len(line_remainder) - len(line_remainder.lstrip()), "")


def _preserves_comments(file: SourceFile, edits: Sequence[Edit]) -> bool:
    new_text = "".join("".join(edit.replacement for edit in edits).split())
    return all(
        "".join(comment.text.split()) in new_text
        for edit in edits
        if re.search(r"/[/*]", file.text[edit.start : edit.end])
        for comment in file.comments
        if edit.start <= comment.start < edit.end
    )
