import pytest

from orchestrator.syntax import DefinitionKind, parse_source

SOURCES = {
    "A.java": ("class A { A() {} int f(int a) { return a; } record R(int b) { R {} } }", "A A.A A.f A.R A.R.R"),
    "a.kt": ("class A {\n  constructor() {}\n  fun `a b`() = 1\n}\nobject O", "A A.constructor A.a_b O"),
    "a.py": ("class A:\n    @d\n    def f(self): ...\ng = lambda: 1\nmap(lambda: 1)\n", "A A.f g"),
    "a.js": ("class A { p = () => 1; m() {} }\na.b.c = function () {};\nx = { 'k': () => 1 };", "A A.p A.m c k"),
    "a.ts": ("interface I { m(): void }\ntype T = 1;\nexport const f = <T>(a: T) => a;", "I I.m T f"),
    "a.tsx": ("export default () => <a>b</a>;\nfunction f() { function g() {} }", "default f f.g"),
    "a.go": ("package a\ntype S struct{}\nfunc (s *S) M() {}\n", "S M"),
    "A.cs": ("namespace N { class A { int P => 1; void M() { void L() {} } } }", "A A.P A.M A.M.L"),
    "a.c": ("struct s { int a; };\nstruct s *f(void) { return 0; }", "s f"),
    "a.cpp": ("class A { ~A() {} };\ntemplate <class T> int &A::f() { return a; }", "A A.~A f"),
    "a.rs": ("struct S;\nimpl<T> X for S<T> { fn m(&self) {} }", "S S S.m"),
    "a.php": ("<?php class A { function m() {} } function f() {}", "A A.m f"),
    "a.rb": ("module M\n  class A\n    def self.m; end\n  end\nend\n", "M M.A M.A.m"),
}


@pytest.mark.parametrize("path", SOURCES)
def test_definitions_have_qualified_names(path):
    source_code, expected_names = SOURCES[path]
    tree = parse_source(path, source_code.encode())
    assert tree.error_nodes == []
    assert [definition.qualified_name.replace(" ", "_") for definition in tree.definitions] == expected_names.split()


@pytest.mark.parametrize(
    ("path", "source_code"),
    [
        ("A.java", "class A {\n  @B\n  void f() {\n  }\n}"),
        ("a.py", "class A:\n  @b\n  def f():\n    pass\n"),
        ("a.ts", "class A {\n  @B()\n  f() {\n  }\n}"),
        ("a.rs", "impl A {\n  #[b]\n  fn f() {\n  }\n}"),
    ],
)
def test_definition_range_includes_annotations(path, source_code):
    function = parse_source(path, source_code.encode()).find_enclosing_definition(2)
    assert (function.name, function.start_line, function.name_line, function.end_line) == ("f", 2, 3, 4)


def test_enclosing_definition_is_the_innermost_of_the_requested_kind():
    tree = parse_source("a.py", b"class A:\n  def f():\n    def g(): ...\n    go()\n  b = 1\nc = 1\n")
    assert [tree.find_enclosing_definition(line).name for line in range(1, 6)] == ["A", "f", "g", "f", "A"]
    assert tree.find_enclosing_definition(3, DefinitionKind.TYPE).name == "A"
    assert tree.find_enclosing_definition(6) is None
    assert [definition.is_local for definition in tree.definitions] == [False, False, True]


def test_error_nodes_locate_a_syntax_error():
    [error_node] = parse_source("A.java", b"class A {\n  int a = 1\n}").error_nodes
    assert (error_node.type, error_node.start_point[0]) == (";", 1)


def test_file_without_a_grammar_has_no_tree():
    assert parse_source("a.swift", b"func f() {}") is None
    assert parse_source("go", b"") is None
