title: Add @Override
language: java
rules: [S1161, MissingOverride]
equivalent: true
fixes:
  - match: {kind: method_declaration}
    flag: node.name
    insert_before:
      node: "@Override{{ '\n' if node.starts_line else ' ' }}"
examples:
  - before: |
      class A {
          public String «toString»() { return ""; }
      }
    after: |
      class A {
          @Override
          public String toString() { return ""; }
      }
