import pytest

from orchestrator.checks.equivalence.comparison import compare_file
from orchestrator.domain.evidence import ChangedLines
from orchestrator.git.patches import Change
from tests.equivalence.support import compare_texts, create_diff


def wrap_in_function(body):
    return "def f(a, b):\n" + "".join(f"    {line}\n" for line in body.splitlines())


def rename_variable(body):
    return wrap_in_function(body), wrap_in_function(body.replace("oldName", "new_name"))


EQUIVALENT_EDITS = {
    "comment": ("x = 1  # y = 2\n", "x = 1\n"),
    "layout and parentheses": ("x = ((1 + 2))\nif (x): g('a')\n", 'x = 1 + 2\nif x:\n    g("a")\n'),
    "raw string": ("x = '\\d'\n", "x = r'\\d'\n"),
    "f-string without fields": ("x = f'a'\n", "x = 'a'\n"),
    "needless pass": ("class A:\n    'Text.'\n    pass\n", "class A:\n    'Text.'\n"),
    "merged ifs": ("if a:\n    if b and c:\n        g()\n", "if a and b and c:\n    g()\n"),
    "local variable": rename_variable(
        "oldName = a\nreturn [oldName + item for item in b], {'new_name': a['new_name']}"
    ),
    "exception variable": rename_variable("try:\n    a()\nexcept OSError as oldName:\n    b(oldName)"),
    "comprehension variable": rename_variable("return [oldName for oldName in a if oldName]"),
}
DIFFERENT_EDITS = {
    "docstring": ("def f():\n    'Old.'\n", "def f():\n    'New.'\n"),
    "f-string becomes a docstring": ("def f():\n    f'Text.'\n", "def f():\n    'Text.'\n"),
    "pass hides a docstring": ("def f():\n    pass\n    'Text.'\n", "def f():\n    'Text.'\n"),
    "equal constants of other types": ("x = 1\n", "x = 1.0\n"),
    "annotation": ("def f(a: int): ...\n", "def f(a: str): ...\n"),
    "parameter": ("def f(a):\n    return a\n", "def f(b):\n    return b\n"),
    "lambda parameter": rename_variable("return lambda oldName: oldName"),
    "unused import": ("import os\nx = 1\n", "x = 1\n"),
    "class attribute": rename_variable("class A:\n    oldName = 1\nreturn A"),
    "global variable": rename_variable("global oldName\noldName = 1"),
    "closure variable": rename_variable("oldName = 1\nreturn lambda: oldName"),
    "nested function": rename_variable("def oldName(): ...\nreturn oldName"),
    "locals": rename_variable("oldName = 1\nreturn locals()"),
    "vars": rename_variable("oldName = 1\nreturn vars()"),
    "eval": rename_variable("oldName = 1\nreturn eval(a)"),
    "frame": rename_variable("oldName = 1\nreturn sys._getframe().f_locals"),
    "self-documenting f-string": rename_variable("oldName = 1\nreturn f'{oldName=}'"),
    "template string": rename_variable("oldName = 1\nreturn t'{oldName}'"),
    "global beside a comprehension variable": rename_variable("return [oldName for oldName in a], oldName"),
    "first iterable of a comprehension": rename_variable("return [oldName for oldName in oldName]"),
    "rename captures a builtin": (
        wrap_in_function("x = 1\nreturn len(x)"),
        wrap_in_function("len = 1\nreturn len(len)"),
    ),
    "variable that a query names": (
        wrap_in_function("limit = 1\nreturn a.query('x < @limit')"),
        wrap_in_function("maximum = 1\nreturn a.query('x < @limit')"),
    ),
    "variable that another function's query names": tuple(
        f"def g():\n    return 'x < @oldName'\n{text}" for text in rename_variable("oldName = 1\nreturn a.query(g())")
    ),
    "marker variable": (wrap_in_function("__tracebackhide__ = True"), wrap_in_function("hide = True")),
    "merged ifs with else": ("if a:\n    if b: g()\nelse: h()\n", "if a and b: g()\nelse: h()\n"),
    "method becomes a function": (
        "class A:\n    x = 1\n    def f():\n\n        return 1\n",
        "class A:\n    x = 1\ndef f():\n\n    return 1\n",
    ),
    "shebang": ("#!/usr/bin/python3\nx = 1\n", "#!/usr/bin/python2\nx = 1\n"),
    "script metadata": ("# /// script\n# dependencies = ['a']\n# ///\n", "# /// script\n# dependencies = []\n# ///\n"),
    "encoding": ("# coding: latin-1\nx = 'é'\n", "x = 'é'\n"),
    "newer except syntax": ("try: g()\nexcept (A, B): h()\n", "try: g()\nexcept A, B: h()\n"),
    "newer f-string syntax": ("x = f\"{a['k']}\"\n", 'x = f"{a["k"]}"\n'),
    "syntax error": ("x = (\n", "x =  (\n"),
    "deep nesting": ("x = " + "a + " * 3000 + "1\n", "x = " + "a + " * 3000 + "2\n"),
}


@pytest.mark.filterwarnings("ignore:.*invalid escape sequence")
@pytest.mark.parametrize("edit", EQUIVALENT_EDITS.values(), ids=EQUIVALENT_EDITS)
def test_equivalent_edit_is_recognized(edit):
    assert compare_texts("a.py", *edit).is_equivalent


@pytest.mark.parametrize("edit", DIFFERENT_EDITS.values(), ids=DIFFERENT_EDITS)
def test_observable_edit_is_not_equivalent(edit):
    result = compare_texts("a.py", *edit)
    assert not result.is_equivalent and not result.lines and result.difference


def test_only_lines_of_equivalent_functions_are_recorded():
    old_text = "def f():\n    return 1\n\n\nclass A:\n    def g(self):\n        oldName = 1\n        return oldName\n"
    new_text = old_text.replace("return 1", "h()\n    return 1").replace("oldName", "new_name")
    assert compare_texts("a.py", old_text, new_text).lines == ChangedLines(removed=[0, 1], added=[1, 2])


def test_moved_function_is_not_recorded():
    function, statements = "def f():\n    return 1\n", "f = 2\ng(f)\nh(f)\n"
    result = compare_texts("a.py", function + statements, statements + function)
    assert not result.is_equivalent and not result.lines


def test_mode_change_is_not_equivalent_and_other_languages_are_not_compared():
    change = Change("a.py", b"x = 1\n", b"x = (1)\n", "100755", "100644")
    assert not compare_file(change, create_diff(change)).is_equivalent
    assert compare_texts("pom.xml", "<a/>\n", "<a />\n") is None
