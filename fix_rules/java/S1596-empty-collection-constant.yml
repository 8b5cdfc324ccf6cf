title: Use the typed empty collections
language: java
rules: S1596
fixes:
  - match: {kind: field_access, regex: '^Collections\.EMPTY_(LIST|SET|MAP)$'}
    when: node.parent.kind in ('return_statement', 'variable_declarator', 'assignment_expression')
    replace:
      node.field: "{{ convert_to_camel_case(node.field) }}()"
examples:
  - before: "List<String> names = «Collections.EMPTY_LIST»;"
    after: "List<String> names = Collections.emptyList();"
