title: Write an if that is alone in an else block as else if
language: javascript
rules: [S6660, no-lonely-if]
fixes:
  - match: {kind: if_statement, inside: {kind: statement_block, inside: {kind: else_clause}}}
    # Without braces, an enclosing `if` could lose its `else`.
    when:
      - node.parent.children == [node] and node.consequence.kind == 'statement_block'
      - not file.text[node.parent.end:].lstrip().startswith('else')
    replace:
      node.parent: "{{ node }}"
examples:
  - before: "if (a) {\n  g();\n} else {\n  «if» (b) {\n    h(`x\n  y`);\n  }\n}\n"
    after: "if (a) {\n  g();\n} else if (b) {\n  h(`x\n  y`);\n}\n"
  - before: "if (a) if (b) { f(); } else { «if» (c) { g(); } } else { h(); }"
