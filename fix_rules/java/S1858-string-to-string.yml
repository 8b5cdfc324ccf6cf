title: Remove toString() from a string literal
language: java
rules: S1858
fixes:
  # On a variable the call throws for null, so only a literal qualifies.
  - match: $TEXT.toString()
    when: TEXT.kind == 'string_literal'
    replace:
      node: "{{ TEXT }}"
examples:
  - before: 'String name = «"a"».toString();'
    after: 'String name = "a";'
