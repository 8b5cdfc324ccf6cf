title: Delete commented-out code
language: java
rules: S125
equivalent: true
fixes:
  - match: {kind: line_comment}
    range_inside: true
    let:
      comments: find_commented_out_code(node)
    when: comments and node.parent.children
    delete: comments
    deletes_comments: true
examples:
  - before: |
      void f() {
          // «if (debug) {»
          //     log(1);
          // }
          g();
      }
    after: |
      void f() {
          g();
      }
  - before: |
      void f() {
          // «If there is no parent, return null;»
          g();
      }
  - before: |
      void f() {
          // Enable this line to trace:
          // «log(1);»
          g();
      }
