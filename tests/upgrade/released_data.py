"""Writes and restores the data in `data/`: queues that the released commit 2c42e0e wrote through its command line.

To write them again, with pg_dump installed and that commit exported to DIRECTORY:

    python -m tests.upgrade.released_data DIRECTORY
"""

import json
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

import psycopg

from tests.support import postgres
from tests.support.executables import require_executable
from tests.support.harness import CliHarness, generate_module
from tests.support.jira import FakeJira
from tests.support.sheets import FakeSheets, Tab

DATA = Path(__file__).with_name("data")
QUEUES = ("sqlite", "postgres", "sheets")
# Each state has one file, named after the state, with one issue. TESTING is last, as a later run would finish it.
KILLED_STATES = (
    *("ANALYZING", "REVIEW_ANALYSIS", "JIRA_CREATED", "REPORT_CREATED"),
    *("DEVELOPING", "REVIEW_FIX", "TESTING"),
)
_FINISHED_CASES = (
    *("done", "approved", "merged", "rejected", "retried", "failed_review", "declined", "code_gone"),
    *("closed_rejected", "closed_declined"),
)
_CASES = (*_FINISHED_CASES, "waiting", "claimed", "closed", *map(str.lower, KILLED_STATES))
_AGENT_SCRIPT = """
    def analyze(request):
        reply, path = default_agent.analyze(request), request["issues"][0]["path"]
        reply["issues"][0] |= {"decision": "decline" if "declined" in path else "fix", "tdd": path == "approved.py"}
        return reply | {"cost_usd": 0.25}

    def review_fix(request):
        if request["issues"][0]["path"] == "failed_review.py":
            return {"verdict": "FAIL", "reason": "Rejected by policy: no renames."}
        return default_agent.review_fix(request)
"""
# Runs the released code, using its internal names, and sends SIGKILL once an issue is stored in `state`.
_KILL_SCRIPT = """
import os, sys
from orchestrator.cli.app import main
from orchestrator.pipeline.progress import Progress

state = sys.argv.pop(1)
Progress.track = lambda _, issues: any(issue.state == state for issue in issues) and os.kill(os.getpid(), 9)
main()
"""


