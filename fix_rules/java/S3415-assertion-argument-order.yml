title: Put an assertion's expected value first
language: java
rules: S3415
fixes:
  - match: {kind: method_invocation, has: {field: name, regex: "^assert(Not)?(Equals|Same)$"}}
    flag: node.arguments.children
    message: "Swap these 2 arguments .*: expected value, actual value"
    let:
      second: node.arguments.children | selectattr('start', '==', flagged.start) | first
      first: node.arguments.children[node.arguments.children.index(second) - 1]
    when:
      - first.start < second.start and second.kind != 'null_literal'
      # A negative test of `equals` must call it on the same object.
      - node.name.text != 'assertNotEquals' or second.kind.endswith('integer_literal')
    replace:
      first: "{{ second }}"
      second: "{{ first }}"
examples:
  - message: "Swap these 2 arguments so they are in the correct order: expected value, actual value."
    before: 'assertEquals("size", list.size(), «3»);'
    after: 'assertEquals("size", 3, list.size());'
  - message: "Swap these 2 arguments so they are in the correct order: expected value, actual value."
    before: "assertNotEquals(point, «\"text\"»);"
