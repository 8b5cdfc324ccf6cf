title: Use Spring's mapping annotation for the HTTP method
language: java
rules: S4488
fixes:
  - match: {kind: annotation, has: {field: name, regex: ^RequestMapping$}, inside: {kind: modifiers, inside: {kind: method_declaration}}}
    flag: node.name
    message: with "@(?P<NAME>\w+Mapping)"
    let:
      others: node.arguments.children | rejectattr('key.text', '==', 'method') | list
    replace:
      node: "@{{ NAME }}{{ '(' ~ others | join(', ') ~ ')' if others else '' }}"
    imports: org.springframework.web.bind.annotation.{{ NAME }}
examples:
  - message: Replace "@RequestMapping(method = RequestMethod.GET)" with "@GetMapping"
    before: |
      import org.springframework.web.bind.annotation.RequestMapping;
      import org.springframework.web.bind.annotation.RequestMethod;
      class A { @«RequestMapping»(value = "/a", method = RequestMethod.GET) void f() {} }
    after: |
      import org.springframework.web.bind.annotation.GetMapping;
      class A { @GetMapping(value = "/a") void f() {} }
