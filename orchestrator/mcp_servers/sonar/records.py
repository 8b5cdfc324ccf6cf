"""Result models that several tools share. Most are validated directly from SonarQube's JSON objects."""

from typing import Any, Self

from pydantic import AliasPath, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from orchestrator.sonarqube.client import Json


class Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, defer_build=True)


def create_aliased_field(*field_path: str) -> Any:
    """Return an optional field that is read from `field_path` in SonarQube's JSON."""
    return Field(None, validation_alias=AliasPath(*field_path))


class Listing[T](Record):
    items: list[T]
    total: int
    offset: int
    limit: int


class Component(Record):
    key: str
    name: str | None = None
    long_name: str | None = None
    qualifier: str | None = None
    path: str | None = None
    language: str | None = None
    project: str | None = None


class AnalysisSummary(Record):
    analysis_date: str | None = None
    quality_gate_status: str | None = create_aliased_field("status", "qualityGateStatus")
    bugs: int | None = create_aliased_field("status", "bugs")
    vulnerabilities: int | None = create_aliased_field("status", "vulnerabilities")
    code_smells: int | None = create_aliased_field("status", "codeSmells")


class Branch(AnalysisSummary):
    name: str
    is_main: bool = False
    type: str | None = None
    excluded_from_purge: bool = False


class BranchAdvisory(Record):
    message: str
    effective_branch: str
    available_branches: list[Branch]


class TextRange(Record):
    start_line: int | None = None
    end_line: int | None = None
    start_offset: int | None = None
    end_offset: int | None = None


class Location(Record):
    component_path: str | None = None
    text_range: TextRange | None = None
    message: str | None = create_aliased_field("msg")


class Flow(Record):
    locations: list[Location]


class Impact(Record):
    software_quality: str
    severity: str


class Finding(Record):
    key: str
    project_key: str | None = create_aliased_field("project")
    component_path: str | None = None
    line: int | None = None
    message: str | None = None
    status: str | None = None
    resolution: str | None = None
    author: str | None = None
    assignee: str | None = None
    creation_date: str | None = None
    update_date: str | None = None


class Issue(Finding):
    rule: str
    severity: str | None = None
    type: str | None = None
    issue_status: str | None = None
    hash: str | None = None
    text_range: TextRange | None = None
    flows: list[Flow] = []
    impacts: list[Impact] = []
    effort: str | None = None
    debt: str | None = None
    tags: list[str] = []
    close_date: str | None = None

    @classmethod
    def from_json(cls, issue: Json) -> Self:
        """Parse `issue`, which must have the `path` key that `add_issue_paths` adds."""
        flows = read_flows(issue, issue["project"])
        return cls.model_validate(issue | {"componentPath": issue["path"] or None, "flows": flows})


class FieldChange(Record):
    field: str | None = create_aliased_field("key")
    old_value: str | None = None
    new_value: str | None = None


class ChangelogEntry(Record):
    user: str | None = None
    user_name: str | None = None
    creation_date: str | None = None
    diffs: list[FieldChange] = []


def get_component_path(component_key: str, project_key: str) -> str | None:
    """Strip the `project_key` prefix from `component_key`. A split at a colon fails: `project_key` may contain one."""
    return None if component_key == project_key else component_key.removeprefix(f"{project_key}:")


def read_flows(finding: Json, project_key: str) -> list[Flow]:
    def parse_location(location: Json) -> Location:
        return Location.model_validate(
            location | {"componentPath": get_component_path(location.get("component", project_key), project_key)}
        )

    return [Flow(locations=list(map(parse_location, flow.get("locations", [])))) for flow in finding.get("flows", [])]
