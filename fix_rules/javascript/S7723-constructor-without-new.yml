title: Create an error with new
language: javascript
rules: S7723
fixes:
  - match: {kind: call_expression, has: {field: function, regex: ^(Type|Range|Syntax)?Error$}, inside: {kind: throw_statement}}
    insert_before:
      node: "new "
examples:
  - before: "throw «Error('failed')»;"
    after: "throw new Error('failed');"
