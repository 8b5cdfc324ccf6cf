title: Delete commented-out code
language: javascript
rules: S125
equivalent: true
fixes:
  - match: {kind: comment}
    range_inside: true
    let:
      comments: find_commented_out_code(node)
    when: comments and node.parent.children
    delete: comments
    deletes_comments: true
examples:
  - before: "function f() {\n  «// log(1);»\n  g();\n}\n"
    after: "function f() {\n  g();\n}\n"
  - before: "// Usage:\n«// f(1);»\nfunction f() {}\n"
