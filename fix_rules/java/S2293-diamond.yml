title: Use the diamond operator
language: java
rules: S2293
equivalent: true
fixes:
  - match: {kind: type_arguments, inside: {kind: generic_type, inside: {kind: object_creation_expression}}}
    when: not node.parent.parent.get_child('class_body') and node.parent.parent.parent.parent.type | string != 'var'
    replace:
      node: <>
examples:
  - before: "List<String> names = new ArrayList«<String>»();"
    after: "List<String> names = new ArrayList<>();"
  - before: "var names = new ArrayList«<String>»();"
