title: Use an optional chain in a condition
language: javascript
rules: S6582
fixes:
  # Outside a condition the result differs: `a && a.b` gives null where `a?.b` gives undefined.
  - match: $A && $B
    when: is_condition(node)
    replace:
      node: "{{ create_optional_chain(A, B) }}"
  - match: "!$A || !$B"
    replace:
      node: "!{{ create_optional_chain(A, B) }}"
  - match: {pattern: $A && $A($$$ARGUMENTS), inside: {kind: expression_statement}}
    # `false?.()` throws, which only TypeScript's compiler rules out.
    when: A.text is matching('[\\w$.]+') and file.grammar != 'javascript'
    replace:
      node: "{{ A }}?.{{ node.right.arguments }}"
examples:
  - before: "if («user && user.address.city») g();"
    after: "if (user?.address.city) g();"
  - before: "if («!options || !options.fallback») g();"
    after: "if (!options?.fallback) g();"
  - before: "«this.onError && this.onError(error)»;"
    after: "this.onError?.(error);"
  - before: "const city = «user && user.city»;"
  - before: "if («text && text.match(pattern)») g();"
  - path: example.js
    before: "«onClick && onClick(event)»;"
  - path: example.js
    before: "if («user && user.address.city») g();"
