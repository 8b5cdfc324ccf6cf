"""Converts a rule's description from the server's HTML to Markdown."""

from typing import Any

lazy from markdownify import markdownify

from orchestrator.domain.issues import Rule

# The sections are in output order. "resources" is omitted: it contains links that an agent cannot follow.
_SECTION_TITLES = {
    "default": "",
    "introduction": "",
    "root_cause": "Why this is an issue",
    "assess_the_problem": "Assess the problem",
    "how_to_fix": "How to fix it",
}


def has_description(rule: dict[str, Any]) -> bool:
    """Whether `rule` has a description. Since 2026.2, the server omits the description for anonymous requests."""
    return bool(rule.get("descriptionSections") or rule.get("htmlDesc"))


def parse_rule(rule_key: str, rule: dict[str, Any], rule_context: str | None, url: str) -> Rule:
    """Convert `rule` to Markdown. Keep each section's variant for `rule_context`, or else all variants."""
    sections = rule.get("descriptionSections") or [{"key": "default", "content": rule.get("htmlDesc", "")}]
    paragraphs = []
    for section_key, title in _SECTION_TITLES.items():
        variants = [section for section in sections if section.get("key") == section_key]
        matching_variants = [section for section in variants if section.get("context", {}).get("key") == rule_context]
        for section in matching_variants or variants:
            framework = section.get("context", {}).get("displayName")
            heading = f"## {title} ({framework})" if framework else f"## {title}"
            if content := to_markdown(section.get("content", "")):
                paragraphs += [heading if title else "", content]
    # `htmlNote` is the text that a team has added with "Extend description".
    paragraphs.append(to_markdown(rule.get("htmlNote", "")))
    return Rule(rule_key, rule.get("name", ""), "\n\n".join(filter(None, paragraphs)), url)


def to_markdown(html: str) -> str:
    return markdownify(html, heading_style="ATX", escape_asterisks=False, escape_underscores=False).strip()
