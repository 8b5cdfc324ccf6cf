"""Argument models that several tools share. A list argument is one comma-separated string."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from orchestrator.mcp_servers.catalog import Arguments
from orchestrator.settings import split_names

CONFLICTING_REFS_MESSAGE = "branch and pullRequest are mutually exclusive; pass only one"


def _join_list(value: object) -> object:
    return ",".join(map(str, value)) if isinstance(value, list) else value


NameList = Annotated[str, BeforeValidator(_join_list), AfterValidator(lambda text: ",".join(split_names(text)))]
UpperCaseNameList = Annotated[NameList, AfterValidator(str.upper)]
RelativePath = Annotated[str, AfterValidator(lambda text: text.replace("\\", "/").removeprefix("./").strip("/"))]


class ProjectArguments(Arguments):
    project_key: str | None = Field(None, description="Optional if a default is configured")


class RefArguments(Arguments):
    branch: str | None = None
    pull_request: str | None = Field(None, description="The pull request's key; excludes branch")

    @model_validator(mode="after")
    def _require_single_ref(self) -> Self:
        if self.branch and self.pull_request:
            raise ValueError(CONFLICTING_REFS_MESSAGE)
        return self


class ProjectRefArguments(RefArguments, ProjectArguments):
    pass


class PageArguments(Arguments):
    limit: int | None = None
    offset: int | None = None


class PathPrefixArguments(ProjectRefArguments):
    component_path_prefix: RelativePath = Field("", description="A directory or file, relative to the project root")


class FileArguments(ProjectRefArguments):
    path: RelativePath = Field(description="The file, relative to the project root")


class IssueFilterArguments(PathPrefixArguments):
    severities: UpperCaseNameList | None = Field(None, description="Any of INFO,MINOR,MAJOR,CRITICAL,BLOCKER")
    types: UpperCaseNameList | None = Field(None, description="Any of CODE_SMELL,BUG,VULNERABILITY")
    statuses: UpperCaseNameList | None = Field(None, description="Any of OPEN,CONFIRMED,REOPENED,RESOLVED,CLOSED")
    rules: NameList | None = Field(None, description="For example, java:S1234,java:S106")
    resolved: bool | None = Field(None, description="If omitted with no status filter: open issues only")
    impact_severities: UpperCaseNameList | None = Field(None, description="Any of INFO,LOW,MEDIUM,HIGH,BLOCKER")
    impact_software_qualities: UpperCaseNameList | None = Field(
        None, description="Any of MAINTAINABILITY,RELIABILITY,SECURITY"
    )
    issue_statuses: UpperCaseNameList | None = Field(
        None, description="Any of OPEN,CONFIRMED,ACCEPTED,FALSE_POSITIVE,FIXED"
    )


# The first SonarQube version that supports each filter.
MIN_VERSION_BY_IMPACT_FILTER = {
    "impactSeverities": (10, 2),
    "impactSoftwareQualities": (10, 2),
    "issueStatuses": (10, 4),
}
