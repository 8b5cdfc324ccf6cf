"""Removes the extra blank lines that a fix leaves around a deleted line, which would fail a project's format check."""

import re
from difflib import SequenceMatcher

_LINE_PATTERN = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def collapse_blank_lines(old_text: str, new_text: str) -> str:
    """Return `new_text` with each gap that a deletion enlarged reduced to the largest of the gaps it joined."""
    old_lines, old_gaps = _split_lines_and_gaps(old_text)
    new_lines, new_gaps = _split_lines_and_gaps(new_text)
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        if old_end - old_start > new_end - new_start:
            gap_sizes = [len(gap) for gap in old_gaps[old_start : old_end + 1]]
            # A gap at the end or at the start of a file or a block keeps its size.
            if new_start == len(new_lines) or new_lines[new_start].lstrip().startswith("}"):
                gap_size = gap_sizes[-1]
            elif new_start == 0 or new_lines[new_start - 1].rstrip().endswith((":", "{")):
                gap_size = gap_sizes[0]
            else:
                gap_size = max(gap_sizes)
            del new_gaps[new_start][gap_size:]
    return "".join("".join(gap) + line for gap, line in zip(new_gaps, [*new_lines, ""], strict=True))


def _split_lines_and_gaps(text: str) -> tuple[list[str], list[list[str]]]:
    """Return the non-blank lines, and the gaps: the blank lines before each one and at the end of `text`."""
    lines: list[str] = []
    gaps: list[list[str]] = [[]]
    for line in _LINE_PATTERN.findall(text):
        if line.strip():
            lines.append(line)
            gaps.append([])
        else:
            gaps[-1].append(line)
    return lines, gaps
