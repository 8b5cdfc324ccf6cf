title: Combine adjacent catch clauses that have the same body
language: java
rules: S2147
fixes:
  - match: {kind: catch_clause, follows: {kind: catch_clause}}
    flag: node.children[0]
    let:
      types: "[node.previous.children[0].get_child('catch_type'), node.children[0].get_child('catch_type')]"
    when:
      - node.previous.body.text.split() == node.body.text.split()
      - node.previous.children[0].name.text == node.children[0].name.text
      # A multi-catch cannot name a class together with its superclass, which is always the later one.
      - types[1].text is not matching('.*\\b((Runtime|IO|IllegalArgument|IllegalState|SQL|GeneralSecurity|ReflectiveOperation|IndexOutOfBounds)?Exception|Error|Throwable)\\b.*')
      - not types[0].text.endswith(types[1].text)
    insert_after:
      types[0]: " | {{ types[1] }}"
    replace:
      node.previous.get_child('block').tokens[-1].extend_to(node): "}"
    deletes_comments: true
examples:
  - before: "try { g(); } catch (IOException e) { log(e); } catch («ParseException e») { log(e); }"
    after: "try { g(); } catch (IOException | ParseException e) { log(e); }"
  - before: "try { g(); } catch (IOException e) { log(e); } catch («Exception e») { log(e); }"
  - before: "try { g(); } catch (EOFException e) { log(e); } catch («IOException | ParseException e») { log(e); }"
  - before: "try { g(); } catch (JsonParseException e) { log(e); } catch («ParseException e») { log(e); }"
