title: Remove a fragment around one element
language: javascript
rules: S6749
fixes:
  - match: {kind: jsx_element, has: {field: open_tag, regex: ^<>$}}
    let:
      contents: node.children[1:-1] | reject('matching', '\\s*\\n\\s*') | list
    when: contents | length == 1 and contents[0].kind in ('jsx_element', 'jsx_self_closing_element') and 'key=' not in node.text
    replace:
      node: "{{ contents[0] }}"
examples:
  - path: example.jsx
    before: "const view = «<><Title /></>»;"
    after: "const view = <Title />;"
