title: Write a constant regular expression as a literal
language: javascript
rules: S6325
fixes:
  - match: new RegExp($PATTERN)
    when: PATTERN.kind == 'string' and PATTERN.text[1:-1] is matching('[^\\\\/*][^\\\\/]*')
    replace:
      node: /{{ PATTERN.text[1:-1] }}/
examples:
  - before: "const pattern = «new RegExp('^[a-z]+$')»;"
    after: "const pattern = /^[a-z]+$/;"
  - before: "const pattern = «new RegExp('a/b')»;"
