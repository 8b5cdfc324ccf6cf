"""A repository and a workspace, driven through the real command line.

harness = create_harness({"a.py": generate_module(3)}, SETTING="value")  # the fixture in conftest.py
harness.set_agent_script("def develop(request): ...")  # see scripted_agent.py
harness.add_issues(create_issue("k1", "a.py", 1))  # or harness.run_sonar("intake", "--scan")
harness.run_sonar("run", "--all")
assert harness.get_states() == {"k1": "DONE"}
"""

import json
import os
import shlex
import subprocess
import sys
import textwrap
import time
from dataclasses import replace
from pathlib import Path

from orchestrator.domain.issues import Issue, IssueImport, State, hash_line
from orchestrator.store import batches, history
from orchestrator.store.issue_queries import ALL_ISSUES
from orchestrator.workspace.workspace import Workspace
from tests.support.executables import TOOLS_DIRECTORY
from tests.support.forking import run_sonar
from tests.support.sandboxes import get_sandbox_settings

PROJECT = "shop"
_SUPPORT_DIRECTORY = Path(__file__).parent
_PYTHON_COMMAND = f"{shlex.quote(sys.executable)} -S"
SMELL_SCAN = f"{_PYTHON_COMMAND} {shlex.quote(str(_SUPPORT_DIRECTORY / 'smell_scanner.py'))}"
# A test command that fails on the word `broken`. It starts faster than pytest, for tests that need no real suite.
QUICK_SUITE = "! grep -rn --include=*.py broken ."
PYTEST_PROJECT = {
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "tests/test_basics.py": "def test_basics():\n    assert 1 + 1 == 2\n",
}
# Prefixes of the variables that package managers need. No other variable is inherited.
_INHERITED_VARIABLE_PREFIXES = (
    "HOME",
    "LANG",
    "TMPDIR",
    "JAVA_HOME",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "PIP_",
    "SSL_",
    "GO",
)


def generate_module(smell_count):
    """Return a module with a smell on each of its first `smell_count` lines, and a function `value` that returns 1."""
    return "".join(f'V{line} = "smell"\n' for line in range(1, smell_count + 1)) + "\n\ndef value():\n    return 1\n"


def create_issue(key, path, line=1, **fields):
    defaults = {"project": PROJECT, "rule": "SMELL", "message": "A smell.", "source": "sarif:nose"}
    return Issue(key=key, path=path, line=line, **(defaults | fields))


