"""A harness with a real checkout, private clone and worktree, and their `Suite` and `Sandbox`."""

import os
import subprocess
import sysconfig
import venv
from pathlib import Path
from textwrap import dedent

from orchestrator.checks.suite import Suite
from orchestrator.git.clone import Clone
from orchestrator.git.command import ISOLATED_ENVIRONMENT
from orchestrator.git.repository import find_repository
from orchestrator.sandbox import Sandbox, backends
from orchestrator.settings import load_settings
from tests.support.executables import REPOSITORY_ROOT, TOOLS_DIRECTORY, skip_or_fail

POM_XML = (REPOSITORY_ROOT / "tests/suite/pom.xml").read_text()
# Disables the optimizing JIT compiler, which takes most of the CPU time of a short run.
FAST_STARTUP_JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto"


def require_suite_tool(tool_name):
    path = TOOLS_DIRECTORY / "suites" / tool_name
    return path if path.exists() else skip_or_fail(f"{tool_name} is not installed (see .ci/install/suites.sh)")


def require_sandbox():
    if unavailable_reason := backends.detect_backend().unavailable_reason:
        skip_or_fail(unavailable_reason)


def build_link_modules_command():
    """Returns a setup command that links preinstalled npm packages, so that no registry is needed."""
    modules_directory = require_suite_tool("node") / "node_modules"
    return f"mkdir node_modules && ln -s {modules_directory}/* {modules_directory}/.bin node_modules/"


def create_venv(checkout):
    """Creates `.venv` in `checkout` with links to this interpreter's pytest. Returns its site-packages."""
    venv.create(checkout / ".venv", symlinks=True)
    site_packages = next(checkout.glob(".venv/lib/*/site-packages"))
    for pattern in ("pytest", "_pytest", "py.py", "pluggy*", "iniconfig", "packaging", "pygments"):
        for package in Path(sysconfig.get_path("purelib")).glob(pattern):
            (site_packages / package.name).symlink_to(package)
    return site_packages


def write_files(directory, files):
    """Writes each dedented text in `files` below `directory`. A value of None deletes the file."""
    for relative_path, content in files.items():
        path = Path(directory, relative_path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink() if content is None else path.write_text(dedent(content).lstrip("\n"))


def run_git(directory, *arguments):
    result = subprocess.run(
        ["git", *arguments], cwd=directory, env=os.environ | ISOLATED_ENVIRONMENT, check=True, capture_output=True
    )
    return result.stdout.decode().strip()


class SuiteHarness:
    def __init__(self, directory, files, **settings):
        self.directory = directory
        self.checkout = directory / "my checkout"
        self.workspace = directory / "workspace"
        self.checkout.mkdir(parents=True)
        run_git(self.checkout, "init", "--quiet")
        self.commit_files(files)
        self.replace_settings(**settings)
        self.worktree = self.add_worktree("worker-1")

    def commit_files(self, files):
        write_files(self.checkout, files)
        run_git(self.checkout, "add", "--all")
        run_git(self.checkout, "commit", "--quiet", "--allow-empty", "--message", "Change")

    def replace_settings(self, **settings):
        setting_values = {"REPO_PATH": self.checkout, **settings}
        escaped_values = {
            name: str(value).replace("\\", "\\\\").replace("'", "\\'") for name, value in setting_values.items()
        }
        write_files(self.workspace, {".env": "".join(f"{name}='{value}'\n" for name, value in escaped_values.items())})
        self.settings = load_settings(self.workspace)
        self.clone = Clone(self.directory / "the clone", find_repository(self.settings))
        self.sandbox = Sandbox(self.settings, checkout=self.checkout, clone_directory=self.clone.directory)
        self.suite = Suite(self.settings, self.sandbox)

    def add_worktree(self, worktree_name):
        self.base_commit = self.clone.fetch_base()
        worktree = self.clone.ensure_worktree(worktree_name, self.base_commit)
        worktree.reset(self.base_commit)
        return worktree

    def create_baseline(self):
        self.suite.prepare_worktree(self.worktree)
        return self.suite.create_baseline(self.worktree)

    def run_tests(self, edits=None, test_paths=()):
        """Runs the suite on the base commit with `edits` applied."""
        self.worktree.reset(self.base_commit)
        self.suite.prepare_worktree(self.worktree)
        write_files(self.worktree.root, edits or {})
        return self.suite.run_tests(self.worktree, test_paths)

    def run_command(self, command, **options):
        return self.sandbox.run_command(command, worktree=self.worktree.root, **options)
