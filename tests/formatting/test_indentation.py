import pytest

from orchestrator.checks.guard import Scope, inspect_fix, restore_file_format
from orchestrator.git.patches import Change
from tests.support.patches import create_issue

JAVA_SOURCE = "class A {\n\tT get() {\n\t\tT x = f();\n\t\treturn x;\n\t}\n}\n"
INLINED_SOURCE = JAVA_SOURCE.replace("T x = f();\n\t\treturn x;", "return f();")


def restore_text(path, old_text, new_text, issues=()):
    return restore_file_format(Change(path, old_text.encode(), new_text.encode()), issues).after.decode()


@pytest.mark.parametrize("width", [2, 4, 8])
@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_space_indented_fix_in_a_tab_indented_method_is_restored_and_passes(width, line_ending):
    issues = [create_issue("A.java", line=3, rule="java:S1488", message="Immediately return this expression.")]
    old_text = JAVA_SOURCE.replace("\n", line_ending)
    for edited_text in (INLINED_SOURCE.replace("\t\t", "  " * width), INLINED_SOURCE.expandtabs(width)):
        restored_text = restore_text("A.java", old_text, edited_text, issues)
        assert restored_text == INLINED_SOURCE.replace("\n", line_ending)
    assert not inspect_fix([Change("A.java", old_text.encode(), restored_text.encode())], Scope(issues=issues)).failures


@pytest.mark.parametrize(
    ("path", "old_text", "edited_text", "expected_text"),
    [
        ("a.py", "if a:\n  b()\n  c()\n", "if a:\n  b()\n\tif d:\n\t\te()\n", "if a:\n  b()\n  if d:\n    e()\n"),
        ("a.py", "if a:\n\tb()\n", "if a:\n    b('''\n    c''')\n", "if a:\n\tb('''\n    c''')\n"),
        ("a.js", "{\n\ta();\n}\n", "{\n  a(`\n  b${\n  c}`);\n}\n", "{\n\ta(`\n  b${\n  c}`);\n}\n"),
        ("a.go", "func a() {\n\tb()\n}\n", "func a() {\n    b(`\n    `)\n}\n", "func a() {\n\tb(`\n    `)\n}\n"),
        ("a.rb", "def a\n\tb\nend\n", "def a\n  b <<E\n  c\nE\nend\n", "def a\n\tb <<E\n  c\nE\nend\n"),
        (
            "A.java",
            "class A {\n\tint a;\n}\n",
            'class A {\n    /**\n     * B.\n     */\n    String a = """\n        b\n        """;\n}\n',
            'class A {\n\t/**\n\t * B.\n\t */\n\tString a = """\n        b\n        """;\n}\n',
        ),
    ],
)
def test_indentation_is_restored_outside_string_literals(path, old_text, edited_text, expected_text):
    assert restore_text(path, old_text, edited_text) == expected_text


@pytest.mark.parametrize(
    ("path", "old_text", "edited_text"),
    [
        pytest.param("Makefile", "A = \\\n  b \\\n  c\n", "A = \\\n  b \\\n  c\nd:\n\te\n", id="no grammar"),
        pytest.param("a.js", "{\n\ta();\n  b();\n}\n", "{\n\ta();\n  b();\n  c();\n}\n", id="mixed style"),
        pytest.param("a.js", "{\n\ta();\n}\n", "{\n\ta(`\n  b);\n}\n", id="unterminated literal"),
        pytest.param("a.py", "if a:\n\tb()\n", "if a:\n    if b:\n     c()\n  d()\n", id="invalid either way"),
    ],
)
def test_indentation_is_kept_where_restoring_is_unsafe(path, old_text, edited_text):
    assert restore_text(path, old_text, edited_text) == edited_text


def test_indentation_is_kept_if_the_issue_is_about_tabs():
    issues = [create_issue("A.java", message="Replace all tab characters in this file by sequences of white-spaces.")]
    assert restore_text("A.java", JAVA_SOURCE, JAVA_SOURCE.expandtabs(4), issues) == JAVA_SOURCE.expandtabs(4)
