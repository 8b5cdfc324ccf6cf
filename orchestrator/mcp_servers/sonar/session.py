"""The settings and the shared state of `sonar mcp sonar`."""

from functools import cached_property

from orchestrator.errors import UsageError
from orchestrator.mcp_servers.sonar.arguments import PageArguments, ProjectArguments, ProjectRefArguments, RefArguments
from orchestrator.mcp_servers.sonar.result_cache import ResultCache
from orchestrator.settings import Section, Settings, load_settings, split_names
from orchestrator.sonarqube.client import PAGE_SIZE, Json, SonarQube, SonarQubeProject
lazy from orchestrator.workspace.workspace import Workspace

DEFAULT_LIMIT = 50


class ServerSettings(Section):
    sonar_default_project_key: str | None = None
    sonar_default_branch: str | None = None
    sonar_mcp_data_dir: str = "~/.sonar-mcp-server"

    sonar_mcp_pagination_default_limit: int = DEFAULT_LIMIT
    sonar_mcp_pagination_default_offset: int = 0
    sonar_mcp_pagination_max_limit: int = PAGE_SIZE

    sonar_mcp_tools_project: bool = True
    sonar_mcp_tools_issue: bool = True
    sonar_mcp_tools_rule: bool = True
    sonar_mcp_tools_hotspot: bool = True
    sonar_mcp_tools_impact: bool = True
    sonar_mcp_tools_source: bool = True
    sonar_mcp_tools_measure: bool = True
    sonar_mcp_tools_coverage: bool = True
    sonar_mcp_tools_duplication: bool = True
    sonar_mcp_tools_queue: bool = True

    def is_group_enabled(self, group_name: str) -> bool:
        return bool(getattr(self, f"sonar_mcp_tools_{group_name}"))


class Session:
    """The server's composition root. Each tool handler reads the attributes that it needs."""

    def __init__(self, settings: Settings, server_settings: ServerSettings) -> None:
        self.settings = settings
        self.default_branch = server_settings.sonar_default_branch
        self.rule_cache: dict[str, Json] = {}
        self.result_cache = ResultCache()
        self._server_settings = server_settings

    @cached_property
    def client(self) -> SonarQube:
        if not self.settings.sonarqube_url:  # `sonar init` may have written .env after the server started
            self.settings = load_settings(self.settings.workspace)
        return SonarQube.from_settings(self.settings)

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace(self.settings.workspace)

    @property
    def default_project_key(self) -> str | None:
        project_keys = split_names(self.settings.sonarqube_project_key or "")
        return self._server_settings.sonar_default_project_key or (project_keys[0] if len(project_keys) == 1 else None)

    def get_project_key(self, arguments: ProjectArguments) -> str:
        if project_key := arguments.project_key or self.default_project_key:
            return project_key
        raise UsageError("projectKey is required: no value passed and the server has no default project configured")

    def get_branch(self, arguments: RefArguments) -> str | None:
        return None if arguments.pull_request else arguments.branch or self.default_branch

    def get_project(self, arguments: ProjectRefArguments) -> SonarQubeProject:
        return self.client.get_project(
            self.get_project_key(arguments), self.get_branch(arguments), arguments.pull_request
        )

    def get_offset_and_limit(self, arguments: PageArguments, *, is_capped: bool = True) -> tuple[int, int]:
        """Return the offset and limit of `arguments`. Unless `is_capped`, the limit has no maximum and may be 0."""
        server_settings = self._server_settings
        default_limit = _clamp_to_zero(server_settings.sonar_mcp_pagination_default_limit) or DEFAULT_LIMIT
        max_limit = _clamp_to_zero(server_settings.sonar_mcp_pagination_max_limit) or PAGE_SIZE
        offset = arguments.offset
        if offset is None or offset < 0:
            offset = _clamp_to_zero(server_settings.sonar_mcp_pagination_default_offset)
        limit = default_limit if arguments.limit is None else _clamp_to_zero(arguments.limit)
        return offset, min(limit or default_limit, max_limit) if is_capped else limit


def _clamp_to_zero(number: int) -> int:
    return max(number, 0)
