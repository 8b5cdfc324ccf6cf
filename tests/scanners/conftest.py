import subprocess
from dataclasses import dataclass

import pytest

from orchestrator.checks.scanners import create_scanners
from orchestrator.git.clone import Clone
from orchestrator.git.repository import find_repository
from orchestrator.git.worktree import Worktree
from orchestrator.sandbox import Sandbox
from orchestrator.settings import Settings, load_settings


@dataclass
class ScannerHarness:
    settings: Settings
    sandbox: Sandbox
    worktree: Worktree

    def create_scanner(self):
        return next(iter(create_scanners(self.settings, self.sandbox, self.worktree)), None)

    def list_findings(self):
        scanners = create_scanners(self.settings, self.sandbox, self.worktree)
        return sorted((finding.rule, finding.path) for scanner in scanners for finding in scanner.scan(self.worktree))


@pytest.fixture
def create_scanner_harness(tmp_path_factory, monkeypatch):
    """A factory for a `ScannerHarness` on a new repository with `files` and `setting_values`."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("SONAR_USER_HOME", str(tmp_path_factory.mktemp("scanner")))

    def create_worktree_harness(files, **setting_values):
        checkout, clone_directory = tmp_path_factory.mktemp("shop"), tmp_path_factory.mktemp("clone")
        for path, content in files.items():
            (checkout / path).parent.mkdir(parents=True, exist_ok=True)
            (checkout / path).write_text(content)
        commit_command = "git init -q && git add -A && git -c user.name=A -c user.email=a@localhost commit -qm Start"
        subprocess.run(commit_command, shell=True, cwd=checkout, check=True)
        if path := setting_values.pop("PATH", None):
            monkeypatch.setenv("PATH", path)
        (checkout / ".env").write_text("".join(f"{name}={value}\n" for name, value in setting_values.items()))
        settings = load_settings(checkout)
        clone = Clone(clone_directory, find_repository(settings))
        base_commit = clone.fetch_base()
        worktree = clone.ensure_worktree("worker", base_commit)
        worktree.reset(base_commit)
        return ScannerHarness(settings, Sandbox(settings, checkout=checkout, clone_directory=clone_directory), worktree)

    return create_worktree_harness
