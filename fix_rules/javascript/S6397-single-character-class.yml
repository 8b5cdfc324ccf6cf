title: Replace a character class that has one character
language: javascript
rules: S6397
fixes:
  - match: {kind: regex}
    range_inside: true
    when: flagged.text is matching('\\[([A-Za-z_;:=@%~]|\\\\[dswtnr/.])\\]') and flagged.add_margin(2).text[:2] is not matching('\\\\.|.\\\\')
    replace:
      flagged: "{{ flagged.text[1:-1] }}"
examples:
  - before: "text.split(/«[;]»/);"
    after: "text.split(/;/);"
  - before: "text.split(/«[.]»/);"
