title: Return a condition directly
language: java
rules: [S1126, SimplifyBooleanReturns]
fixes:
  - match: {kind: if_statement, inside: {kind: block}}
    let:
      last: node if node.alternative else node.next
      results: >-
        (list_statements(node.consequence) + list_statements(node.alternative or node.next))
        | map('sub', '\\s+', ' ') | list
    when: results in (['return true;', 'return false;'], ['return false;', 'return true;'])
    replace:
      node.extend_to(last): >-
        return {{ strip_parentheses(node.condition) if 'true' in results[0] else negate_condition(node.condition) }};
examples:
  - before: "boolean f() { «if» (a > b) { return true; } else { return false; } }"
    after: "boolean f() { return a > b; }"
  - before: "boolean f() { «if» (a == null) return false; return true; }"
    after: "boolean f() { return a != null; }"
  - before: "void f() { «if» (a) return true; }"
