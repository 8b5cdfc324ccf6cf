title: Remove the parentheses around a lambda's only parameter
language: java
rules: S1611
equivalent: true
fixes:
  - match: {kind: inferred_parameters}
    when: node.children | length == 1
    replace:
      node: "{{ node.children[0] }}"
examples:
  - before: "run(«(»x) -> x + 1);"
    after: "run(x -> x + 1);"
