"""Reads the model provider from the user's `config.toml`, which Codex ignores under `--ignore-user-config`."""

import os
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.agents.adapter import get_allowed_environment, get_nested_field
from orchestrator.errors import UsageError

# Codex needs the D-Bus session address to read credentials from the keyring.
_PROVIDER_VARIABLES = r"OPENAI_\w+|CODEX_(HOME|API_KEY|ACCESS_TOKEN|CA_CERTIFICATE)|DBUS_SESSION_BUS_ADDRESS"
_AUTHENTICATION_KEYS = (
    *("cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id"),
    *("chatgpt_base_url", "openai_base_url"),
)


@dataclass(frozen=True, slots=True)
class Provider:
    configuration: dict[str, Any]
    env: dict[str, str] = field(repr=False)

    @property
    def may_be_subscription(self) -> bool:
        return "model_provider" not in self.configuration and "CODEX_API_KEY" not in self.env


def load_provider() -> Provider:
    env = get_allowed_environment(_PROVIDER_VARIABLES)
    if "OPENAI_BASE_URL" in env:
        return _create_gateway_provider(env)
    configuration_path = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "config.toml")
    try:
        return _parse_provider(tomllib.loads(configuration_path.read_text(encoding="utf-8-sig")), env)
    except FileNotFoundError:
        return Provider({}, env)
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise UsageError(
            f"{configuration_path} cannot be read ({error}), so Codex's provider is unknown. Fix the file."
        ) from None


def _parse_provider(user_configuration: dict[str, Any], env: dict[str, str]) -> Provider:
    provider_name = str(user_configuration.get("model_provider", "openai"))
    forwarded_keys = (
        _AUTHENTICATION_KEYS if provider_name == "openai" else (*_AUTHENTICATION_KEYS, "model_provider", "model")
    )
    configuration = {key: user_configuration[key] for key in forwarded_keys if key in user_configuration}
    if provider_name == "openai":
        return Provider(configuration, env)
    # A built-in provider, such as Ollama, has no table.
    if provider_table := get_nested_field(user_configuration, "model_providers", provider_name):
        env |= _extract_secrets(provider_table)
        configuration["model_providers"] = {provider_name: provider_table}
    if provider_name.startswith("amazon-bedrock") or get_nested_field(provider_table, "aws") is not None:
        env |= get_allowed_environment(r"AWS_\w+")
    return Provider(configuration, env)


def _create_gateway_provider(env: dict[str, str]) -> Provider:
    provider_table = {
        "name": "gateway",
        "base_url": env["OPENAI_BASE_URL"],
        "wire_api": "responses",
        "env_key": "CODEX_API_KEY" if "CODEX_API_KEY" in env else "OPENAI_API_KEY",
        "request_max_retries": 1,
        "stream_max_retries": 2,
    }
    return Provider({"model_provider": "gateway", "model_providers": {"gateway": provider_table}}, env)


def _extract_secrets(provider_table: dict[str, Any]) -> dict[str, str]:
    """Replace the secrets in `provider_table` with variable names, and return the environment variables it needs.

    The table is passed on the command line, which other users can read.
    """
    variables_by_header = provider_table.setdefault("env_http_headers", {})
    variable_names = [provider_table.get("env_key", ""), *variables_by_header.values()]
    env = get_allowed_environment("|".join(map(re.escape, variable_names)))
    for index, (header_name, header_value) in enumerate(provider_table.pop("http_headers", {}).items()):
        env.setdefault(variables_by_header.setdefault(header_name, f"PROVIDER_HEADER_{index}"), header_value)
    if token := provider_table.pop("experimental_bearer_token", None):
        env.setdefault(provider_table.setdefault("env_key", "PROVIDER_TOKEN"), token)
    return env
