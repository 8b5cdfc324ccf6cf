title: Test for an element with includes()
language: javascript
rules: S7765
fixes:
  # `includes` also finds NaN, so the value must be a literal.
  - match: [$A.indexOf($B) !== -1, $A.indexOf($B) != -1, $A.indexOf($B) > -1, $A.indexOf($B) >= 0]
    flag: &flag "[node, node.left.function.property]"
    when: &is_literal B.kind in ('string', 'number') and '?.' not in node.text
    replace:
      node: "{{ A }}.includes({{ B }})"
  - match: [$A.indexOf($B) === -1, $A.indexOf($B) == -1, $A.indexOf($B) < 0]
    flag: *flag
    when: *is_literal
    replace:
      node: "!{{ A }}.includes({{ B }})"
examples:
  - before: "if (name.«indexOf»('.') !== -1) g();"
    after: "if (name.includes('.')) g();"
  - before: "if (name.«indexOf»('.') < 0) g();"
    after: "if (!name.includes('.')) g();"
