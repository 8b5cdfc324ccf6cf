title: Declare each variable on its own line
language: java
rules: S1659
equivalent: true
fixes:
  - match: {any: [{kind: local_variable_declaration}, {kind: field_declaration}], has: {regex: "^,$"}}
    flag: node.children | selectattr('kind', '==', 'variable_declarator') | map(attribute='name') | list
    when: node.starts_line and node.parent.kind != 'for_statement' and not has_adjacent_comment(node)
    replace:
      node: >-
        {% for declarator in node.children if declarator.kind == 'variable_declarator' %}{{ '' if loop.first else '\n' }}{{
        node.extend_to(node.type) }} {{ declarator }};{% endfor %}
examples:
  - before: "void f() {\n    final int a = 1, «b» = a;\n}"
    after: "void f() {\n    final int a = 1;\n    final int b = a;\n}"