class CliHarness:
    """Runs the CLI, by default with the scripted agent, the smell scanner and QUICK_SUITE. None unsets a setting."""

    def __init__(self, directory, files, *, repository=None, **settings):
        self.directory = directory
        self.workspace = directory / "workspace"
        self.repository = repository or directory / PROJECT
        self.workspace.mkdir(parents=True)
        self.env = {
            name: value for name, value in os.environ.items() if name.startswith(_INHERITED_VARIABLE_PREFIXES)
        } | {
            "PATH": os.pathsep.join(
                [str(Path(sys.executable).parent), str(TOOLS_DIRECTORY / "bin"), os.environ["PATH"]]
            ),
            "XDG_CACHE_HOME": str(directory / "cache"),
            "XDG_STATE_HOME": str(directory / "state"),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.env.pop("GOOGLE_APPLICATION_CREDENTIALS", None)
        if repository is None:
            self.repository.mkdir()
            self.run_git("init", "--quiet", "--initial-branch=main")
            self.run_git("config", "user.name", "A")
            self.run_git("config", "user.email", "a@example.com")
            self.commit_files(files)
        self._script_path, self._log_path = directory / "script.py", directory / "agent.log"
        self.set_agent_script("")
        self.settings = {}
        agent_arguments = shlex.join(
            map(str, [_SUPPORT_DIRECTORY / "scripted_agent.py", self._script_path, self._log_path])
        )
        defaults = {
            "REPO_PATH": self.repository,
            "ASSIGNEE_NAME": "A",
            "AGENT_CLI": "command",
            "AGENT_COMMAND": f"{_PYTHON_COMMAND} {agent_arguments}",
            "SCAN_COMMAND": SMELL_SCAN,
            "TEST_COMMAND": QUICK_SUITE,
        }
        self.update_settings(**(defaults | get_sandbox_settings(settings) | settings))

    def update_settings(self, **settings):
        self.settings |= settings
        setting_values = {
            setting_name: str(value) for setting_name, value in self.settings.items() if value is not None
        }
        lines = (
            f"{setting_name}={json.dumps(value, ensure_ascii=False)}\n"
            for setting_name, value in setting_values.items()
        )
        (self.workspace / ".env").write_text("".join(lines))

    def set_agent_script(self, source):
        self._script_path.write_text(textwrap.dedent(source))

    def run_git(self, *arguments, stdin=None):
        command = ["git", "-C", self.repository, *arguments]
        return subprocess.run(command, env=self.env, input=stdin, check=True, capture_output=True).stdout.decode()

    def write_files(self, files):
        """Write `files`, which maps a repository path to text, bytes, or None to delete the file."""
        for relative_path, content in files.items():
            path = self.repository / relative_path
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit_files(self, files):
        self.write_files(files)
        self.run_git("add", "--all")
        self.run_git("commit", "--quiet", "--allow-empty", "--message=Change")

    def read_file(self, relative_path):
        return (self.repository / relative_path).read_bytes().decode()

    def add_issues(self, *issues):
        """Inserts `issues` into the queue directly, each with the current hash of its line."""

        def add_line_hash(issue):
            path = self.repository / issue.path
            if not (issue.line and path.is_file()):
                return issue
            return replace(issue, line_hash=hash_line(path.read_bytes().splitlines()[issue.line - 1]))

        issue_import = IssueImport(
            project=issues[0].project, source="test", issues=[*map(add_line_hash, issues)], is_complete=False
        )
        backlog = self.open_workspace().backlog
        backlog.import_issues(issue_import)

    def start_sonar(self, *arguments, env=None, **options):
        command = [sys.executable, "-m", "orchestrator", *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.workspace, env=self.env | (env or {}), **(pipes | options))

    def run_sonar(self, *arguments, code=0, env=None):
        """Run `sonar` and return a `CompletedProcess`. Assert that the exit code is `code`, unless `code` is None."""
        returncode, *outputs = run_sonar([*map(str, arguments)], self.workspace, self.env | (env or {}))
        stdout, stderr = (output.decode(errors="surrogateescape") for output in outputs)
        for error_log in (self.directory / "state/sonar/log/crash.log", self.directory / "agent.log.error"):
            assert not error_log.exists(), error_log.read_text()
        assert "Traceback" not in stderr or code, stderr
        assert code is None or returncode == code, f"exit {returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(arguments, returncode, stdout, stderr)

    def wait_for_file(self, file_name, process):
        """Blocks until an agent script has created `file_name` in `self.directory`."""
        while not (self.directory / file_name).exists():
            assert process.poll() is None, process.communicate()
            time.sleep(0.05)

    def get_batches(self):
        with self.open_workspace().database.connect() as connection:
            return batches.find_batches_by_states(connection, list(State))

    def open_workspace(self):
        return Workspace(self.workspace)

    def get_issues(self):
        return {issue.key: issue for issue in self.open_workspace().find_issues(ALL_ISSUES)}

    def get_states(self):
        return {key: issue.state for key, issue in self.get_issues().items()}

    def get_agent_requests(self, role=None):
        """Return the scripted agent's requests for `role`, or for all roles, each with its `cwd`."""
        lines = self._log_path.read_text().splitlines() if self._log_path.exists() else []
        return [request for request in map(json.loads, lines) if role in (None, request["role"])]

    def count_runs(self, usage_kind):
        """Return the number of recorded runs of `usage_kind`: "suite", "pinning", "scan" or an agent role."""
        with self.open_workspace().database.connect() as connection:
            return history.sum_usage_by_kind(connection).get(usage_kind, history.UsageTotal()).runs

    def read_report(self, key, report_number):
        (report_path,) = (self.workspace / "reports" / key).glob(f"{report_number:02}_*.md")
        return report_path.read_text()
