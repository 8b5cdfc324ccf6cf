"""Detects a workspace's settings from its repository, and writes those that are not set yet."""

from dataclasses import dataclass
from pathlib import Path

from orchestrator.agents import create_agent
from orchestrator.checks.formatting import detect_formatter, select_sample_paths
from orchestrator.checks.suite import python
from orchestrator.checks.suite.plan import detect_command
from orchestrator.credentials import is_same_origin
from orchestrator.domain.issues import sanitize_identifier
from orchestrator.git.command import Git
from orchestrator.git.repository import find_repository
from orchestrator.onboarding import env_file
from orchestrator.onboarding.build_files import DetectedSetting, detect_sonar_settings
from orchestrator.onboarding.scan_commands import detect_scan_command
from orchestrator.sandbox import Sandbox
from orchestrator.settings import SECRET_NAMES
from orchestrator.workspace.workspace import Workspace


@dataclass(frozen=True, slots=True)
class SettingEntry:
    name: str
    display_value: str  # the effective value, or a mask for a secret
    source: str | None  # None if the setting was already set


class SettingsProposal:
    """The settings that `init` proposes. Nothing is written until `write_env_file` is called."""

    def __init__(self, workspace: Workspace, repository_path: Path | None = None) -> None:
        settings = workspace.settings
        self._workspace = workspace
        self._existing_names = set(settings.values)
        self._detected_settings: dict[str, DetectedSetting] = {}
        self.env_path = workspace.root / ".env"
        self.settings = settings  # the workspace settings with the proposed values applied
        # A server URL from the repository that needs confirmation, because a token without a URL would be sent to it.
        self.unconfirmed_server: DetectedSetting | None = None
        if repository_path:
            self.propose_setting("REPO_PATH", str(repository_path.resolve()), "--repo")
        self._repository = find_repository(self.settings)
        self.test_command = self.settings.test_command
        self._project_directory = (
            self._repository.checkout and self._repository.checkout / self._repository.subdirectory
        )
        if directory := self._project_directory:
            for setting_name, detected_setting in detect_sonar_settings(
                directory, has_server=bool(self.settings.sonarqube_url)
            ).items():
                if setting_name == "SONARQUBE_URL" and self._has_token_without_server():
                    self.unconfirmed_server = detected_setting
                else:
                    self.propose_setting(setting_name, detected_setting.value, detected_setting.source)
            self.test_command = self.test_command or detect_command(directory, self._repository.checkout)
        if not self.settings.agent_cli:
            self._propose_agent()

    def _has_token_without_server(self) -> bool:
        return "SONARQUBE_TOKEN" in self.settings.values and "SONARQUBE_URL" not in self.settings.values

    def _propose_agent(self) -> None:
        sandbox = Sandbox(
            self.settings, checkout=self._repository.checkout, clone_directory=self._workspace.cache_directory
        )
        if agent := create_agent(self.settings, sandbox):
            self.propose_setting("AGENT_CLI", agent.name, "AGENT_COMMAND" if agent.name == "command" else "PATH")

    @property
    def has_checkout(self) -> bool:
        return self._repository.checkout is not None

    def get_value(self, setting_name: str) -> str | None:
        """Return the effective value of `setting_name`, including a proposed value."""
        return self.settings.values.get(setting_name) or getattr(self.settings, setting_name.lower())

    @property
    def is_python_project(self) -> bool:
        """Whether this is a Python project, which the bundled ruff scans."""
        return bool(self._project_directory and python.detect_command(self._project_directory))

    def detect_formatter_names(self) -> list[str]:
        if (checkout := self._repository.checkout) is None:
            return []
        paths = select_sample_paths(
            Git(checkout).get_entries("ls-files", "-z", "--", self._repository.subdirectory or ".")
        )
        return sorted(
            {
                formatter.name
                for path in paths
                if (formatter := detect_formatter(checkout, path, self.settings.test_command))
            }
        )

    def propose_scan_command(self) -> None:
        """Propose SCAN_COMMAND if issues have no other source. Call this after prompting for a server."""
        has_source = self.settings.sonarqube_url or self.unconfirmed_server or self.is_python_project
        if (
            self._project_directory
            and not has_source
            and (detected_setting := detect_scan_command(self._project_directory))
        ):
            self.propose_setting("SCAN_COMMAND", detected_setting.value, detected_setting.source)

    def propose_setting(self, setting_name: str, value: str, source: str) -> None:
        """Propose `value` for `setting_name`, unless a file or the environment sets it, directly or by an alias."""
        self._detected_settings.setdefault(setting_name, DetectedSetting(value, source))
        if setting_name not in self.settings.values:
            setting_values = {**self.settings.values, setting_name: value}
            field_updates: dict[str, object] = {setting_name.lower(): value, "values": setting_values}
            if setting_name == "SONARQUBE_URL" and not is_same_origin(value, self.settings.sonarqube_url or ""):
                # SONARQUBE_CLI_TOKEN belongs to another server, so only SONARQUBE_TOKEN is used.
                field_updates["sonarqube_token"] = setting_values.get("SONARQUBE_TOKEN")
            self.settings = self.settings.model_copy(update=field_updates)

    @property
    def rescan_key(self) -> str | None:
        """A per-user re-scan project key. None if RESCAN_PROJECT_KEY is set or there is no single server project."""
        project_key = self.settings.sonarqube_project_key
        if not (self.settings.sonarqube_url and project_key) or "," in project_key or self.settings.rescan_project_key:
            return None
        return f"{project_key}-rescan-{sanitize_identifier(self._workspace.current_user)}"

    @property
    def is_env_file_tracked(self) -> bool:
        """Whether git tracks `.env`, in which case a token written to it would be committed."""
        path = self.env_path.resolve()
        return bool(Git(path.parent).run_optional("ls-files", "--", path.name))

    def write_env_file(self) -> list[SettingEntry]:
        new_names = [
            setting_name for setting_name in self._detected_settings if setting_name not in self._existing_names
        ]
        self._workspace.exclude_from_git()
        if new_names:
            lines = [
                env_file.format_assignment(setting_name, self._detected_settings[setting_name].value)
                for setting_name in new_names
            ]
            env_file.append_lines(self.env_path, ["# From sonar init", *lines])
        return [
            SettingEntry(
                setting_name,
                "***" if setting_name in SECRET_NAMES else self.settings.values[setting_name],
                detected_setting.source if setting_name in new_names else None,
            )
            for setting_name, detected_setting in self._detected_settings.items()
        ]
