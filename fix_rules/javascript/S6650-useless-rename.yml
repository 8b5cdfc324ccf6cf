title: Remove a renaming to the same name
language: javascript
rules: [S6650, no-useless-rename]
fixes:
  - match: {any: [{kind: import_specifier}, {kind: export_specifier}]}
    when: node.name.text == node.alias.text
    replace:
      node.name.extend_to(node): "{{ node.name }}"
  - match: {kind: pair_pattern}
    when: node.key.text == node.value.text
    replace:
      node: "{{ node.key }}"
examples:
  - before: "export { «a as a» };"
    after: "export { a };"
  - before: "const { «a: a» } = options;"
    after: "const { a } = options;"
