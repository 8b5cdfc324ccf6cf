title: Use the opposite equality operator
language: javascript
rules: S1940
fixes:
  - match: ["!($A === $B)", "!($A !== $B)", "!($A == $B)", "!($A != $B)"]
    when: node.parent.kind not in ('binary_expression', 'unary_expression', 'as_expression', 'await_expression') or get_operator(node.parent) in ('&&', '||')
    replace:
      node: "{{ negate_condition(node.argument) }}"
examples:
  - before: "if («!(a === b)») g();"
    after: "if (a !== b) g();"
  - before: "const isOther = «!(a === b)» as boolean;"
