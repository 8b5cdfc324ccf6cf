"""The verdicts that depend on the syntax tree of production code."""

import pytest

from orchestrator.domain.issues import Rule
from tests.support.patches import apply_replacements, inspect_files, join_reasons, run_guard

CLOCK = """\
export class Clock {
  start() {
    return this.a == 1;«Expected '===' and instead saw '=='.»
  }
METHOD}
"""
WRAPPED_METHOD = "  tick(\n    step,\n    unit,\n  ) {\n    return step * unit;\n  }\n"
FACTORY = """\
export function create(a) {
  const format = (b) => `${b}`;
  if (a == 1) go();«x»
  return {
    open() {
      return format(a);
    },
    close() {
      stop();
    },
  };
}
"""
CART = """\
class Cart {
\tint total() {
\t\tint sum = compute();«Immediately return this expression instead of assigning it to the temporary variable "sum".»
\t\treturn sum;
\t}

\tpublic String toString() { return name(); }

\tstatic class Line {
\t\tpublic String toString() { return label(); }
\t}
}
"""
CART_FIX = ("\t\tint sum = compute();\n\t\treturn sum;", "        return compute();")
PARSER = """\
class Parser {
  @SuppressWarnings("unchecked")
  List<String> parse(Object input) {«Refactor this method to reduce its Cognitive Complexity from 20 to the 15 allowed.»
    List<String> rows = (List<String>) input;
    rows.removeIf(String::isEmpty);
    return rows;
  }

  void print(Object input) {
    Map<String, String> cells = (Map<String, String>) input;«x»
    write(cells);
  }
}
"""
RECORD = """\
final class Point {«Refactor this class declaration to use 'record Point(int x)'.»
  private final int x;
  Point(int x) { this.x = x; }
  int getX() { return x; }
  @Override public int hashCode() { return Objects.hash(x); }
  int distance() { return Math.abs(x); }
}
"""


def delete_method(method):
    return apply_replacements(CLOCK.replace("METHOD", method), "==", "===", method, "")


def add_parser_method(signature, statement, *replacements):
    method = f'  @SuppressWarnings("unchecked")\n  {signature} {{\n    {statement}\n  }}\n\n  void print'
    return apply_replacements(PARSER, *replacements, "  void print", method)


INVALID_FIXES = {
    "a method with a wrapped signature": ("no longer defines `tick` (line 5)", "a.js", delete_method(WRAPPED_METHOD)),
    "the same in TypeScript": ("no longer defines `tick`", "a.ts", delete_method(WRAPPED_METHOD)),
    "a method with a call in a default value": (
        "no longer defines `tick`",
        "a.js",
        delete_method("  tick(time = Date.now()) {\n    return time;\n  }\n"),
    ),
    "a nested function that is still called": (
        "no longer defines `format`",
        "a.js",
        apply_replacements(FACTORY, "  const format = (b) => `${b}`;\n", ""),
    ),
    "a flagged helper with its call": (
        "no longer defines `_check`",
        "a.py",
        ("def f(a):\n    _check(a)\n    go(a)\ndef _check(a):\n    a == None«x»\n", "def f(a):\n    go(a)\n"),
    ),
    "a method of a returned object": (
        "no longer defines `close`",
        "a.js",
        apply_replacements(FACTORY, "    close() {\n      stop();\n    },\n", ""),
    ),
    "a method whose name another class has": (
        "no longer defines `toString` (line 10)",
        "Cart.java",
        apply_replacements(CART, "\t\tpublic String toString() { return label(); }\n", ""),
    ),
    "a method that a record does not generate": (
        "no longer defines `distance` (line 6),",
        "Point.java",
        (RECORD, "record Point(int x) {}\n"),
    ),
    "a function renamed for an issue on its parameter": (
        "no longer defines `f`",
        "a.py",
        ('def f(A):«Rename this parameter "A".»\n    go(A)\n', "def g(a):\n    go(a)\n"),
    ),
    "an unflagged one-line method becomes a stub": (
        "`toString` is empty or has become a stub",
        "Cart.java",
        apply_replacements(CART, *CART_FIX, "return name();", "return null;"),
    ),
    "an arrow function becomes a stub": (
        "stub",
        "a.ts",
        ("a == b;«x»\nconst f = () => go();\n", "a === b;\nconst f = () => null;\n"),
    ),
    "a suppression is copied to other flagged code": (
        "suppression",
        "Parser.java",
        add_parser_method(
            "void convert(Object input)",
            "Map<String, String> cells = (Map<String, String>) input;",
            "    Map<String, String> cells = (Map<String, String>) input;\n",
            "",
        ),
    ),
    "a suppression inside a template": ("suppression", "a.js", ("go(`${a}`);«x»\n", "go(`${a /* NOSONAR */}`);\n")),
    "a suppression after non-ASCII text": ("suppression", "a.py", ('a = "한글"«x»\n', 'a = "한글한글한글"  # noqa\n')),
    "a doubled operator": ("in line 1, `const sum = = 0;`", "a.js", ("var sum = 0;«x»\n", "const sum = = 0;\n")),
    "a missing semicolon": (
        "`;` is missing in line 3",
        "Cart.java",
        apply_replacements(CART, *CART_FIX, "compute();", "compute()"),
    ),
    "an unclosed bracket beside unsupported syntax": (
        "does not parse",
        "a.ts",
        ("export * from 'a';«x»\n", "export type * from 'a';\ngo(;\n"),
    ),
    "nesting that no parser reads in linear time": (
        "limit of the parser",
        "A.java",
        ("class A {}«x»\n", "a<" * 50_000),
    ),
}


