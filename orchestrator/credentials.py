"""Selects the server URL and token from the settings layers. A token is sent only to the server it was set for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from orchestrator.cloud_regions import DEFAULT_REGION, REGION_URLS
lazy from orchestrator import process

_SECRET_NAMES_BY_URL_NAME = {"SONARQUBE_URL": ("SONARQUBE_TOKEN",), "JIRA_URL": ("JIRA_TOKEN", "JIRA_PASSWORD")}
_GIT_TIMEOUT_SECONDS = 30


@dataclass(frozen=True, slots=True)
class SettingsLayer:
    values: Mapping[str, str] = field(repr=False)
    path: Path | None = None  # None for the environment

    @property
    def name(self) -> str:
        return str(self.path or "the environment")


@dataclass(frozen=True, slots=True)
class Credentials:
    # Setting values that take precedence over the merged layers. A value of None unsets the setting.
    overrides: dict[str, str | None] = field(default_factory=dict, repr=False)
    # Keyed by the name of a URL setting: the reason why a configured token is not sent to that server.
    explanations: dict[str, str] = field(default_factory=dict)


def resolve_credentials(layers: Sequence[SettingsLayer]) -> Credentials:
    """Select each server's secrets from `layers`, which are ordered from the highest precedence to the lowest."""
    credentials = Credentials()
    for url_setting_name, secret_names in _SECRET_NAMES_BY_URL_NAME.items():
        if url_layer := next((layer for layer in layers if url_setting_name in layer.values), None):
            for secret_name in secret_names:
                _select_secret(credentials, layers, url_layer, url_setting_name, secret_name)
    _add_sonarsource_cli_credentials(credentials, layers)
    return credentials


def is_same_origin(first_url: str, second_url: str) -> bool:
    try:
        return _get_origin(first_url) == _get_origin(second_url)
    except ValueError:
        return False


def _select_secret(
    credentials: Credentials,
    layers: Sequence[SettingsLayer],
    url_layer: SettingsLayer,
    url_setting_name: str,
    secret_name: str,
) -> None:
    credentials.overrides[secret_name] = None
    explanation = None
    for layer in (layer for layer in layers if secret_name in layer.values):
        if url_setting_name in layer.values:
            is_secret_for_server = is_same_origin(layer.values[url_setting_name], url_layer.values[url_setting_name])
            denial_reason = f"it is set for another {url_setting_name}"
            remedy = f"Set a {secret_name} in {url_layer.name} too."
        else:
            is_secret_for_server = any(
                is_same_origin(source_layer.values[url_setting_name], url_layer.values[url_setting_name])
                and not _is_tracked_by_git(source_layer.path)
                for source_layer in layers
                if url_setting_name in source_layer.values
            )
            denial_reason = f"git tracks {url_layer.name}, so anyone who can commit can change its {url_setting_name}"
            remedy = f"Set {url_setting_name} in {layer.name} too."
        if is_secret_for_server:
            credentials.overrides[secret_name] = layer.values[secret_name]
            return
        explanation = explanation or f"The {secret_name} in {layer.name} is not sent: {denial_reason}. {remedy}"
    if explanation:
        credentials.explanations[url_setting_name] = explanation


def _add_sonarsource_cli_credentials(credentials: Credentials, layers: Sequence[SettingsLayer]) -> None:
    """Read the three SONARQUBE_CLI_* variables from one of `layers`, because they are only valid together."""
    merged_values = {name: value for layer in reversed(layers) for name, value in layer.values.items()}
    cli_values = next((layer.values for layer in layers if "SONARQUBE_CLI_TOKEN" in layer.values), merged_values)
    token, organization = cli_values.get("SONARQUBE_CLI_TOKEN"), cli_values.get("SONARQUBE_CLI_ORG")
    cli_url = cli_values.get("SONARQUBE_CLI_SERVER") or (REGION_URLS[DEFAULT_REGION] if organization else None)
    url = merged_values.get("SONARQUBE_URL")
    overrides = credentials.overrides
    if cli_url and not url:
        url = cli_url
        overrides |= {"SONARQUBE_URL": url, "SONARQUBE_TOKEN": None}
        if not token and "SONARQUBE_TOKEN" in merged_values:
            credentials.explanations["SONARQUBE_URL"] = "SONARQUBE_TOKEN is not sent, since SONARQUBE_URL is not set."
    if url and cli_url and is_same_origin(url, cli_url):
        overrides["SONARQUBE_TOKEN"] = overrides["SONARQUBE_TOKEN"] or token
        overrides["SONARQUBE_ORGANIZATION"] = merged_values.get("SONARQUBE_ORGANIZATION", organization)
    elif url and token:
        credentials.explanations.setdefault(
            "SONARQUBE_URL", "SONARQUBE_CLI_TOKEN is not sent, since SONARQUBE_CLI_SERVER does not name this server."
        )


def _get_origin(url: str) -> tuple[str, str | None, int]:
    url_parts = urlsplit(url)
    return url_parts.scheme, url_parts.hostname, url_parts.port or (443 if url_parts.scheme == "https" else 80)


def _is_tracked_by_git(path: Path | None) -> bool:
    """Whether git tracks `path`. For a symlink, both the link and its target are checked."""
    if path is None:
        return False
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    for candidate_path in {path.parent.resolve() / path.name, path.resolve()}:
        if any((directory / ".git").exists() for directory in candidate_path.parents):
            # In a container the checkout often belongs to another user, and git would refuse to read it.
            options = ["-c", "safe.directory=*", "-c", "core.fsmonitor=false", "--literal-pathspecs"]
            command = ["git", *options, "ls-files", "--", candidate_path.name]
            if process.run_process(
                command, cwd=candidate_path.parent, env=environment, timeout=_GIT_TIMEOUT_SECONDS
            ).stdout:
                return True
    return False
