"""Registers the secrets that scanners have flagged, from stored messages, stored patches and source files."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, select

from orchestrator import redaction
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import hash_line
from orchestrator.errors import UsageError
from orchestrator.redaction import detection
from orchestrator.settings import load_settings
from orchestrator.store import issue_queries
from orchestrator.store.database import split_into_chunks
from orchestrator.store.tables import batches, issues, rules

_MAX_FILE_BYTES = 8 * 1024 * 1024
_QUOTES_VALUE = re.compile(r"hardcoded password: '(?!\*\*\*')")  # a copy from the sheet has only the mask


class FlaggedLine(NamedTuple):
    number: int | None
    line_hash: str | None


type FlaggedFiles = Mapping[str, Sequence[FlaggedLine]]  # by path


def register_stored_secrets(connection: Connection, workspace: Path) -> None:
    """Register the secrets found in the database and the checkouts. A server process calls this for each request."""
    for project_name, files in register_finding_secrets(connection).items():
        with suppress(UsageError):  # a command for that project reports the invalid settings
            settings = load_settings(workspace, project_name)
            directory = settings.resolve_path(settings.repo_path or ".")
            checkout_roots = (parent for parent in (directory, *directory.parents) if os.path.lexists(parent / ".git"))
            register_file_secrets(next(checkout_roots, directory), files)


def register_finding_secrets(connection: Connection) -> dict[str, FlaggedFiles]:
    """Register the secrets in stored messages and patches. Return the flagged files by project."""
    secret_rules = _find_secret_rules(connection)
    if not secret_rules:
        return {}
    redaction.register_secret_rules(secret_rules)
    columns = (issues.c[column_name] for column_name in ("project", "path", "line", "line_hash", "message"))
    findings = connection.execute(select(*columns).where(issues.c.rule.in_(secret_rules))).all()
    messages = {finding.message for finding in findings}
    redaction.register_secrets(secret for message in messages for secret in detection.find_secrets_in_message(message))
    files_by_project: dict[str, dict[str, list[FlaggedLine]]] = defaultdict(lambda: defaultdict(list))
    for finding in findings:
        # Bandit quotes the value, and may flag the first line of a statement whose other literals are ordinary.
        if not _QUOTES_VALUE.search(finding.message):
            files_by_project[finding.project][finding.path].append(FlaggedLine(finding.line, finding.line_hash))
    for project, files in files_by_project.items():
        _register_patch_secrets(connection, project, files)
    return {project: dict(files) for project, files in files_by_project.items()}


def register_file_secrets(checkout_root: Path, files: FlaggedFiles) -> None:
    """Register the secrets on the flagged lines of `files`. A path that resolves outside `checkout_root` is skipped."""
    real_root = os.path.realpath(checkout_root)
    for path, flagged_lines in files.items():
        with suppress(OSError, ValueError):
            real_path = Path(os.path.realpath(checkout_root / path))
            if not (real_path.is_relative_to(real_root) and real_path.is_file()):
                continue
            with real_path.open("rb") as stream:
                content = stream.read(_MAX_FILE_BYTES)
            lines = content.decode(json.detect_encoding(content), errors="replace").encode().splitlines()
            unhashed_numbers = (
                line_number for line_number, line_hash in flagged_lines if line_number and not line_hash
            )
            _register_line_secrets(
                path, (lines[line_number - 1] for line_number in unhashed_numbers if line_number <= len(lines))
            )
            _register_matching_line_secrets(path, content.splitlines(), flagged_lines)


def may_contain_secret(connection: Connection, batch: Batch) -> bool:
    """Return whether `batch` has a known secret, or a file that a secret rule flags: a value may be unrecognized."""
    paths = batch.flagged_paths.union(batch.extra_paths, batch.paths)
    has_flagged_file = any(
        map(redaction.is_secret_rule, issue_queries.find_rule_keys(connection, batch.project, paths))
    )
    return has_flagged_file or redaction.contains_secret(batch.patch or b"")


def _find_secret_rules(connection: Connection) -> list[str]:
    descriptions = {key: description for key, description in connection.execute(select(rules.c.key, rules.c.text))}  # noqa: C416
    return [
        rule
        for rule, source in connection.execute(select(issues.c.rule, issues.c.source).distinct())
        if detection.matches_secret_rule(rule, source, descriptions.get(rule, ""))
    ]


def _register_patch_secrets(connection: Connection, project: str, files: FlaggedFiles) -> None:
    """Register the secrets of `files` in the patches of `project`.

    After a merge or without a checkout, only a stored patch has the flagged line.
    """
    query = select(batches.c.id, batches.c.paths).where(batches.c.project == project)
    paths_by_id = {row.id: paths for row in connection.execute(query) if (paths := files.keys() & row.paths)}
    for chunk in split_into_chunks(list(paths_by_id)):
        for row in connection.execute(select(batches.c.id, batches.c.patch).where(batches.c.id.in_(chunk))):
            lines = [line[1:] for line in (row.patch or b"").splitlines()]
            for path in paths_by_id[row.id]:
                _register_matching_line_secrets(path, lines, files[path])


def _register_matching_line_secrets(path: str, lines: Sequence[bytes], flagged_lines: Iterable[FlaggedLine]) -> None:
    hashes = {flagged_line.line_hash for flagged_line in flagged_lines} - {None}
    _register_line_secrets(path, (line for line in lines if hash_line(line) in hashes))
    redaction.register_secrets(detection.find_private_keys(b"\n".join(lines).decode(errors="replace")))


def _register_line_secrets(path: str, lines: Iterable[bytes]) -> None:
    decoded_lines = (line.decode(errors="surrogateescape") for line in lines)
    redaction.register_secrets(
        secret for decoded_line in decoded_lines for secret in detection.find_secrets_in_line(path, decoded_line)
    )
