import pytest

from orchestrator.domain.evidence import ChangedLines
from tests.equivalence.support import compare_texts


def wrap_in_functions(*bodies):
    return [f"function f(a, b) {{\n{body}\n}}\n" for body in bodies]


def rename_variable(body):
    return wrap_in_functions(body, body.replace("old_name", "newName"))


EQUIVALENT_EDITS = {
    "comment": ("g(); // h();\n/* Two words. */\n", "g();\n"),
    "quotes, semicolons and commas": ("g('a', [1, 2,],)\nh()\n", 'g("a", [1, 2]);\nh();\n'),
    "empty statement": ("function g() {};\n", "function g() {}\n"),
    "parentheses": wrap_in_functions("return ((a * b) + (a.c).d);", "return a * b + a.c.d;"),
    "arrow parameter": ("g(x => x);\n", "g((x) => x);\n"),
    "braces": wrap_in_functions("if (a) g();\nelse h();", "if (a) {\ng();\n} else {\nh();\n}"),
    "merged ifs": wrap_in_functions("if (a || b) {\nif (c) {\ng();\n}\n}", "if ((a || b) && c) {\ng();\n}"),
    "split declaration": wrap_in_functions("let x = 1, y;\ng(x, y);", "let x = 1;\nlet y;\ng(x, y);"),
    "let to const": wrap_in_functions("let x = 1;\ng(x);", "const x = 1;\ng(x);"),
    "let to const in a module": ("export let x = 1;\n", "export const x = 1;\n"),
    "unused imported name": ("import { a, b as c } from 'x';\ng(a);\n", "import { a } from 'x';\ng(a);\n"),
    "local variable": rename_variable("const old_name = a;\nreturn () => `${old_name}`;"),
    "catch and loop variables": rename_variable("try {} catch (old_name) { for (const old_name of a) g(old_name); }"),
    "shadowing variable": wrap_in_functions(
        "let x = 1; { let x = 2; g(x); } g(x);", "let x = 1; { let y = 2; g(y); } g(x);"
    ),
    "shorthand property": wrap_in_functions("const { x } = a; return { x };", "const { x: y } = a; return { x: y };"),
}
EQUIVALENT_TYPESCRIPT_EDITS = {
    "casts": wrap_in_functions("g(a as string, (b as any).c, b!.d);", "g(a, b.c, b.d);"),
    "local type": wrap_in_functions("const x: number = 1; g(x);", "const x = 1; g(x);"),
    "readonly parameter": (
        "class A { constructor(private a) {} }\n",
        "class A { constructor(private readonly a) {} }\n",
    ),
    "readonly field": ("class A { private x = 1; }\n", "class A { private readonly x = 1; }\n"),
}
DIFFERENT_EDITS = {
    "parameter": ("function f(a) { return a; }\n", "function f(b) { return b; }\n"),
    "destructured parameter": ("function f({ a: x }) { return x; }\n", "function f({ a: y }) { return y; }\n"),
    "top-level variable": ("var x = 1; g(x);\n", "var y = 1; g(y);\n"),
    "function name": rename_variable("function old_name() {} return old_name;"),
    "inferred function name": rename_variable("const old_name = () => 1; return old_name;"),
    "inferred class name": rename_variable("let old_name; old_name ??= (class {}); return old_name;"),
    "inferred default name": rename_variable("const [old_name = () => 1] = a; return old_name;"),
    "shorthand property": rename_variable("const old_name = 1; return { old_name };"),
    "shorthand pattern": rename_variable("const { old_name } = a; return old_name;"),
    "eval": rename_variable("const old_name = 1; return eval(a);"),
    "with": rename_variable("var old_name = 1; with (a) { return old_name; }"),
    "global beside a block variable": rename_variable("{ let old_name = 1; } return old_name;"),
    "rename captures a global": wrap_in_functions("let x = 1; g(x, y);", "let y = 1; g(y, y);"),
    "reserved word": wrap_in_functions("let x = 1; g(x);", "let yield = 1; g(yield);"),
    "prototype shorthand": wrap_in_functions("return { __proto__ };", "return { __proto__: __proto__ };"),
    "assigned const": wrap_in_functions("let x = 1; [x] = a;", "const x = 1; [x] = a;"),
    "incremented const": wrap_in_functions("for (let i = 0; a; i++) g(i);", "for (const i = 0; a; i++) g(i);"),
    "let to const in a script": ("let x = 1;\n", "const x = 1;\n"),
    "assigned export": ("export let x = 1;\ng(() => x++);\n", "export const x = 1;\ng(() => x++);\n"),
    "new imported name": ("import { a } from 'x';\ng(a);\n", "import { a, b } from 'x';\ng(a);\n"),
    "imported JSX factory": ("import { a, dom } from 'x';\na(<p />);\n", "import { a } from 'x';\na(<p />);\n"),
    "var to let": wrap_in_functions("var x = 1; g(x);", "let x = 1; g(x);"),
    "precedence": wrap_in_functions("return a - (b - c);", "return a - b - c;"),
    "associativity": wrap_in_functions("return a + (b + c);", "return a + b + c;"),
    "optional chain": wrap_in_functions("return (a?.b).c;", "return a?.b.c;"),
    "optional call": wrap_in_functions("return (a?.()).c;", "return a?.().c;"),
    "constructor call": wrap_in_functions("return new (a().b)();", "return new a().b();"),
    "sequence": wrap_in_functions("g((a, b));", "g(a, b);"),
    "object body": ("g(() => ({}));\n", "g(() => {});\n"),
    "array hole": ("g([1,,]);\n", "g([1,]);\n"),
    "directive": wrap_in_functions("('use strict');", "'use strict';"),
    "directive after an empty statement": wrap_in_functions(";'use strict';", "'use strict';"),
    "line break after return": wrap_in_functions("return a;", "return\na;"),
    "comment after return": wrap_in_functions("return (a);", "return /* one\ntwo */ (a);"),
    "semicolon before a bracket": wrap_in_functions("g();\n[a].map(b);", "g()\n[a].map(b);"),
    "dangling else": wrap_in_functions("if (a) { if (b) g(); } else h();", "if (a) if (b) g(); else h();"),
    "merged disjunction": wrap_in_functions("if (a || b) { if (c) g(); }", "if (a || b && c) g();"),
    "template whitespace": ("g(`a ${b}`);\n", "g(`a  ${b}`);\n"),
    "comment in a string": ("g('a // b');\n", "g('a // c');\n"),
    "bundler comment": ("import(/* webpackChunkName: 'a' */ 'x');\n", "import(/* webpackChunkName: 'b' */ 'x');\n"),
    "unused import": ("import 'a';\nimport b from 'b';\n", "import 'a';\n"),
    "JSX whitespace": ("g(<p>{a} {b}</p>);\n", "g(<p>{a}{b}</p>);\n"),
    "JSX tag": wrap_in_functions("const X = a; return <X />;", "const x = a; return <x />;"),
    "JSX factory": wrap_in_functions("const dom = a; return <p />;", "const unused = a; return <p />;"),
    "JSX pragma": ("/** @jsx h */\ng(<p />);\n", "g(<p />);\n"),
    "syntax error": ("g(;\n", "g( ;\n"),
}
DIFFERENT_TYPESCRIPT_EDITS = {
    "decorator metadata": ("class A { @D() x: string; }\n", "class A { @D() x: number; }\n"),
    "constructor metadata": ("@D() class A { constructor(a: B) {} }\n", "@D() class A { constructor(a: C) {} }\n"),
    "parameter property": ("class A { constructor(readonly a) {} }\n", "class A { constructor(a) {} }\n"),
    "declared field": ("class A { declare x: B; }\n", "class A { x: B; }\n"),
    "inlined enum": ("const enum E { A, B }\n", "const enum E { B, A }\n"),
    "type-only import": ("import { A } from 'a';\n", "import type { A } from 'a';\n"),
    "cast with precedence": wrap_in_functions("return (a + b as number) * 2;", "return a + b * 2;"),
    "non-null optional chain": wrap_in_functions("return (a?.b)!.c;", "return a?.b!.c;"),
    "function name through a cast": rename_variable("const old_name = (() => 1) as F; return old_name;"),
}


