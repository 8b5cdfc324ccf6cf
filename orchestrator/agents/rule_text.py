"""Condenses rule descriptions to the parts that a role can use."""

import re
from collections.abc import Sequence

from orchestrator.agents.excerpts import redact_and_truncate
from orchestrator.domain.issues import Rule
from orchestrator.redaction import redact

_MAX_EXAMPLE_CHARACTERS = 800
_BOILERPLATE_HEADING = re.compile(r"(?m)^#+ (What it does|Why (is this|this is) (bad|an issue)\??)$")
_CODE_BLOCK = re.compile(r"(?ms)^```[^\n]*\n(.*?)\n```$")
# SonarQube introduces its example with a heading, and ruff and Clippy with "Use instead".
_COMPLIANT_EXAMPLE_START = re.compile(r"(?mi)^(#+ Compliant (solution|code)|Use instead)")
_SECTION_START = re.compile(r"(?m)^(?=#+ )")
_UNUSABLE_SECTION = re.compile(
    r"(?i)#+ (What is the potential impact|Resources|References|Documentation|See( also)?$|Options|Fix safety"
    r"|Going the extra mile|(Code )?examples?$|(Non)?compliant)",
    re.MULTILINE,
)


def format_rules_in_full(rules: Sequence[Rule]) -> str:
    return "\n".join(f"{_format_title(rule)}\n{rule.text}".strip() for rule in rules)


def format_rules(rules: Sequence[Rule], max_characters: int, *, include_examples: bool) -> str:
    """Return the title and the description of each of `rules`, and its compliant example if `include_examples`.

    The descriptions divide `max_characters` equally, and the unused part of a share goes to longer descriptions.
    """
    descriptions = {rule.key: _extract_description(rule.text) for rule in rules}
    remaining_characters = max_characters
    for index, key in enumerate(sorted(descriptions, key=lambda key: len(descriptions[key]))):
        max_rule_characters = remaining_characters // (len(descriptions) - index)
        remaining_characters -= min(max_rule_characters, len(descriptions[key]))
        descriptions[key] = _truncate_at_sentence(descriptions[key], max_rule_characters) if max_characters else ""
    parts = (
        part
        for rule in rules
        if rule.name or rule.text
        for part in (
            _format_title(rule),
            descriptions[rule.key],
            _format_example(rule.text) if include_examples else "",
        )
    )
    return "\n".join(filter(None, parts))


def _extract_description(text: str) -> str:
    """Return the prose of `text`, with the section on how to fix the issue first."""
    sections = _SECTION_START.split(_CODE_BLOCK.sub("", text))
    usable_sections = [section for section in sections if not _UNUSABLE_SECTION.match(section)]
    usable_sections.sort(key=lambda section: not section.startswith("## How to fix"))
    return re.sub(r"\n\s*\n", "\n", _BOILERPLATE_HEADING.sub("", "\n".join(usable_sections)).strip())


def _format_example(text: str) -> str:
    """Return the first compliant example in `text`, or else its first code block, such as PMD's annotated example."""
    start_match = _COMPLIANT_EXAMPLE_START.search(text)
    block_match = _CODE_BLOCK.search(text, start_match.end() if start_match else 0)
    if block_match is None:
        return ""
    example = re.sub(r"\n\s*\n", "\n", redact(block_match[1]).strip("\n"))
    if len(example) > _MAX_EXAMPLE_CHARACTERS:
        example = example[:_MAX_EXAMPLE_CHARACTERS].rpartition("\n")[0] + "\n[…]"
    return f"{'Compliant example' if start_match else 'Example, which may be noncompliant'}:\n{example}"


def _format_title(rule: Rule) -> str:
    """Return the key and name of `rule`. A name equal to the key, as PMD and ESLint report it, is omitted."""
    return f"[{rule.key}]" if rule.name in ("", rule.key) else f"[{rule.key}] {rule.name}"


def _truncate_at_sentence(text: str, max_characters: int) -> str:
    """Truncate `text` to `max_characters` at a sentence end, because a partial sentence could invert its meaning."""
    if len(text) <= max_characters:
        return text
    sentences_match = re.match(r"(?s).*\.(?=\s)", text[: max_characters + 1])
    return f"{sentences_match[0]} […]" if sentences_match else redact_and_truncate(text, max_characters)
