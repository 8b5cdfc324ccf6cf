title: Remove the braces around a lambda's only statement
language: java
rules: S1602
equivalent: true
fixes:
  - match: {kind: block, inside: {kind: lambda_expression}}
    when:
      - node.children | length == 1 and node.children[0].kind in ('return_statement', 'expression_statement')
      - node.children[0].text is matching('.{1,80}')
      - node.children[0].kind == 'return_statement' or not is_task_argument(node.parent)
    replace:
      node: "{{ node.children[0].children[0] }}"
examples:
  - before: "run(x -> «{» return x + 1; });"
    after: "run(x -> x + 1);"
  - before: "executor.submit(() -> «{» names.add(name); });"
