title: Remove a needless escape
language: javascript
rules: [S6535, no-useless-escape]
fixes:
  # An escaped letter or dot in a string usually shows a mistaken pattern, which a person should see.
  - match: {kind: regex}
    range_inside: true
    when: flagged.text == '\\' and flagged.add_margin(1).text[2] is matching('[^\\w^-]')
    replace:
      flagged: ""
  - match: {kind: string}
    range_inside: true
    when: flagged.text == '\\' and flagged.add_margin(1).text[2] in '\'"'
    replace:
      flagged: ""
examples:
  - before: '/[«\».,]/.test(text);'
    after: '/[.,]/.test(text);'
  - before: 'const text = "it«\»''s";'
    after: 'const text = "it''s";'
  - before: 'new RegExp("«\»d+");'
