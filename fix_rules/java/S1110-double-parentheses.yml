title: Remove doubled parentheses
language: java
rules: S1110
equivalent: true
fixes:
  - match: {kind: parenthesized_expression, inside: {kind: parenthesized_expression}}
    replace:
      node: "{{ node.children[0] }}"
examples:
  - before: "int c = («(»a + b)) * 2;"
    after: "int c = (a + b) * 2;"
