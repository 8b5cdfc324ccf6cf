"""The report format of the Python hooks: one unbuffered JSON line per test, so that a crash loses no result."""

from __future__ import annotations

import json
import os
import time


def register_outermost_runner() -> bool:
    """Returns whether this is the outermost runner. A nested runner, started by a test, may be expected to fail."""
    is_outermost = "SONAR_TEST_REPORTS" in os.environ and not os.environ.get("SONAR_TEST_RUNNING")
    os.environ["SONAR_TEST_RUNNING"] = "1"
    return is_outermost


def get_selected_files() -> list[str] | None:
    """Returns the Python test files to run, or None to run the whole suite."""
    files = json.loads(os.environ["SONAR_TEST_FILES"])
    return [path for path in files if path.endswith(".py")] if files else None


class Report:
    """A report file. It keeps its own references to the functions that it calls, because tests may mock them."""

    def __init__(self, runner: str) -> None:
        self.has_failure = False
        self._worktree_root = os.environ["SONAR_TEST_ROOT"]
        report_path = os.path.join(os.environ["SONAR_TEST_REPORTS"], f"{runner}-{time.time_ns()}.jsonl")
        self._descriptor = os.open(report_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._write, self._dumps = os.write, json.dumps

    def add_result(self, path: str, test_name: str, outcome: str, **details: object) -> None:
        relative_path = path[len(self._worktree_root) + 1 :] if path.startswith(self._worktree_root + os.sep) else None
        test_id = "::".join(filter(None, (relative_path or os.path.basename(path), test_name)))
        self.has_failure |= outcome == "failed"
        self._write(
            self._descriptor,
            self._dumps({"id": test_id, "outcome": outcome, "file": relative_path, **details}).encode() + b"\n",
        )