@pytest.mark.parametrize("case_name", INVALID_FIXES)
def test_invalid_fix_is_refused(case_name):
    expected_reason, path, file_versions = INVALID_FIXES[case_name]
    assert expected_reason in join_reasons(run_guard({path: file_versions}))


@pytest.mark.parametrize(
    ("path", "source_code"),
    [
        ("a.kt", "val a = 1"),
        ("a.ts", "let a: number = 1;"),
        ("a.tsx", "let a = 1, b = <c />;"),
        ("a.go", "package a\nvar a = 1"),
        ("A.cs", "class A { int a = 1; }"),
        ("a.c", "int a = 1;"),
        ("a.cpp", "int a = 1;"),
        ("a.rs", "const A: u8 = 1;"),
        ("a.php", "<?php $a = 1;"),
        ("a.rb", "a = 1"),
    ],
)
def test_syntax_error_is_refused_in_every_grammar(path, source_code):
    [failure] = run_guard({path: apply_replacements(f"{source_code}«x»\n", "= 1", "= = 1")})
    assert "does not parse" in failure.reason
    assert failure.keys and failure.paths == {path}


VALID_FIXES = {
    "a signature is wrapped": (
        "a.ts",
        apply_replacements(CLOCK.replace("METHOD", ""), "start()", "start(\n    time = Date.now(),\n  )"),
    ),
    "a signature is unwrapped": (
        "a.js",
        apply_replacements(CLOCK.replace("METHOD", WRAPPED_METHOD), "\n    step,\n    unit,\n  ", "step, unit"),
    ),
    "a return is indented with spaces in a file of tabs": ("Cart.java", apply_replacements(CART, *CART_FIX)),
    "S4065, an anonymous class becomes a factory call": (
        "A.java",
        (
            "class A {\n  static final ThreadLocal<B> C =\n"
            '      new ThreadLocal<B>() {«Use "ThreadLocal.withInitial" instead.»\n'
            "    @Override\n    protected B initialValue() {\n      return new B();\n    }\n  };\n}\n",
            "class A {\n  static final ThreadLocal<B> C =\n      ThreadLocal.withInitial(B::new);\n}\n",
        ),
    ),
    "S1113, a finalizer is removed": (
        "A.java",
        (
            "class A {\n  @Override\n  protected void finalize() {«Do not override the Object.finalize() method.»\n"
            "    close();\n  }\n}\n",
            "class A {\n}\n",
        ),
    ),
    "S4144, a duplicate method is removed": (
        "A.java",
        (
            "class A {\n  int a() { return go(); }\n  int b() { return go(); }"
            '«Update this method so that its implementation is not identical to "a" on line 2.»\n}\n',
            "class A {\n  int a() { return go(); }\n}\n",
        ),
    ),
    "a class becomes a record": ("Point.java", (RECORD, "record Point(int x) {\n  int distance() { return -x; }\n}\n")),
    "a nested function is inlined": (
        "a.js",
        apply_replacements(FACTORY, "  const format = (b) => `${b}`;\n", "", "format(a)", "String(a)"),
    ),
    "a private helper loses its last caller": (
        "a.py",
        ("def f(a):\n    return _total(a)«x»\ndef _total(a):\n    return sum(a)\n", "def f(a):\n    return sum(a)\n"),
    ),
    "an unused class is removed with the flagged class that only it used": (
        "a.ts",
        (
            "go();\nclass A {«Class 'A' is declared but never used.»\n  b = new B();\n}\n"
            "class B {\n  c: any;«Unexpected any.»\n}\n",
            "go();\n",
        ),
    ),
    "an unused field is removed from a constructor": (
        "A.java",
        (
            'class A {\n  private int b;«Remove this unused "b" private field.»\n  A() {\n    b = 1;\n  }\n}\n',
            "class A {\n  A() {\n  }\n}\n",
        ),
    ),
    "overloads are unified": (
        "a.ts",
        (
            "interface A {\n  f(a: string): void;\n  f(a: number): void;«These overloads can be combined.»\n}\n",
            "interface A {\n  f(a: string | number): void;\n}\n",
        ),
    ),
    "a method is extracted with its suppression": (
        "Parser.java",
        add_parser_method(
            "private static List<String> toRows(Object input)",
            "return (List<String>) input;",
            "(List<String>) input",
            "toRows(input)",
        ),
    ),
    "a suppression is narrowed to a variable": (
        "Parser.java",
        apply_replacements(
            PARSER,
            '  @SuppressWarnings("unchecked")\n',
            "",
            "    List<String> rows",
            '    @SuppressWarnings("unchecked")\n    List<String> rows',
        ),
    ),
    "a docstring mentions the test runner": ("a.py", ("a = 1«x»\n", '"""Works with `pytest`."""\na = 1\n')),
    "the base does not parse": ("a.js", ("let a: ?B = c == d;«x»\n", "let a: ?B = c === d;\n")),
}


