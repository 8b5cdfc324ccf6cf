title: Write a type that has only a call signature as a function type
language: javascript
rules: S6598
typescript_only: true
equivalent: true
fixes:
  - match: {any: [{kind: call_signature}, {kind: construct_signature}], inside: {kind: object_type}}
    let:
      result: node.return_type or node.type
      text: node.extend_to(node.parameters) ~ ' => ' ~ result.children[0]
    when: node.parent.children == [node] and not node.find_by_kind('this_type')
    replace:
      node.parent: "{{ text if node.parent.parent.kind in ('type_annotation', 'type_alias_declaration') else '(' ~ text ~ ')' }}"
examples:
  - before: "function f<T>(create: { «new (...values: any[]): T» } | Function) {}"
    after: "function f<T>(create: (new (...values: any[]) => T) | Function) {}"
  - before: "type Handler = { «(event: Event): void» };"
    after: "type Handler = (event: Event) => void;"
