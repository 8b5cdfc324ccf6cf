"""Seeded random histories on a real repository and remote.

The oracle uses none of the product's logic. Each flagged line assigns a variable whose name is unique, so a text search
of the remote determines whether that line is flagged, fixed or rewritten.
"""

import random
import re
import subprocess
from contextlib import suppress

import pytest

from tests.support.harness import CliHarness

BLOCK_COUNT = 4  # number of blocks in each of the two files
GIT_OPERATIONS = (
    "commit_edit",
    "revert_commit",
    "revert_commit",
    "restore_line",
    "rewrite_line",
    "reorder_blocks",
    "rename_file",
    "force_push",
)
USER_OPERATIONS = ("approve_patch",) * 2 + ("reject_patch",) + ("apply_patch",) * 3


def format_block(block_number):
    return f'# block {block_number}\nV{block_number} = "smell"\nNEXT{block_number} = 0\n'


class RandomHistory:
    def __init__(self, directory, seed):
        self.random = random.Random(seed)
        self.operation_log = []
        files = {
            f"{module_name}.py": "".join(format_block(index * BLOCK_COUNT + offset) for offset in range(BLOCK_COUNT))
            for index, module_name in enumerate("ab")
        }
        self.harness = harness = CliHarness(directory, files, ISSUES_PER_BATCH=1)
        self.remote_path = directory / "remote.git"
        harness.run_git("clone", "--quiet", "--bare", ".", self.remote_path)
        harness.run_git("remote", "add", "origin", self.remote_path)
        harness.run_sonar("intake", "--scan")
        self.variables_by_key = {
            key: files[issue.path].splitlines()[issue.line - 1].split()[0]
            for key, issue in harness.get_issues().items()
        }
        self.patched_keys = set(self.random.sample(sorted(self.variables_by_key), 6))
        self.approved_keys = set(self.random.sample(sorted(self.patched_keys), 3))
        self.rejected_keys = set()
        harness.run_sonar("run", *sorted(self.patched_keys))
        harness.run_sonar("approve", *sorted(self.approved_keys))
        self.agent_call_count = len(harness.get_agent_requests())

    def run_round(self):
        operations = [*self.random.sample(USER_OPERATIONS, 2), *self.random.sample(GIT_OPERATIONS, 2)]
        self.random.shuffle(operations)
        for operation in operations:
            self.operation_log.append(operation)
            getattr(self, operation)()
            self.harness.run_git("push", "--quiet", "--force", "origin", "main")
        for command in self.random.choice([["sync"], ["intake"], ["intake", "sync"], ["sync", "intake"]]):
            self.operation_log.append(command)
            self.harness.run_sonar(command, *["--scan"] * (command == "intake"))
            self.check_invariants(command)

    def check_invariants(self, command):
        grep_output = self.harness.run_git("--git-dir", self.remote_path, "grep", "-h", "^V", "main")
        values_by_variable = dict(re.findall(r'(V\d+) = "(\w+)"', grep_output))
        issues = self.harness.get_issues()
        assert issues.keys() == self.variables_by_key.keys(), self.operation_log
        assert len(self.harness.get_agent_requests()) == self.agent_call_count, self.operation_log
        for key, issue in issues.items():
            value = values_by_variable[self.variables_by_key[key]]
            context = (self.variables_by_key[key], value, issue.state, self.operation_log)
            if issue.state == "MERGED":
                assert value == "clean", context
            if issue.state == "CLOSED" and command == "intake":
                assert value != "smell", context
            if key in self.rejected_keys:
                assert issue.state in ("BLOCKED", "CLOSED"), context
                assert "Not this way." in issue.reason, context
            elif key in self.patched_keys:
                open_state = "APPROVED" if key in self.approved_keys else "DONE"
                assert issue.state in (open_state, "MERGED"), context
                assert command != "sync" or (issue.state == "MERGED") == (value == "clean"), context

    def choose_key(self, *states):
        keys = sorted(key for key, state in self.harness.get_states().items() if state in states)
        return self.random.choice(keys) if keys else None

    def choose_file(self):
        return self.random.choice(self.harness.run_git("ls-files").split())

    def replace_text(self, pattern, replacement):
        paths = self.harness.run_git("ls-files").split()
        self.harness.commit_files({path: re.sub(pattern, replacement, self.harness.read_file(path)) for path in paths})

    def approve_patch(self):
        if key := self.choose_key("DONE"):
            self.harness.run_sonar("approve", key)
            self.approved_keys.add(key)

    def reject_patch(self):
        if key := self.choose_key("DONE", "APPROVED"):
            self.harness.run_sonar("reject", key, "--reason", "Not this way.")
            self.rejected_keys.add(key)

    def apply_patch(self):
        if key := self.choose_key("APPROVED"):
            result = self.harness.run_sonar("apply", key, "--commit", code=None)
            assert not result.returncode or "depends on an unapproved patch" in result.stderr, (
                result.stderr,
                self.operation_log,
            )

    def commit_edit(self):
        block_number = self.random.randrange(2 * BLOCK_COUNT)
        self.replace_text(rf"NEXT{block_number} = \d+", f"NEXT{block_number} = {len(self.operation_log)}")

    def revert_commit(self):
        commits = self.harness.run_git("rev-list", "--max-count=3", "--min-parents=1", "HEAD").split()
        with suppress(subprocess.CalledProcessError):  # `git revert` fails on a conflict or an empty commit.
            if commits:
                self.harness.run_git("revert", "--no-edit", self.random.choice(commits))
        self.harness.run_git("reset", "--quiet", "--hard")

    def restore_line(self):
        """Revert one fix manually, and edit the next line in the same commit."""
        if key := self.choose_key("MERGED", "CLOSED") or self.choose_key("APPROVED"):
            variable = self.variables_by_key[key]
            self.replace_text(
                rf'{variable} = "\w+"\n(\w+) = \d+', rf'{variable} = "smell"\n\1 = {len(self.operation_log)}'
            )

    def rewrite_line(self):
        """Commit a manual fix for a WAITING or BLOCKED issue."""
        if key := self.choose_key("WAITING", "BLOCKED"):
            self.replace_text(f'{self.variables_by_key[key]} = "smell"', f'{self.variables_by_key[key]} = "other"')

    def reorder_blocks(self):
        path = self.choose_file()
        blocks = re.split(r"(?=# block)", self.harness.read_file(path))
        self.harness.commit_files({path: "".join(self.random.sample(blocks, len(blocks)))})

    def rename_file(self):
        self.harness.run_git("mv", self.choose_file(), f"module_{len(self.operation_log)}.py")
        self.harness.commit_files({})

    def force_push(self):
        commits = self.harness.run_git("rev-list", "--max-count=5", "HEAD").split()
        self.harness.run_git("reset", "--quiet", "--hard", self.random.choice(commits[1:] or commits))


@pytest.mark.parametrize(
    ("seed", "round_count"), [(0, 5), *(pytest.param(seed, 8, marks=pytest.mark.slow) for seed in range(1, 4))]
)
def test_random_histories_never_cause_a_false_merged_a_false_closed_or_a_lost_decision(tmp_path, seed, round_count):
    history = RandomHistory(tmp_path, seed)
    for _ in range(round_count):
        history.run_round()
