title: Concatenate a value without String.valueOf
language: java
rules: S1153
fixes:
  - match: $TEXT + String.valueOf($VALUE)
    flag: node.right
    # A char[] is converted differently.
    when: TEXT.kind == 'string_literal' and find_declared_type(VALUE) in ('int', 'long', 'double', 'float', 'boolean', 'char')
    replace:
      node.right: "{{ VALUE }}"
examples:
  - before: 'String f(int count) { return "n=" + «String.valueOf(count)»; }'
    after: 'String f(int count) { return "n=" + count; }'
  - before: 'String f(char[] name) { return "n=" + «String.valueOf(name)»; }'
