title: Return a comparison directly
language: javascript
rules: S1126
fixes:
  - match: {kind: if_statement, inside: {kind: statement_block}}
    let:
      condition: strip_parentheses(node.condition)
      last: node.alternative.children[0] if node.alternative else node.next
      results: (list_statements(node.consequence) + list_statements(last)) | map('sub', '[\\s;]+', '') | list
    when:
      - results in (['returntrue', 'returnfalse'], ['returnfalse', 'returntrue'])
      - get_operator(condition) in ('===', '!==', '==', '!=', '<', '<=', '>', '>=', 'instanceof', 'in')
    replace:
      node.extend_to(last): >-
        return {{ condition if 'true' in results[0] else negate_condition(condition) }}{{ ';' if ';' in last.text else '' }}
examples:
  - before: "function f() { «if» (a === b) { return true; } else { return false; } }"
    after: "function f() { return a === b; }"
  - before: "function f() { «if» (name) { return true; } return false; }"
