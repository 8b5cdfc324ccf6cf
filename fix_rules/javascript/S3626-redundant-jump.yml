title: Remove a redundant return or continue
language: javascript
rules: S3626
fixes:
  - match: {any: [{kind: return_statement}, {kind: continue_statement}]}
    when:
      - not node.children and node.parent.kind == 'statement_block' and node.parent.children | length > 1
      # TypeScript's noImplicitReturns requires the statement in a function that also returns a value.
      - node.get_ancestor('function_declaration', 'function_expression', 'arrow_function', 'method_definition').find_by_kind('return_statement') | selectattr('children') | list == []
      - not has_adjacent_comment(node)
    delete: node
examples:
  - before: "function f() {\n  g();\n  «return;»\n}"
    after: "function f() {\n  g();\n}"
