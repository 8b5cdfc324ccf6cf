"""Maintains `reports/`: one directory per batch, named after its first issue, and a symlink for each other issue."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from orchestrator.domain.batches import Batch
from orchestrator.errors import SonarError
from orchestrator.reports.rendering import ANALYSIS_REPORT, APPROVAL_REPORT, ReportContext, render_reports
from orchestrator.workspace.workspace import Workspace

# The last line of report 01 lists the batch's entries, so its symlinks are found without scanning `reports/`.
_ENTRY_NAMES_COMMENT = re.compile(rb"\n\[//\]: # \(folders: ([\w -]*)\)\s*\Z")


def write_reports(workspace: Workspace, batch: Batch) -> None:
    """Write the report directory of `batch`. It is renamed from a temporary path, so it is never incomplete."""
    directory, *symlinks = map(workspace.get_report_directory, batch.keys)
    markdown_by_name = render_reports(workspace, batch)
    with _reserve_temporary_path(workspace.reports_directory) as temporary_directory:
        temporary_directory.mkdir(parents=True)
        for report_name, markdown in markdown_by_name.items():
            (temporary_directory / report_name).write_text(markdown, encoding="utf-8")
        for path in (directory, *symlinks):
            _remove_entry(path)
        temporary_directory.rename(directory)
        for symlink in symlinks:
            symlink.symlink_to(directory.name, target_is_directory=True)


def record_decisions(workspace: Workspace, batches: Sequence[Batch]) -> None:
    """Rewrite report 08 of each of `batches`. A missing directory is skipped: `write_reports` includes the decision."""
    database = workspace.database
    with database.connect() as connection, _reserve_temporary_path(workspace.reports_directory) as temporary_file:
        for batch in batches:
            directory = workspace.get_report_directory(batch.keys[0])
            if directory.is_dir() and not directory.is_symlink():
                markdown = ReportContext(connection, batch).render_report(APPROVAL_REPORT)
                temporary_file.write_text(markdown, encoding="utf-8")
                temporary_file.replace(directory / APPROVAL_REPORT)


@contextmanager
def _reserve_temporary_path(reports_directory: Path) -> Iterator[Path]:
    """Yield an unused path in `reports_directory`, and convert an OSError to a SonarError."""
    temporary_path = reports_directory / f".draft-{uuid4().hex}"
    try:
        yield temporary_path
    except OSError as error:
        shutil.rmtree(temporary_path, ignore_errors=True)
        raise SonarError(
            f"Cannot write the reports in {reports_directory}: {error.strerror}. The patch and any decision "
            "are stored. Fix the cause, then run `sonar show KEY` to write the missing reports."
        ) from None


def _remove_entry(path: Path) -> None:
    """Remove an earlier batch's entry at `path`, and its symlinks, which would point to another patch's reports."""
    if path.is_symlink():
        path.unlink()
    elif path.exists():
        for symlink in _find_symlinks(path):
            symlink.unlink()
        shutil.rmtree(path.rename(path.with_name(f".old-{uuid4().hex}")))


def _find_symlinks(directory: Path) -> list[Path]:
    report_path = directory / ANALYSIS_REPORT
    match = _ENTRY_NAMES_COMMENT.search(report_path.read_bytes()) if report_path.exists() else None
    paths = [directory.with_name(entry_name) for entry_name in match[1].decode().split()] if match else []
    return [path for path in paths if path.is_symlink() and path.readlink() == Path(directory.name)]
