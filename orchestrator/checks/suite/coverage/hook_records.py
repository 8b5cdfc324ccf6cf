"""Reads the records of `hooks/sonar_coverage.py` and `hooks/coverage.cjs`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from orchestrator.checks.suite.coverage.model import Coverage, FileExecution


class _Record(BaseModel):
    """One JSON line. A source line is executed if each of its parts is absent from at least one record of it."""

    files: dict[str, dict[int, frozenset[int]]] = {}  # by path and line: the ids of the parts that did not run
    unmapped_paths: list[str] = []
    segment: str | None = None  # None if the record counts regardless of any test's result
    has_passed: bool = False  # confirms this record and the earlier records of `segment`


def read_coverage(record_paths: Iterable[Path], tool: str) -> Coverage:
    missed_parts: dict[str, dict[int, frozenset[int]]] = defaultdict(dict)
    unmapped_paths = set()
    for record in (record for record_path in record_paths for record in _read_confirmed_records(record_path)):
        unmapped_paths.update(record.unmapped_paths)
        for path, parts_by_line in record.files.items():
            file_parts = missed_parts[os.path.normpath(path)]
            for line, parts in parts_by_line.items():
                file_parts[line] = file_parts.get(line, parts) & parts
    files = {
        path: FileExecution(
            tool=tool,
            executed_lines=frozenset(line for line, parts in parts_by_line.items() if not parts),
            missed_lines=frozenset(line for line, parts in parts_by_line.items() if parts),
        )
        for path, parts_by_line in missed_parts.items()
    }
    return Coverage(files=files, unmapped_paths=frozenset(unmapped_paths))


def _read_confirmed_records(record_path: Path) -> Iterator[_Record]:
    """Yield the records that count. A process that outlives its test may have served failing tests too."""
    unconfirmed_records: dict[str, list[_Record]] = defaultdict(list)
    with record_path.open("rb") as record_file:
        for line in record_file:
            with suppress(ValueError):  # A killed process may leave an incomplete line.
                record = _Record.model_validate_json(line)
                if record.segment is None:
                    yield record
                    continue
                unconfirmed_records[record.segment].append(record)
                if record.has_passed:
                    yield from unconfirmed_records.pop(record.segment)
