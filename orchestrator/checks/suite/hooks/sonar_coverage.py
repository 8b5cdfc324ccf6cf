"""Records the executed lines of the worktree's files with `sys.monitoring`, which Python has since 3.12.

It needs no package in the project's environment, and its own tool id lets it run beside coverage.py. Each line
reports once and then runs at full speed. The runner's hook ends a segment after each test, and only a segment that
passed counts. `coverage/hook_records.py` reads the records.
"""

from __future__ import annotations

import atexit
import os
import sys
from json import dumps
from os import close, getpid, write  # Tests may mock these attributes of `os`.
from os import open as open_descriptor
from types import CodeType
from typing import Any

_TOOL_ID = 4  # Python assigns 0 to debuggers, 1 to coverage.py, 2 to profilers and 5 to optimizers.
_SEGMENT_VARIABLE = "SONAR_COVERAGE_SEGMENT"  # A child process reports its lines under its parent's segment.
_recorder: _Recorder | None = None


def start_recording() -> None:
    global _recorder
    monitoring = getattr(sys, "monitoring", None)
    if monitoring and os.environ.get("SONAR_COVERAGE_DIRECTORY") and not monitoring.get_tool(_TOOL_ID):
        _recorder = _Recorder(monitoring)


def end_segment(*, has_passed: bool) -> None:
    """Ends the segment that began with the previous call. Its lines count only if `has_passed` is true."""
    if _recorder:
        _recorder.end_segment(has_passed)


class _Recorder:
    def __init__(self, monitoring: Any) -> None:
        self._monitoring = monitoring
        self._root_prefix = os.environ["SONAR_TEST_ROOT"] + os.sep
        self._record_path = os.path.join(os.environ["SONAR_COVERAGE_DIRECTORY"], "python.jsonl")
        self._environment = os.environ
        self._segment = os.environ.get(_SEGMENT_VARIABLE, "")
        self._segment_count = 0
        # A line can belong to several code objects, as in `f = lambda: 1`. It is executed once all of them ran it.
        self._code_entries: dict[int, tuple[CodeType, str, int]] = {}  # by id: the code, its path and its index
        self._code_indexes: dict[str, dict[int, set[int]]] = {}  # by path and line
        self._unreported_paths: list[str] = []
        self._events: list[tuple[str, int, int]] = []  # path, line and code index
        monitoring.use_tool_id(_TOOL_ID, "sonar")
        monitoring.register_callback(_TOOL_ID, monitoring.events.PY_START, self._handle_start)
        monitoring.register_callback(_TOOL_ID, monitoring.events.LINE, self._handle_line)
        monitoring.set_events(_TOOL_ID, monitoring.events.PY_START)
        atexit.register(self._write_child_segment)

    def end_segment(self, has_passed: bool) -> None:
        if has_passed:
            self._write_segment(has_passed=True)
        elif self._events:
            self._events = []
            self._monitoring.restart_events()  # A later test must be able to report the discarded lines.
        self._segment_count += 1
        self._segment = self._environment[_SEGMENT_VARIABLE] = f"{getpid()}-{self._segment_count}"

    def _handle_start(self, code: CodeType, _offset: int) -> object:
        path = code.co_filename
        is_project_module = code.co_name == "<module>" and path.startswith(self._root_prefix) and path.endswith(".py")
        if is_project_module and "site-packages" not in path[len(self._root_prefix) :]:
            self._register_module(code, path[len(self._root_prefix) :])
        if id(code) in self._code_entries:
            self._monitoring.set_local_events(_TOOL_ID, code, self._monitoring.events.LINE)
            if code.co_name != "<module>":
                self._handle_line(code, code.co_firstlineno)  # A function's first line has no LINE event of its own.
        return self._monitoring.DISABLE

    def _handle_line(self, code: CodeType, line: int) -> object:
        _, path, code_index = self._code_entries[id(code)]
        self._events.append((path, line, code_index))
        return self._monitoring.DISABLE

    def _register_module(self, module_code: CodeType, path: str) -> None:
        indexes_by_line = self._code_indexes.setdefault(path, {})
        code_objects = [module_code]
        for code_index, code in enumerate(code_objects):
            self._code_entries[id(code)] = (code, path, code_index)
            for _, _, line in code.co_lines():
                if line:
                    indexes_by_line.setdefault(line, set()).add(code_index)
            # Since Python 3.14, annotations are functions that run only when they are inspected.
            code_objects += [
                constant
                for constant in code.co_consts
                if isinstance(constant, CodeType) and constant.co_name != "__annotate__"
            ]
        self._unreported_paths.append(path)

    def _write_child_segment(self) -> None:
        if self._segment and self._events and not self._segment_count:
            self._write_segment(has_passed=False)

    def _write_segment(self, *, has_passed: bool) -> None:
        events, self._events = self._events, []
        new_paths, self._unreported_paths = self._unreported_paths, []
        pending_indexes: dict[str, dict[int, set[int]]] = {}
        for path, line, code_index in events:
            if code_indexes := self._code_indexes[path].get(line):
                pending_indexes.setdefault(path, {}).setdefault(line, set(code_indexes)).discard(code_index)
        records = (
            {"files": {path: dict(self._code_indexes[path]) for path in new_paths}},
            {"files": pending_indexes, "segment": self._segment, "has_passed": has_passed},
        )
        content = "".join(dumps(record, default=list) + "\n" for record in records).encode()
        try:
            descriptor = open_descriptor(self._record_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
            write(descriptor, content)
            close(descriptor)
        except OSError:
            pass  # A test may restrict its process. The lines then count as not executed.
