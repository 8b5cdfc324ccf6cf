title: Extract a repeated string literal into a constant
language: java
rules: S1192
fixes:
  - match: {kind: string_literal}
    message: Define a constant .* (?P<COUNT>\d+) times
    let:
      name: convert_to_constant_case(node.text)
      literals: find_equal_literals(node)
      members: file.root.get_child('class_declaration').body.children
    # Only a literal that reads as a name gives a good constant name.
    when:
      - node.text is matching('"[A-Za-z][A-Za-z0-9]*([-_. ][A-Za-z0-9]+){0,3}"') and name | length <= 40
      - literals | length == COUNT | int and is_free_field_name(name, node) and members[0].starts_line
      - members[0].parent.contains(literals[0].extend_to(literals[-1]))
    replace:
      literals: "{{ name }}"
    insert_before:
      include_leading_comments(members[0]): >-
        private static final String {{ name }} = {{ node }};{{ '\n' if members[0].kind == 'field_declaration' else '\n\n' }}
examples:
  - message: Define a constant instead of duplicating this literal "user-id" 2 times.
    before: |
      class A {
          void f() {
              put(«"user-id"», get("user-id"));
          }
      }
    after: |
      class A {
          private static final String USER_ID = "user-id";

          void f() {
              put(USER_ID, get(USER_ID));
          }
      }
  - message: Define a constant instead of duplicating this literal "', '" 2 times.
    before: |
      class A {
          String b = «"', '"» + "', '";
      }
