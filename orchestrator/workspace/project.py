"""One project of a workspace: its settings, its repository and the private clone of that repository."""

from functools import cached_property

from orchestrator.checks.suite import Suite
from orchestrator.domain.issues import sanitize_identifier
from orchestrator.git.clone import Clone
from orchestrator.git.provisioning import open_worktree
from orchestrator.git.repository import find_repository
from orchestrator.git.worktree import Worktree
from orchestrator.sandbox import Sandbox
from orchestrator.workspace.workspace import Workspace


class Project:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace = workspace
        self.name = name
        self.settings = workspace.load_project_settings(name)
        self.repository = find_repository(self.settings)
        self.clone = Clone(workspace.cache_directory / sanitize_identifier(name), self.repository)

    @cached_property
    def base_commit(self) -> str:
        """The base commit id, fetched once and constant for the lifetime of this object."""
        return self.clone.fetch_base()

    @property
    def current_user(self) -> str:
        return self.workspace.current_user

    @cached_property
    def sandbox(self) -> Sandbox:
        return Sandbox(self.settings, checkout=self.repository.checkout, clone_directory=self.clone.directory)

    @cached_property
    def suite(self) -> Suite:
        return Suite(self.settings, self.sandbox)

    def open_worktree(self, worktree_name: str, commit: str) -> Worktree:
        return open_worktree(self.clone, worktree_name, commit)
