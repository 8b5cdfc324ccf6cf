title: Use RegExp.exec()
language: javascript
rules: S6594
fixes:
  - match: $TEXT.match($PATTERN)
    flag: node.function.property
    when:
      - PATTERN.kind == 'regex' and PATTERN.flags | string is not matching('.*[gy].*')
      - not starts_statement(node) and '?.' not in node.function.text
    replace:
      node: "{{ PATTERN }}.exec({{ TEXT }})"
examples:
  - before: "const match = line.«match»(/a(b)/i);"
    after: "const match = /a(b)/i.exec(line);"
  - before: "const match = line.«match»(/a/g);"
  - before: "const a = b\nline.«match»(/c/i) && g()\n"
