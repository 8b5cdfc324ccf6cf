title: Use the dedicated JUnit assertion
language: java
rules: S5785
fixes:
  - match: {kind: method_invocation, has: {field: name, regex: "^assert(True|False)$"}}
    flag: node.name
    message: Use (?P<METHOD>assert\w+) instead
    let:
      owner: find_static_owner(node)
      is_junit4: "'jupiter' not in owner | string"
      condition: node.arguments.children[-1 if is_junit4 else 0]
      operands: list_assertion_operands(condition, METHOD, is_junit4)
    when: operands
    replace:
      node.name: "{{ METHOD }}"
      condition: "{{ operands | join(', ') }}"
    imports: "{{ 'static ' ~ owner ~ '.' ~ METHOD if owner and not node.object else '' }}"
examples:
  - message: &equals Use assertEquals instead.
    before: |
      import static org.junit.Assert.assertTrue;
      class A { void f() { «assertTrue»("size", list.size() == 2); } }
    after: |
      import static org.junit.Assert.assertEquals;
      class A { void f() { assertEquals("size", 2, list.size()); } }
  - message: Use assertNotNull instead.
    before: |
      import org.junit.jupiter.api.Assertions;
      class A { void f() { Assertions.«assertFalse»(name == null, "name"); } }
    after: |
      import org.junit.jupiter.api.Assertions;
      class A { void f() { Assertions.assertNotNull(name, "name"); } }
  - message: *equals
    before: '«assertTrue»(getName().equals("a"));'
    after: 'assertEquals("a", getName());'
  - message: *equals
    before: "«assertTrue»(getMean() == 0.5);"
  - message: Use assertNotEquals instead.
    before: "«assertFalse»(point.equals(null));"
  - message: *equals
    before: "«assertTrue»(point.equals(point));"
  - message: Use assertNotEquals instead.
    before: "void f(Point point, String name) { «assertFalse»(point.equals(name)); }"
