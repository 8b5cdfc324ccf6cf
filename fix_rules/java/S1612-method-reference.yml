title: Replace a lambda with a method reference
language: java
rules: S1612
fixes:
  # A reference on a variable is evaluated early, so only references on a class or on `this` qualify.
  - match: {kind: lambda_expression}
    flag: node.get_child('->')
    message: "method reference '(?P<REFERENCE>(?P<OWNER>this|[A-Z]\\w*[a-z]\\w*)(\\.class)?::\\w+)'"
    when: OWNER in ('this', 'Objects', 'String', 'Integer', 'Long', 'Object') or file.word_counts[OWNER]
    replace:
      node: "{{ REFERENCE }}"
    imports: "{{ 'java.util.Objects' if OWNER == 'Objects' else '' }}"
examples:
  - message: Replace this lambda with method reference 'Objects::nonNull'.
    before: "import java.util.List;\nclass A { void f() { filter(x «->» x != null); } }"
    after: "import java.util.List;\nimport java.util.Objects;\nclass A { void f() { filter(Objects::nonNull); } }"
  - message: Replace this lambda with method reference 'writer::flush'.
    before: "run(() «->» writer.flush());"
