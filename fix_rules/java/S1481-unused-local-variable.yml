title: Remove an unused local variable
language: java
rules: [S1481, S1854]
fixes:
  - match: &declaration {kind: local_variable_declaration, inside: {kind: block}, not: {has: {regex: "^,$"}}}
    flag: &flag "[node.declarator.name, node.declarator.get_child('=')]"
    when:
      - find_references(node.declarator.name) == [] and node.parent.children | length > 1
      - not node.declarator.value or is_constant_or_name(node.declarator.value)
      - not has_adjacent_comment(node) and not list_annotations(node)
    delete: node
  # In a test, a call whose result is unused is there for the exception that it throws.
  - match: *declaration
    flag: *flag
    when:
      - find_references(node.declarator.name) == [] and not list_annotations(node)
      - node.declarator.value.kind in ('method_invocation', 'object_creation_expression')
      - "'@Test' in list_annotations(node.get_ancestor('method_declaration'))"
      - node.parent.parent.kind in ('try_statement', 'lambda_expression') or node.declarator.value.text is matching('(?s)assertThrows.*')
      - node.parent.children | length > 1 or node.parent.parent.kind != 'lambda_expression'
    replace:
      node: "{{ node.declarator.value }};"
examples:
  - before: "void f() {\n    int «count» = 0;\n    g();\n}"
    after: "void f() {\n    g();\n}"
  - before: "@Test void f() { try { Tree «tree» = parse(text); fail(); } catch (ParseException e) {} }"
    after: "@Test void f() { try { parse(text); fail(); } catch (ParseException e) {} }"
  - before: "void f() { Lock «lock» = acquire(); g(); }"
  - before: "class A { A() { Lock «lock» = acquire(); g(); } }"
