title: Replace a wrapper's constructor with valueOf
language: java
rules: S2129
fixes:
  - match: new $TYPE($VALUE)
    flag: "[node, TYPE]"
    when:
      - TYPE.text in ('Integer', 'Long', 'Short', 'Byte', 'Double', 'Boolean', 'Character')
      # Cached instances would change a comparison of identities.
      - (node.get_ancestor('method_declaration') or file.root).text is not matching('(?s).*([=!]= *(?! |null)|Same\\(|synchronized).*')
      - file.text is not matching('(?s).*(Weak|Soft|Phantom|Identity)(Reference|HashMap).*')
    replace:
      node: "{{ TYPE }}.valueOf({{ VALUE }})"
examples:
  - before: "void f() { put(new «Integer»(5)); }"
    after: "void f() { put(Integer.valueOf(5)); }"
  - before: "void f() { assertNotSame(a, new «Integer»(5)); }"
  - before: "class A { Integer lock = new «Integer»(0); void f() { synchronized (lock) { g(); } } }"
  - before: "void f() { put(new WeakReference<>(new «Integer»(5))); }"
