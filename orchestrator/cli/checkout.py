import typer

from orchestrator.cli.approve import summarize_patches
from orchestrator.cli.options import Key, get_workspace
from orchestrator.cli.output import print_message
from orchestrator.decisions import get_issue_patches
from orchestrator.delivery.checkout import check_out_patch


def run_command(context: typer.Context, key: Key) -> None:
    """Create `worktrees/KEY` on the branch `fix/KEY` of your repository, with the patch applied.

    Example: `sonar checkout AZx1`
    """
    workspace = get_workspace(context)
    issues = workspace.resolve_keys(key)
    worktree_name = key.upper() if issues[0].ticket == key.upper() else issues[0].key
    worktree_directory, patches = check_out_patch(workspace, worktree_name, get_issue_patches(workspace, issues))
    if patches:
        print_message(
            f"{worktree_directory} contains {summarize_patches(patches)}, uncommitted. Commit and push from there."
        )
    else:
        print_message(f"{worktree_directory} already exists and was not changed.")
