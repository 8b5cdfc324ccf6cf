title: Test the start of a string with startsWith()
language: javascript
rules: S6557
fixes:
  - match: [$TEXT.indexOf($PREFIX) === 0, $TEXT.indexOf($PREFIX) == 0]
    when: &is_text PREFIX.kind == 'string' and '?.' not in node.text
    replace:
      node: "{{ TEXT }}.startsWith({{ PREFIX }})"
  - match: [$TEXT.indexOf($PREFIX) !== 0, $TEXT.indexOf($PREFIX) != 0]
    when: *is_text
    replace:
      node: "!{{ TEXT }}.startsWith({{ PREFIX }})"
  - match: ["$TEXT[0] === $PREFIX", $TEXT.charAt(0) === $PREFIX]
    when: PREFIX.text is matching('[\'"][ -~][\'"]') and '?.' not in node.text
    replace:
      node: "{{ TEXT }}.startsWith({{ PREFIX }})"
examples:
  - before: "if («url.indexOf('http') !== 0») g();"
    after: "if (!url.startsWith('http')) g();"
  - before: "if («url.indexOf('http') === 0») g();"
    after: "if (url.startsWith('http')) g();"
  - before: "if («path[0] === '/'») g();"
    after: "if (path.startsWith('/')) g();"
  - before: "const isWeb = «link?.url.indexOf('http') === 0»;"
