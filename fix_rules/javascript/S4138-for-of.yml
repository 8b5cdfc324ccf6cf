title: Iterate over an array with for...of
language: javascript
rules: S4138
fixes:
  - match: for (let $INDEX = 0; $INDEX < $LIST.length; $INDEX++) $BODY
    let:
      declaration: BODY.children[0]
      declarator: declaration.children[0]
    # The loop must already name its element, and must not use the index or the list otherwise.
    when:
      - LIST.kind == 'identifier' and declaration.kind == 'lexical_declaration' and declaration.children == [declarator]
      - declarator.value.text == LIST ~ '[' ~ INDEX ~ ']' and not declarator.type and BODY.children | length > 1
      - find_variable_uses(INDEX, BODY) | length == 1 and find_variable_uses(LIST, BODY) | length == 1
      # On a string, for...of yields code points instead of code units.
      - declarator.name.text is not matching('c|ch|chr|char|character|letter') and LIST.text is not matching('(?i)s|.*(str|string|text)')
      - file.text is not matching('(?s).*\\b' ~ LIST | sub('[$]', '[$]') ~ '[?]?:\\s*string\\b(?!\\[).*')
    replace:
      node.extend_to(node.get_child(')')): for ({{ declaration.tokens[0] }} {{ declarator.name }} of {{ LIST }})
    delete: declaration
examples:
  - before: "«for (let i = 0; i < rows.length; i++) {\n  const row = rows[i];\n  g(row);\n}»"
    after: "for (const row of rows) {\n  g(row);\n}"
  - before: "«for (let i = 0; i < rows.length; i++) g(rows[i]);»"
  - before: "function f(name: string) { «for (let i = 0; i < name.length; i++) { const unit = name[i]; g(unit); }» }"
