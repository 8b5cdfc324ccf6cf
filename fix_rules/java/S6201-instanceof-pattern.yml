title: Bind a variable in instanceof instead of casting
language: java
rules: S6201
fixes:
  - match: {kind: if_statement, has: {field: condition, has: {kind: instanceof_expression}}}
    flag: node.condition.children[0]
    let:
      check: node.condition.children[0]
      declaration: node.consequence.children[0]
    when:
      - check.left.kind == 'identifier' and not check.name and node.consequence.children | length > 1
      - declaration.text == check.right ~ ' ' ~ declaration.declarator.name ~ ' = (' ~ check.right ~ ') ' ~ check.left ~ ';'
      # With an `else` that does not complete, the binding would be visible after the statement.
      - not node.alternative and not has_adjacent_comment(declaration)
    insert_after:
      check: " {{ declaration.declarator.name }}"
    delete: declaration
examples:
  - before: |
      if («shape instanceof Circle») {
          Circle circle = (Circle) shape;
          draw(circle);
      }
    after: |
      if (shape instanceof Circle circle) {
          draw(circle);
      }
