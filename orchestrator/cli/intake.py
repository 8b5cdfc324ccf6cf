from pathlib import Path
from typing import Annotated

import typer

from orchestrator.backlog.merging import ImportCounts
from orchestrator.cli.options import get_workspace, open_synced_workspace
from orchestrator.cli.output import format_count, print_message, print_warning
from orchestrator.domain.issues import IssueImport
from orchestrator.errors import UsageError
from orchestrator.intake.importer import add_other_project_keys, import_from_file, import_from_scan, import_from_server


def run_command(
    context: typer.Context,
    projects: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PROJECT]...", help="Overrides the projects in the settings.", show_default=False),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option(metavar="F", help="A saved SonarQube search response, a JSON list of its issues, or SARIF."),
    ] = None,
    scan: Annotated[bool, typer.Option("--scan", help="Run SCAN_COMMAND, or ruff, on the base.")] = False,
    unfiltered: Annotated[
        bool, typer.Option("--unfiltered", help="Close every issue that the file lacks, even if its code is unchanged.")
    ] = False,
) -> None:
    """Import issues into the queue from SonarQube, a file or a scan.

    Run it again to add new issues and close those that are no longer reported.

    Examples: `sonar intake`, `sonar intake shop billing`, `sonar intake --file eslint.sarif`
    """
    if file and scan:
        raise UsageError("Pass either --file or --scan.")
    project_names = list(dict.fromkeys(projects or ()))
    if not (file or scan):
        issue_imports = import_from_server(get_workspace(context), project_names, print_warning)
    with open_synced_workspace(context) as workspace:
        # These calls read the queue, so they must run after the team's updates are pulled.
        if file:
            issue_imports = import_from_file(
                workspace, project_names, file.expanduser(), print_warning, unfiltered=unfiltered
            )
        elif scan:
            issue_imports = import_from_scan(workspace, project_names, print_warning)
        else:
            issue_imports = add_other_project_keys(workspace, issue_imports)
        backlog, has_new_issues = workspace.backlog, False
        for issue_import in issue_imports:
            import_counts = backlog.import_issues(issue_import)
            _print_import_result(issue_import, import_counts)
            has_new_issues |= bool(import_counts.added_count or import_counts.reopened_count)
    if has_new_issues:
        print_message("Next: `sonar run --all`, or `sonar claim --distribute` to share them with a team.")


def _print_import_result(issue_import: IssueImport, import_counts: ImportCounts) -> None:
    source = issue_import.source.removeprefix("sarif:")
    change_summary = (
        f"{import_counts.added_count:,} new, {import_counts.closed_count:,} closed, "
        f"{import_counts.reopened_count:,} reopened"
    )
    reported_text = format_count(import_counts.reported_count, "issue")
    print_message(f"{issue_import.project}: {reported_text} from {source}; {change_summary}.")
    if import_counts.merged_but_reported_count:
        print_message(
            f"Merged but still reported: {import_counts.merged_but_reported_count:,}. See `sonar list --state MERGED`."
        )
    if import_counts.left_open_count:
        hint = " If the file is unfiltered, rerun with --unfiltered." if issue_import.may_be_filtered else ""
        print_warning(
            "Not reported, but left open because no change to the code was found: "
            f"{import_counts.left_open_count:,}.{hint}"
        )
    if unreadable_paths := sorted(issue_import.unreadable_paths - {""}):
        path_list = ", ".join(unreadable_paths[:5]) + (" and more" if len(unreadable_paths) > 5 else "")
        file_count_text = format_count(len(unreadable_paths), "file")
        print_warning(f"{source} could not read {file_count_text}, whose issues may be missing: {path_list}")
