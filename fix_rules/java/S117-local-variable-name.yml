title: Rename a local variable to camel case
language: java
rules: S117
equivalent: true
fixes:
  - match: {kind: identifier}
    message: "regular expression '(?P<PATTERN>.+)'"
    let:
      name: convert_to_camel_case(node)
      references: find_references(node)
      parameters: node.get_ancestor('formal_parameters')
    when:
      - references is not none
      - name is matching(PATTERN) and is_free_variable_name(name, node)
      # Frameworks bind the parameters of annotated methods and of constructors by name.
      - >-
        not parameters or (parameters.parent.kind != 'constructor_declaration' and not list_annotations(parameters.parent))
    replace:
      "[node] + references + find_parameter_tags(node)": "{{ name }}"
    deletes_comments: true
examples:
  - message: &message Rename this local variable to match the regular expression '^[a-z][a-zA-Z0-9]*$'.
    before: "int f() { int «row_count» = g(); return row_count + other.row_count; }"
    after: "int f() { int rowCount = g(); return rowCount + other.row_count; }"
  - message: *message
    before: "class A { /** @param MaxSize the limit */ int f(int «MaxSize») { return MaxSize; } }"
    after: "class A { /** @param maxSize the limit */ int f(int maxSize) { return maxSize; } }"
  - message: *message
    before: "int f() { int «row_count» = 1; return row_count + rowCount; }"
  - message: *message
    before: "class A { @GetMapping int f(int «user_id») { return user_id; } }"
  - message: *message
    before: "class A { @GetMapping int f(int... «user_ids») { return user_ids[0]; } }"
