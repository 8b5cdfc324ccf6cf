title: Make an abstract class's constructor protected
language: java
rules: S5993
fixes:
  - match: {regex: ^public$, inside: {kind: modifiers, inside: {kind: constructor_declaration}}}
    when: not list_annotations(node.parent.parent)
    replace:
      node: protected
examples:
  - before: "abstract class A { «public» A() {} }"
    after: "abstract class A { protected A() {} }"
