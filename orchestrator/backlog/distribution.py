"""Distributes files among team members."""

from collections import Counter
from collections.abc import Mapping, Sequence

from orchestrator.store.ownership import ProjectFile


def distribute_files(
    issue_counts: Mapping[ProjectFile, int],
    members: Sequence[str],
    owners: Mapping[ProjectFile, str],
    workloads: Mapping[str, int],
) -> dict[ProjectFile, str]:
    """Assign each file, in order, to the member with the fewest issues so far. The first member wins a tie.

    A file in `owners` is assigned to its owner, or stays unassigned if the owner is not in `members`.
    """
    issue_counts_by_member = Counter({member: workloads.get(member, 0) for member in members})
    assignments = {file: owners[file] for file in issue_counts if owners.get(file) in issue_counts_by_member}
    for file, member in assignments.items():
        issue_counts_by_member[member] += issue_counts[file]
    for file, issue_count in issue_counts.items():
        if file not in owners:
            assignments[file] = member = min(members, key=issue_counts_by_member.__getitem__)
            issue_counts_by_member[member] += issue_count
    return assignments
