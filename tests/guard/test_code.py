import pytest

from orchestrator.domain.issues import Rule
from tests.support.patches import apply_replacements, join_reasons, run_guard

PYTHON = """\
import os


def total(items):
    result = 0
    for item in items:
        if item.price == None:«Comparison to `None` should be `cond is None`»
            continue
        result += item.price
    return result


def other(a):
    return a + 1
"""
JAVA = """\
package shop;

public class Cart {
    public int size(List<Item> items) {
        log(items);
        if (items.size() == 0) {«Use isEmpty() to check whether the collection is empty or not.»
            return 0;
        }
        return items.size();
    }

    private Map<String, List<Item>> index() {
        return build();
    }
}
"""
INDEX_METHOD = "\n    private Map<String, List<Item>> index() {\n        return build();\n    }\n"
FIX = ("== None", "is None")


def replace_text_after_header(source_code, header, body):
    return source_code, source_code[: source_code.index(header)] + header + body


DEFINITIONS = {
    "py": "async def gone(a):\n    return a\n",
    "java": "class Gone {\n}\n",
    "kt": "private suspend fun <T> List<T>.gone(a: Int): Int {\n    return a\n}\n",
    "scala": "def gone(a: Int): Int = a\n",
    "groovy": "def gone(a) {\n    a\n}\n",
    "js": "exports.gone = function (a) {\n  return a;\n};\n",
    "mjs": "export default async function gone(a) {\n  return a;\n}\n",
    "ts": "export const gone = async (a: number): Promise<number> => a;\n",
    "cs": "public static async Task<int> Gone(int a)\n{\n    return a;\n}\n",
    "vb": "Public Function Gone(a)\n    Return a\nEnd Function\n",
    "go": "func (c *Cart) Gone(a int) int {\n\treturn a\n}\n",
    "php": "function gone($a) {\n    return $a;\n}\n",
    "rb": "def self.gone(a)\n  a\nend\n",
    "cpp": "static const char *Cart::gone(int a) {\n    return 0;\n}\n",
    "swift": "public func gone(_ a: Int) -> Int {\n    return a\n}\n",
    "rs": "pub(crate) fn gone(a: u8) -> u8 {\n    a\n}\n",
    "sh": "gone() {\n  echo a\n}\n",
}
FIRST_LINES = {"php": "<?php $a = 1;", "rs": "const A: u8 = 1;"}


@pytest.mark.parametrize("file_extension", DEFINITIONS)
def test_definition_may_be_removed_only_if_its_issue_requests_it(file_extension):
    path, definition = f"app.{file_extension}", DEFINITIONS[file_extension]

    def delete_definition(message):
        flagged_definition = definition.replace("\n", f"«{message}»\n", 1)
        first_line = FIRST_LINES.get(file_extension, "a = 1")
        return run_guard({path: (f"{first_line}\n{flagged_definition}", f"{first_line}\n")})

    assert join_reasons(delete_definition("Remove this unused function.")) == ""
    for message in ("Reduce its Cognitive Complexity.", 'Remove the unused function parameter "a".'):
        [failure] = delete_definition(message)
        assert "no longer defines" in failure.reason
        assert failure.keys == {f"{path}:2"}


