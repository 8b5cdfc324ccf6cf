"""An issue, its states and the legal transitions between them."""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple, Protocol


class State(StrEnum):
    WAITING = "WAITING"
    CLAIMED = "CLAIMED"
    ANALYZING = "ANALYZING"
    REVIEW_ANALYSIS = "REVIEW_ANALYSIS"
    JIRA_CREATED = "JIRA_CREATED"
    REPORT_CREATED = "REPORT_CREATED"
    DEVELOPING = "DEVELOPING"
    REVIEW_FIX = "REVIEW_FIX"
    TESTING = "TESTING"
    DONE = "DONE"
    APPROVED = "APPROVED"
    MERGED = "MERGED"
    BLOCKED = "BLOCKED"  # the issue needs manual action, and `reason` is always set
    DECLINED = "DECLINED"  # a person, or both analyst and reviewer, decided that the issue should not be fixed
    CLOSED = "CLOSED"  # the source no longer reports the issue, and no sonar patch fixed it


def _parse_states(state_names: str) -> frozenset[State]:
    return frozenset(State(state_name) for state_name in state_names.split())


# A transition to WAITING releases an issue. A transition to CLAIMED requeues it after a deferral, retry or conflict.
TRANSITIONS: dict[State, frozenset[State]] = {
    State.WAITING: _parse_states("CLAIMED DECLINED CLOSED"),
    # TESTING: the re-scan shows that a patch for other issues also fixes this issue.
    State.CLAIMED: _parse_states("ANALYZING TESTING BLOCKED DECLINED WAITING CLOSED"),
    State.ANALYZING: _parse_states("REVIEW_ANALYSIS BLOCKED CLAIMED WAITING"),
    State.REVIEW_ANALYSIS: _parse_states("JIRA_CREATED REPORT_CREATED ANALYZING DECLINED BLOCKED CLAIMED WAITING"),
    State.JIRA_CREATED: _parse_states("DEVELOPING BLOCKED CLAIMED WAITING"),
    State.REPORT_CREATED: _parse_states("DEVELOPING BLOCKED CLAIMED WAITING"),
    State.DEVELOPING: _parse_states("REVIEW_FIX BLOCKED CLAIMED WAITING"),
    State.REVIEW_FIX: _parse_states("TESTING DEVELOPING BLOCKED CLAIMED WAITING"),
    State.TESTING: _parse_states("DONE MERGED DEVELOPING BLOCKED CLAIMED WAITING"),
    State.DONE: _parse_states("APPROVED MERGED TESTING BLOCKED CLAIMED WAITING"),
    State.APPROVED: _parse_states("MERGED TESTING BLOCKED CLAIMED WAITING"),
    State.MERGED: _parse_states("DONE APPROVED WAITING CLAIMED"),
    State.BLOCKED: _parse_states("CLAIMED DECLINED WAITING CLOSED"),
    State.DECLINED: _parse_states("CLAIMED WAITING CLOSED"),
    State.CLOSED: _parse_states("WAITING BLOCKED DECLINED"),
}

IN_PROGRESS = _parse_states("ANALYZING REVIEW_ANALYSIS JIRA_CREATED REPORT_CREATED DEVELOPING REVIEW_FIX TESTING")
OPEN_PATCH = _parse_states("DONE APPROVED")
FIXED = OPEN_PATCH | {State.MERGED}
# While one of its issues is in these states, a file belongs to that issue's assignee.
FILE_OWNING = IN_PROGRESS | OPEN_PATCH | {State.CLAIMED}

MAX_ATTEMPTS = 4


class ReasonCode(StrEnum):
    """The kind of an issue's `reason`. Behaviour depends on this code, never on the message text.

    A CLOSED issue keeps the code of a decision or failure, so that it returns to that state if it is reported again.
    """

    REJECTED = "rejected"  # a user rejected the issue's patch
    DECLINED = "declined"
    BLOCKED = "blocked"  # set on closing a BLOCKED issue that had no code
    UNFIXABLE = "unfixable"  # the developer agent reported that it cannot fix the issue
    CODE_GONE = "code_gone"  # the flagged line is not in the base
    FILE_MISSING = "file_missing"
    GENERATED = "generated"
    STILL_REPORTED = "still_reported"  # the patch is merged, but the source still reports the issue
    LEGACY_FIX = "legacy_fix"  # imported as fixed from the sheet of claude-sonarcube-workflow


class Reason(NamedTuple):
    code: ReasonCode
    text: str


class Rejection(NamedTuple):
    """A person's rejection of one of the issue's patches. Every later attempt gets `text` as feedback."""

    text: str  # contains the user's name and the rejection reason
    digest: str | None  # digest of the rejected patch; None if schema 0001 did not record it


# Ranks of SonarQube's legacy severities and impact severities. A lower rank is more severe.
SEVERITY_RANKS = {
    "BLOCKER": 0,
    "CRITICAL": 1,
    "HIGH": 1,
    "MAJOR": 2,
    "MEDIUM": 2,
    "MINOR": 3,
    "LOW": 3,
    "INFO": 4,
}
UNKNOWN_SEVERITY_RANK = 5
ISSUE_TYPES = ("CODE_SMELL", "BUG", "VULNERABILITY")

SONARQUBE_SOURCE = "sonarqube"
# An imported issue keeps this source until an intake reports it, which sets its project and its full path.
LEGACY_SHEET_SOURCE = "old sheet"
_CATEGORY_SEPARATOR = " @ "


