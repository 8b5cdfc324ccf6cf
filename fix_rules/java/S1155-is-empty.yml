title: Test for emptiness with isEmpty()
language: java
rules: [S1155, S7158]
fixes:
  - match: [$A.$SIZE() == 0, $A.$SIZE() < 1, $A.$SIZE() <= 0, 0 == $A.$SIZE()]
    message: isEmpty
    when: &is_size SIZE.text in ('size', 'length') and A.kind != 'this'
    replace:
      node: "{{ A }}.isEmpty()"
  - match: [$A.$SIZE() != 0, $A.$SIZE() > 0, $A.$SIZE() >= 1, 0 != $A.$SIZE(), 0 < $A.$SIZE()]
    message: isEmpty
    when: *is_size
    replace:
      node: "!{{ A }}.isEmpty()"
examples:
  - message: &message Use isEmpty() to check whether the collection is empty or not.
    before: "if («items.size() == 0») g();"
    after: "if (items.isEmpty()) g();"
  - message: *message
    before: "if (a && «getItems().size() > 0») g();"
    after: "if (a && !getItems().isEmpty()) g();"
  - message: *message
    before: "public boolean isEmpty() { return «this.size() == 0»; }"
