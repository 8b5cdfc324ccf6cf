title: Merge an if statement with the enclosing one
language: javascript
rules: S1066
fixes:
  - match: {kind: if_statement}
    let:
      inner: list_statements(node.consequence)[0]
    when:
      - list_statements(node.consequence) == [inner] and inner.kind == 'if_statement'
      - not node.alternative and not inner.alternative and (node.condition ~ inner.condition) is matching('.{1,90}')
    replace:
      node: "if ({{ format_conjunct(node.condition) }} && {{ format_conjunct(inner.condition) }}) {{ format_body(inner.consequence) }}"
examples:
  - before: "«if» (a ?? b) {\n  if (c) {\n    g();\n  }\n}\n"
    after: "if ((a ?? b) && c) {\n  g();\n}\n"
