title: Replace var with const or let
language: javascript
rules: [S3504, no-var]
fixes:
  - match: {kind: variable_declaration}
    replace:
      node.tokens[0]: "{{ choose_declaration_keyword(node) }}"
  - match: {kind: for_in_statement, has: {regex: ^var$}}
    flag: node.get_child('var')
    replace:
      node.get_child('var'): "{{ choose_declaration_keyword(node) }}"
examples:
  - before: "function f() { «var size» = g(); return size; }"
    after: "function f() { const size = g(); return size; }"
  - before: "function f() { for («var i» = 0; i < 3; i++) g(i); }"
    after: "function f() { for (let i = 0; i < 3; i++) g(i); }"
  - before: "function f() { for («var key» in map) g(key); }"
    after: "function f() { for (const key in map) g(key); }"
  - before: "function f() { if (a) { «var size» = 1; } return size; }"
  - before: "function f() { for («var i» = 0; i < 3; i++) later(() => i); }"
  - before: "function f() { g(); «var size» = 1; function g() { return size; } }"
  - before: "function f(size) { «var size» = 1; return size; }"
  - before: "«var globalName» = 1;"
  - before: "function f() { for (;;) «var size» = g(); }"
