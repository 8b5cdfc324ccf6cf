title: Remove an exception that a test cannot throw from its signature
language: java
rules: S1130
fixes:
  # Only a test: a caller's `catch` of a checked exception would stop compiling.
  - match: {kind: throws}
    flag: node.children
    when:
      - list_annotations(node.parent) | select('matching', '@(\\w*Test|Before\\w*|After\\w*)') | list
      - file.word_counts[node.parent.name.text] == 1
      # A subclass may override the method and throw the exception.
      - "'protected' not in list_modifiers(node.parent) and 'abstract' not in list_modifiers(node.parent.parent.parent)"
      - node.parent.previous.text is not matching('(?s)/\\*.*@(throws|exception).*')
    delete: node if node.children | length == 1 else node.children | selectattr('start', '==', flagged.start)
examples:
  - before: "class A { @Test void f() throws «IOException» { g(); } }"
    after: "class A { @Test void f() { g(); } }"
  - before: "class A { @Test void f() throws «IOException», ParseException { g(); } }"
    after: "class A { @Test void f() throws ParseException { g(); } }"
  - before: "class A { public void f() throws «IOException» { g(); } }"
  - before: "abstract class A { @Before public void setUp() throws «IOException» { g(); } }"
