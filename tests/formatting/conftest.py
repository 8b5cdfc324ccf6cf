import os

import pytest

from orchestrator.verification.project_tools import ProjectTools
from orchestrator.workspace.progress import Progress
from orchestrator.workspace.project import Project
from orchestrator.workspace.worktree_pool import WorktreePool
from tests.support.executables import TOOLS_DIRECTORY, skip_or_fail
from tests.support.harness import PROJECT
from tests.support.suites import FAST_STARTUP_JVM_OPTIONS


class ToolHarness:
    """Runs `ProjectTools` in this process, on edits to the repository of a `CliHarness`."""

    def __init__(self, cli_harness):
        project = Project(cli_harness.open_workspace(), PROJECT)
        self.messages = []
        self.clone, self.base_commit = project.clone, project.base_commit
        self.worktree = project.open_worktree("agent", self.base_commit)
        pool = WorktreePool(project.clone, project.suite, self.base_commit)
        self.tools = ProjectTools(project, pool, Progress(self.messages.append))

    def edit_files(self, files):
        """Write `files` on top of the base commit, and return the resulting tree."""
        self.worktree.reset(self.base_commit)
        for path, text in files.items():
            file = self.worktree.root / path
            file.unlink() if text is None else file.write_bytes(text.encode())
        return self.worktree.create_snapshot()

    def format_files(self, files):
        """Return the text of each file that differs from the base after formatting, and the `FormattedTree`."""
        tree = self.edit_files(files)
        result = self.tools.format_worktree(self.worktree, tree, self.clone.get_changes(self.base_commit, tree))
        changes = self.clone.get_changes(self.base_commit, result.tree)
        return {change.path: change.after and change.after.decode() for change in changes}, result

    def check_style(self, files):
        return self.tools.check_style(self.worktree, self.edit_files(files), list(files), self.base_commit)

    def check_types(self, files):
        commit = self.clone.create_commit(self.edit_files(files), self.base_commit)
        return self.tools.check_types(commit, list(files), self.base_commit)


@pytest.fixture
def create_tool_harness(create_harness, monkeypatch):
    directories = [TOOLS_DIRECTORY / "bin", TOOLS_DIRECTORY / "formatters/black/bin", os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, directories)))
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", FAST_STARTUP_JVM_OPTIONS)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    return lambda files, **settings: ToolHarness(create_harness(files, **settings))


@pytest.fixture
def formatter_setup_command():
    """A setup command that links the installed npm packages. Requesting it requires all installed formatters."""
    if not (TOOLS_DIRECTORY / "formatters/version").exists():
        skip_or_fail("The formatters are not installed (see .ci/install/formatters.sh)")
    return f"ln -s {TOOLS_DIRECTORY / 'formatters/node_modules'} node_modules"
