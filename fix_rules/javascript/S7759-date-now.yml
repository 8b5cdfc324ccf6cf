title: Get the current time with Date.now()
language: javascript
rules: S7759
fixes:
  - match: [new Date().getTime(), new Date().valueOf()]
    flag: "[node, node.function.property]"
    replace:
      node: Date.now()
examples:
  - before: "const start = new Date().«getTime»();"
    after: "const start = Date.now();"
