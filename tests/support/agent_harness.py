"""A real worktree in which tests run agents and fixers without the pipeline."""

from orchestrator.agents import Role, Task, create_agent, create_fixers
from orchestrator.domain.issues import Issue
from orchestrator.git.clone import Clone
from orchestrator.git.command import ISOLATED_ENVIRONMENT, Git
from orchestrator.git.repository import Repository
from orchestrator.sandbox import Sandbox
from orchestrator.settings import load_settings
from tests.support.sandboxes import get_sandbox_settings

APP_SOURCE = "def double(number):\n    unused = 1\n    return number * 2\n"


def create_issue(key="K1", path="app.py", line=2, rule="python:S1481", message="Remove 'unused'.", **fields):
    return Issue(key=key, project="shop", path=path, line=line, rule=rule, message=message, **fields)


class AgentHarness:
    def __init__(self, directory):
        self.home = directory / "home"
        self.workspace = directory / "workspace"
        self.checkout = directory / "checkout"
        self.workspace.mkdir()
        self.checkout.mkdir()
        self.base_commit = None
        self.clone = None
        self._clone_directory = directory / "clone"
        self._worktree = None

    @property
    def worktree(self):
        return self._worktree or self.commit_files({"app.py": APP_SOURCE})

    def commit_files(self, files, subdirectory=""):
        """Commit `files` in the checkout, and return a worktree at that commit."""
        for path, content in files.items():
            (self.checkout / path).parent.mkdir(parents=True, exist_ok=True)
            (self.checkout / path).write_bytes(content.encode() if isinstance(content, str) else content)
        git = Git(self.checkout, ISOLATED_ENVIRONMENT)
        git("init", "--quiet", "--template=")
        git("add", "--all")
        git("commit", "--quiet", "--message=Start")
        self.clone = clone = Clone(
            self._clone_directory, Repository(self.checkout, str(self.checkout), None, subdirectory)
        )
        self.base_commit = clone.fetch_base()
        self._worktree = clone.ensure_worktree("worker-1", self.base_commit)
        self._worktree.reset(self.base_commit)
        return self._worktree

    def get_worktree_path(self, path=""):
        return self.worktree.root / path

    def read_file(self, path="app.py"):
        return self.get_worktree_path(path).read_bytes().decode()

    def run_git(self, *arguments):
        return Git(self.get_worktree_path(), ISOLATED_ENVIRONMENT).get_output(*arguments)

    def is_worktree_unmodified(self):
        return self.worktree.matches_commit(self.base_commit)

    def create_task(self, role=Role.DEVELOP, **fields):
        default_fields = {"issues": [create_issue()], "rules": {}, "attempt": 1, "feedback": []}
        return Task(role=role, worktree=self.worktree, **default_fields | fields)

    def create_agent(self, **settings):
        return create_agent(*self._load_settings_and_sandbox(settings))

    def create_fixers(self, **settings):
        return create_fixers(*self._load_settings_and_sandbox(settings))

    def create_sandbox(self, **settings):
        return self._load_settings_and_sandbox(settings)[1]

    def _load_settings_and_sandbox(self, setting_values):
        lines = [
            f"{name}='{value}'\n" for name, value in (get_sandbox_settings(setting_values) | setting_values).items()
        ]
        (self.workspace / ".env").write_text("".join(lines), encoding="utf-8")
        settings = load_settings(self.workspace)
        return settings, Sandbox(settings, checkout=self.checkout, clone_directory=self._clone_directory)
