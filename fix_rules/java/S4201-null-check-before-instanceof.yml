title: Remove a null check before instanceof
language: java
rules: S4201
fixes:
  - match: $A != null && $CHECK
    flag: node.left
    when: A.kind == 'identifier' and CHECK.kind == 'instanceof_expression' and CHECK.left.text == A.text
    replace:
      node: "{{ CHECK }}"
examples:
  - before: "if («a != null» && a instanceof B) g();"
    after: "if (a instanceof B) g();"
