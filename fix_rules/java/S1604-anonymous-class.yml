title: Convert an anonymous class to a lambda
language: java
rules: S1604
fixes:
  - match: {kind: object_creation_expression, has: {kind: class_body}}
    flag: node.type
    let:
      method: node.get_child('class_body').children[0]
      names: method.parameters.children | map(attribute='name.text') | list
      statement: method.body.children[0] if method.body.children | length == 1 else none
      expression: statement.children[0] if statement and statement.kind in ('return_statement', 'expression_statement') else none
    when:
      - method.parent.children == [method] and list_modifiers(method) in (['public'], ['@Override', 'public'])
      # A lambda needs a target type, has no `this` of its own, and cannot hide a local variable.
      - node.parent.kind in ('argument_list', 'return_statement') or node.parent.parent.type.text == node.type.text
      - not method.find_by_kind('this', 'super') and not method.type_parameters and not declares_outer_name(method, node)
      - method.body.text is not matching('(?s).*(?<![.\\w])(getClass|toString|hashCode|equals|wait|notify|notifyAll|' ~ method.name ~ ')\\(.*')
      - not reads_field_before_construction(node)
      - not (expression and method.type.text == 'void' and is_task_argument(node))
      # A lambda that only forwards its parameters would be a new finding.
      - not expression or expression.text is not matching('(new )?[\\w.<>]+\\([\\w, ]*\\)')
    replace:
      node: "{{ names[0] if names | length == 1 else '(' ~ names | join(', ') ~ ')' }} -> {{ expression or method.body }}"
examples:
  - before: |
      sort(names, new «Comparator<String>»() {
          @Override
          public int compare(String a, String b) {
              return a.length() - b.length();
          }
      });
    after: |
      sort(names, (a, b) -> a.length() - b.length());
  - before: "run(new «Runnable»() { public void run() { cancel(this); g(); } });"
  - before: "void f(int a) { run(new «Task»() { public int call(int a) { return a + 1; } }); }"
  - before: "class A { final int size; Runnable task = new «Runnable»() { public void run() { g(size + 1); } }; A() { size = 1; } }"
  - before: "executor.submit(new «Runnable»() { public void run() { names.add(\"a\"); } });"
  - before: "run(new «Runnable»() { public void run() { g(); notifyAll(); } });"
