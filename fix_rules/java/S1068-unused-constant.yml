title: Remove an unused private constant
language: java
rules: S1068
fixes:
  - match: {kind: field_declaration}
    flag: node.declarator.name
    when:
      - list_modifiers(node) | sort == ['final', 'private', 'static'] and not node.get_child(',')
      - is_constant_or_name(node.declarator.value) and file.word_counts[node.declarator.name.text] == 1
      - not has_adjacent_comment(node)
    delete: node
examples:
  - before: |
      class A {
          private static final int «LIMIT» = 2;

          int size;
      }
    after: |
      class A {
          int size;
      }
  - before: "class A { private int «id» = 0; }"
  - before: "class A { private static final int «LIMIT»; }"
