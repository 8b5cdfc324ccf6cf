title: Declare a namespace with the namespace keyword
language: javascript
rules: S4156
typescript_only: true
equivalent: true
fixes:
  - match: {kind: module}
    when: node.name.kind != 'string'
    replace:
      node.tokens[0]: namespace
examples:
  - before: "«module» Shapes { export const a = 1; }"
    after: "namespace Shapes { export const a = 1; }"
