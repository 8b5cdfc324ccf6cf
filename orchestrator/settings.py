"""Loads settings. The environment overrides `projects/{project}.env`, which overrides `.env`."""

import io
import json
import logging
import os
import re
import shlex
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from dotenv.parser import Binding, parse_stream
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, InstanceOf, ValidationError

from orchestrator import redaction
from orchestrator.credentials import Credentials, SettingsLayer, resolve_credentials
from orchestrator.errors import UsageError
from orchestrator.setting_names import SETTING_NAMES, find_intended_name

log = logging.getLogger(__name__)

# Maps the names that other tools use to the canonical setting names.
SETTING_ALIASES = {
    "SONARCUBE_TOKEN": "SONARQUBE_TOKEN",
    "SONAR_TOKEN": "SONARQUBE_TOKEN",
    "SONAR_HOST_URL": "SONARQUBE_URL",
    "SONAR_URL": "SONARQUBE_URL",
    "SONAR_PROJECT_KEY": "SONARQUBE_PROJECT_KEY",
    "SONAR_ORGANIZATION": "SONARQUBE_ORGANIZATION",
    "SONARQUBE_ORG": "SONARQUBE_ORGANIZATION",
    "PROJECT_KEY": "JIRA_PROJECT_KEY",
}
SECRET_NAMES = frozenset(
    {
        "SONARQUBE_TOKEN",
        "SONARQUBE_CLI_TOKEN",
        "SONARCUBE_TOKEN",
        "SONAR_TOKEN",
        "SONAR_QUEUE_URL",
        "SONAR_MCP_TOKEN",
        "JIRA_PASSWORD",
        "JIRA_TOKEN",
        "API_AUTH_KEY",
    }
)
_WORKSPACE_SETTINGS = (
    "ASSIGNEE_NAME",
    "TEAM_MEMBERS",
    "MAX_CONCURRENT_AGENTS",
    "MAX_RUN_COST_USD",
    "SONAR_QUEUE_URL",
    "SPREADSHEET_ID",
)
# The prefixes of the settings that other packages declare in their own sections.
_SETTING_PREFIXES = (
    "SONAR_",
    "SONARQUBE_",
    "JIRA_",
    "SHEET_",
    "AGENT_",
    "SANDBOX_",
    "FIXER_",
    "RUFF_FIXER",
    "BUILTIN_FIXER",
    "INTELLIJ_",
)
# Matches the variable name of an assignment in dotenv, cmd, PowerShell or YAML syntax.
_ASSIGNMENT = re.compile(r"(?i)\s*(?:export |set |\$env:)?\s*(\w+)\s*(?:[=:]|$)")


def _validate_http_url(url: str) -> str:
    url_parts = urlsplit(url)
    if url_parts.scheme not in ("http", "https") or not url_parts.hostname:
        raise ValueError("expected a URL that starts with https:// or http://")
    # `url` must contain no credentials, because it appears in messages, reports and the shared sheet.
    if "@" in url:
        raise ValueError("it should contain no user name or password, which have their own settings")
    if url_parts.port == 0 or " " in url or not url.isprintable():
        raise ValueError("it contains a space, a non-printable character or an invalid port")
    return url.rstrip("/")


def split_names(comma_separated_names: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in comma_separated_names.split(",") if name.strip()))


HttpUrl = Annotated[str, AfterValidator(_validate_http_url)]
CaseInsensitive = BeforeValidator(str.lower)


class Section(BaseModel):
    """A group of settings. Each field is read from the variable with its name in upper case."""

    model_config = ConfigDict(frozen=True, alias_generator=str.upper, defer_build=True)


