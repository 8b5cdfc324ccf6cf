"""Finds the differences between the local database and the log.

They are recomputed for every push, so a crash or a network failure loses no change.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, partial
from typing import Any, NamedTuple

from sqlalchemy import Connection

from orchestrator.backlog.sheets import records
from orchestrator.backlog.sheets.records import (
    MAX_LONG_TEXT_LENGTH,
    Kind,
    PatchRecord,
    SourceRecord,
    StatusRecord,
    decode_status,
    encode_json,
    to_cell_text,
)
from orchestrator.backlog.sheets.settings import SheetSettings
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import FIXED, ReasonCode, State
from orchestrator.domain.locations import decode_locations, encode_locations
from orchestrator.jira import get_ticket_url
from orchestrator.redaction import is_secret_rule, redact, redact_message
from orchestrator.settings import Settings, load_settings
from orchestrator.store import batches, issue_queries, replica, replication
from orchestrator.store.secret_findings import may_contain_secret, register_finding_secrets

_SHARED_KEY_PREFIX = "ticket:"
_HIDDEN_PATCH_TEXT = (
    "Read it in the ticket, or with `sonar diff`. Its owner can show it here with SHEET_SHOWS_PATCHES=true."
)
_REASON_WITHHELD = "The reason may quote a secret. Run `sonar show` in the workspace that processed this issue."


class Change(NamedTuple):
    kind: Kind
    name: str
    value: str
    starts_generation: bool = False


def find_source_changes(connection: Connection) -> Iterator[Change]:
    """Yield the changes to rules and source records, which only an import or a rename causes."""
    register_finding_secrets(connection)
    encoded_rules = {
        rule.key: encode_json(
            [
                to_cell_text(redact(rule.name)),
                to_cell_text(redact(rule.text), MAX_LONG_TEXT_LENGTH),
                rule.url and to_cell_text(rule.url),
            ]
        )
        for rule in replication.list_rules(connection)
    }
    yield from _find_changed_values(connection, Kind.RULE, encoded_rules)
    source_records = {
        key: _encode_redacted_source(SourceRecord(*fields))
        for key, *fields in replication.read_columns(connection, SourceRecord._fields)
    }
    yield from _find_changed_values(connection, Kind.SOURCE, source_records)


def find_status_changes(connection: Connection, settings: Settings) -> Iterator[Change]:
    """Yield the changes that `find_source_changes` omits. A patch record precedes its status record."""
    register_finding_secrets(connection)
    shared_values = {
        key_name: encode_json(value)
        for key_name, value in replication.get_values_by_prefix(connection, _SHARED_KEY_PREFIX).items()
    }
    yield from _find_changed_values(connection, Kind.KEY_VALUE, shared_values)
    yield from _find_patch_changes(connection, settings.load_section(SheetSettings).sheet_shows_patches)
    yield from _find_link_changes(connection, settings)
    logged_values, extra_paths_by_key = (
        replica.get_values(connection, Kind.STATUS),
        replication.get_extra_paths(connection),
    )
    keys_in_secret_files = replication.find_keys_in_flagged_files(connection, is_secret_rule)
    for key, *fields in replication.read_columns(connection, records.STATUS_COLUMNS):
        local_value, logged_value = (
            records.encode_status(fields, extra_paths_by_key.get(key, ())),
            logged_values.get(key, records.INITIAL_STATUS),
        )
        if local_value != logged_value:
            logged_value = encode_json(decode_status(logged_value))  # the first log format is not a difference
        # Redact only local changes. Redacting another member's record would overwrite their next update with a stale
        # status.
        if local_value != logged_value:
            redacted_fields = _redact_status(fields, is_in_secret_file=key in keys_in_secret_files)
            local_value = records.encode_status(redacted_fields, extra_paths_by_key.get(key, ()))
        if local_value != logged_value:
            yield Change(
                Kind.STATUS, key, local_value, not decode_status(local_value).is_same_claim(decode_status(logged_value))
            )


def _encode_redacted_source(source_record: SourceRecord) -> str:
    redact_text = partial(redact_message, source_record.rule)
    text_range, secondary_locations = decode_locations(source_record.locations)
    locations = encode_locations(
        text_range, (location._replace(message=redact_text(location.message)) for location in secondary_locations)
    )
    return records.encode_source(
        source_record._replace(message=redact_text(source_record.message), locations=locations)
    )


def _redact_status(fields: Sequence[Any], *, is_in_secret_file: bool) -> Sequence[object]:
    status = StatusRecord(**dict(zip(records.STATUS_COLUMNS, fields, strict=True)))
    if is_in_secret_file:
        status = _remove_quotations(status)
    status = status._replace(
        reason=status.reason and redact(status.reason),
        feedback=[redact(message) for message in status.feedback or ()],
        rejections=[(redact(message), digest) for message, digest in status.rejections or ()],
    )
    return [getattr(status, column_name) for column_name in records.STATUS_COLUMNS]


def _remove_quotations(status: StatusRecord) -> StatusRecord:
    """Remove guard and agent text from `status`, because `redact` cannot match a partially quoted secret."""
    reason, has_failed = status.reason, status.analysis_attempts or status.fix_attempts
    may_quote = status.reason_code == ReasonCode.DECLINED or (has_failed and status.state not in {*FIXED, State.CLOSED})
    if reason and may_quote and status.reason_code not in (ReasonCode.REJECTED, ReasonCode.CODE_GONE):
        reason = _REASON_WITHHELD
    return status._replace(reason=reason, feedback=())


def _find_link_changes(connection: Connection, settings: Settings) -> Iterator[Change]:
    """Yield each ticket URL once. Otherwise a member without Jira settings would clear the board's Link cell."""
    logged_links = replica.get_values(connection, Kind.LINK)
    load_project_settings = cache(partial(load_settings, settings.workspace))
    for project, ticket, _ in issue_queries.count_issues_by_columns(
        connection, issue_queries.ALL_ISSUES, "project", "ticket"
    ):
        if ticket and ticket not in logged_links and (link := get_ticket_url(load_project_settings(project), ticket)):
            yield Change(Kind.LINK, ticket, encode_json(to_cell_text(link)))


