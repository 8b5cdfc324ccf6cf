title: Move an array designator to the type
language: java
rules: S1197
equivalent: true
fixes:
  - match: {kind: dimensions, regex: '^[\[\] ]+$', inside: {any: [{kind: variable_declarator}, {kind: formal_parameter}]}}
    flag: "[node, node.parent.name]"
    let:
      declaration: node.parent if node.parent.type else node.parent.parent
    when: not declaration.get_child(',')
    insert_after:
      declaration.type: "{{ node }}"
    replace:
      node.parent.name.extend_to(node): "{{ node.parent.name }}"
examples:
  - before: "String «names []» = g();"
    after: "String[] names = g();"
  - before: "int «a[]», b;"
