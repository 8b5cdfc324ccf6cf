title: Use the opposite equality operator
language: java
rules: S1940
equivalent: true
fixes:
  - match: ["!($A == $B)", "!($A != $B)"]
    when: node.parent.kind not in ('binary_expression', 'unary_expression', 'cast_expression') or get_operator(node.parent) in ('&&', '||')
    replace:
      node: "{{ negate_condition(node.operand) }}"
examples:
  - before: "if («!(a == b)») g();"
    after: "if (a != b) g();"
  - before: "if («!(a < b)») g();"
  - before: "if (!«!(a == b)») g();"
