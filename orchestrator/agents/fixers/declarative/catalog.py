"""The built-in and the team's rules, by the scanner's rule key."""

from collections import ChainMap
from functools import cache
from pathlib import Path, PurePosixPath

from jinja2 import TemplateError

from orchestrator.agents.fixers.declarative.engine import Target, rewrite_text
from orchestrator.agents.fixers.declarative.rule_files import (
    Example,
    FixRule,
    Language,
    list_rule_files,
    load_rule_file,
)
from orchestrator.errors import UsageError
from orchestrator.resources import get_resource_directory

_GRAMMARS_BY_SUFFIX = {
    ".java": "java",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
}


def get_grammar(path: str) -> str | None:
    return _GRAMMARS_BY_SUFFIX.get(PurePosixPath(path).suffix)


def find_rule(
    rule_key: str, grammar: str, team_directory: Path | None = None, *, uses_builtin_rules: bool = True
) -> FixRule | None:
    """Return the rule for `rule_key`, with or without its repository prefix. A team's rule replaces a built-in one."""
    language: Language = "java" if grammar == "java" else "javascript"
    rules = ChainMap(
        load_team_rules(team_directory) if team_directory else {},
        _load_builtin_rules(language) if uses_builtin_rules else {},
    )
    rule = rules.get((language, rule_key)) or rules.get((language, rule_key.rpartition(":")[2]))
    return None if rule and rule.typescript_only and grammar == "javascript" else rule


def rewrite_file(text: str, grammar: str, targets: list[Target]) -> tuple[str, set[str]]:
    import_rule = find_rule("S1128", grammar)
    assert import_rule is not None
    return rewrite_text(text, grammar, targets, import_rule)


def run_example(rule: FixRule, example: Example) -> str | None:
    """Return the text that `rule` produces for `example`, or None if the rule skips it."""
    default_path = "Example.java" if rule.language == "java" else "example.ts"
    start, end = example.before.index("«"), example.before.index("»") - 1
    text = example.before.replace("«", "").replace("»", "")
    grammar = get_grammar(example.path or default_path) or rule.language
    new_text, fixed_keys = rewrite_file(text, grammar, [Target("example", rule, example.message, start, end)])
    return new_text if fixed_keys else None


@cache
def load_team_rules(directory: Path) -> dict[tuple[Language, str], FixRule]:
    """Load the rules in `directory`. Raise `UsageError` unless each one produces the results of its examples."""
    if not directory.is_dir():
        raise UsageError(f"FIXER_RULES_PATH is {directory}, which is not a directory. Correct or unset it.")
    rules = []
    for path in list_rule_files(directory):
        rules.append(rule := load_rule_file(path))
        for number, example in enumerate(rule.examples, 1):
            try:
                result = run_example(rule, example)
            except (TemplateError, RuntimeError, TypeError, ValueError) as error:
                raise UsageError(
                    f"Example {number} of the fix rule {path} cannot run: {error}. See docs/fixers.md."
                ) from None
            if result != example.after:
                outcome = "is skipped" if result is None else f"produces:\n{result}"
                raise UsageError(f"Correct the fix rule {path}. Its example {number} {outcome}")
    return _index_rules(rules)


@cache
def _load_builtin_rules(language: Language) -> dict[tuple[Language, str], FixRule]:
    return _index_rules(list(map(load_rule_file, list_rule_files(get_resource_directory("fix_rules") / language))))


def _index_rules(rules: list[FixRule]) -> dict[tuple[Language, str], FixRule]:
    return {(rule.language, rule_key): rule for rule in rules for rule_key in rule.rules}
