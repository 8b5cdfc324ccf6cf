title: Merge an if statement with the enclosing one
language: java
rules: [S1066, CollapsibleIfStatements]
equivalent: true
fixes:
  - match: {kind: if_statement}
    let:
      outer: node.get_ancestor('if_statement')
    when:
      - list_statements(outer.consequence) == [node] and not outer.alternative and not node.alternative
      - (outer.condition ~ node.condition) is matching('.{1,90}')
    replace:
      outer: "if ({{ format_conjunct(outer.condition) }} && {{ format_conjunct(node.condition) }}) {{ format_body(node.consequence) }}"
examples:
  - before: |
      if (a || b) {
          «if» (c) {
              g();
          }
      }
    after: |
      if ((a || b) && c) {
          g();
      }
  - before: |
      if (a) {
          // Explains the inner condition.
          «if» (c) g();
      }