class Settings(Section):
    """The settings that several packages use. A package reads its own settings through `load_section`."""

    workspace: Path
    values: Mapping[str, str] = Field(repr=False)
    credentials: InstanceOf[Credentials] = Field(default_factory=Credentials, repr=False)

    sonarqube_url: HttpUrl | None = None
    sonarqube_token: str | None = Field(None, repr=False)
    sonarqube_project_key: str | None = None
    sonarqube_organization: str | None = None

    repo_path: str | None = None
    repo_url: str | None = Field(None, repr=False)
    repo_branch: str | None = None

    assignee_name: str | None = None
    team_members: Annotated[tuple[str, ...], BeforeValidator(split_names)] = ()

    sonar_queue_url: str | None = Field(None, repr=False)
    spreadsheet_id: str | None = None
    google_credentials: str | None = None

    agent_cli: Annotated[Literal["claude", "codex", "command", "none"], CaseInsensitive] | None = None
    agent_command: str | None = None
    agent_sandbox: Annotated[Literal["auto", "required", "off"], CaseInsensitive] = "auto"
    agent_timeout: float = Field(900, gt=0, allow_inf_nan=False)
    max_concurrent_agents: int = Field(5, ge=1, le=64)
    exclude_rules: Annotated[tuple[str, ...], BeforeValidator(split_names)] = ()
    issues_per_batch: int = Field(20, ge=1, le=500)
    patches_per_train: int | None = Field(None, ge=1)
    max_run_cost_usd: float = Field(25, ge=0)

    setup_command: str | None = None
    format_command: str | None = None
    quick_check_command: str | None = None
    test_command: str | None = None
    test_reports: str | None = None
    test_timeout: float = Field(3600, gt=0, allow_inf_nan=False)
    scan_command: str | None = None
    local_rescan: bool | None = None
    scanner_args: Annotated[tuple[str, ...], BeforeValidator(shlex.split)] = ()
    rescan_project_key: str | None = None

    coding_rules_path: str | None = None
    debug_mode: bool = False

    def load_section[SectionT: Section](self, section_type: type[SectionT]) -> SectionT:
        return _validate_section(section_type, {**self.values, **self.credentials.overrides})

    def resolve_path(self, configured_path: str) -> Path:
        """Return `configured_path` as an absolute path. A relative path is resolved against the workspace."""
        return (self.workspace / os.path.expanduser(configured_path)).resolve()  # noqa: PTH111 (Path.expanduser raises for an unknown user)

    @property
    def uses_local_rescan(self) -> bool:
        is_enabled = not self.rescan_project_key if self.local_rescan is None else self.local_rescan
        return is_enabled and bool(self.sonarqube_url)

    @property
    def secrets(self) -> list[str]:
        """The values that must never reach an agent, a report or a log, longest first."""
        secret_values = {self.values[name] for name in SECRET_NAMES & self.values.keys()}
        secret_values.update(self.credentials.overrides.get(name) or "" for name in SECRET_NAMES)
        for url in (self.sonar_queue_url, self.repo_url):
            secret_values.update(re.findall(r"://[^/:]*:(.+)@", url or ""))
        return sorted(filter(None, secret_values), key=len, reverse=True)


def load_settings(workspace_directory: Path, project_name: str | None = None) -> Settings:
    environment_layer, shared_layer = (
        SettingsLayer(_normalize_values(os.environ)),
        _read_layer(workspace_directory / ".env"),
    )
    project_layer = (
        _read_layer(get_project_env_path(workspace_directory, project_name)) if project_name else SettingsLayer({})
    )
    merged_values = {**shared_layer.values, **project_layer.values, **environment_layer.values}
    _validate_project_layer(project_layer, shared_layer, environment_layer)
    credentials = resolve_credentials([environment_layer, project_layer, shared_layer])
    if project_name:
        # A key from `.env` or the environment identifies the default project, which may differ from `project_name`.
        merged_values["SONARQUBE_PROJECT_KEY"] = project_layer.values.get("SONARQUBE_PROJECT_KEY", project_name)
    redaction.register_settings(workspace_directory, merged_values)
    computed_fields = {"WORKSPACE": workspace_directory, "VALUES": merged_values, "CREDENTIALS": credentials}
    return _validate_section(Settings, {**merged_values, **credentials.overrides, **computed_fields})


