title: Remove a type assertion that changes nothing
language: javascript
rules: S4325
typescript_only: true
equivalent: true
fixes:
  # A non-null assertion is left: the scanner reports it wrongly unless it reads the project's strict settings.
  - match: {kind: as_expression}
    message: does not change the type
    when: node.tokens[-1].text != 'const' and node.children[0].kind in ('identifier', 'member_expression', 'call_expression')
    replace:
      node.parent if is_in_redundant_parentheses(node) else node: "{{ node.children[0] }}"
examples:
  - message: &message This assertion is unnecessary since it does not change the type of the expression.
    before: "const size = («name as string»).length;"
    after: "const size = name.length;"
  - message: *message
    before: "if («isOpen as boolean») g();"
    after: "if (isOpen) g();"
