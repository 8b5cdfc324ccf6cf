title: Use the concise syntax in a regular expression
language: java
rules: S6353
fixes:
  - match: {kind: string_literal}
    range_inside: true
    message: syntax '(?P<NEW>.+)' instead of '(?P<OLD>.+)'
    # With this flag, `\d` and `\w` also match characters outside ASCII.
    when: flagged.text == OLD and NEW != '.' and '(?U' not in node.text and not file.word_counts['UNICODE_CHARACTER_CLASS']
    replace:
      flagged: "{{ NEW }}"
examples:
  - message: Use concise character class syntax '\\d' instead of '[0-9]'.
    before: 'text.matches("v«[0-9]»+");'
    after: 'text.matches("v\\d+");'
