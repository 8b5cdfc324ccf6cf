title: Remove static from a nested enum
language: java
rules: S2786
equivalent: true
fixes:
  - match: {regex: ^static$, inside: {kind: modifiers, inside: {kind: enum_declaration}}}
    delete: node
examples:
  - before: "class A { private «static» enum B { C } }"
    after: "class A { private enum B { C } }"
