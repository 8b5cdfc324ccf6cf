title: Make a private constant static
language: java
rules: S1170
fixes:
  - match: {kind: field_declaration}
    flag: node.declarator.name
    let:
      name: convert_to_constant_case(node.declarator.name)
      references: find_references(node.declarator.name)
    # Serializers write an instance field, so only a field that is named as a constant or is in a test qualifies.
    when:
      - list_modifiers(node) == ['private', 'final'] and not node.get_child(',') and references is not none
      - name == node.declarator.name.text or (file.word_counts['Test'] and is_free_field_name(name, node.declarator.name))
      - node.parent.parent.parent.kind == 'program' and is_constant_or_name(node.declarator.value)
      # A name may be an instance field, and Lombok generates no accessor for a static field.
      - node.declarator.value.kind not in ('identifier', 'this') and not file.word_counts['lombok']
    replace:
      node.get_child('modifiers'): private static final
      "[node.declarator.name] + references": "{{ name }}"
examples:
  - before: "class A { private final int «LIMIT» = 2; }"
    after: "class A { private static final int LIMIT = 2; }"
  - before: "class A { private final int «version» = 2; }"
  - before: "class A { private final int MIN = 2; private final int «LIMIT» = MIN; }"
  - before: "@lombok.Getter class A { private final int «LIMIT» = 2; }"
