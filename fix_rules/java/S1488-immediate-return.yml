title: Return or throw an expression without a temporary variable
language: java
rules: S1488
fixes:
  - match: {kind: local_variable_declaration, not: {has: {regex: "^,$"}}}
    flag: node.declarator.value
    message: (?P<KEYWORD>return|throw)
    let:
      method: node.get_ancestor('method_declaration', 'lambda_expression')
    # A different declared type could convert the value.
    when:
      - node.next.text == KEYWORD ~ ' ' ~ node.declarator.name ~ ';' and not list_annotations(node)
      - KEYWORD == 'throw' or node.type.text in ('var', method.type.text)
      - node.declarator.value.kind != 'array_initializer' and 'SuppressWarnings' not in node.text
    replace:
      node.extend_to(node.next): "{{ KEYWORD }} {{ node.declarator.value }};"
examples:
  - message: &message Immediately return this expression instead of assigning it to the temporary variable "sum".
    before: "int f() {\n    int sum = «a + b»;\n    return sum;\n}"
    after: "int f() {\n    return a + b;\n}"
  - message: *message
    before: "Object f() { long sum = «a + b»; return sum; }"
