from typing import Annotated

import typer

from orchestrator.cli.display import display_progress
from orchestrator.cli.options import get_workspace
from orchestrator.cli.output import print_message
from orchestrator.errors import SonarError, UsageError
from orchestrator.onboarding.doctor import PARTS, DiagnosticStatus, run_diagnostics

_INDENT = " " * 20


def run_command(
    context: typer.Context,
    parts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PART]...", help=f"Parts to check: {', '.join(PARTS)}.", show_default=False),
    ] = None,
    project: Annotated[list[str] | None, typer.Option("--project", help="Only this project.")] = None,
) -> None:
    """Test each configured part, and explain how to fix any that fails.

    It runs the tests and the scanner, and pays for one short agent run.

    Examples: `sonar doctor`, `sonar doctor jira queue`
    """
    requested_parts = [part.lower() for part in parts or PARTS]
    if unknown_parts := [part for part in requested_parts if part not in PARTS]:
        raise UsageError(f"Unknown part {unknown_parts[0]}. Use any of {', '.join(PARTS)}.")
    failed_parts, current_project = [], None
    with display_progress() as progress:
        for diagnostic in run_diagnostics(
            get_workspace(context), progress, parts=requested_parts, projects=project or ()
        ):
            if diagnostic.project != current_project:
                progress.print_message(f"\nProject {(current_project := diagnostic.project)}")
            progress.print_message(
                f"{diagnostic.status:<7} {diagnostic.part:<11} " + diagnostic.text.replace("\n", f"\n{_INDENT}")
            )
            if diagnostic.status is DiagnosticStatus.FAILED:
                failed_parts.append(diagnostic.part)
    if failed_parts:
        raise SonarError(
            f"\nFailed: {', '.join(dict.fromkeys(failed_parts))}. Apply the fixes above, then rerun `sonar doctor`."
        )
    print_message("\nNo check failed.")
