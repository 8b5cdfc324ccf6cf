"""Reads the static part of a prompt: a role's skill, the guides and the team's coding rules."""

import json
import logging
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from orchestrator.agents.tasks import Role
from orchestrator.errors import UsageError
from orchestrator.redaction import redact
from orchestrator.resources import get_resource_directory
from orchestrator.settings import Settings

logger = logging.getLogger(__name__)

MAX_CODING_RULES_BYTES = 256 * 1024
_MAX_REPOSITORY_RULES_CHARACTERS = 8000

_SKILL_FILES = {
    Role.ANALYZE: ("sonar-analyze/SKILL.md",),
    Role.REVIEW_ANALYSIS: ("sonar-review/SKILL.md", "sonar-review/analysis.md"),
    Role.CHARACTERIZE: ("sonar-develop/characterization.md",),
    Role.DEVELOP: ("sonar-develop/SKILL.md",),
    Role.REVIEW_FIX: ("sonar-review/SKILL.md", "sonar-review/fix.md"),
}
# A skill's front matter and its last section apply only to the Claude Code plugin.
_PLUGIN_ONLY_TEXT = re.compile(r"\A---\n.*?\n---\n|^## In a conversation\n.*", re.DOTALL | re.MULTILINE)
# The sections of the red flags that only some roles can use.
_ROLES_BY_SECTION_TITLE = {
    "When you plan or write": (Role.ANALYZE, Role.CHARACTERIZE, Role.DEVELOP),
    "When you edit files": (Role.CHARACTERIZE, Role.DEVELOP),
}
# A CLAUDE.md that only imports or names the AGENTS.md beside it, or the reverse.
_RULE_FILE_REFERENCE = re.compile(r"(?s).{0,100}\b(AGENTS|CLAUDE)\.md\b\W*")


@cache
def read_role_instructions(role: Role, has_shell: bool) -> str:
    """Return the instructions for `role`. Text shared by all roles comes first, so providers cache it as a prefix."""
    skills_directory, guides_directory = get_resource_directory("skills"), get_resource_directory("guides")
    paths = [skills_directory / "sonar-common/SKILL.md", guides_directory / "red-flags.md"]
    paths += [guides_directory / "shell-rules.md"] if has_shell else []
    paths += [skills_directory / skill_file for skill_file in _SKILL_FILES[role]]
    text = "\n\n".join(_PLUGIN_ONLY_TEXT.sub("", path.read_text(encoding="utf-8")).strip() for path in paths)
    for title, roles in _ROLES_BY_SECTION_TITLE.items():
        text = text if role in roles else re.sub(rf"(?m)^## {title}\n(.+\n)*", "", text)
    return text


def select_repository_rules(rules_by_path: Mapping[str, str], coding_rules: Mapping[str, str]) -> dict[str, str]:
    """Return `rules_by_path` without duplicates, also of `coding_rules`, and truncated to a total size."""
    known_texts = {"", *(text.strip() for text in coding_rules.values())}
    selected_rules = {}
    for path, text in rules_by_path.items():
        is_reference = len(rules_by_path) > 1 and _RULE_FILE_REFERENCE.fullmatch(text)
        if text.strip() not in known_texts and not is_reference:
            known_texts.add(text.strip())
            selected_rules[path] = redact(text)
    remaining_characters = _MAX_REPOSITORY_RULES_CHARACTERS
    for index, path in enumerate(sorted(selected_rules, key=lambda path: len(selected_rules[path]))):
        max_characters, text = remaining_characters // (len(selected_rules) - index), selected_rules[path]
        if len(text) > max_characters:
            selected_rules[path] = text[:max_characters].rpartition("\n")[0] + "\n[…] (the file continues)"
        remaining_characters -= min(len(text), max_characters)
    return selected_rules


def read_coding_rules(settings: Settings) -> dict[str, str]:
    """Return the content of each text file in `CODING_RULES_PATH`, by relative path."""
    if not settings.coding_rules_path:
        return {}
    rules_path = settings.resolve_path(settings.coding_rules_path)
    rules_directory = rules_path.parent if rules_path.is_file() else rules_path
    try:
        paths = [rules_path] if rules_path.is_file() else _list_rule_files(rules_path)
        if sum(path.stat().st_size for path in paths) > MAX_CODING_RULES_BYTES:
            raise UsageError(
                f"CODING_RULES_PATH ({rules_path}) is larger than {MAX_CODING_RULES_BYTES // 1024} KB, and every "
                "prompt would include all of it. Set it to a smaller file or directory."
            )
        contents_by_path = {path.relative_to(rules_directory).as_posix(): path.read_bytes() for path in paths}
    except OSError as error:
        raise UsageError(f"CODING_RULES_PATH cannot be read ({error}). Check its permissions.") from None
    texts_by_path = {
        relative_path: content.decode(json.detect_encoding(content), "replace")
        for relative_path, content in contents_by_path.items()
    }
    rules_by_path = {
        relative_path: "\n".join(text.splitlines()) for relative_path, text in texts_by_path.items() if "\0" not in text
    }
    if not rules_by_path:
        _warn_about_missing_rules(rules_path)
    return rules_by_path


@cache  # logs one warning per `path`, although several projects may share it
def _warn_about_missing_rules(path: Path) -> None:
    """Warn instead of raising, because a `.env` copied from the legacy plugin may name a nonexistent `path`."""
    problem_description = "contains no rule files" if path.exists() else "does not exist"
    logger.warning(
        f"CODING_RULES_PATH ({path}) {problem_description}, so agents get no coding rules. Correct or unset it."
    )


def _list_rule_files(directory: Path) -> list[Path]:
    paths = sorted(directory.glob("*.[mM][dD]"), key=lambda path: (path.stem.upper() != "SKILL", path))
    for subdirectory in ("references", "templates", "scripts"):
        paths += sorted((directory / subdirectory).rglob("[!.]*"))
    return [path for path in paths if path.is_file()]
