title: Write a literal's suffix in upper case
language: java
rules: S818
equivalent: true
fixes:
  - match: {regex: "[lfd]$", any: [{kind: decimal_integer_literal}, {kind: decimal_floating_point_literal}]}
    replace:
      node: "{{ node.text[:-1] }}{{ node.text[-1] | upper }}"
examples:
  - before: "long size = «10l»;"
    after: "long size = 10L;"
