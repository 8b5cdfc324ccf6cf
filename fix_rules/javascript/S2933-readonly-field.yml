title: Mark a private field readonly
language: javascript
rules: [S2933, "@typescript-eslint/prefer-readonly"]
typescript_only: true
equivalent: true
fixes:
  - match: {any: [{kind: public_field_definition}, {kind: required_parameter}, {kind: optional_parameter}]}
    when: not node.get_child('decorator') and not node.get_child('accessor') and not node.get_child('readonly')
    insert_before:
      node.name or node.pattern: "readonly "
examples:
  - before: "class A { «private static items»: string[] = []; }"
    after: "class A { private static readonly items: string[] = []; }"
  - before: "class A { constructor(«private store: Store») {} }"
    after: "class A { constructor(private readonly store: Store) {} }"
