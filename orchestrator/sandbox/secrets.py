"""Removes sonar's own secrets from a command's environment and output."""

import json
import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from orchestrator.errors import UsageError
from orchestrator.redaction import Redactor, register_secrets
from orchestrator.settings import SECRET_NAMES, Settings, read_env_file

_FILE_PATH_VARIABLES = {"GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"}
_SECRET_NAME_PATTERN = re.compile(r"(?i)TOKEN|PASS|PWD|SECRET|KEY")
_MIN_SUBSTRING_SECRET_CHARACTERS = 8


class Secrets:
    """sonar's own secrets. Application secrets are excluded: tests need them, and `redaction.redact` masks them."""

    def __init__(self, settings: Settings) -> None:
        self._secret_names = _get_secret_names(settings)
        self._secret_values = _collect_secret_values(settings, self._secret_names)
        self._redactor = Redactor(self._secret_values)
        self._long_value_redactor = Redactor(
            value for value in self._secret_values if len(value) >= _MIN_SUBSTRING_SECRET_CHARACTERS
        )
        register_secrets(self._secret_values)

    def is_secret_variable(self, name: str, value: str) -> bool:
        """Whether `name` is a secret setting, or `value` contains a secret."""
        if name.upper() in self._secret_names or (value in self._secret_values and _SECRET_NAME_PATTERN.search(name)):
            return True
        has_url_password = any(f":{secret}@" in value for secret in self._secret_values)
        return has_url_password or self._long_value_redactor.redact(value) != value

    def mask_output(self, output: bytes) -> bytes:
        """Masks only sonar's secrets, so that parsed `output`, such as test ids, is the same in every run."""
        if not self._secret_values:
            return output
        return self._redactor.redact(output.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def filter_env_file(self, content: bytes) -> bytes:
        """Returns the `content` of a .env file without the lines that define sonar's secrets."""
        encoding = json.detect_encoding(content)
        lines = content.decode(encoding, errors="replace").splitlines(keepends=True)
        entries = ((line, *line.strip().removeprefix("export ").partition("=")) for line in lines)
        retained_lines = [
            line for line, name, _, value in entries if not self.is_secret_variable(name.strip(), value.strip(" \"'"))
        ]
        return content if retained_lines == lines else "".join(retained_lines).encode(encoding)


def _get_secret_names(settings: Settings) -> set[str]:
    """Returns the names of the secret variables.

    PostgreSQL and Google variables are included only if the queue uses them. Otherwise the tests may need them.
    """
    secret_names = {*SECRET_NAMES, "GOOGLE_CREDENTIALS"}
    if (settings.sonar_queue_url or "").startswith("postgres"):
        secret_names.add("PGPASSWORD")
    return secret_names | _FILE_PATH_VARIABLES if settings.spreadsheet_id else secret_names


def _collect_secret_values(settings: Settings, secret_names: set[str]) -> set[str]:
    """Returns the secrets in `settings` and in every project's .env file, even if the environment overrides them."""
    sources = [settings.values]
    for path in (settings.workspace / ".env", *settings.workspace.glob("projects/*.env")):
        with suppress(UsageError, OSError):  # An invalid file is reported when its own project runs.
            sources.append(read_env_file(path))
    secret_values = set(settings.secrets)
    for source in sources:
        secret_values.update(
            source[variable_name].strip() for variable_name in (secret_names - _FILE_PATH_VARIABLES) & source.keys()
        )
        for variable_name in ("SONAR_QUEUE_URL", "REPO_URL"):
            with suppress(ValueError):
                url = urlsplit(source.get(variable_name, ""))
                token = url.username if url.scheme == "https" and len(url.username or "") >= 20 else ""
                password = url.password or token or ""
                secret_values.update((password, unquote(password)))
    return secret_values - {""}