@dataclass(frozen=True, slots=True, kw_only=True)
class Issue:
    """One finding and its state in the queue. The fields are the columns of the `issues` table."""

    key: str
    project: str
    path: str  # POSIX path relative to the repository root; empty for a project-level issue
    line: int | None  # line number that the source reported
    rule: str
    message: str
    severity: str = "MAJOR"
    type: str = "CODE_SMELL"  # one of `ISSUE_TYPES`
    quality: str | None = None
    clean_code_attribute: str | None = None
    line_hash: str | None = None  # hash of the flagged line, computed by `hash_line`
    source: str = SONARQUBE_SOURCE  # "sonarqube", or "sarif:TOOL" in lower case; see also `add_category`
    rule_context: str | None = None  # the framework whose section of the rule's text applies
    reported_at: str | None = None
    locations: str | None = None  # the columns and secondary locations; see `locations.decode_locations`
    suggested_fix: str | None = None  # from a SARIF report; see `suggested_fixes.decode_fix`

    state: State = State.WAITING
    assignee: str | None = None
    reason: str | None = None
    reason_code: ReasonCode | None = None
    ticket: str | None = None
    batch_id: str | None = None
    analysis_attempts: int = 0  # number of failed analysis attempts
    fix_attempts: int = 0
    feedback: tuple[str, ...] = ()  # reason and suggestions of the last failed attempt
    rejections: tuple[Rejection, ...] = ()  # rejections of the issue's patches, oldest first; never cleared
    analysis: dict[str, Any] | None = None  # serialized `batches.Analysis`
    rescanned: bool | None = None  # whether a re-scan confirmed the fix; None before the state DONE
    evidence_level: str | None = None  # the `EvidenceLevel` of its patch; None unless the state is in `FIXED`
    claimed_at: datetime | None = None
    updated_at: datetime | None = None

    @property
    def rank(self) -> int:
        return SEVERITY_RANKS.get(self.severity, UNKNOWN_SEVERITY_RANK)

    @property
    def is_defect(self) -> bool:
        return self.type in ("BUG", "VULNERABILITY")

    @property
    def has_finished_patch(self) -> bool:
        """Whether the issue's patch is DONE or APPROVED, or awaits verification on a new base commit."""
        return self.state in OPEN_PATCH or (self.state is State.TESTING and self.rescanned is not None)

    def get_sort_key(self) -> tuple[str, int, str]:
        """Return the key that sorts issues by path, then line number."""
        return self.path, self.line or 0, self.key


@dataclass(frozen=True, slots=True)
class Rule:
    key: str
    name: str = ""
    text: str = ""  # Markdown or plain text
    url: str | None = None


class Location(NamedTuple):
    path: str
    line: int | None


class ReportedLine(Protocol):
    """The fields that locate an issue, in an `Issue` or a database row."""

    @property
    def key(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def line(self) -> int | None: ...
    @property
    def line_hash(self) -> str | None: ...
    @property
    def state(self) -> str: ...


Tracer = Callable[[Iterable[ReportedLine]], dict[str, Location | None]]  # signature of `LineHistory.trace_lines`


@dataclass(frozen=True, slots=True, kw_only=True)
class IssueImport:
    """The issues and rules that one source reports for one project."""

    project: str
    source: str
    issues: list[Issue]
    rules: tuple[Rule, ...] = ()
    is_complete: bool  # true if no page or SARIF run is missing; if false, no issue is closed
    unreadable_paths: frozenset[str] = frozenset()  # paths that the scanner could not read; their issues stay open
    is_base_scan: bool = False  # true for a new scan of the base commit, in which every reported issue exists
    may_be_filtered: bool = False  # if true, an unreported issue closes only if `trace_to_base` shows changed code
    resolved_keys: frozenset[str] = frozenset()  # keys of the issues that the source reports as resolved
    other_project_keys: frozenset[str] = frozenset()  # keys of legacy sheet issues that are open in another project
    category_sources: frozenset[str] = frozenset()  # the `Issue.source` of each SARIF run
    trace_to_base: Tracer | None = field(default=None, compare=False)
    trace_to_scanned_commit: Tracer | None = field(default=None, compare=False)


def add_category(source: str, category: str) -> str:
    """Return `source` qualified with `category`, the `automationDetails.id` of a SARIF run."""
    return f"{source}{_CATEGORY_SEPARATOR}{category}" if category else source


def strip_category(source: str) -> str:
    return source.partition(_CATEGORY_SEPARATOR)[0]


def get_utc_now() -> datetime:
    """Return the current time as a naive UTC datetime, which SQLite and PostgreSQL store identically."""
    return datetime.now(UTC).replace(tzinfo=None)


def hash_line(line: bytes) -> str | None:
    """Return SonarQube's hash of `line`, which must have no line ending, or None if `line` is blank."""
    code = line.removeprefix(b"\xef\xbb\xbf").translate(None, b" \t")
    return hashlib.md5(code, usedforsecurity=False).hexdigest() if code else None


def sanitize_identifier(identifier: str) -> str:
    """Convert `identifier` to a unique file or branch name. An identifier that is already safe is unchanged."""
    if re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}", identifier):
        return identifier
    sanitized_prefix = re.sub(r"[^A-Za-z0-9_-]+", "_", identifier).strip("_-")[:60]
    return f"{sanitized_prefix}_{hashlib.sha256(identifier.encode()).hexdigest()[:8]}"
