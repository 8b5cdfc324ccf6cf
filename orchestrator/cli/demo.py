import shlex
import shutil
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from orchestrator import decisions
from orchestrator.cli.approve import summarize_patches
from orchestrator.cli.display import display_progress
from orchestrator.cli.output import format_count, print_message, print_styled_text, print_table
from orchestrator.delivery.apply import apply_patches
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import Issue, State
from orchestrator.errors import SonarError
from orchestrator.git.patches import parse_hunks, split_patch_by_file
from orchestrator.intake.importer import import_from_file, import_from_scan
from orchestrator.onboarding.demo import (
    LANGUAGE_SAMPLES,
    REPORT_FILE_NAME,
    LanguageSample,
    create_demo_workspace,
    create_language_workspace,
    has_toolchain,
)
from orchestrator.pipeline.run import PipelineRun, RunRequest
from orchestrator.reports.assessment import list_checks
from orchestrator.reports.levels import describe_level
from orchestrator.store.issue_queries import ALL_ISSUES, IssueFilter
from orchestrator.workspace.workspace import Workspace


def run_command(
    context: typer.Context,
    directory: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="A new or empty directory.", show_default="a temporary directory"),
    ] = None,
    python_only: Annotated[bool, typer.Option("--python-only", help="Skip the Java and JavaScript samples.")] = False,
) -> None:
    """Run the whole workflow on a small sample repository, with real ruff and pytest and no server, key or model.

    If a JDK or Node.js is installed, a Java or JavaScript sample is fixed too.

    Examples: `sonar demo`, `sonar demo ~/sonar-demo`
    """
    directory = directory or (context.obj if context.obj != Path() else None)
    with create_demo_workspace(directory and directory.expanduser()) as workspace:
        print_message(f"A small Python library with tests and a backlog is now in {workspace.root}.")
        _import_issues(workspace)
        _print_heading("2. Fix them in private worktrees, then test and re-scan", "sonar run --all")
        patches = _fix_issues(workspace)
        example_patch = min(patches, key=lambda batch: batch.paths)
        _show_patch(workspace, example_patch)
        _print_heading("4. Approve, and apply the fixes to the checkout", "sonar approve --all && sonar apply")
        _approve_and_apply(workspace, patches)
        for language_sample in () if python_only else LANGUAGE_SAMPLES:
            _fix_language_sample(workspace.root, language_sample)
        _print_next_steps(workspace, example_patch)


def _import_issues(workspace: Workspace) -> None:
    _print_heading("1. Find the issues", "sonar intake --scan")
    backlog = workspace.backlog
    for issue_import in import_from_scan(workspace, ()):
        backlog.import_issues(issue_import)
    issues = workspace.find_issues(ALL_ISSUES)
    file_count = len({issue.path for issue in issues})
    print_message(f"ruff reports {format_count(len(issues), 'issue')} in {format_count(file_count, 'file')}.")


def _fix_issues(workspace: Workspace) -> list[Batch]:
    with display_progress() as progress:
        PipelineRun(workspace, RunRequest(claim_waiting=True), progress).process_issues()
    if patches := decisions.find_matching_patches(workspace, ALL_ISSUES, State.DONE):
        return patches
    quoted_workspace_path = shlex.quote(str(workspace.root))
    raise SonarError(f"No patch passed its checks. `sonar --workspace {quoted_workspace_path} list` shows the reasons.")


def _show_patch(workspace: Workspace, batch: Batch) -> None:
    _print_heading("3. Read a patch and its evidence", f"sonar diff {batch.keys[0]}")
    _print_changed_lines(batch)
    print_message()
    print_table(("CHECK", "RESULT", ""), ((check.name, check.result, check.detail) for check in list_checks(batch)))
    print_message(f"\nEvidence level: {batch.evidence_level}. {describe_level(batch)}")
    report_directory = workspace.get_report_directory(batch.keys[0])
    report_count = len(list(report_directory.glob("*.md")))
    print_message(
        f"\nIts {format_count(report_count, 'report')} are in {report_directory.relative_to(workspace.root)}/."
    )