@pytest.mark.parametrize("case_name", VALID_FIXES)
def test_valid_fix_passes(case_name):
    path, file_versions = VALID_FIXES[case_name]
    assert join_reasons(run_guard({path: file_versions})) == ""


@pytest.mark.parametrize(
    ("path", "new_code"),
    [
        ("A.java", "import module java.base;"),
        ("A.java", "class A { A(int a) {\n  check(a);\n  super(a);\n} }"),
        ("A.java", "class A { void f() { switch (a) { case B _, C _ -> go(); } } }"),
        ("A.java", "class A { boolean b = a instanceof Shape.Circle(int radius); }"),
        ("A.java", "class A { void f() { switch (a) { case final B b -> go(); } } }"),
        ("A.java", "class A { void f(Object @Nullable ... a) {} }"),
        ("a.py", "lazy import json\nrows = [*row for row in table]\ntext = t'{rows}'"),
        ("a.ts", "export type * from 'a';"),
        ("a.ts", "import defer * as a from 'a';"),
        ("a.ts", "interface A<in T, out U> {}"),
        ("a.ts", "type A = import('a').B<C>;"),
        ("a.tsx", "const a = <a href='?b=1&c=2'>R&D</a>;"),
        ("a.js", "export { a } from 'a' with { type: 'json' };"),
        ("a.go", "var a = new(1 + 2)"),
        ("a.kt", "interface A { fun f() }"),
        ("a.c", "static UNUSED int EXPORT f(void) { return 0; }"),
    ],
)
def test_valid_syntax_that_the_grammar_rejects_passes_and_is_reported_as_unparsed(path, new_code):
    inspection = inspect_files({path: ("«x»\n", f"{new_code}\n")})
    assert join_reasons(inspection.failures) == ""
    assert inspection.unparsed_paths == [path]


def test_only_source_files_without_a_grammar_are_reported_as_unparsed():
    files = dict.fromkeys(("a.swift", "a.py", "a.toml"), ("a = 1«x»\n", "a = 2\n"))
    assert inspect_files(files).unparsed_paths == ["a.swift"]


def test_message_decides_a_removal_even_if_the_rule_name_mentions_a_detail():
    method = "  void f() {«Remove this method to simply inherit it.»\n    super.f();\n  }\n"
    rule = Rule("rule", name="Overriding methods should do more than simply call the same method in the super class")
    assert run_guard({"A.java": (f"class A {{\n{method}}}\n", "class A {\n}\n")}, rules={"rule": rule}) == []


def test_file_is_renamed_with_its_class_but_not_for_a_variable():
    def rename_file(source_code):
        old_text, new_text = apply_replacements(source_code, "cart", "Cart")
        return inspect_files({"shop/cart.java": (old_text, None), "shop/Cart.java": (None, new_text)})

    inspection = rename_file("package shop;\nclass cart {«Rename this class name.»\n  cart() { go(); }\n}\n")
    assert (inspection.failures, inspection.renamed_files) == ([], {"shop/cart.java": "shop/Cart.java"})
    inspection = rename_file("package shop;\nclass cart {\n  int A;«Rename this field.»\n}\n")
    assert "was deleted" in join_reasons(inspection.failures)