class ReleasedWorkspace(ExitStack):
    """A repository and a workspace on one kind of queue, with the current `sonar`."""

    def __init__(self, queue, directory):
        super().__init__()
        self.queue = queue
        self._directory = directory
        self._harness = CliHarness(directory, {}, ISSUES_PER_BATCH=1, MAX_CONCURRENT_AGENTS=1)
        self._database_file = self._harness.workspace / "sonar.db"
        self._database_url = postgres.get_shared_server().create_database() if queue == "postgres" else None
        self._sheets = self.enter_context(FakeSheets()) if queue == "sheets" else None
        self._harness.update_settings(SONAR_QUEUE_URL=self._database_url)
        if self._sheets:
            self._harness.update_settings(
                **self._sheets.create_settings(self._harness.workspace), SHEET_REQUESTS_PER_MINUTE=1000
            )
        self._placeholders = {
            f"{socket.gethostname()}:{self._harness.workspace}": "{worker}",
            str(directory): "{directory}",
        }

    def run_sonar(self, *arguments):
        return self._harness.run_sonar(*arguments).stdout

    def list_issues(self):
        """Return, by case name, each issue from the output of `list --json`."""
        return {issue["path"].removesuffix(".py"): issue for issue in json.loads(self.run_sonar("list", "--json"))}

    def get_agent_requests(self, case_name):
        return [
            request
            for request in self._harness.get_agent_requests()
            if request["issues"][0]["path"] == f"{case_name}.py"
        ]

    def read_file(self, path):
        return self._harness.read_file(path)

    def commit_files(self, files):
        self._harness.commit_files(files)

    def query(self, statement):
        """Execute the SQL `statement`, and return its rows as dictionaries."""
        with self._connect() as connection:
            cursor = connection.execute(statement)
            column_names = [column[0] for column in cursor.description]
            return [dict(zip(column_names, row, strict=True)) for row in cursor]

    def get_sheet_rows(self, title):
        return [list(row) for row in self._sheets.get_tab(title).rows if any(row)]

    def delete_replica(self):
        """Delete the local database, to simulate a new member who joins the sheet."""
        self._database_file.unlink()

    def restore(self):
        self._harness.run_git("fast-import", "--force", "--quiet", stdin=(DATA / "repository.fast-export").read_bytes())
        self._harness.run_git("reset", "--hard")
        dump = (DATA / f"{self.queue}.sql").read_text()
        for value, placeholder in self._placeholders.items():
            dump = dump.replace(placeholder, value)
        with self._connect() as connection:
            (connection.execute if self._database_url else connection.executescript)(dump)
        if self._sheets:
            self._sheets.tabs = [Tab(*tab.values()) for tab in json.loads((DATA / "sheets.tabs.json").read_text())]
        return self

    def write_with_release(self, release_directory):
        harness = self._harness
        harness.env |= {"PYTHONPATH": str(release_directory)}
        # Fixed commit dates produce the same commit ids for the three queues.
        harness.env |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2027-01-01T00:00:00Z")
        harness.run_git("update-ref", "-d", "HEAD")
        harness.commit_files({f"{case_name}.py": generate_module(1) for case_name in _CASES})
        harness.set_agent_script(_AGENT_SCRIPT)
        keys = self._write_finished_states()
        for state in KILLED_STATES:
            with FakeJira() as jira:
                command = [sys.executable, "-c", _KILL_SCRIPT, state, "run", keys[state.lower()]]
                env = harness.env | (jira.settings if state == "JIRA_CREATED" else {})
                assert subprocess.run(command, cwd=harness.workspace, env=env).returncode == -signal.SIGKILL
        if self._sheets:
            self._run_release("status")  # Publishes the states that the killed runs stored.
            self._sheets.board.set_cells(keys["done"], Decision="approve", Decided_by="C")
            _write_json("sheets.tabs.json", [asdict(tab) | {"formats": []} for tab in self._sheets.tabs])
        self._write_dump()
        (DATA / "repository.fast-export").write_text(harness.run_git("fast-export", "--all"))
        if self._sheets:
            self._sheets.board.set_cells(keys["done"], Decision="", Decided_by="")
        outputs = {
            "list": json.loads(self._run_release("list", "--json")),
            "status": json.loads(self._run_release("status", "--json")),
            "diffs": {case_name: self._run_release("diff", keys[case_name]) for case_name in ("done", "approved")},
        }
        _write_json(f"{self.queue}.outputs.json", outputs)

    def _write_finished_states(self):
        run_release, harness = self._run_release, self._harness
        run_release("intake", "--scan")
        keys = {issue["path"].removesuffix(".py"): issue["key"] for issue in json.loads(run_release("list", "--json"))}
        harness.commit_files({"code_gone.py": 'RENAMED = "other"\n'})
        run_release("run", *(keys[case_name] for case_name in _FINISHED_CASES))
        for case_name in ("rejected", "retried", "closed_rejected"):
            run_release("reject", keys[case_name], "--reason", "Keep the name.")
        run_release("retry", keys["retried"])
        run_release("approve", keys["approved"], keys["merged"])
        run_release("apply", keys["merged"], "--commit")
        harness.commit_files(
            dict.fromkeys(("closed.py", "closed_rejected.py", "closed_declined.py"), "")
            | {"code_gone.py": generate_module(1)}
        )
        run_release("sync")
        run_release("intake", "--scan")
        run_release("claim", "1", "--path", "claimed.py")
        return keys

    def _run_release(self, *arguments):
        process = self._harness.start_sonar(*arguments)
        stdout, stderr = process.communicate()
        assert process.returncode == 0, stderr.decode()
        return stdout.decode()

    def _write_dump(self):
        if self._database_url:
            command = [Path(require_executable("postgres")).resolve().with_name("pg_dump"), "--inserts", "--no-owner"]
            lines = subprocess.check_output([*command, self._database_url], text=True).splitlines()
            lines = [line for line in lines if line and not line.startswith(("--", "\\"))]
        else:
            with self._connect() as connection:
                lines = list(connection.iterdump())
        dump = "\n".join(lines) + "\n"
        for value, placeholder in self._placeholders.items():
            dump = dump.replace(value, placeholder)
        (DATA / f"{self.queue}.sql").write_text(dump)

    def _connect(self):
        if self._database_url:
            return psycopg.connect(self._database_url, autocommit=True)
        return closing(sqlite3.connect(self._database_file))


def _write_json(file_name, value):
    (DATA / file_name).write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    for queue in QUEUES:
        with (
            tempfile.TemporaryDirectory() as temporary_directory,
            ReleasedWorkspace(queue, Path(temporary_directory, queue)) as workspace,
        ):
            workspace.write_with_release(Path(sys.argv[1]).resolve())