def _print_changed_lines(batch: Batch) -> None:
    for path, file_patch in zip(batch.paths, split_patch_by_file(batch.patch or b""), strict=True):
        print_message(path)
        for line in (line.decode() for hunk in parse_hunks(file_patch) for line in hunk.lines):
            if color := {"+": "green", "-": "red"}.get(line[0]):
                print_styled_text(f"  {line}", color=color)


def _fix_language_sample(demo_directory: Path, language_sample: LanguageSample) -> None:
    language = language_sample.language
    if not has_toolchain(language_sample):
        _print_heading(f"{language}: skipped, because `{language_sample.executable}` is not installed")
        return
    _print_heading(f"{language}, with the built-in rules", f"sonar intake --file {REPORT_FILE_NAME} && sonar run --all")
    workspace = create_language_workspace(demo_directory, language_sample)
    for issue_import in import_from_file(workspace, (), workspace.root / REPORT_FILE_NAME, print_message):
        workspace.backlog.import_issues(issue_import)
    issue_count = len(workspace.find_issues(ALL_ISSUES))
    print_message(f"A saved SonarQube report has {issue_count} issues. With no server, the re-scan is skipped.")
    patches = _fix_issues(workspace)
    for batch in patches:
        print_message(f"\nEvidence level: {batch.evidence_level}. {describe_level(batch)}")
        _print_changed_lines(batch)
    print_message(
        f"\nFixed and tested {sum(len(batch.keys) for batch in patches)} of {issue_count} {language} issues. "
        f"The patches await approval in {workspace.root.relative_to(demo_directory)}/."
    )


def _approve_and_apply(workspace: Workspace, patches: list[Batch]) -> None:
    approvals = [
        decisions.create_decision(batch, approved=True, actor=workspace.current_user, via="cli") for batch in patches
    ]
    with display_progress() as progress:
        (delivery,) = apply_patches(
            workspace, decisions.apply_decisions(workspace, approvals), progress, create_commit=False
        )
    print_message(
        f"Retested together and applied: {summarize_patches(delivery.batches)}. The changes are not committed."
    )


def _print_next_steps(workspace: Workspace, example_patch: Batch) -> None:
    unfixed_issues = workspace.find_issues(IssueFilter(states=[State.CLAIMED]))
    issue_count_text = format_count(len(unfixed_issues), "issue")
    _print_heading(f"Not fixed in Python: {issue_count_text} that would need a model, since ruff has no safe fix")
    _print_issues(unfixed_issues)
    _print_heading("Next steps")
    print_message(f"cd {shlex.quote(str(workspace.root))}")
    executable = "sonar" if _is_running_executable_on_path() else f"{shlex.quote(sys.executable)} -m orchestrator"
    if executable != "sonar":
        print_message(f"alias sonar={shlex.quote(executable)}")
    for command_line, description in (
        ("git diff", "the fixes"),
        (f"sonar show {example_patch.keys[0]}", "one issue's history and its approval report"),
        ("sonar dashboard --serve", "the review UI, in your browser"),
        ("AGENT_CLI=claude sonar run", "have Claude Code (or codex) fix the remaining issues, billed to your account"),
    ):
        print_message(f"{command_line:<32} # {description}")
    print_message("\nThen, in a repository of your own: sonar init")


def _is_running_executable_on_path() -> bool:
    """Whether `sonar` on PATH is the running executable. False under `make demo`, or if it is SonarSource's CLI."""
    executable = shutil.which("sonar")
    return executable is not None and Path(executable).resolve() == Path(sys.argv[0]).resolve()


def _print_issues(issues: Iterable[Issue]) -> None:
    rows = (
        (issue.rule, f"{issue.path}:{issue.line}", textwrap.shorten(issue.message, 70, placeholder=" ..."))
        for issue in issues
    )
    print_table(("RULE", "WHERE", "MESSAGE"), rows)


def _print_heading(title: str, command_line: str = "") -> None:
    print_styled_text(f"\n{title}", bold=True, end_line=not command_line)
    if command_line:
        print_styled_text(f"   $ {command_line}", color="cyan")
