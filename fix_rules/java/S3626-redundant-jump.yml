title: Remove a redundant return or continue
language: java
rules: S3626
fixes:
  - match: ["return;", "continue;"]
    when: node.parent.kind == 'block' and node.parent.children | length > 1 and not has_adjacent_comment(node)
    delete: node
examples:
  - before: "void f() {\n    g();\n    «return;»\n}"
    after: "void f() {\n    g();\n}"
