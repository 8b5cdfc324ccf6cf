"""An end-to-end team scenario through the real CLI, with a scripted agent.

A lead imports three projects and distributes them to five members, who each run in their own workspace. One run is
killed just after Jira has created its ticket, and its issues are reassigned. The board is shuffled throughout.
"""

import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from orchestrator.domain.issues import OPEN_PATCH, State
from orchestrator.jira.classification import get_identity_label
from orchestrator.store import batches
from tests.support.harness import CliHarness, generate_module

PROJECTS = ("shop", "till", "depot")
MEMBER_NAMES = "ABCDE"
DECLINED_FILE = "f000.py"
AGENT_SCRIPT = f"""
    def analyze(request):
        reply = default_agent.analyze(request)
        for issue, analysis in zip(request["issues"], reply["issues"]):
            analysis["decision"] = "decline" if issue["path"] == "{DECLINED_FILE}" else "fix"
        return reply
"""


class TeamScenario:
    def __init__(self, team, jira, *, file_count, issues_per_file, **settings):
        self.team, self.jira = team, jira
        self.issue_count = len(PROJECTS) * file_count * issues_per_file
        source_files = {f"f{file_index:03}.py": generate_module(issues_per_file) for file_index in range(file_count)}
        repositories = {name: CliHarness(team.directory / name, source_files).repository for name in PROJECTS}
        self.harnesses = {name: self._create_harness(name, repositories, settings) for name in MEMBER_NAMES}
        self.lead, self.killed_member = self.harnesses["A"], self.harnesses["E"]

    def run(self, *, tickets_before_kill=1):
        self.lead.run_sonar("intake", *PROJECTS, "--scan")
        self.lead.run_sonar("claim", "--distribute", "--members", ",".join(MEMBER_NAMES))
        self.distributed_issues = self.lead.get_issues()
        with self._shuffle_board_during_writes():
            self._run_members_and_kill_one(tickets_before_kill)
            self.lead.run_sonar("release", "--from", "E")
            self.lead.run_sonar("claim", "--distribute", "--members", "B,C")
            self._run_concurrently("BC", "run")
            self._approve_patches()
            # Member E runs again, with local work on issues that it no longer owns.
            self.request_count_before_restart = len(self.killed_member.get_agent_requests())
            self._run_concurrently(MEMBER_NAMES if self.team.sheets else "E", "run")
        self._run_concurrently(MEMBER_NAMES if self.team.sheets else "", "status")

    def verify_results(self):
        """Assert that each issue has one owner, one outcome and at most one ticket. Return summary counts."""
        issues_by_member = [harness.get_issues() for harness in self.harnesses.values()]
        statuses_by_member = [
            {key: (issue.state, issue.assignee, issue.ticket) for key, issue in member_issues.items()}
            for member_issues in issues_by_member
        ]
        issues = list(issues_by_member[0].values())
        assert len(issues) == self.issue_count
        assert all(member_issues == statuses_by_member[0] for member_issues in statuses_by_member)
        assert len(
            {(issue.project, issue.path, issue.assignee) for issue in issues if issue.state in OPEN_PATCH}
        ) == len({(issue.project, issue.path) for issue in issues if issue.state in OPEN_PATCH})
        patch_owners = self._get_patch_owners()
        for issue in issues:
            is_declined = issue.path == DECLINED_FILE
            assert issue.state is (State.DECLINED if is_declined else State.APPROVED), issue
            assert patch_owners.get(issue.key, []) == ([] if is_declined else [issue.assignee]), issue
            assert self.jira.find_keys_by_label(get_identity_label(issue)) == ([] if is_declined else [issue.ticket]), (
                issue
            )
        reassigned_issues = [issue for issue in issues if issue.assignee != self.distributed_issues[issue.key].assignee]
        assert {self.distributed_issues[issue.key].assignee for issue in reassigned_issues} == {"E"}
        assert self.orphaned_ticket in {issue.ticket for issue in reassigned_issues}
        assert len(self.killed_member.get_agent_requests()) == self.request_count_before_restart
        if self.team.sheets:
            rows = self.team.sheets.board.get_records()
            assert {
                row["Key"]: (row["State"], row["Owner"], row["Ticket"] or None) for row in rows
            } == statuses_by_member[0]
            assert len(rows) == self.issue_count
        return Counter(issue.state.value for issue in issues) | Counter(
            {"reassigned": len(reassigned_issues), "tickets": len(self.jira.tickets)}
        )

    def _create_harness(self, member_name, repositories, settings):
        harness = CliHarness(
            self.team.directory / member_name, {}, repository=repositories[PROJECTS[0]], ASSIGNEE_NAME=member_name
        )
        harness.update_settings(**self.team.create_settings(harness.workspace, "team") | self.jira.settings | settings)
        harness.set_agent_script(AGENT_SCRIPT)
        (harness.workspace / "projects").mkdir()
        for project, repository in repositories.items():
            (harness.workspace / "projects" / f"{project}.env").write_text(f"REPO_PATH={repository}\n")
        return harness

    def _run_concurrently(self, member_names, *arguments):
        with ThreadPoolExecutor(len(MEMBER_NAMES)) as pool:
            list(pool.map(lambda name: self.harnesses[name].run_sonar(*arguments), member_names))

    def _run_members_and_kill_one(self, ticket_count):
        killed_member_labels = {
            get_identity_label(issue) for issue in self.distributed_issues.values() if issue.assignee == "E"
        }
        self.orphaned_ticket = None

        def kill_after_ticket_creation(method, path):
            if (method, path) == ("POST", "issue") and not self.orphaned_ticket:
                ticket_keys = [
                    key
                    for key, ticket in list(self.jira.tickets.items())
                    if killed_member_labels & {*ticket.fields["labels"]}
                ]
                if len(ticket_keys) >= ticket_count:
                    process.kill()
                    self.orphaned_ticket = ticket_keys[-1]

        self.jira.after_request = kill_after_ticket_creation
        process = self.killed_member.start_sonar("run")
        try:
            self._run_concurrently("ABCD", "run")
            output = process.communicate()
        finally:
            process.kill()
        assert self.orphaned_ticket, output

    def _approve_patches(self):
        if not self.team.sheets:
            done_issues = (issue for issue in self.lead.get_issues().values() if issue.state is State.DONE)
            other_member_issue = next(issue for issue in done_issues if issue.assignee == "B")
            assert "08_cto_approval.md" in self.lead.run_sonar("show", other_member_issue.key).stdout
            assert other_member_issue.path in self.lead.run_sonar("diff", other_member_issue.key).stdout
            self.lead.run_sonar("approve", "--all")
            return
        with self.team.sheets.lock:
            board = self.team.sheets.board
            for row in board.get_records():
                if row["Patch"] and not row["Changes"].startswith("In the row of"):
                    board.set_cells(row["Key"], Decision="approve", Decided_by="approver")

    def _get_patch_owners(self):
        """Map each issue key to the owners of the open patches that contain it, in any workspace."""
        owners_by_key = {}
        for harness in self.harnesses.values() if self.team.sheets else [self.lead]:
            with harness.open_workspace().database.connect() as connection:
                for batch in batches.find_batches_by_states(connection, OPEN_PATCH):
                    for key in batch.keys:
                        owners_by_key.setdefault(key, []).append(batch.owner)
        return owners_by_key

    @contextmanager
    def _shuffle_board_during_writes(self):
        """Shuffle the board's rows before every third write, which invalidates the row numbers in that write."""
        sheets, write_counter = self.team.sheets, itertools.count()

        def shuffle_board(call):
            with sheets.lock:
                if call.action == "values:batchUpdate" and (write_index := next(write_counter)) % 3 == 0:
                    sheets.board.shuffle_rows(write_index)

        if sheets:
            sheets.before_call = shuffle_board
        yield
        if sheets:
            sheets.before_call = lambda call: None
