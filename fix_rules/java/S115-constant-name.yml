title: Rename a private constant to upper case
language: java
rules: S115
fixes:
  - match: {kind: identifier, inside: {kind: variable_declarator, field: name, inside: {kind: field_declaration}}}
    message: "regular expression '(?P<PATTERN>.+)'"
    let:
      name: convert_to_constant_case(node)
      references: find_references(node)
    when:
      - references is not none and not list_annotations(node.parent.parent)
      - name is matching(PATTERN) and is_free_field_name(name, node)
    replace:
      "[node] + references": "{{ name }}"
examples:
  - message: &message Rename this constant name to match the regular expression '^[A-Z][A-Z0-9]*(_[A-Z0-9]+)*$'.
    before: "class A { private static final int «maxDepth» = 2; int f() { return maxDepth; } }"
    after: "class A { private static final int MAX_DEPTH = 2; int f() { return MAX_DEPTH; } }"
  - message: *message
    before: "class A { public static final int «maxDepth» = 2; }"
  - message: *message
    before: 'class A { private static final int «size» = 2; Field f = A.class.getDeclaredField("size"); }'
  - message: *message
    before: "class A { private static final int «Size» = 2; int size; }"
