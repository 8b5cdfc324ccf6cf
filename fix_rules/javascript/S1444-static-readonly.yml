title: Make a public static constant readonly
language: javascript
rules: S1444
typescript_only: true
equivalent: true
fixes:
  # Other files may assign the property, unless it is named as a constant.
  - match: {kind: public_field_definition}
    flag: node.name
    when: node.name.text is matching('[A-Z][A-Z0-9_]+') and node.value and not is_property_assigned(node.name)
    insert_before:
      node.name: "readonly "
examples:
  - before: "class A { static «MAX_SIZE» = 2; }"
    after: "class A { static readonly MAX_SIZE = 2; }"
  - before: "class A { static «logger» = console; }"
