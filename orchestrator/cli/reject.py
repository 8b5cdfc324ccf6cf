import sys
from typing import Annotated

import typer

from orchestrator import decisions
from orchestrator.cli.approve import PatchDigests, summarize_patches
from orchestrator.cli.options import Key, open_synced_workspace
from orchestrator.cli.output import print_message
from orchestrator.domain.approvals import require_digests
from orchestrator.rejections import preview_rejection


def run_command(
    context: typer.Context,
    key: Key,
    reason: Annotated[
        str, typer.Option(metavar="TEXT", help="Why the patch is rejected. A retry receives it as feedback.")
    ],
    digests: PatchDigests = None,
) -> None:
    """Reject the patch that contains an issue. Later patches are kept, unless they change its lines.

    Example: `sonar reject AZx1 --reason "Keep the public name"`
    """
    with open_synced_workspace(context) as workspace:
        patches = decisions.get_issue_patches(workspace, workspace.resolve_keys(key))
        require_digests(patches, digests or [])
        rejection_effects = [preview_rejection(workspace, batch, [batch.id for batch in patches]) for batch in patches]
        discarded_patches_by_id = {batch.id: batch for effect in rejection_effects for batch in effect.discarded}
        kept_patches_by_id = {batch.id: batch for effect in rejection_effects for batch in effect.kept}
        for batch in discarded_patches_by_id.values():
            print_message(
                f"This also discards the {batch.state} patch of {', '.join(batch.keys)}, which changes the same lines."
            )
        if discarded_patches_by_id and sys.stdin.isatty() and not typer.confirm("Reject anyway?"):
            raise typer.Exit(1)
        rejections = [
            decisions.create_decision(batch, approved=False, actor=workspace.current_user, via="cli", reason=reason)
            for batch in patches
        ]
        rejected_patches = decisions.apply_decisions(workspace, rejections)
    if kept_patches_by_id:
        kept_summary = summarize_patches(list(kept_patches_by_id.values()))
        print_message(f"Kept {kept_summary} in the same files. To verify them without the rejected patch: sonar sync")
    print_message(
        f"Rejected {summarize_patches(rejected_patches)}, now BLOCKED. To try again with your reason as feedback:"
    )
    print_message(f"sonar retry {' '.join(key for batch in rejected_patches for key in batch.keys)}")
