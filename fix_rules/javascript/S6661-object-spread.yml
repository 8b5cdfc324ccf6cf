title: Copy an object with spread syntax
language: javascript
rules: [S6661, prefer-object-spread]
fixes:
  - match: Object.assign({}, $$$SOURCES)
    when:
      - SOURCES and SOURCES | reject('matching', '[\\w$][\\w$.]*') | list == []
      - node.parent.kind in ('variable_declarator', 'return_statement', 'arguments', 'pair', 'assignment_expression')
    replace:
      node: "{ ...{{ SOURCES | join(', ...') }} }"
examples:
  - before: "const options = «Object.assign»({}, defaults, this.overrides);"
    after: "const options = { ...defaults, ...this.overrides };"
  - before: "const copy = () => «Object.assign»({}, defaults);"
  - before: "const options = «Object.assign»({}, ...layers);"
