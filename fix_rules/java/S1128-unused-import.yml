title: Remove an unused import
language: java
rules: [S1128, UnnecessaryImport, UnusedImports]
equivalent: true
fixes:
  - match: {kind: import_declaration, not: {has: {kind: asterisk}}}
    flag: "[node, node.children[0]]"
    message: (?i)unused import
    when: file.word_counts[node.children[0].name.text] == 1
    delete: node
  - match: {kind: import_declaration}
    flag: "[node, node.children[0]]"
    message: unnecessary import|duplicated import
    delete: node
examples:
  - message: Remove this unused import 'java.util.List'.
    before: "import «java.util.List»;\nimport java.util.Map;\n"
    after: "import java.util.Map;\n"
  - message: Remove this unused import 'java.util.List'.
    before: "import «java.util.List»;\n/** See {@link List}. */\nclass A {}\n"
