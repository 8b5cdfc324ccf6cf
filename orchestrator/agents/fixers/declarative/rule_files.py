"""The format of a rule file, which `docs/fixers.md` describes, and its loading."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
lazy import yaml

from orchestrator.errors import UsageError

type Language = Literal["java", "javascript"]  # "javascript" includes TypeScript and JSX


def _convert_patterns(rule: object) -> object:
    """Expand the short forms of an ast-grep rule: a string is a pattern, and a list is a set of alternatives."""
    if isinstance(rule, list):
        return {"any": [_convert_patterns(alternative) for alternative in rule]}
    return {"pattern": rule} if isinstance(rule, str) else rule


def _convert_to_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


_Strings = Annotated[list[str], BeforeValidator(_convert_to_list)]


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class FixCase(_Model):
    """One form of the flagged code, and its edits. Keys of the edit mappings are expressions, values are templates."""

    match: Annotated[dict[str, Any], BeforeValidator(_convert_patterns)]
    message: re.Pattern[str] | None = None
    flag: str = "node"
    is_range_inside: bool = Field(False, alias="range_inside")
    let: dict[str, str] = {}
    when: _Strings = []
    replace: dict[str, str] = {}
    insert_before: dict[str, str] = {}
    insert_after: dict[str, str] = {}
    delete: _Strings = []
    imports: _Strings = []
    deletes_comments: bool = False

    @cached_property
    def captures(self) -> dict[str, bool]:
        """Maps the name of each metavariable in `match` to whether it captures a list."""
        return {name: len(prefix) == 3 for prefix, name in re.findall(r"(\$+)([A-Z][A-Z0-9_]*)", str(self.match))}


class Example(_Model):
    before: str  # the flagged range is between « and »
    after: str | None = None  # None if the rule must skip the example
    message: str = ""
    path: str | None = None


class FixRule(_Model):
    title: str
    language: Language
    rules: _Strings
    is_likely_equivalent: bool = Field(False, alias="equivalent")
    typescript_only: bool = False
    fixes: list[FixCase] = Field(min_length=1)
    examples: list[Example] = Field(min_length=1)


def load_rule_file(path: Path) -> FixRule:
    try:
        return FixRule.model_validate(yaml.load(path.read_bytes(), yaml.CSafeLoader))
    except ValidationError as error:
        problems = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
        raise UsageError(f"The fix rule {path} is invalid: {problems}. See docs/fixers.md.") from None
    except (yaml.YAMLError, OSError) as error:
        raise UsageError(f"The fix rule {path} cannot be read as YAML. Correct or remove it. {error}") from None


def list_rule_files(directory: Path) -> list[Path]:
    return sorted(path for path in directory.rglob("*") if path.suffix in (".yml", ".yaml"))