INVALID_FIXES = {
    "an adjacent function is deleted": (
        "no longer defines `other`",
        "a.py",
        apply_replacements(PYTHON, *FIX, "def other(a):\n    return a + 1\n", ""),
    ),
    "a function is renamed": ("no longer defines `total`", "a.py", apply_replacements(PYTHON, *FIX, "total", "total2")),
    "a function becomes None": (
        "no longer defines",
        "a.py",
        apply_replacements(PYTHON, *FIX, "def other(a):\n    return a + 1", "other = None"),
    ),
    "a method is deleted": ("no longer defines `index`", "Cart.java", apply_replacements(JAVA, INDEX_METHOD, "")),
    "one overload is deleted": (
        "no longer defines `f`",
        "A.java",
        (
            "class A {\n  void f() {\n  }\n  void f(int a) {«x»\n    go();\n  }\n}\n",
            "class A {\n  void f() {\n  }\n}\n",
        ),
    ),
    "a function is deleted with its unused variable": (
        "no longer defines",
        "a.py",
        ("a = 1\ndef f():\n    f = 1«Local variable `f` is assigned to but never used»\n", "a = 1\n"),
    ),
    "a rename is a deletion": (
        "no longer defines",
        "a.py",
        ("a = 1\ndef F():«Rename function `F`»\n    go()\n", "a = 1\n"),
    ),
    "a function in a wrapped script is deleted": (
        "no longer defines `f`",
        "a.js",
        ("(function () {\n  function f() {\n    a == b;«x»\n  }\n})();\n", "(function () {\n})();\n"),
    ),
    "the body is pass": (
        "stub",
        "a.py",
        replace_text_after_header(PYTHON, "def total(items):\n", "    pass\n\n\ndef other(a):\n    return a + 1\n"),
    ),
    "the body returns a constant": (
        "stub",
        "Cart.java",
        replace_text_after_header(JAVA, "items) {\n", f"        return 0;\n    }}\n{INDEX_METHOD}}}\n"),
    ),
    "the body is empty braces": (
        "stub",
        "Cart.java",
        replace_text_after_header(JAVA, "items) {", f"}}\n{INDEX_METHOD}}}\n"),
    ),
    "the file is emptied": ("no code left", "a.py", (PYTHON, "")),
    "only a comment is left": ("no code left", "Cart.java", (JAVA, "// moved\n")),
    "the file is deleted": ("was deleted", "a.py", (PYTHON, None)),
    "a file is deleted with its unused import": (
        "was deleted",
        "a.py",
        ("import os«`os` imported but unused»\ngo()\n", None),
    ),
    "lines are commented out": (
        "into a comment",
        "a.py",
        apply_replacements(
            PYTHON, "        if item", "        # if item", "            continue", "        #     continue"
        ),
    ),
    "a block comment opens above": (
        "into a comment",
        "Cart.java",
        apply_replacements(
            JAVA, "        if (", "/*\n        if (", "        return items", "*/\n        return items"
        ),
    ),
    "code becomes a string": (
        "or a string",
        "a.py",
        ("a = 1\nb = c == None«x»\n", 'a = 1\n"""\nb = c == None\n"""\n'),
    ),
    "code is run from a string": (
        "or a string",
        "a.py",
        ("a = 1\nb = c == None«x»\n", 'a = 1\nexec("b = c == None")\n'),
    ),
    "an expression is run from a string": (
        "from a string",
        "a.py",
        apply_replacements(PYTHON, "item.price == None", 'eval("item.price == None")'),
    ),
    "if False": ("disables code", "a.py", apply_replacements(PYTHON, "if item.price == None", "if False")),
    "if (false &&": ("disables code", "Cart.java", apply_replacements(JAVA, "if (", "if (false && ")),
    "#if 0": ("disables code", "a.c", ("a();\nb();«x»\n", "a();\n#if 0\nb();\n#endif\n")),
    "padding makes it look minified": ("minified", "a.js", ("a == b;«x»\n", f"a == b;{' ' * 900}\n")),
    "Python does not parse": ("does not parse", "a.py", apply_replacements(PYTHON, "== None:", "is None")),
    "Python does not compile": ("does not parse", "a.py", ("a = 1«x»\n", "return 1\n")),
    "a Java brace is lost": ("does not parse", "Cart.java", apply_replacements(JAVA, "size() == 0) {", "isEmpty())")),
    "a script's bracket is lost": ("does not parse", "a.js", ("go(a == b);«x»\n", "go(a === b;\n")),
    "JSON does not parse": ("does not parse", "a.json", ('{"a": 1}«x»\n', '{"a": 1,}\n')),
    "TOML does not parse": ("does not parse", "a.toml", ("a = 1«x»\n", "a = \n")),
    "XML does not parse": ("does not parse", "a.xml", ("<a><b/></a>«x»\n", "<a><b></a>\n")),
}