def _read_layer(path: Path) -> SettingsLayer:
    file_variables = read_env_file(path)
    defined_names = {SETTING_ALIASES.get(variable_name, variable_name) for variable_name in file_variables}
    unknown_names = [
        variable_name
        for variable_name in file_variables
        if variable_name not in SETTING_NAMES and variable_name not in SETTING_ALIASES
    ]
    intended_names = {
        variable_name: find_intended_name(variable_name, defined_names) for variable_name in unknown_names
    }
    # An application's .env may define any variable, such as AGENT_MODE, so a similar name there is only a warning.
    is_application_file = path.name == ".env" and None in intended_names.values()
    for variable_name, intended_name in intended_names.items():
        if intended_name:
            message = (
                f"{path}: {variable_name} is not a setting. Rename it to {intended_name}, "
                f"or, if it belongs to your application, add the line {intended_name}= to keep both."
            )
            if not is_application_file:
                raise UsageError(message)
            _warn_once(message)
    return SettingsLayer(_normalize_values(file_variables), path)


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def _validate_project_layer(
    project_layer: SettingsLayer, shared_layer: SettingsLayer, environment_layer: SettingsLayer
) -> None:
    """Raise if `project_layer` overrides a workspace-wide setting: ignoring its budget or queue would be unsafe."""
    for setting_name in _WORKSPACE_SETTINGS:
        if (
            setting_name in project_layer.values
            and setting_name not in environment_layer.values
            and project_layer.values[setting_name] != shared_layer.values.get(setting_name)
        ):
            raise UsageError(
                f"{project_layer.name}: {setting_name} applies to the whole workspace. Move it to {shared_layer.name}."
            )


def get_project_env_path(workspace_directory: Path, project_name: str) -> Path:
    return workspace_directory / "projects" / f"{project_name.replace('/', '_')}.env"


def read_env_file(path: Path) -> dict[str, str]:
    """Parse `path` without variable expansion: `$NAME` in a command is left for the shell that runs it."""
    if not path.is_file():
        return {}
    variables = {}
    for binding in parse_stream(io.StringIO(_read_text(path), newline=None)):
        _validate_binding(path, binding)
        if binding.key and binding.value is not None:
            variables[binding.key.upper()] = binding.value
    return variables


def _read_text(path: Path) -> str:
    try:
        raw_content = path.read_bytes()
        file_content = raw_content.decode(json.detect_encoding(raw_content))
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    except UnicodeError:
        raise UsageError(f"{path} is not Unicode text. Save it as UTF-8.") from None
    if "\0" in file_content:
        raise UsageError(f"{path} mixes encodings, as after PowerShell's >>. Write it again, all as UTF-8.")
    return file_content.replace("\ufeff", "")  # concatenated files have one byte order mark each


def _validate_binding(path: Path, binding: Binding) -> None:
    """Raise if a malformed `binding` hides a known setting. The application's own lines may be malformed."""
    numbered_lines = enumerate(binding.original.string.split("\n"), binding.original.line)
    non_blank_lines = [(line_number, line) for line_number, line in numbered_lines if line.strip()]
    for line_number, line in non_blank_lines:
        setting_name, first_line_number = _find_setting_name(line), non_blank_lines[0][0]
        if setting_name and line_number != first_line_number:
            raise UsageError(
                f"{path}, line {first_line_number}: a quote is not closed before {setting_name}, "
                f"on line {line_number}. Close it."
            )
        if setting_name and (binding.value is None or setting_name != (binding.key or "").upper()):
            raise UsageError(
                f"{path}, line {line_number}: {setting_name} cannot be read. Write it as {setting_name}=value, "
                "and put quotes around the whole value or none of it."
            )


def _normalize_values(raw_values: Mapping[str, str]) -> dict[str, str]:
    """Remove empty values, and copy each alias to its canonical name unless that name is set."""
    non_empty_values = {name: value.strip() for name, value in raw_values.items() if value.strip()}
    return {
        name: non_empty_values[alias] for alias, name in SETTING_ALIASES.items() if alias in non_empty_values
    } | non_empty_values


def _find_setting_name(line: str) -> str | None:
    variable_name = match[1].upper() if (match := _ASSIGNMENT.match(line)) else ""
    return (
        variable_name
        if variable_name in SETTING_NAMES
        or variable_name in SECRET_NAMES
        or variable_name.startswith(_SETTING_PREFIXES)
        else None
    )


def _validate_section[SectionT: Section](section_type: type[SectionT], setting_values: Mapping[str, Any]) -> SectionT:
    try:
        return section_type.model_validate(setting_values)
    except ValidationError as error:
        messages = [
            f"{detail['loc'][0] if detail['loc'] else 'A setting'} is invalid: "
            f"{detail['msg'].removeprefix('Value error, ').replace('Input should', 'it should')}."
            for detail in error.errors()
        ]
        raise UsageError(f"{' '.join(messages)} Correct it in .env or in the environment.") from None
