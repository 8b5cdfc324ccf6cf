title: Put modifiers in the standard order
language: java
rules: S1124
equivalent: true
fixes:
  - match: {kind: modifiers}
    flag: node.tokens
    let:
      keywords: node.tokens[node.children | length:]
    replace:
      keywords[0].extend_to(keywords[-1]): "{{ sort_modifiers(keywords) }}"
examples:
  - before: "class A { @Deprecated static «public» final int B = 1; }"
    after: "class A { @Deprecated public static final int B = 1; }"
  - before: "class A { private «@Nullable» static String b; }"