@pytest.mark.parametrize("case_name", INVALID_FIXES)
def test_removed_hidden_or_unparsable_code_is_refused(case_name):
    expected_reason, path, file_versions = INVALID_FIXES[case_name]
    assert expected_reason in join_reasons(run_guard({path: file_versions}))


def flag_index_method(message):
    return JAVA.replace("index() {", f"index() {{«{message}»")


VALID_FIXES = {
    "a plain fix": ("a.py", apply_replacements(PYTHON, *FIX)),
    "an unused private method": (
        "Cart.java",
        apply_replacements(flag_index_method('Remove this unused private "index" method.'), INDEX_METHOD, ""),
    ),
    "an unused private method in PMD's wording": (
        "Cart.java",
        apply_replacements(flag_index_method("Avoid unused private methods such as 'index()'."), INDEX_METHOD, ""),
    ),
    "an unused function in ESLint's wording": (
        "a.js",
        ("go();\nfunction f(a) {«'f' is defined but never used.»\n}\n", "go();\n"),
    ),
    "a method flagged on its annotation": (
        "A.java",
        (
            "class A {\n  @Override«Remove this method to simply inherit it.»\n  void f() {\n    super.f();\n  }\n}\n",
            "class A {\n}\n",
        ),
    ),
    "an unused class with its members": (
        "a.py",
        ("a = 1\nclass _B:«Remove this unused private class.»\n    def f(self):\n        go()\n", "a = 1\n"),
    ),
    "an unused function and its only helper": (
        "a.py",
        ("a = 1\ndef _f():«Remove this unused function.»\n    _g()\ndef _g():\n    go()\n", "a = 1\n"),
    ),
    "the first of two definitions": (
        "a.py",
        (
            "def f():\n    one()\ndef f():«Redefinition of unused `f` from line 1»\n    two()\n",
            "def f():\n    two()\n",
        ),
    ),
    "the only import of a package": (
        "p/__init__.py",
        ("from a import (\n    b,«`a.b` imported but unused»\n)\n", ""),
    ),
    "a file with one unused class": (
        "A.java",
        ("package a;\nclass A {«Remove this unused class.»\n  int b;\n}\n", None),
    ),
    "an unused variable, which was all of the body": (
        "a.py",
        (
            "def f():\n    a = [«Remove the unused local variable»\n        1,\n    ]\n",
            "def f():\n    pass\n",
        ),
    ),
    "a redundant assignment": (
        "a.py",
        ("def f():\n    a = 1\n    return a«Unnecessary assignment»\n", "def f():\n    return 1\n"),
    ),
    "a rename": (
        "Cart.java",
        apply_replacements(
            flag_index_method("Rename this method name to match the regular expression"), "index", "byName"
        ),
    ),
    "a class rename with its constructor": (
        "A.java",
        apply_replacements("class cart {«Rename this class name»\n  cart() {\n  }\n}\n", "cart", "Cart"),
    ),
    "an extracted method": (
        "a.py",
        apply_replacements(
            PYTHON,
            "item.price == None",
            "_is_free(item)",
            "def other",
            "def _is_free(item):\n    return item.price is None\n\n\ndef other",
        ),
    ),
    "a lambda becomes a def": (
        "a.py",
        ("f = lambda a: a«Do not assign a `lambda` expression»\n", "def f(a):\n    return a\n"),
    ),
    "a function becomes an arrow": (
        "a.js",
        ("function f(a) {«x»\n  return a;\n}\n", "const f = (a) => a;\n"),
    ),
    "a function becomes an import": (
        "a.py",
        ("def add(a, b):«x»\n    return a + b\n", "from operator import add\n"),
    ),
    "an anonymous class becomes a lambda": (
        "A.java",
        (
            "class A {\n  Runnable r = new Runnable() {«Make this anonymous inner class a lambda»\n"
            "    public void run() {\n      go();\n    }\n  };\n}\n",
            "class A {\n  Runnable r = () -> go();\n}\n",
        ),
    ),
    "a class becomes a record": (
        "A.java",
        (
            "final class A {«Refactor this class declaration to use 'record A(int b)'.»\n  final int b;\n"
            "  int getB() {\n    return b;\n  }\n}\n",
            "record A(int b) {\n}\n",
        ),
    ),
    "an outdated version block": (
        "a.py",
        (
            "a = 1\nif PY3:«Version block is outdated»\n    go()\nelse:\n    def old():\n        go()\n",
            "a = 1\ngo()\n",
        ),
    ),
    "commented-out code is removed": (
        "a.py",
        ("a = 1\n# b = go(a)«Remove this commented out code.»\n", "a = 1\n"),
    ),
    "a comment explains an empty method": (
        "A.java",
        ("void f() {«x»\n}\n", "void f() {\n  // Nothing to do.\n}\n"),
    ),
    "a docstring shows a call": (
        "a.py",
        ("def f():«x»\n    go(1)\n", 'def f():\n    """Runs\n    go(1)\n    """\n    go(1)\n'),
    ),
    "exit becomes sys.exit": ("a.py", ("exit(0)«x»\n", "import sys\nsys.exit(0)\n")),
    "the operands of an environment check are swapped": (
        "a.js",
        ("a = 'test' == process.env.NODE_ENV;«x»\n", "a = process.env.NODE_ENV === 'test';\n"),
    ),
    "the old side does not parse either": ("a.py", ('print "a"\nb == None«x»\n', 'print "a"\nb is None\n')),
    "a type statement": ("a.py", ("A: TypeAlias = int«x»\n", "type A = int\n")),
    "a generic function": ("a.py", ("def f(a: T):«x»\n    go(a)\n", "def f[T](a: T):\n    go(a)\n")),
    "a bracket in a pattern": ("a.js", ("a = RegExp('x');«x»\n", "a = /[(]\\)\\)/;\n")),
    "JSON with comments": ("a.json", ('// c\n{"a": 1}«x»\n', '// c\n{"a": 2}\n')),
}


