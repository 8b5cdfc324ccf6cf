title: Pass values to Mockito without eq()
language: java
rules: S6068
fixes:
  - match: {kind: argument_list, has: {pattern: eq($VALUE)}}
    flag: node.children[0]
    when: node.children | reject('matching', 'eq\\(("[^"]*"|\\w+)\\)') | list == [] and 'null' not in node.text
    replace:
      node.children: "{{ target.arguments.children[0] }}"
examples:
  - before: 'verify(store).put(«eq»("a"), eq(b));'
    after: 'verify(store).put("a", b);'
