"""Describes the test changes and file renames that the guard allowed, for the reports and the review UI."""

from orchestrator.domain.batches import Batch
from orchestrator.domain.evidence import AllowedTestChange


def describe_allowed_changes(batch: Batch) -> list[str]:
    """Return one plain-text sentence for each renamed file and each changed test of `batch`."""
    renames = [f"{path} is renamed to {new_path}." for path, new_path in batch.evidence.renamed_files.items()]
    return [*renames, *map(_describe_test_change, batch.evidence.test_changes)]


def _describe_test_change(change: AllowedTestChange) -> str:
    new_name = change.replacement and change.replacement.qualified_name
    description = {
        "renamed": f"is renamed to {new_name}",
        "merged": f"is merged into {new_name}",
        "removed": f"is removed, and its duplicate {new_name} remains" if new_name else "is removed",
        "rewritten": "is rewritten",
    }[change.kind]
    rule_suffix = f" ({change.rule})" if change.rule else ""
    return f"{change.test.qualified_name} in {change.test.path} {description}{rule_suffix}."
