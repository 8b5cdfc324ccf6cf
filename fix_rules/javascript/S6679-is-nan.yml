title: Test for NaN with Number.isNaN()
language: javascript
rules: S6679
fixes:
  - match: $A !== $A
    when: A.kind == 'identifier'
    replace:
      node: Number.isNaN({{ A }})
examples:
  - before: "if («x !== x») g();"
    after: "if (Number.isNaN(x)) g();"
