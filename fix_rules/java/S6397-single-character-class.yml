title: Replace a character class that has one character
language: java
rules: S6397
fixes:
  - match: {kind: string_literal}
    range_inside: true
    let:
      character_class: flagged.add_margin(1)
    when: character_class.text is matching('\\[([A-Za-z_,;:/=@%~]|\\\\\\\\[dswtnr])\\]')
    replace:
      character_class: "{{ flagged }}"
examples:
  - before: 'text.split("[«,»]");'
    after: 'text.split(",");'
  - before: 'text.split("[«.»]");'
