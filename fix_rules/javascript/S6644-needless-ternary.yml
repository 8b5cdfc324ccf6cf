title: Replace a needless conditional expression
language: javascript
rules: [S6644, no-unneeded-ternary]
fixes:
  - match: "$A ? $A : $B"
    when: A.text is matching('[\\w$.]+') and node.parent.kind != 'ternary_expression'
    replace:
      node: "{{ A }} || {{ format_conjunct(B) }}"
  - match: "$A ? true : false"
    when: get_operator(strip_parentheses(A)) in ('===', '!==', '==', '!=', '<', '<=', '>', '>=', 'instanceof', '!')
    replace:
      node: "{{ strip_parentheses(A) }}"
examples:
  - before: "const name = «alias ? alias : 'none'»;"
    after: "const name = alias || 'none';"
  - before: "const isLarge = «size > 9 ? true : false»;"
    after: "const isLarge = size > 9;"
