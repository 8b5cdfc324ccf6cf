title: Move a method's array designator to its return type
language: java
rules: S1195
equivalent: true
fixes:
  - match: {kind: dimensions, regex: '^[\[\] ]+$', inside: {kind: method_declaration}}
    insert_after:
      node.parent.type: "{{ node }}"
    replace:
      node.previous.extend_to(node): "{{ node.previous }}"
examples:
  - before: "class A { int f()«[]» { return g(); } }"
    after: "class A { int[] f() { return g(); } }"
