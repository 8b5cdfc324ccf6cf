"""The record types of the log, encoded as JSON values that fit into a cell.

Encoding a decoded value must produce the same text. Otherwise a replica would detect a spurious change.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from orchestrator.domain.issues import FIXED, Issue, ReasonCode, Rejection, State
from orchestrator.domain.levels import EvidenceLevel
from orchestrator.store.schema_0001 import upgrade_reason

MAX_KEY_LENGTH = 500
MAX_LONG_TEXT_LENGTH = 18_000
_MAX_TEXT_LENGTH = 1_500
_MAX_REJECTIONS = 3
# Any character outside this set is JSON-encoded in at most two UTF-16 code units.
_UNSUPPORTED_CHARACTERS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")


class Kind(StrEnum):
    """The type of a log entry. An entry's name is an issue key, unless a comment below says otherwise."""

    SOURCE = "facts"
    STATUS = "standing"
    PATCH = "patch"
    DECISION = "decision"
    LEGACY_STATUS = "adopted"  # the status imported from the legacy sheet
    DIFF = "diff"  # named by patch digest
    LINK = "link"  # named by ticket
    RULE = "rule"  # named by rule key
    KEY_VALUE = "memo"  # named by its key in the key-value store
    LOCK = "bid"  # named by lock token and part index
    RUN = "run"  # named by the user of the run
    MARKER = "mark"  # records a step that runs once per sheet


class SourceRecord(NamedTuple):
    """The fields of an issue that its source reports."""

    project: str
    path: str
    line: int | None
    rule: str
    message: str
    severity: str
    type: str
    quality: str | None
    clean_code_attribute: str | None
    line_hash: str | None
    source: str
    rule_context: str | None
    reported_at: str | None
    locations: str | None = None


class StatusRecord(NamedTuple):
    """The state, owner and progress of an issue."""

    state: str = State.WAITING
    assignee: str | None = None
    claimed_at: str | None = None
    reason: str | None = None
    ticket: str | None = None
    analysis_attempts: int = 0
    fix_attempts: int = 0
    rescanned: bool | None = None
    feedback: Sequence[str] = ()
    borrowed: Sequence[str] = ()
    reason_code: str | None = None
    rejections: Sequence[Sequence[Any]] = ()  # each a `Rejection`
    evidence_level: str | None = None

    def apply_to_issue(self, issue: Issue) -> Issue:
        fields: dict[str, Any] = {column_name: getattr(self, column_name) for column_name in STATUS_COLUMNS}
        claimed_at = datetime.fromisoformat(self.claimed_at) if self.claimed_at else None
        fields |= {"state": State(self.state), "claimed_at": claimed_at, "feedback": tuple(self.feedback)}
        fields["reason_code"] = self.reason_code and ReasonCode(self.reason_code)
        fields["rejections"] = tuple(map(Rejection._make, self.rejections))
        return replace(issue, **fields)

    def is_same_claim(self, other_status: StatusRecord) -> bool:
        is_claimed = not {self.state, other_status.state} & {State.WAITING, State.CLOSED}
        return is_claimed and (self.assignee, self.claimed_at) == (other_status.assignee, other_status.claimed_at)


class PatchRecord(NamedTuple):
    batch_id: str | None
    digest: str | None
    first_key: str | None  # the key of the board row that shows the diff
    approver: str | None
    approved_at: str | None

    @property
    def label(self) -> str:
        return (self.digest or "")[:8]


class DecisionRecord(NamedTuple):
    """The values of a row's decision cells, and the patch that the row showed when they were first read."""

    text: str = ""
    by: str = ""
    comment: str = ""
    at: str = ""
    batch_id: str | None = None
    digest: str | None = None


STATUS_COLUMNS = tuple(name for name in StatusRecord._fields if name != "borrowed")
_FIRST_FORMAT_FIELD_COUNT = 10  # before `reason_code` and `rejections`

encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
INITIAL_STATUS = encode_json(StatusRecord())


def to_cell_text(text: str, max_length: int = _MAX_TEXT_LENGTH) -> str:
    sanitized_text = _UNSUPPORTED_CHARACTERS.sub("\ufffd", text)
    return sanitized_text if len(sanitized_text) <= max_length else sanitized_text[: max_length - 1] + "…"


def encode_source(source_record: SourceRecord) -> str:
    """Encode `source_record`. An empty `locations` is omitted, so that a record from before that field is unchanged."""
    fields = source_record if source_record.locations else source_record[:-1]
    return encode_json([to_cell_text(field) if isinstance(field, str) else field for field in fields])


def encode_status(fields: Sequence[Any], extra_paths: Sequence[str] = ()) -> str:
    """Encode a status record from `fields`, the values of an issue's `STATUS_COLUMNS`, and its `extra_paths`."""
    *scalar_fields, feedback, reason_code, rejections, evidence_level = fields
    hashable_fields = (
        *scalar_fields,
        tuple(feedback or ()),
        tuple(extra_paths),
        reason_code,
        tuple(map(tuple, rejections or ())),
        evidence_level,
    )
    return _encode_status_record(StatusRecord._make(hashable_fields))


@lru_cache(maxsize=4096)
def _encode_status_record(status: StatusRecord) -> str:
    """Encode `status`, whose `claimed_at` is still a datetime, as read from the database."""
    claimed_at: Any = status.claimed_at
    return encode_json(
        status._replace(
            claimed_at=claimed_at and claimed_at.isoformat(),
            reason=status.reason and to_cell_text(status.reason),
            feedback=[*map(to_cell_text, status.feedback[:5])],
            borrowed=status.borrowed[:100],
            rejections=[(to_cell_text(message), digest) for message, digest in status.rejections[-_MAX_REJECTIONS:]],
        )
    )


@lru_cache(maxsize=4096)
def decode_status(encoded_status: str) -> StatusRecord:
    fields = json.loads(encoded_status)
    status = StatusRecord(*fields)
    if status.state in FIXED and not status.evidence_level:  # written by an earlier version, or a legacy import
        status = status._replace(evidence_level=EvidenceLevel.UNKNOWN.value)
    if len(fields) == _FIRST_FORMAT_FIELD_COUNT:
        reason_code, feedback, rejections = upgrade_reason(status.state, status.reason, status.feedback)
        return status._replace(reason_code=reason_code, feedback=feedback, rejections=rejections[-_MAX_REJECTIONS:])
    return status
