"""The single redaction step. Sources register secrets for the whole process, and every output calls `redact`.

Redact before truncating, escaping or highlighting: those steps change a secret so that it no longer matches.
Never redact a patch that will be applied. Withhold it if `contains_secret` is true.
"""

import os
import re
import threading
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from orchestrator.redaction import detection, sources
from orchestrator.redaction.redactor import MASK, NAME_LIKE, Redactor, mask_known_formats

__all__ = [
    "MASK",
    "Redactor",
    "clear_registry",
    "contains_secret",
    "is_secret_rule",
    "redact",
    "redact_bytes",
    "redact_json",
    "redact_message",
    "register_command_secrets",
    "register_env_files",
    "register_secret_rules",
    "register_secrets",
    "register_settings",
    "register_variables",
]

_QUOTED_TEXT = re.compile(r"""(?s)['"`].*['"`]""")
_NAME_FIELDS = frozenset({"project", "assignee", "path"})  # scripts and agents reuse these values as arguments


class _Registry:
    def __init__(self) -> None:
        self.secret_values: set[str] = set()
        self.secret_rules: set[str] = set()
        self.redactor: Redactor | None = None  # built on first use after `secret_values` has changed


_registry = _Registry()
_lock = threading.RLock()


def redact(text: str) -> str:
    redactor = _registry.redactor
    if redactor is None:
        with _lock:
            redactor = _registry.redactor = _registry.redactor or Redactor(_registry.secret_values)
    return mask_known_formats(redactor.redact(text))


def redact_bytes(content: bytes) -> bytes:
    return redact(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def redact_json(document: Any, *, except_keys: Collection[str] = ()) -> Any:
    """Return a copy of `document` with its string values redacted, except under `except_keys` and plain names."""
    redact_string = cache(redact)

    @cache
    def redact_name(name: str) -> str:
        return name if NAME_LIKE.fullmatch(name) else redact(name)

    def redact_field(key: str, value: Any) -> Any:
        if key in except_keys:
            return value
        return redact_name(value) if key in _NAME_FIELDS and isinstance(value, str) else redact_value(value)

    def redact_value(value: Any) -> Any:
        if isinstance(value, str):
            return redact_string(value)
        if isinstance(value, dict):
            return {key: redact_field(key, item) for key, item in value.items()}
        return list(map(redact_value, value)) if isinstance(value, list | tuple) else value

    return redact_value(document)


def redact_message(rule: str, message: str) -> str:
    """Redact `message` for a sheet or ticket. Both are permanent, so a secret `rule`'s quoted text is masked too."""
    if is_secret_rule(rule):
        register_secrets(detection.find_secrets_in_message(message))
        message = _QUOTED_TEXT.sub(f"'{MASK}'", message)
    return redact(message)


def contains_secret(content: bytes) -> bool:
    return redact_bytes(content) != content


def is_secret_rule(rule: str) -> bool:
    return rule in _registry.secret_rules or _matches_secret_rule(rule)


def register_secrets(secret_values: Iterable[str]) -> None:
    if new_secret_values := set(secret_values) - _registry.secret_values:
        with _lock:
            _registry.secret_values |= new_secret_values
            _registry.redactor = None


def register_secret_rules(rule_keys: Iterable[str]) -> None:
    """Register `rule_keys` as secret rules, for rules that only their scanner or CWE identifies as secret rules."""
    _registry.secret_rules.update(rule_keys)


def register_variables(variables: Mapping[str, str]) -> None:
    register_secrets(
        secret for name, value in variables.items() for secret in detection.find_secrets_in_variable(name, value)
    )


def register_settings(workspace_directory: Path, setting_values: Mapping[str, str]) -> None:
    """Register the secrets in `setting_values`, the environment, and the env files of the workspace and REPO_PATH."""
    register_variables(os.environ)
    register_variables(setting_values)
    checkout_directory = workspace_directory / os.path.expanduser(setting_values.get("REPO_PATH", "."))  # noqa: PTH111 (Path.expanduser can raise)
    register_env_files(workspace_directory.resolve(), checkout_directory.resolve())


def register_command_secrets(command: str) -> None:
    register_secrets(detection.find_secrets_in_command(command))


def register_env_files(*directories: Path) -> None:
    register_secrets(
        secret
        for directory in dict.fromkeys(directories)
        for path in sources.find_env_files(directory)
        for name, value in sources.read_variables(path)
        for secret in detection.find_secrets_in_variable(name, value, in_env_file=True)
    )


def clear_registry() -> None:
    """Reset the registry between tests that share a process."""
    with _lock:
        _registry.secret_values, _registry.secret_rules, _registry.redactor = set(), set(), None


_matches_secret_rule = cache(detection.matches_secret_rule)
