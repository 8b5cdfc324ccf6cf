title: Remove a redundant cast
language: java
rules: S1905
fixes:
  # As an argument or an operand, a cast can select an overload or an arithmetic type.
  - match: {kind: cast_expression}
    flag: "[node, node.type]"
    let:
      declaration: node.get_ancestor('local_variable_declaration', 'field_declaration', 'method_declaration', 'lambda_expression')
    when:
      - node.parent.kind in ('return_statement', 'variable_declarator') and declaration.type.text != 'var'
      # A cast selects the class that boxes a primitive, and the interface that a lambda implements.
      - >-
        declaration.type.text == node.type.text
        or (node.type.text is not matching('[a-z]+') and node.value.kind not in ('lambda_expression', 'method_reference'))
    replace:
      node: "{{ node.value }}"
examples:
  - before: "String f() { return «(String)» name; }"
    after: "String f() { return name; }"
  - before: "double mean = «(double)» sum / count;"
  - before: "Object id = «(long)» count;"
  - before: "Object task = «(Runnable)» this::run;"