def list_cases(shared_edits, typescript_edits):
    return [
        pytest.param(path, edit, id=f"{path} {name}")
        for path, edits in (("a.js", shared_edits), ("a.tsx", shared_edits), ("a.ts", typescript_edits))
        for name, edit in edits.items()
    ]


@pytest.mark.parametrize(("path", "edit"), list_cases(EQUIVALENT_EDITS, EQUIVALENT_TYPESCRIPT_EDITS))
def test_equivalent_edit_is_recognized(path, edit):
    assert compare_texts(path, *edit).is_equivalent


@pytest.mark.parametrize(("path", "edit"), list_cases(DIFFERENT_EDITS, DIFFERENT_TYPESCRIPT_EDITS))
def test_observable_edit_is_not_equivalent(path, edit):
    result = compare_texts(path, *edit)
    assert not result.is_equivalent and not result.lines and result.difference


def test_lines_that_a_function_shares_with_other_code_are_not_recorded():
    old_text = "export const f = g(1, (a) => {\n  const old_name = a;\n  return old_name;\n  // End.\n}, 1);\n"
    new_text = old_text.replace("1", "2").replace("old_name", "newName")
    assert compare_texts("a.ts", old_text, new_text).lines == ChangedLines(removed=[1, 2], added=[1, 2])
