"""Workspaces that share one queue: a SQLite file, a PostgreSQL database or a sheet."""

from contextlib import ExitStack

from orchestrator.domain.issues import Issue, IssueImport
from orchestrator.store import batches, issue_queries
from orchestrator.store.issue_queries import ALL_ISSUES
from orchestrator.workspace.workspace import Workspace
from tests.support import postgres, seeding
from tests.support.sheets import FakeSheets

QUEUES = ("sqlite", "postgres", "sheets")


def create_finding(key, path=None, **fields):
    defaults = {"project": "shop", "line": 1, "rule": "python:S1128", "message": "Remove this unused import."}
    return Issue(key=key, path=path or f"{key}.py", **defaults | fields)


def create_findings(file_count, issues_per_file):
    return [
        create_finding(f"k{file_index}-{line_index}", f"f{file_index:04}.py", line=line_index + 1)
        for file_index in range(file_count)
        for line_index in range(issues_per_file)
    ]


class Member:
    """One user's workspace, in the test process. Like a command, `get_issues` pulls and pushes before it reads."""

    def __init__(self, name, directory):
        self.name, self.directory = name, directory
        self.reopen_workspace()

    def reopen_workspace(self):
        self.workspace = Workspace(self.directory)
        self.backlog = self.workspace.backlog
        self.database = self.workspace.database

    def import_issues(self, issues, **options):
        defaults = {"project": issues[0].project if issues else "shop", "source": "sonarqube", "is_complete": True}
        counts = self.backlog.import_issues(IssueImport(issues=list(issues), **defaults | options))
        self.backlog.push_updates()
        return counts

    def claim_issues(self, max_count=None, issue_filter=ALL_ISSUES):
        return self.backlog.claim_issues(self.name, max_count, issue_filter)

    def sync_updates(self):
        decisions = self.backlog.pull_updates()
        self.backlog.push_updates()
        return decisions

    def get_local_issues(self):
        return {issue.key: issue for issue in self.workspace.find_issues(ALL_ISSUES)}

    def get_issues(self):
        self.sync_updates()
        return self.get_local_issues()

    def get_owners(self):
        return {key: issue.assignee for key, issue in self.get_issues().items()}

    def get_states(self):
        return {key: issue.state for key, issue in self.get_issues().items()}

    def finish_issues(self, *keys, **options):
        """Transition the issues `keys` to DONE as one batch, without pushing."""
        with self.database.begin_transaction() as connection:
            return seeding.finish_issues(
                connection, issue_queries.find_issues_by_keys(connection, keys), owner=self.name, **options
            )

    def get_batch(self, key):
        with self.database.connect() as connection:
            return batches.find_batches_by_ids(connection, [self.get_local_issues()[key].batch_id])[0]


class Team(ExitStack):
    def __init__(self, queue_backend, directory, **sheet_options):
        super().__init__()
        self.queue, self.directory = queue_backend, directory
        self.sheets = self.enter_context(FakeSheets(**sheet_options)) if queue_backend == "sheets" else None
        self.url = (
            postgres.get_shared_server().create_database()
            if queue_backend == "postgres"
            else f"sqlite:///{directory}/queue.db"
        )

    def create_settings(self, directory, account):
        if self.sheets:
            return self.sheets.create_settings(directory, account) | {"SHEET_REQUESTS_PER_MINUTE": 1000}
        return {"SONAR_QUEUE_URL": self.url}

    def add_member(self, member_name, *, directory_name=None, **settings):
        directory = self.directory / (directory_name or member_name)
        directory.mkdir(parents=True, exist_ok=True)
        settings = self.create_settings(directory, member_name) | {"ASSIGNEE_NAME": member_name} | settings
        (directory / ".env").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        member = Member(member_name, directory)
        self.callback(lambda: member.database.close())
        return member

    def add_members(self, member_names):
        return [self.add_member(member_name) for member_name in member_names]
