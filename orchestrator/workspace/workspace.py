"""The directory that a command runs in, with its settings, database and queue."""

import getpass
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from platformdirs import user_cache_path

from orchestrator.backlog import open_backlog, open_database
from orchestrator.backlog.sql import Backlog
from orchestrator.domain.issues import Issue, sanitize_identifier
from orchestrator.errors import UsageError
from orchestrator.git.repository import find_tracked_directories, get_user_name
from orchestrator.settings import Settings, load_settings
from orchestrator.store import issue_queries
from orchestrator.store.database import Database, split_into_chunks
from orchestrator.workspace.generated_files import GeneratedFiles, exclude_file
lazy from orchestrator.git.transaction import recover_transaction

_MAX_PATH_LENGTH = 1000
_OUTPUT_DIRECTORY_NAMES = ("reports", "history", "worktrees")


class Workspace:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise UsageError(f"The workspace {root} is not a directory. Create it, or choose another workspace.")
        self.root = root.resolve()

    @cached_property
    def output_directories(self) -> dict[str, Path]:
        """The output directories by name. If git tracks one, such as `reports/`, `sonar-reports/` replaces it."""
        tracked_names = find_tracked_directories(self.root, _OUTPUT_DIRECTORY_NAMES)
        return {
            directory_name: self.root
            / (f"sonar-{directory_name}" if directory_name in tracked_names else directory_name)
            for directory_name in _OUTPUT_DIRECTORY_NAMES
        }

    @property
    def reports_directory(self) -> Path:
        return self.output_directories["reports"]

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.root)

    @cached_property
    def database(self) -> Database:
        self.exclude_from_git()
        if self.apply_journal_path.exists():
            recover_transaction(self.apply_journal_path)
        database = open_database(self.settings)
        if self.settings.sonar_queue_url and not database.is_postgres:
            exclude_file(Path(database.name), suffixes=("", "-wal", "-shm", "-journal"))
        return database

    @property
    def apply_journal_path(self) -> Path:
        """The journal file, which exists while `apply` writes and after it was killed."""
        return self.root / "sonar.db.apply-journal"

    @cached_property
    def backlog(self) -> Backlog:
        return open_backlog(self.settings, self.database, self.current_user)

    @cached_property
    def current_user(self) -> str:
        repository_path = self.settings.resolve_path(self.settings.repo_path or ".")
        directory = repository_path if repository_path.is_dir() else self.root
        return self.settings.assignee_name or get_user_name(directory) or getpass.getuser()

    @property
    def cache_directory(self) -> Path:
        """The directory of the private clones. It is outside any checkout, whose files build tools would find."""
        return user_cache_path("sonar") / hashlib.sha256(bytes(self.root)).hexdigest()[:12]

    def load_project_settings(self, project_name: str) -> Settings:
        return load_settings(self.root, project_name)

    def get_history_directory(self, key: str) -> Path:
        return self._generated_files.register_entry(self.output_directories["history"] / sanitize_identifier(key))

    def get_report_directory(self, key: str) -> Path:
        return self._generated_files.register_entry(self.reports_directory / sanitize_identifier(key))

    def get_worktree_directory(self, key: str) -> Path:
        return self._generated_files.register_entry(self.output_directories["worktrees"] / sanitize_identifier(key))

    def resolve_keys(self, *identifiers: str) -> list[Issue]:
        """Return the issues that match `identifiers`, each an issue key, a unique key prefix or a Jira key."""
        with self.database.connect() as connection:
            issues_by_key = {
                issue.key: issue
                for identifier in identifiers
                for issue in issue_queries.resolve_key(connection, identifier)
            }
        return list(issues_by_key.values())

    def find_issues(self, issue_filter: issue_queries.IssueFilter) -> list[Issue]:
        with self.database.connect() as connection:
            return issue_queries.find_issues(connection, issue_filter)

    def exclude_configured_rules(self, issue_filter: issue_queries.IssueFilter) -> issue_queries.IssueFilter:
        """Return `issue_filter` without the `EXCLUDE_RULES` of each project that the queue has now."""
        with self.database.connect() as connection:
            projects = issue_queries.list_projects(
                connection, issue_queries.IssueFilter(projects=issue_filter.projects)
            )
        rules_by_project = {project: self.load_project_settings(project).exclude_rules for project in projects}
        return replace(issue_filter, excluded_rules_by_project=rules_by_project)

    def find_excluded_issues(self, issues: Sequence[Issue]) -> list[Issue]:
        """Return the `issues` whose rule is in their project's `EXCLUDE_RULES`."""
        issue_filter = self.exclude_configured_rules(issue_queries.ALL_ISSUES)
        if not issue_filter.build_conditions():
            return []
        included_keys = {
            issue.key
            for keys in split_into_chunks([issue.key for issue in issues])
            for issue in self.find_issues(replace(issue_filter, keys=keys))
        }
        return [issue for issue in issues if issue.key not in included_keys]

    def exclude_from_git(self) -> None:
        self._generated_files.exclude_workspace(self.reports_directory)
        # Terraform uses GOOGLE_CREDENTIALS for the key's content, which must not be written to the exclude file.
        credentials_path = self.settings.google_credentials
        if credentials_path and not credentials_path.startswith("{") and len(credentials_path) <= _MAX_PATH_LENGTH:
            exclude_file(self.settings.resolve_path(credentials_path))

    @cached_property
    def _generated_files(self) -> GeneratedFiles:
        return GeneratedFiles(self.root)
