import sys

import typer

from orchestrator.cli.options import Key, get_workspace
from orchestrator.cli.output import print_styled_text, print_warning
from orchestrator.decisions import get_issue_patches
from orchestrator.domain.approvals import format_patch_arguments
from orchestrator.domain.issues import State
from orchestrator.redaction import contains_secret, redact_bytes


def run_command(context: typer.Context, key: Key) -> None:
    """Print the patch that contains an issue, in the format that `git apply` accepts.

    Example: `sonar diff AZx1 | git apply`
    """
    workspace = get_workspace(context)
    batches = get_issue_patches(workspace, workspace.resolve_keys(key))
    patch = b"".join(batch.patch or b"" for batch in batches)
    if sys.stdout.isatty():
        _print_redacted(patch)
    else:  # A redacted or re-encoded patch would not apply.
        sys.stdout.buffer.write(patch)
        sys.stdout.buffer.flush()
    if contains_secret(patch):
        print_warning("This patch contains a secret. It is masked on a terminal, and unmasked in a pipe or a file.")
    for batch in batches:
        if batch.state is State.DONE:
            print_warning(f"To approve this patch: sonar approve {format_patch_arguments(batch)}")


def _print_redacted(patch: bytes) -> None:
    for line in redact_bytes(patch).decode(errors="replace").removesuffix("\n").split("\n"):
        print_styled_text(line.removesuffix("\r"), color={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))
