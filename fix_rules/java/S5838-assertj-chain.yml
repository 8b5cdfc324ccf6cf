title: Use the dedicated AssertJ assertion
language: java
rules: S5838
fixes:
  - match: assertThat($ACTUAL).isEqualTo($EXPECTED)
    flag: node.name
    message: Use (?P<METHOD>is(Zero|True|False|Null))\(\) instead
    # The new assertion has another subject or returns void, so no call may follow it.
    when: &is_last_call node.parent.kind != 'method_invocation'
    replace:
      node.name.extend_to(node): "{{ METHOD }}()"
  - match: [assertThat($ACTUAL.size()).isEqualTo($EXPECTED), assertThat($ACTUAL.toString()).isEqualTo($EXPECTED)]
    flag: node.name
    message: Use assertThat\(actual\)\.(?P<METHOD>hasSize|hasToString)\(
    when: *is_last_call
    replace:
      node.object.arguments: ({{ ACTUAL }})
      node.name: "{{ METHOD }}"
  - match: [assertThat($ACTUAL.$CHECK()).isTrue(), assertThat($ACTUAL.$CHECK()).isFalse()]
    flag: node.name
    message: Use assertThat\(actual\)\.(?P<METHOD>is(Not)?(Empty|Present))\(\)
    when: *is_last_call
    replace:
      node.object.arguments: ({{ ACTUAL }})
      node.name: "{{ METHOD }}"
  - match: assertThat($ACTUAL).hasSize(0)
    flag: node.name
    message: Use isEmpty\(\)
    when: *is_last_call
    replace:
      node.name.extend_to(node): isEmpty()
examples:
  - message: Use isZero() instead.
    before: "assertThat(count).«isEqualTo»(0);"
    after: "assertThat(count).isZero();"
  - message: Use assertThat(actual).hasSize(expected) instead.
    before: "assertThat(names.size()).«isEqualTo»(2);"
    after: "assertThat(names).hasSize(2);"
  - message: Use assertThat(actual).isPresent() instead.
    before: "assertThat(name.isPresent()).«isTrue»();"
    after: "assertThat(name).isPresent();"
  - message: Use isEmpty() instead.
    before: "assertThat(names).«hasSize»(0);"
    after: "assertThat(names).isEmpty();"
  - message: Use assertThat(actual).hasSize(expected) instead.
    before: "assertThat(names.size()).«isEqualTo»(2).isPositive();"
