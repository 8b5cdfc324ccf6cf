"""Mapping reported line numbers to a changed file."""

import difflib

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.domain.issues import hash_line
from orchestrator.git.line_history import map_lines
from orchestrator.git.line_mapping import estimate_line_numbers, map_line
from orchestrator.git.patches import parse_hunks
from tests.support.harness import create_issue


@given(st.lists(st.sampled_from(["pass", "x = 1", "y = 2"]), min_size=1, max_size=25), st.integers(1, 9))
def test_equal_lines_are_relocated_after_an_insertion(lines, inserted_line_count):
    issues = [
        create_issue(f"k{line_number}", "a.py", line_number, line_hash=hash_line(line_text.encode()))
        for line_number, line_text in enumerate(lines, 1)
    ]
    content = "\r\n".join([*["# new"] * inserted_line_count, *(f"\t{line_text}" for line_text in lines)]).encode()

    assert estimate_line_numbers(issues, content) == {issue.key: issue.line + inserted_line_count for issue in issues}


def test_unique_adjacent_line_disambiguates_equal_lines():
    issues = [
        create_issue("unique", "a.py", 2, line_hash=hash_line(b"u")),
        create_issue("duplicate", "a.py", 3, line_hash=hash_line(b"x")),
    ]
    assert estimate_line_numbers(issues, b"new\nnew\nx\nu\nx\nx\n") == {"unique": 4, "duplicate": 5}


@given(st.lists(st.sampled_from(["keep", "drop", "change", "add"]), min_size=1, max_size=30))
def test_line_is_mapped_through_patch_hunks(edits):
    old_lines = [f"line {n}" for n in range(len(edits))]
    templates = {"keep": "{}", "drop": "", "change": "{} changed", "add": "new before {0}\n{0}"}
    new_lines = [
        line
        for line_text, edit_kind in zip(old_lines, edits, strict=True)
        for line in templates[edit_kind].format(line_text).splitlines()
    ]
    patch = "\n".join(difflib.unified_diff(old_lines, new_lines, n=0, lineterm="")).encode()

    for line_number, line_text in enumerate(old_lines, 1):
        if line_text in new_lines:
            assert new_lines[map_line(line_number, hash_line(line_text.encode()), parse_hunks(patch)) - 1] == line_text


@given(*[st.lists(st.sampled_from([b"a", b"b", b"c", b"d"]), max_size=12)] * 2)
def test_line_is_unmapped_only_if_its_text_occurs_less_often(old_lines, new_lines):
    line_map = map_lines(b"\n".join(old_lines), b"\n".join(new_lines))

    assert all(old_lines[old_number - 1] == new_lines[new_number - 1] for old_number, new_number in line_map.items())
    expected_count = sum(min(old_lines.count(line_text), new_lines.count(line_text)) for line_text in set(old_lines))
    assert len(set(line_map.values())) == len(line_map) == expected_count
