title: Remove a trailing undefined argument
language: javascript
rules: S4623
typescript_only: true
fixes:
  - match: {kind: undefined, inside: {kind: arguments}}
    # A test may compare the argument count.
    when: node.parent.children[-1] == node and node.parent.children | length > 1 and not file.word_counts['expect']
    delete: node
examples:
  - before: "create(scope, «undefined»);"
    after: "create(scope);"
