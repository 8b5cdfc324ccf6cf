title: Parse a primitive without boxing it
language: java
rules: S2130
fixes:
  - match: [$TYPE.valueOf($TEXT).$UNBOX(), new $TYPE($TEXT).$UNBOX()]
    message: Use "(?P<METHOD>\w+\.parse(?P<PRIMITIVE>\w+))"
    when: UNBOX.text == PRIMITIVE | lower ~ 'Value' and METHOD.startswith(TYPE.text)
    replace:
      node: "{{ METHOD }}({{ TEXT }})"
  - match: [$TYPE.valueOf($TEXT), new $TYPE($TEXT)]
    message: Use "(?P<METHOD>\w+\.parse(?P<PRIMITIVE>\w+))"
    when: node.parent.parent.type.text == PRIMITIVE | lower and METHOD.startswith(TYPE.text)
    replace:
      node: "{{ METHOD }}({{ TEXT }})"
examples:
  - message: &message Use "Long.parseLong" for this string-to-long conversion.
    before: "put(«Long.valueOf(text).longValue()»);"
    after: "put(Long.parseLong(text));"
  - message: *message
    before: "long id = «Long.valueOf(text)»;"
    after: "long id = Long.parseLong(text);"
