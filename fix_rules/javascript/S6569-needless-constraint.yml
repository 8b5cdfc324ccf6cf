title: Remove a type constraint on any or unknown
language: javascript
rules: S6569
typescript_only: true
equivalent: true
fixes:
  - match: {kind: type_parameter}
    # In .tsx, .mts and .cts files, an arrow function cannot start with `<T>`.
    when: node.constraint.text in ('extends any', 'extends unknown') and node.parent.parent.kind != 'arrow_function'
    replace:
      node.name.extend_to(node.constraint): "{{ node.name }}"
examples:
  - before: "function f<«T extends unknown»>(value: T) {}"
    after: "function f<T>(value: T) {}"
  - path: example.mts
    before: "const f = <«T extends unknown»>(value: T) => value;"
