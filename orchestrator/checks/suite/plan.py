"""Decides how one suite is set up and run, from the settings and the repository's files."""

import sys
from dataclasses import dataclass
from pathlib import Path

from orchestrator.checks.suite import go, jvm, node, python, requirements
from orchestrator.checks.suite.discovery import NODE, SuiteSpec, detect_default_suite
from orchestrator.settings import Section, Settings


class PythonSettings(Section):
    venv_path: str | None = None


@dataclass(frozen=True, slots=True)
class SuitePlan:
    command: str | None
    directory: Path  # the working directory of `command`
    setup_command: str | None
    setup_directory: Path
    report_pattern: str | None
    python_environment: Path | None  # the environment whose executables come first on PATH
    user_python_environment: Path | None  # the user's environment, whose packages can change without a commit


def detect_command(directory: Path, repository_root: Path | None = None) -> str | None:
    """Returns the command of the default suite in `directory`. `repository_root` defaults to `directory`."""
    default_suite = detect_default_suite(directory, repository_root or directory)
    return default_suite[1] if default_suite else None


def create_plan(
    settings: Settings,
    *,
    project_directory: Path,
    worktree_root: Path,
    checkout_directory: Path | None,
    spec: SuiteSpec | None = None,
) -> SuitePlan:
    """Returns the plan for `spec` or, if `spec` is None, for TEST_COMMAND or the default suite.

    `project_directory` is in a worktree, and `checkout_directory` is its equivalent in the user's repository.
    """
    directory = worktree_root / spec.directory if spec else project_directory
    if spec:
        command = spec.ecosystem.detect_command(directory, worktree_root) or spec.ecosystem.fallback_command or ""
    else:
        command = settings.test_command or detect_command(project_directory, worktree_root) or ""
    venv_path = settings.load_section(PythonSettings).venv_path
    subdirectory = directory.relative_to(project_directory)
    user_environment = python.find_user_environment(
        venv_path, checkout_directory, command, settings.workspace, subdirectory
    )
    worktree_environment = python.find_worktree_environment(directory) or python.find_worktree_environment(
        project_directory
    )
    environment: Path | None
    if user_environment:
        setup_steps, environment = (
            [python.build_link_command(user_environment, command)],
            user_environment if venv_path else worktree_environment or user_environment,
        )
    elif python.is_python_command(command) and not (settings.test_command and python.is_executable_on_path(command)):
        setup_steps, environment = (
            [requirements.detect_setup_command(directory)],
            worktree_environment or Path(sys.executable).parents[1],
        )
    else:
        setup_steps, environment = [], worktree_environment
    is_node = spec is not None and spec.ecosystem is NODE
    setup_directory = node.find_install_directory(directory, project_directory) if is_node else directory
    if is_node or (spec is None and _requires_node_packages(settings, command)):
        setup_steps.append(node.detect_setup_command(setup_directory, worktree_root))
    return SuitePlan(
        command=command or None,
        directory=directory,
        setup_command=settings.setup_command or " && ".join(filter(None, setup_steps)) or None,
        setup_directory=project_directory if settings.setup_command else setup_directory,
        report_pattern=None if spec else settings.test_reports,
        python_environment=environment,
        user_python_environment=user_environment,
    )


def _requires_node_packages(settings: Settings, command: str) -> bool:
    commands = " ".join(filter(None, (command, settings.quick_check_command, settings.scan_command)))
    is_other_runner = jvm.is_jvm_command(command) or go.is_go_test_command(command) or python.is_python_command(command)
    return node.is_node_command(commands) or not is_other_runner