def _find_patch_changes(connection: Connection, shows_patches: bool) -> Iterator[Change]:
    patch_records = {
        key: PatchRecord(
            batch_id, digest, first_key, approver and to_cell_text(approver), _format_timestamp(approved_at)
        )
        for key, batch_id, digest, first_key, approver, approved_at in replication.list_finished_patches(connection)
    }
    changes = list(
        _find_changed_values(
            connection, Kind.PATCH, {key: encode_json(patch_record) for key, patch_record in patch_records.items()}
        )
    )
    logged_diffs = replica.get_values(connection, Kind.DIFF)
    unlogged_records = (
        patch_records[change.name] for change in changes if patch_records[change.name].digest not in logged_diffs
    )
    # Unapproved patches that were logged before SHEET_SHOWS_PATCHES was enabled.
    hidden_digests = {
        digest
        for digest, diff_text in logged_diffs.items()
        if shows_patches and diff_text == encode_json(_HIDDEN_PATCH_TEXT)
    }
    hidden_records = (
        patch_record
        for patch_record in patch_records.values()
        if patch_record.digest in hidden_digests and not patch_record.approver
    )
    for batch in batches.find_batches_by_ids(
        connection, {patch_record.batch_id for patch_record in (*unlogged_records, *hidden_records)}
    ):
        if batch.digest:
            yield Change(
                Kind.DIFF,
                batch.digest,
                encode_json(_format_patch(connection, batch) if shows_patches else _HIDDEN_PATCH_TEXT),
            )
    yield from changes


def _format_patch(connection: Connection, batch: Batch) -> str:
    hint = f"`sonar diff {batch.keys[0]}` in {batch.owner}'s workspace shows the whole patch."
    if may_contain_secret(connection, batch) or any(issue.type == "VULNERABILITY" for issue in batch.issues):
        return f"Not shown in the sheet, as it may contain a secret. {hint}"
    patch_text = (batch.patch or b"").decode(errors="replace")
    return to_cell_text(
        patch_text if len(patch_text) <= MAX_LONG_TEXT_LENGTH else f"Truncated. {hint}\n{patch_text}",
        MAX_LONG_TEXT_LENGTH,
    )


def _format_timestamp(timestamp: datetime | None) -> str | None:
    return f"{timestamp:%Y-%m-%d %H:%M} UTC" if timestamp else None


def _find_changed_values(connection: Connection, kind: Kind, local_values: Mapping[str, str]) -> Iterator[Change]:
    logged_values = replica.get_values(connection, kind) if local_values else {}
    return (
        Change(kind, entry_name, value)
        for entry_name, value in local_values.items()
        if value != logged_values.get(entry_name)
    )
