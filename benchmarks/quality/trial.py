"""One run of the pipeline on the sample at one batch size, through the real command line."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path

from sqlalchemy import URL

from benchmarks.quality.cases import SAMPLE_DIRECTORY, find_case
from benchmarks.quality.scoring import Score, Verdict, classify_outcome, run_hidden_tests
from orchestrator.domain.issues import FIXED, Issue, State
from orchestrator.domain.packing import pack_issues
from orchestrator.errors import SonarError
from orchestrator.sandbox import Sandbox
from orchestrator.settings import SETTING_ALIASES, Settings
from orchestrator.store import history, issue_queries
from orchestrator.store.database import Database

# The benchmark inherits the user's agent settings, but not their project, queue or Jira settings.
_EXCLUDED_VARIABLES = re.compile(
    r"(SONAR|JIRA_|REPO_|SPREADSHEET_|SHEET_|TEAM_|RESCAN_|FIXER_|TEST_|PYTEST_|RUFF_|GIT_).*|(OLD)?PWD|VIRTUAL_ENV"
    r"|(SETUP|FORMAT|QUICK_CHECK|SCAN)_COMMAND|GOOGLE_CREDENTIALS|CODING_RULES_PATH|PATCHES_PER_TRAIN"
)


class BenchmarkRun:
    """Runs and scores the pipeline at `batch_size`. An earlier run in `directory` is resumed."""

    def __init__(self, directory: Path, batch_size: int) -> None:
        self.batch_size = batch_size
        self.repository = directory / f"batches-of-{batch_size}" / "lending"
        self.workspace = self.repository.with_name("workspace")
        self._settings = {
            "REPO_PATH": str(self.repository),
            "ASSIGNEE_NAME": "benchmark",
            "ISSUES_PER_BATCH": str(batch_size),
            "RUFF_FIXER": "false",
            "TEST_COMMAND": f"{shlex.quote(sys.executable)} -m pytest",
            "VENV_PATH": sys.prefix if Path(sys.prefix, "bin/python").exists() else "",
        }
        self._env = {
            name: value
            for name, value in os.environ.items()
            if not (_EXCLUDED_VARIABLES.fullmatch(name) or name in SETTING_ALIASES or name in self._settings)
        } | {"XDG_CACHE_HOME": str(self.repository.with_name("cache"))}

    def prepare_workspace(self) -> None:
        if not self.workspace.exists():
            self._commit_sample()
            self.workspace.mkdir()
            setting_lines = (
                f"{name}={json.dumps(value, ensure_ascii=False)}\n" for name, value in self._settings.items()
            )
            (self.workspace / ".env").write_text("".join(setting_lines))
        if not self._get_issues():
            self._run_sonar("intake", "--scan")

    def count_remaining_batches(self) -> int:
        return len(pack_issues([issue for issue in self._get_issues() if not _is_finished(issue)], self.batch_size))

    def run_and_score(self, settings: Settings) -> Score:
        if self.count_remaining_batches():
            self._run_sonar("run", "--all", "--no-jira", show_output=True)
        if any(issue.state is State.DONE for issue in self._get_issues()):
            self._run_sonar("approve", "--all", "--include-uncovered")
        if any(issue.state is State.APPROVED for issue in self._get_issues()):
            self._run_sonar("apply")
        return self._calculate_score(Sandbox(settings, checkout=self.repository, clone_directory=self.repository))

    def _calculate_score(self, sandbox: Sandbox) -> Score:
        passed_tests, verdicts = run_hidden_tests(self.repository, sandbox), []
        for issue in self._get_issues():
            if not _is_finished(issue) or issue.state is State.DONE:
                raise SonarError(f"{issue.key} is still {issue.state}. See `sonar show` in {self.workspace}.")
            case = find_case(SAMPLE_DIRECTORY / issue.path, issue.line or 0)
            outcome = classify_outcome(case, issue.state, test_passed=case.test_name in passed_tests)
            verdicts.append(Verdict(issue.key, case.name, issue.rule, outcome, issue.reason))
        with self._database.connect() as connection:
            usage_by_kind = history.sum_usage_by_kind(connection)
        agent_usages = [usage_by_kind[role] for role in history.AGENT_ROLES if role in usage_by_kind]
        return Score(
            self.batch_size,
            verdicts,
            sum(usage.runs for usage in agent_usages),
            sum(usage.cost_usd for usage in agent_usages),
        )

    def _commit_sample(self) -> None:
        shutil.copytree(SAMPLE_DIRECTORY, self.repository, ignore=shutil.ignore_patterns("__pycache__", ".*_cache"))
        env = self._env | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        git_command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com"]
        for command in ("init --quiet --initial-branch=main", "add --all", "commit --quiet --message=Start"):
            subprocess.run([*git_command, *command.split()], cwd=self.repository, env=env, check=True)

    def _get_issues(self) -> list[Issue]:
        with self._database.connect() as connection:
            return issue_queries.find_issues(connection, issue_queries.ALL_ISSUES)

    @cached_property
    def _database(self) -> Database:
        return Database(URL.create("sqlite", database=str(self.workspace / "sonar.db")))

    def _run_sonar(self, *arguments: str, show_output: bool = False) -> None:
        result = subprocess.run(
            [sys.executable, "-m", "orchestrator", *arguments],
            cwd=self.workspace,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=None if show_output else subprocess.DEVNULL,
        )
        if result.returncode:
            error = SonarError(f"`sonar {' '.join(arguments)}` stopped in {self.workspace}.")
            error.exit_code = result.returncode
            raise error


def _is_finished(issue: Issue) -> bool:
    return issue.state in FIXED | {State.DECLINED, State.BLOCKED}
