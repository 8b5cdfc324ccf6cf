title: Use StringBuilder for a local StringBuffer
language: java
rules: S1149
fixes:
  - match: StringBuffer $NAME = new StringBuffer($$$ARGUMENTS);
    flag: "[node.type, node.declarator.value.type]"
    let:
      references: find_references(NAME)
    # The buffer must not escape: every use is the receiver of a call, outside any lambda or inner class.
    when:
      - node.kind == 'local_variable_declaration' and references
      - references | map(attribute='parent.object') | list == references
      - not node.parent.find_by_kind('lambda_expression', 'class_body')
      - node.parent.text is not matching('(?s).*([(,=?:>]|return|yield)\\s*' ~ NAME ~ '\\.(append|insert|reverse).*')
    replace:
      "[node.type, node.declarator.value.type]": StringBuilder
examples:
  - before: "String f() { «StringBuffer» b = new StringBuffer(); b.append(1); return b.toString(); }"
    after: "String f() { StringBuilder b = new StringBuilder(); b.append(1); return b.toString(); }"
  - before: "void f() { «StringBuffer» b = new StringBuffer(); g(b); }"
  - before: "StringBuffer f() { «StringBuffer» b = new StringBuffer(); return b.append(1); }"
