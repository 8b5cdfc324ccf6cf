title: Remove public from a JUnit 5 test
language: java
rules: S5786
fixes:
  - match: {regex: ^public$, inside: {kind: modifiers, inside: {kind: method_declaration}}}
    when: &is_not_inherited >-
      '@Override' not in list_modifiers(node.parent.parent)
      and 'abstract' not in list_modifiers(node.get_ancestor('class_declaration'))
    delete: node
  # A class with a public helper or constant may be used from another package.
  - match: {regex: ^public$, inside: {kind: modifiers, inside: {kind: class_declaration}}}
    when: not list_shared_members(node.parent.parent) and 'abstract' not in list_modifiers(node.parent.parent)
    delete: node
  - match: {kind: class_declaration}
    flag: node.name
    message: from the methods of this test class
    when: "'abstract' not in list_modifiers(node)"
    delete: list_test_modifiers(node)
examples:
  - before: "class ATest { @Test «public» void f() {} }"
    after: "class ATest { @Test void f() {} }"
  - before: "«public» class ATest { @Test void f() {} }"
    after: "class ATest { @Test void f() {} }"
  - message: Remove redundant visibility modifiers from the methods of this test class.
    before: "class «ATest» { @Test public void f() {} public void g() {} }"
    after: "class ATest { @Test void f() {} public void g() {} }"
  - before: "«public» class ATest { public static File getFile() {} }"
  - before: "«public» abstract class BaseTest { @Test void f() {} }"
  - before: "interface ATest { @Test «public» default void f() {} }"
