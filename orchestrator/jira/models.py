"""Models for the fields that are read from Jira's responses. Cloud and Data Center differ only where noted."""

from typing import Annotated

from pydantic import AliasChoices, AliasPath, AwareDatetime, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel


class JiraModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


class ServerInfo(JiraModel):
    version: str
    deployment_type: str = "Server"


class User(JiraModel):
    display_name: str = "an unknown Jira user"
    # Display names are not unique. Cloud identifies a user by `accountId`, and Data Center by `key`.
    user_id: str = Field(default="", validation_alias=AliasChoices("accountId", "key"))


class NamedResource(JiraModel):
    id: str
    name: str = ""  # in the account's language
    untranslated_name: str = ""

    def has_name(self, name: str) -> bool:
        return name.casefold() in (self.id, self.name.casefold(), self.untranslated_name.casefold())


class Status(NamedResource):
    category: str = Field("", validation_alias=AliasPath("statusCategory", "key"))


class IssueType(NamedResource):
    statuses: list[Status]


class ScreenField(JiraModel):
    field_id: str = ""  # absent on a transition screen, whose fields are keyed by id
    name: str = ""
    required: bool = False
    has_default_value: bool = False
    allowed_values: list[Annotated[NamedResource | object, Field(union_mode="left_to_right")]] = []

    @property
    def choices(self) -> list[NamedResource]:
        return [value for value in self.allowed_values if isinstance(value, NamedResource)]


class ScreenPage(JiraModel):
    # Cloud uses `fields` or `results`, and Data Center uses `values`.
    fields: list[ScreenField] = Field(validation_alias=AliasChoices("fields", "results", "values"))
    total: int = 0


class Permission(JiraModel):
    name: str
    have_permission: bool


class Permissions(JiraModel):
    permissions: dict[str, Permission]


class AttachmentSettings(JiraModel):
    enabled: bool


class Transition(JiraModel):
    id: str
    to: Status
    fields: dict[str, ScreenField] = {}


class Attachment(JiraModel):
    id: str
    filename: str
    created: AwareDatetime


class Comment(JiraModel):
    author: User = User()
    body: str = ""
    created: AwareDatetime


class ChangedField(JiraModel):
    field: str
    to: str | None = None  # for a status, its id


class Change(JiraModel):
    author: User = User()
    created: AwareDatetime
    items: list[ChangedField]

    @property
    def status_id(self) -> str | None:
        return next((item.to for item in self.items if item.field == "status"), None)


class Changelog(JiraModel):
    changes: list[Change] = Field([], validation_alias=AliasChoices("histories", "values"))
    total: int = 0


class Ticket(JiraModel):
    """A Jira issue. A field that the request did not select is empty."""

    id: int
    key: str = Field(pattern=r"^\w+-\d+$")
    status: Status | None = Field(None, validation_alias=AliasPath("fields", "status"))
    labels: list[str] = Field([], validation_alias=AliasPath("fields", "labels"))
    attachments: list[Attachment] = Field([], validation_alias=AliasPath("fields", "attachment"))
    comments: list[Comment] = Field([], validation_alias=AliasPath("fields", "comment", "comments"))
    transitions: list[Transition] = []
    changelog: Changelog = Changelog(changes=[])

    @property
    def status_changes(self) -> list[Change]:
        changes = (change for change in self.changelog.changes if change.status_id)
        return sorted(changes, key=lambda change: change.created)


class SearchPage(JiraModel):
    issues: list[Ticket]
    total: int = 0  # Data Center only
    next_page_token: str | None = None  # Cloud only
