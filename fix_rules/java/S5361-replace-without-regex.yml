title: Replace plain text without a regular expression
language: java
rules: S5361
fixes:
  - match: $TEXT.replaceAll($OLD, $NEW)
    flag: node.name
    when: OLD.text is matching('"[\\w ,;:/=<>@#%&~!\'-]+"') and NEW.text is matching('"[^$\\\\]*"')
    replace:
      node.name: replace
examples:
  - before: 'path.«replaceAll»("/", "_");'
    after: 'path.replace("/", "_");'
  - before: 'path.«replaceAll»("/", separator);'
