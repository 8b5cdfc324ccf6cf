title: Declare an unchanged variable with const
language: javascript
rules: [S3353, S6861, prefer-const]
equivalent: true
fixes:
  - match: {kind: lexical_declaration, regex: ^let}
    flag: "[node, node.children[0].name]"
    let:
      name: node.children[0].name
    when:
      - node.children | length == 1 and name.kind == 'identifier' and node.children[0].value
      - node.parent.kind != 'for_statement' and not is_variable_assigned(name)
      # Other code can assign a namespace's export as a property.
      - node.parent.kind != 'export_statement' or not node.get_ancestor('internal_module', 'module')
    replace:
      node.tokens[0]: const
examples:
  - before: "export «let limit = 2;»"
    after: "export const limit = 2;"
  - before: "export «let count = 0;»\nexport function increment() { count++; }"
  - before: "namespace Config { export «let limit = 2;» }"
