title: Remove an empty statement
language: java
rules: S1116
equivalent: true
fixes:
  - match: {regex: "^;$", inside: {any: [{kind: block}, {kind: class_body}, {kind: constructor_body}]}}
    when: node.parent.children
    delete: node
examples:
  - before: "void f() { g();«;» }"
    after: "void f() { g(); }"
  - before: "void f() { while (g())«;» }"
