"""Functions for rules on comments."""

import re

from orchestrator.agents.fixers.declarative.nodes import Node, SourceFile, Span


def has_adjacent_comment(node: Node) -> bool:
    """Whether a comment, which probably describes `node`, is directly above it or at the end of its line."""
    has_trailing_comment = node.next is not None and "comment" in node.next.kind and not node.next.starts_line
    return has_trailing_comment or include_leading_comments(node).start != node.start


def include_leading_comments(node: Node) -> Span:
    """Return the span of `node` and the comments on the lines directly above it."""
    first_node = node
    while (comment := first_node.previous) and _is_line_above(comment, first_node):
        first_node = comment
    return first_node.extend_to(node)


def find_commented_out_code(comment: Node) -> Span | None:
    """Return the run of `//` lines around `comment`, if it is valid code as a whole and so contains no prose."""
    last_comment = comment
    while (
        (next_comment := last_comment.next)
        and "comment" in next_comment.kind
        and _is_line_above(last_comment, next_comment)
    ):
        last_comment = next_comment
    span = include_leading_comments(comment).extend_to(last_comment)
    lines = [line.strip() for line in span.text.split("\n")]
    code = "\n".join(line[2:] for line in lines)
    if not span.starts_line or not all(line.startswith("//") for line in lines) or not _is_code(code):
        return None
    return None if SourceFile(code, comment.file.grammar).count_syntax_errors() else span


def _is_code(text: str) -> bool:
    # A single word is a valid statement, and so is a label such as `Usage:`.
    return all(re.search(r"[;{}(),=]|^\s*$|^\s*@", line) and "//" not in line for line in text.split("\n"))


def _is_line_above(comment: Node, node: Node) -> bool:
    gap = node.file.text[comment.end : node.start]
    return "comment" in comment.kind and comment.starts_line and gap.count("\n") == 1


FUNCTIONS = (has_adjacent_comment, include_leading_comments, find_commented_out_code)
