title: Write a for loop that has only a condition as a while loop
language: java
rules: S1264
equivalent: true
fixes:
  - match: {kind: for_statement}
    when: not node.init and not node.update
    replace:
      node.extend_to(node.get_child(')')): "while ({{ node.condition }})"
examples:
  - before: "«for» (; i < size; ) { i++; }"
    after: "while (i < size) { i++; }"
