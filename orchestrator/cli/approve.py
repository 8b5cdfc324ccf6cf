from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Annotated

import typer

from orchestrator import decisions, reports
from orchestrator.cli.options import Keys, add_filter_options, open_synced_workspace
from orchestrator.cli.output import format_count, print_message
from orchestrator.domain.approvals import BulkExclusion, get_bulk_exclusion, require_digests
from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import State
from orchestrator.domain.levels import format_level_counts
from orchestrator.errors import UsageError
from orchestrator.store.issue_queries import IssueFilter

PatchDigests = Annotated[
    list[str] | None,
    typer.Option(
        "--patch",
        metavar="DIGEST",
        help="Fail unless the patch still has this digest (8 or more hex digits). Repeat it for several patches.",
        show_default=False,
    ),
]

_EXCLUSION_MESSAGES = {
    BulkExclusion.REJECTED_BEFORE: (
        "Skipped because an earlier patch was rejected: {summary}. Review and approve by key. Next: sonar show {key}"
    ),
    BulkExclusion.UNCOVERED: (
        "Skipped because uncovered (no passing test executed a changed line): {summary}. "
        "Approve by key, or add --include-uncovered."
    ),
    BulkExclusion.NOT_RESCANNED: (
        "Skipped because not re-scanned: {summary}. Approve by key, or add --include-not-rescanned."
    ),
}


@add_filter_options
def run_command(
    context: typer.Context,
    issue_filter: IssueFilter,
    keys: Keys = None,
    digests: PatchDigests = None,
    approve_all: Annotated[
        bool,
        typer.Option(
            "--all", help="Every re-scanned DONE patch, unless it is an agent's uncovered patch or follows a rejection."
        ),
    ] = False,
    include_not_rescanned: Annotated[
        bool, typer.Option("--include-not-rescanned", help="With --all: also patches that were not re-scanned.")
    ] = False,
    include_uncovered: Annotated[
        bool, typer.Option("--include-uncovered", help="With --all: also patches whose changed lines no test executed.")
    ] = False,
) -> None:
    """Approve the patch that contains each issue, and print its commit message and pull-request text.

    With --all, filters select the patches in which every issue matches.

    Examples: `sonar approve AZx1 --patch 3f9c2ab01d7e`, `sonar approve --all --evidence equivalent`
    """
    if bool(keys) == approve_all:
        raise UsageError("Run either `sonar approve KEY...` or `sonar approve --all`.")
    if digests and approve_all:
        raise UsageError("--patch needs a KEY, and cannot be combined with --all.")
    patches_by_exclusion: dict[BulkExclusion | None, list[Batch]] = defaultdict(list)
    with open_synced_workspace(context) as workspace:
        if keys:
            selected_patches = decisions.get_issue_patches(workspace, workspace.resolve_keys(*keys))
            require_digests(selected_patches, digests or [])
        else:
            for batch in decisions.find_matching_patches(workspace, issue_filter, State.DONE):
                exclusion = get_bulk_exclusion(
                    batch, include_not_rescanned=include_not_rescanned, include_uncovered=include_uncovered
                )
                patches_by_exclusion[exclusion].append(batch)
            selected_patches = patches_by_exclusion.pop(None, [])
        approvals = [
            decisions.create_decision(batch, approved=True, actor=workspace.current_user, via="cli")
            for batch in selected_patches
        ]
        approved_patches = decisions.apply_decisions(workspace, approvals)
    if approved_patches:
        print_commit_and_pull_request_text(approved_patches)
    print_message(f"Approved {summarize_patches(approved_patches)}." + " Next: sonar apply" * bool(approved_patches))
    if keys and (not_rescanned_patches := [batch for batch in approved_patches if not batch.rescanned]):
        print_message(f"Not re-scanned: {summarize_patches(not_rescanned_patches)}.")
    if approved_patches:
        level_counts = Counter(batch.evidence_level for batch in approved_patches)
        print_message(f"Patches by evidence level: {format_level_counts(level_counts)}.")
    if api_patches := [batch for batch in approved_patches if batch.evidence.api_changes]:
        print_message(f"A public API changes in {summarize_patches(api_patches)}: sonar show {api_patches[0].keys[0]}")
    for exclusion, message in _EXCLUSION_MESSAGES.items():
        if excluded_patches := patches_by_exclusion.get(exclusion):
            print_message(message.format(summary=summarize_patches(excluded_patches), key=excluded_patches[0].keys[0]))


def summarize_patches(patches: Sequence[Batch]) -> str:
    issue_count = sum(len(batch.issues) for batch in patches)
    return f"{format_count(len(patches), 'patch')} for {format_count(issue_count, 'issue')}"


def print_commit_and_pull_request_text(patches: Sequence[Batch]) -> None:
    print_message(f"--- Commit message ---\n{reports.format_commit_message(patches).rstrip()}\n")
    print_message(f"--- Pull request ---\n{reports.format_pull_request(patches).rstrip()}\n")
