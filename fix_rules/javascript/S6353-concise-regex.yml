title: Use the concise syntax in a regular expression
language: javascript
rules: S6353
fixes:
  - match: {kind: regex}
    range_inside: true
    message: syntax '(?P<NEW>.+)' instead of '(?P<OLD>.+)'
    when: flagged.text == OLD and NEW != '.'
    replace:
      flagged: "{{ NEW }}"
examples:
  - message: Use concise character class syntax '\d' instead of '[0-9]'.
    before: "/v«[0-9]»+/.test(text);"
    after: '/v\d+/.test(text);'
