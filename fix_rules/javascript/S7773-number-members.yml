title: Use the members of Number
language: javascript
rules: S7773
fixes:
  # `Number.isNaN` and `Number.isFinite` do not convert their argument, unlike the global functions.
  - match: {kind: identifier, regex: ^(parseInt|parseFloat|NaN)$, not: {inside: {kind: pair_pattern}}}
    insert_before:
      node: Number.
examples:
  - before: "const size = «parseInt»(text, 10);"
    after: "const size = Number.parseInt(text, 10);"
  - before: "if («isNaN»(text)) g();"
