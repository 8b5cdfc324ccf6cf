import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.checks.guard import Scope, inspect_fix, restore_file_format
from orchestrator.checks.guard.alignment import compute_hunks
from orchestrator.git.patches import Change
from tests.support.patches import create_issue, join_reasons

BOM = codecs.BOM_UTF8


def encode_utf16(text, codec="utf-16-le"):
    return f"\ufeff{text}".encode(codec)


@pytest.mark.parametrize(
    ("old_content", "saved_content", "expected_content"),
    [
        (b"a\r\nb\r\nc\r\n", b"a\nB\nc\n", b"a\r\nB\r\nc\r\n"),
        (b"a\nb\n", b"a\r\nB\r\nnew\r\n", b"a\nB\nnew\n"),
        (b"a\rb\r", b"a\nB\n", b"a\rB\r"),
        (b"a\r\nb\nc\r\nd\ne\r\n", b"a\nnew\nb\nc\nD\ne\n", b"a\r\nnew\r\nb\nc\r\nD\ne\r\n"),
        (BOM + b"a\r\nb\r\n", b"a\nB\n", BOM + b"a\r\nB\r\n"),
        (b"a\nb\n", BOM + b"a\nB\n", b"a\nB\n"),
        (b"a\r\nb", b"A\nb\n", b"A\r\nb"),
        (b"a\r\nb\r\n", b"A\nb", b"A\r\nb\r\n"),
        (b"a\r\nb", b"a\nb\nc\n", b"a\r\nb\r\nc\r\n"),
        (encode_utf16("가\r\nb\r\n"), "가\nB\n".encode(), encode_utf16("가\r\nB\r\n")),
        (encode_utf16("a\nb\n", "utf-16-be"), encode_utf16("a\r\nB\r\n"), encode_utf16("a\nB\n", "utf-16-be")),
        (b"\xe9\r\nb\r\n", b"\xe9\nB\n", b"\xe9\r\nB\r\n"),
        (b"\0\r\n", b"\0\n", b"\0\n"),
    ],
)
def test_line_endings_bom_and_final_newline_are_restored(old_content, saved_content, expected_content):
    assert restore_file_format(Change("a.txt", old_content, saved_content)).after == expected_content


def test_file_mode_is_restored():
    assert restore_file_format(Change("a.sh", b"a\n", b"b\n", "100755", "100644")).mode_after == "100755"


@pytest.mark.parametrize(
    "change",
    [
        Change("a.py", b"a\n", b"b\n"),
        Change("a.py", None, b"b\r\n", None, "100755"),
        Change("a.py", b"a\n", None, "100644", None),
        Change("a.py", b"a\r\n", b"elsewhere", "100644", "120000"),
    ],
)
def test_change_with_nothing_to_restore_is_unchanged(change):
    assert restore_file_format(change) == change


@pytest.mark.parametrize(
    ("message", "change"),
    [
        ("No newline at end of file", Change("a.py", b"a", b"a\n")),
        ("Add a new line at the end of this file.", Change("a.py", b"a", b"a\n")),
        ("Expected linebreaks to be 'LF' but found 'CRLF'.", Change("a.py", b"a\r\n", b"a\n")),
        ("Unexpected Unicode BOM (Byte Order Mark).", Change("a.py", BOM + b"a\n", b"a\n")),
        ("Shebang is present but file is not executable", Change("a.py", b"a\n", b"a\n", "100644", "100755")),
    ],
)
def test_file_format_change_is_kept_if_an_issue_requests_it(message, change):
    issues = [create_issue("a.py", message=message)]
    assert restore_file_format(change, issues) == change
    assert inspect_fix([change], Scope(issues)).failures == []
    restored_change = restore_file_format(change, [create_issue("b.py", message=message)])
    assert "is unchanged" in join_reasons(inspect_fix([restored_change], Scope(issues)).failures)


@pytest.mark.parametrize(
    "message",
    [
        "%n should be used in place of \\n to produce the platform-specific line separator.",
        "Line break before binary operator",
        "Possible CRLF injection into logs",
    ],
)
def test_line_endings_are_restored_if_an_issue_only_mentions_them(message):
    assert (
        restore_file_format(Change("a", b"a\r\nb\r\n", b"A\nb\n"), [create_issue("a", message=message)]).after
        == b"A\r\nb\r\n"
    )


