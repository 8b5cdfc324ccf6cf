title: Give a utility class a private constructor
language: java
rules: S1118
fixes:
  - match: {kind: class_declaration}
    message: Add a private constructor
    flag: node.name
    let:
      methods: node.body.children | selectattr('kind', '==', 'method_declaration') | list
    when:
      - not list_annotations(node) and 'abstract' not in list_modifiers(node) and methods[0].starts_line
      - file.text is not matching('(?s).*\\b(new|extends)\\s+' ~ node.name ~ '\\b.*')
    insert_before:
      include_leading_comments(methods[0]): "private {{ node.name }}() {\n}\n\n"
examples:
  - message: &message Add a private constructor to hide the implicit public one.
    before: |
      class «Texts» {
          static final int WIDTH = 80;

          /** Pads a text. */
          static void pad() {}
      }
    after: |
      class Texts {
          static final int WIDTH = 80;

          private Texts() {
          }

          /** Pads a text. */
          static void pad() {}
      }
  - message: *message
    before: |
      @Configuration
      class «Beans» {
          static void create() {}
      }
