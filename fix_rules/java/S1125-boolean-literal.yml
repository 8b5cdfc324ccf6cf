title: Remove a redundant boolean literal
language: java
rules: S1125
fixes:
  - match: [$A == true, $A != false, true == $A, false != $A]
    flag: &literal node.children | selectattr('kind', 'in', ['true', 'false']) | list
    # A boxed operand would be a new finding.
    when: &is_primitive A.kind != 'identifier' or find_declared_type(A) == 'boolean'
    replace:
      node: "{{ A }}"
  - match: [$A == false, $A != true, false == $A, true != $A]
    flag: *literal
    when: *is_primitive
    replace:
      node: "!{{ format_receiver(A) }}"
  - match: "$A ? true : false"
    flag: node.consequence
    when: get_operator(strip_parentheses(A))
    replace:
      node: "{{ strip_parentheses(A) }}"
examples:
  - before: "if (isOpen() == «true») g();"
    after: "if (isOpen()) g();"
  - before: "if (isOpen() == «false») g();"
    after: "if (!isOpen()) g();"
  - before: "boolean b = (size > 1) ? «true» : false;"
    after: "boolean b = size > 1;"
  - before: "void f(Boolean open) { if (open == «true») g(); }"
