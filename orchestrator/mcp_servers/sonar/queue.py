"""Read-only tools for the workspace's queue and reports. The store is imported on first use."""

from datetime import UTC, datetime

from pydantic import Field

from orchestrator.domain.issues import SEVERITY_RANKS, Issue, State
from orchestrator.domain.levels import EvidenceLevel
from orchestrator.errors import UsageError
from orchestrator.mcp_servers.catalog import Arguments
from orchestrator.mcp_servers.sonar.arguments import NameList, PageArguments, UpperCaseNameList
from orchestrator.mcp_servers.sonar.records import Listing, Record
from orchestrator.mcp_servers.sonar.session import Session
from orchestrator.redaction import contains_secret
from orchestrator.settings import split_names
lazy from orchestrator.store import batches, history, secret_findings
lazy from orchestrator.store.issue_queries import (
    PATH_ORDER,
    IssueFilter,
    count_issues_by_columns,
    fetch_issues,
    select_issues,
)
lazy from orchestrator.workspace.workspace import Workspace


class QueueFilters(Arguments):
    projects: NameList = ""
    rules: NameList = ""
    severities: UpperCaseNameList = ""
    path: str = Field("", description="A file, a directory or a pattern with *")
    states: UpperCaseNameList = Field("", description="For example, WAITING,CLAIMED,DONE,APPROVED,BLOCKED")
    assignee: str | None = None
    evidence: NameList = Field("", description="Evidence levels: equivalent,covered,unknown,uncovered")


class QueueQuery(PageArguments, QueueFilters):
    pass


class KeyArguments(Arguments):
    key: str = Field(description="An issue's key, a unique prefix of it, or a Jira key")


class ReportArguments(KeyArguments):
    report: int = Field(
        8,
        ge=1,
        le=8,
        description="1 analysis, 2 its review, 3 ticket, 4 fix, 5 its review, 6 tests, 7 commit, 8 all",
    )


class QueueStatus(Record):
    counts: dict[str, int]
    by_assignee: dict[str, dict[str, int]]
    by_evidence: dict[str, int]


class QueueIssue(Record):
    key: str
    project: str
    path: str
    line: int | None = None
    rule: str
    severity: str
    message: str
    state: str
    assignee: str | None = None
    reason: str | None = None
    ticket: str | None = None
    rescanned: bool | None = None
    evidence_level: str | None = Field(None, serialization_alias="evidence")


class Transition(Record):
    state: str
    timestamp: datetime = Field(serialization_alias="at")
    actor: str = Field(serialization_alias="by")
    note: str | None = None


class QueueIssueDetails(Record):
    issue: QueueIssue
    transitions: list[Transition] = Field(serialization_alias="trail")
    reports: list[str]
    patch: str | None = None


class Report(Record):
    name: str
    text: str


def get_status(session: Session, arguments: QueueFilters) -> QueueStatus:
    """Issue counts of the sonar tool's own queue: by state, in total and per person, and by evidence level."""
    status = QueueStatus(counts={}, by_assignee={}, by_evidence={})
    database = _open_workspace(session).database
    with database.connect() as connection:
        for state, assignee, issue_count in count_issues_by_columns(
            connection, _build_issue_filter(arguments), "state", "assignee"
        ):
            status.counts[state] = status.counts.get(state, 0) + issue_count
            if assignee:
                status.by_assignee.setdefault(assignee, {})[state] = issue_count
        for level, issue_count in count_issues_by_columns(connection, _build_issue_filter(arguments), "evidence_level"):
            if level:
                status.by_evidence[level] = issue_count
    return status