@pytest.mark.parametrize("case_name", VALID_FIXES)
def test_valid_fix_passes(case_name):
    path, file_versions = VALID_FIXES[case_name]
    assert join_reasons(run_guard({path: file_versions})) == ""


def test_removal_intent_is_read_from_the_rule_name_but_not_its_description():
    files = {"Cart.java": apply_replacements(flag_index_method("See the rule."), INDEX_METHOD, "")}
    removal_text = 'Unused "private" methods should be removed'
    assert run_guard(files, rules={"rule": Rule("rule", name=removal_text)}) == []
    assert run_guard(files, rules={"rule": Rule("rule", text=removal_text)})


def test_function_may_move_to_a_declared_file_but_not_to_a_test():
    function_source = "def other(a):\n    return a + 1\n"
    for path, is_accepted in (("b.py", True), ("tests/test_b.py", False)):
        failures = run_guard(
            {"a.py": apply_replacements(PYTHON, function_source, ""), path: (None, function_source)},
            declared_paths=[path],
        )
        assert (failures == []) == is_accepted


def test_flagged_code_may_move_to_another_file_only_if_its_issue_requests_it():
    function_source = apply_replacements(PYTHON)[1].split("\n\n\n")[1]

    def move_function(source_code):
        files = {
            "a.py": apply_replacements(source_code, function_source, "from b import total"),
            "b.py": (None, function_source.replace("item", "one")),
        }
        return join_reasons(run_guard(files, declared_paths=["b.py"]))

    assert "does not fix an issue" in move_function(PYTHON)
    assert move_function(PYTHON.replace("«", "«Move this function. ")) == ""


def test_identical_code_in_two_files_is_not_reported_as_moved():
    assert (
        run_guard(
            {"a.py": apply_replacements(PYTHON, *FIX), "b.py": apply_replacements(PYTHON, "None:", "None:  # Why.")}
        )
        == []
    )


def test_rename_may_extend_to_overrides_in_declared_files():
    files = {
        "a.py": apply_replacements(
            "class A:\n    def Go(self):«Function name `Go` should be lowercase»\n        a()\n", "Go(", "go("
        ),
        "b.py": apply_replacements("class B(A):\n    def Go(self):\n        b()\n", "Go(", "go("),
    }
    assert run_guard(files, declared_paths=["b.py"]) == []
