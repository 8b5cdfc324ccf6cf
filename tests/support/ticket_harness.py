"""A workspace in Jira mode, without an agent or a repository. Tests transition its batches directly."""

import uuid
from dataclasses import replace

from orchestrator import decisions
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import Issue, IssueImport, State
from orchestrator.git.patches import compute_digest
from orchestrator.store import batches, issue_queries
from orchestrator.store.transitions import transition_issues
from orchestrator.ticket_sync import open_ticket_sync
from orchestrator.workspace.workspace import Workspace

PROJECT = "shop"


def create_issue(key, **fields):
    defaults = {"path": f"src/{key}.py", "line": 3, "rule": "python:S1481", "message": "Remove the unused variable."}
    return Issue(key=key, project=PROJECT, **defaults | fields)


def create_patch(path, new_line):
    header = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n"
    return f"{header}@@ -1 +1 @@\n-old\r\n+{new_line}\r\n".encode()


class TicketHarness:
    def __init__(self, directory, settings, current_user="member-1"):
        directory.mkdir(exist_ok=True)
        lines = [f"{name}='{value}'\n" for name, value in {"ASSIGNEE_NAME": current_user, **settings}.items()]
        (directory / ".env").write_text("".join(lines), encoding="utf-8")
        self.workspace = Workspace(directory)
        self._current_user = current_user
        self.restart_sync()

    @property
    def _database(self):
        return self.workspace.database

    def restart_sync(self):
        self.ticket_sync = open_ticket_sync(self.workspace, PROJECT)

    def get_issues(self, *keys):
        with self._database.connect() as connection:
            return issue_queries.find_issues_by_keys(connection, keys)

    def get_states(self, *keys):
        return [issue.state for issue in self.get_issues(*keys)]

    def create_reviewed_batch(self, *issues_or_keys):
        """Import and claim `issues_or_keys`, and return them as one batch in REVIEW_ANALYSIS."""
        issues = [
            create_issue(issue_or_key) if isinstance(issue_or_key, str) else issue_or_key
            for issue_or_key in issues_or_keys
        ]
        backlog, keys = self.workspace.backlog, [issue.key for issue in issues]
        backlog.import_issues(IssueImport(project=PROJECT, source="sonarqube", issues=issues, is_complete=False))
        backlog.claim_issues(self._current_user, None, issue_queries.IssueFilter(keys=keys))
        claimed_issues = tuple(self.get_issues(*keys))
        batch = Batch(
            id=uuid.uuid4().hex, project=PROJECT, owner=self._current_user, state=State.CLAIMED, issues=claimed_issues
        )
        analysis = {"key": keys[0], "decision": "fix", "cause": issues[0].message, "plan": "Drop it.", "files": []}
        return self.save_batch(batch, State.ANALYZING, State.REVIEW_ANALYSIS, analysis=analysis)

    def create_ticketed_batch(self, *issues_or_keys):
        return self.save_batch(self.assign_tickets(self.create_reviewed_batch(*issues_or_keys)), State.JIRA_CREATED)

    def split_batch(self, batch):
        return [replace(batch, id=uuid.uuid4().hex, issues=(issue,)) for issue in batch.issues]

    def finish_batch(self, batch, new_line="new"):
        """Transition `batch` to DONE with a patch that adds `new_line`, replacing any previous patch."""
        path = batch.issues[0].path
        patch = create_patch(path, new_line)
        with self._database.connect() as connection:
            sequence = batches.get_next_sequence_number(connection)
        batch = replace(batch, patch=patch, digest=compute_digest(patch), paths=(path,), sequence=sequence)
        earlier_states = [State.DEVELOPING, State.REVIEW_FIX] if batch.state is State.JIRA_CREATED else []
        return self.save_batch(batch, *earlier_states, State.TESTING, State.DONE, rescanned=True)

    def save_batch(self, batch, *states, **changes):
        with self._database.begin_transaction() as connection:
            for state in states:
                batch = batches.save_batch(connection, batch, state, actor="test", **changes)
        return batch

    def transition_issues(self, keys, *states, **changes):
        with self._database.begin_transaction() as connection:
            for state in states:
                issues = issue_queries.find_issues_by_keys(connection, keys)
                transition_issues(connection, issues, state, actor="test", **changes)

    def release_issues(self, *keys, actor):
        backlog = self.workspace.backlog
        backlog.release_issues(self.get_issues(*keys), actor)

    def check_configuration(self):
        return self.ticket_sync.check_configuration()

    def assign_tickets(self, batch):
        return self.ticket_sync.assign_tickets(batch)

    def fetch_decisions(self):
        """Synchronize the tickets, and return the pending decisions without applying them."""
        return self.ticket_sync.sync_tickets()

    def sync_decisions(self):
        """Synchronize the tickets, apply the pending decisions, and return the batches that they changed."""
        return decisions.apply_current_decisions(self.workspace, self.fetch_decisions())
