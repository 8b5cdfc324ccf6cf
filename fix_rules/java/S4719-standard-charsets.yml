title: Use StandardCharsets
language: java
rules: S4719
fixes:
  - match: Charset.forName($NAME)
    message: with StandardCharsets\.(?P<CONSTANT>\w+)
    # A file that mentions the class without importing it probably explains why it is avoided.
    when: "'StandardCharsets' in file.identifiers or not file.word_counts['StandardCharsets']"
    replace:
      node: StandardCharsets.{{ CONSTANT }}
    imports: java.nio.charset.StandardCharsets
examples:
  - message: Replace Charset.forName() call with StandardCharsets.UTF_8
    before: |
      import java.nio.charset.Charset;
      class A { byte[] b = text.getBytes(«Charset.forName("UTF-8")»); }
    after: |
      import java.nio.charset.StandardCharsets;
      class A { byte[] b = text.getBytes(StandardCharsets.UTF_8); }
