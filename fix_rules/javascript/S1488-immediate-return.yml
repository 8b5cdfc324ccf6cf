title: Return an expression without a temporary variable
language: javascript
rules: S1488
fixes:
  - match: {kind: lexical_declaration}
    flag: node.children[0].value
    let:
      declarator: node.children[0]
    # A type annotation checks the value, and a function takes its name from the variable.
    when:
      - node.children == [declarator] and not declarator.type and declarator.name.kind == 'identifier'
      - declarator.value.kind not in ('arrow_function', 'function_expression', 'class')
      # TypeScript checks a returned object literal for excess properties.
      - declarator.value.kind != 'object' or file.grammar == 'javascript'
      - find_variable_uses(declarator.name, node.parent) == node.next.children and node.next.kind == 'return_statement'
    replace:
      node.extend_to(node.next.children[0]): return {{ declarator.value }}
examples:
  - before: "function f() {\n  const sum = «a + b»;\n  return sum;\n}"
    after: "function f() {\n  return a + b;\n}"
  - before: "function f() { const timer = «start(() => stop(timer))»; return timer; }"
  - before: "function f(): Point { const point = «{ x, y, label }»; return point; }"