def list_issues(session: Session, arguments: QueueQuery) -> Listing[QueueIssue]:
    """Issues in the sonar tool's own queue, with their state, owner and the reason why one is blocked."""
    issue_filter, (offset, limit) = _build_issue_filter(arguments), session.get_offset_and_limit(arguments)
    query = select_issues().where(*issue_filter.build_conditions()).order_by(*PATH_ORDER).offset(offset).limit(limit)
    database = _open_workspace(session).database
    with database.connect() as connection:
        items = list(map(_to_queue_issue, fetch_issues(connection, query)))
        total_count = sum(count for _, count in count_issues_by_columns(connection, issue_filter, "state"))
    return Listing[QueueIssue](items=items, total=total_count, offset=offset, limit=limit)


def get_issue(session: Session, arguments: KeyArguments) -> QueueIssueDetails:
    """One issue of the queue: its state history, its reports' names, and its patch."""
    workspace = _open_workspace(session)
    issue = workspace.resolve_keys(arguments.key)[0]
    database = workspace.database
    with database.connect() as connection:
        transitions = history.get_transitions(connection, issue.key)
        patch = next((batch.patch for batch in batches.find_batches_by_ids(connection, [issue.batch_id])), None)
    return QueueIssueDetails(
        issue=_to_queue_issue(issue),
        transitions=[
            Transition(
                state=transition.to_status,
                timestamp=_to_utc(transition.transitioned_at),
                actor=transition.triggered_by,
                note=transition.notes,
            )
            for transition in transitions
        ],
        reports=sorted(path.name for path in workspace.get_report_directory(issue.key).glob("*.md")),
        patch=_format_patch(patch) if patch else None,
    )


def _format_patch(patch: bytes) -> str:
    """Decode `patch`, or return a notice if it contains a secret, because a masked patch would not apply."""
    if contains_secret(patch):
        return "Withheld: it contains a secret. `sonar-orchestrator diff KEY` shows it."
    return patch.decode(errors="replace")


def get_report(session: Session, arguments: ReportArguments) -> Report:
    """One of the eight reports on a fix, as Markdown."""
    workspace = _open_workspace(session)
    issue = workspace.resolve_keys(arguments.key)[0]
    report_path = next(workspace.get_report_directory(issue.key).glob(f"{arguments.report:02}_*.md"), None)
    if report_path is None:
        raise UsageError(
            f"{issue.key} is {issue.state} and has no report {arguments.report} in this workspace. "
            "getQueueIssue lists its reports."
        )
    return Report(name=report_path.name, text=report_path.read_text(encoding="utf-8"))


def _open_workspace(session: Session) -> Workspace:
    """Return the workspace, or raise `UsageError` if it has no queue, because a read-only tool must not create one."""
    settings = session.settings
    if not (settings.sonar_queue_url or (settings.workspace / "sonar.db").is_file()):
        raise UsageError(
            f"{settings.workspace} has no queue. Run `sonar intake` there, "
            "or start this server as `sonar --workspace DIR mcp sonar`."
        )
    workspace = session.workspace
    database = workspace.database
    # Register the secrets on every call, because an intake may have added issues since the server started.
    with database.connect() as connection:
        secret_findings.register_stored_secrets(connection, settings.workspace)
    return workspace


def _build_issue_filter(arguments: QueueFilters) -> IssueFilter:
    states, severities = split_names(arguments.states), split_names(arguments.severities)
    levels = split_names(arguments.evidence.lower())
    for names, choices in ((states, [*State]), (severities, [*SEVERITY_RANKS]), (levels, [*EvidenceLevel])):
        if unknown_names := [name for name in names if name not in choices]:
            raise UsageError(f"{unknown_names[0]} is not one of {', '.join(choices)}.")
    return IssueFilter(
        projects=split_names(arguments.projects),
        rules=split_names(arguments.rules),
        severities=severities,
        evidence_levels=levels,
        paths=[arguments.path] if arguments.path else (),
        states=list(map(State, states)),
        assignee=arguments.assignee,
    )


def _to_queue_issue(issue: Issue) -> QueueIssue:
    return QueueIssue.model_validate(issue, from_attributes=True)


def _to_utc(timestamp: datetime) -> datetime:
    return timestamp.replace(tzinfo=UTC)