LINES = st.lists(st.sampled_from([b"a", b"b", b"c", b"}", b""]), max_size=30)


@settings(derandomize=True, deadline=None)
@given(LINES, LINES)
def test_applying_the_hunks_to_the_old_lines_produces_the_new_lines(old_lines, new_lines):
    rebuilt_lines = list(old_lines)
    for old_range, new_range in reversed(compute_hunks(old_lines, new_lines)):
        rebuilt_lines[old_range.start : old_range.stop] = new_lines[new_range.start : new_range.stop]
    assert rebuilt_lines == new_lines


@settings(derandomize=True, deadline=None)
@given(LINES.filter(bool), st.data())
def test_only_the_fixed_line_differs_in_a_file_with_mixed_line_endings(lines, data):
    endings = [data.draw(st.sampled_from([b"\n", b"\r\n"])) for _ in lines]
    fixed_lines = list(lines)
    fixed_lines[data.draw(st.integers(0, len(lines) - 1))] = b"fixed"
    old_content, expected_content = (
        b"".join(map(bytes.__add__, file_lines, endings, strict=True)) for file_lines in (lines, fixed_lines)
    )
    assert restore_file_format(Change("a", old_content, b"\n".join(fixed_lines) + b"\n")).after == expected_content


KOREAN_SOURCE = '// 주문 합계\nint a = 1;\nString s = "café";\n'
FIXED_SOURCE = KOREAN_SOURCE.replace("a = 1", "a = 2")
CP949_CONTENT = KOREAN_SOURCE.replace("é", "e").encode("cp949")


@pytest.mark.parametrize(
    ("old_content", "new_content"),
    [
        (CP949_CONTENT, CP949_CONTENT.decode(errors="replace").replace("= 1", "= 2").encode()),
        (CP949_CONTENT, CP949_CONTENT.decode("cp949").replace("= 1", "= 2").encode()),
        (CP949_CONTENT, CP949_CONTENT.decode("latin-1").replace("= 1", "= 2").encode()),
        (KOREAN_SOURCE.encode(), FIXED_SOURCE.encode("ascii", "replace")),
        (KOREAN_SOURCE.encode(), FIXED_SOURCE.encode("ascii", "ignore")),
        (KOREAN_SOURCE.encode(), FIXED_SOURCE.encode().decode("latin-1").encode()),
        (KOREAN_SOURCE.encode(), FIXED_SOURCE.encode("latin-1", "replace")),
        ('f("é", 1);\n'.encode(), 'f("Ã©", 2);\n'.encode()),
        (KOREAN_SOURCE.encode(), FIXED_SOURCE.encode("utf-16-le")),
        (KOREAN_SOURCE.encode(), f"{FIXED_SOURCE}// \u202e\n".encode()),
    ],
)
def test_corrupted_encoding_is_refused(old_content, new_content):
    failures = inspect_fix(
        [restore_file_format(Change("A.java", old_content, new_content))],
        Scope([create_issue("A.java", 2, "Use UTF-8.")]),
    ).failures
    assert "was corrupted" in join_reasons(failures)


@pytest.mark.parametrize(
    ("message", "old_content", "new_content"),
    [
        ("Simplify this.", CP949_CONTENT, CP949_CONTENT.replace(b"= 1", b"= 2")),
        ("Simplify this.", encode_utf16(KOREAN_SOURCE), FIXED_SOURCE.encode()),
        ("Remove this.", KOREAN_SOURCE.encode(), KOREAN_SOURCE.partition("\n")[2].encode()),
        ("Comment contains ambiguous dash", "// a \u2013 b\nint a;\n".encode(), b"// a - b\nint a;\n"),
    ],
)
def test_a_fix_that_keeps_the_encoding_passes(message, old_content, new_content):
    assert (
        inspect_fix(
            [restore_file_format(Change("A.java", old_content, new_content))],
            Scope([create_issue("A.java", 1, message)]),
        ).failures
        == []
    )
