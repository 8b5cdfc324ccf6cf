"""Packs issues into batches by file, so that the number of agent runs grows with files and not with issues."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from orchestrator.domain.issues import Issue
from orchestrator.redaction import is_secret_rule

MAX_FILES_PER_BATCH = 5
# The number of partly filled batches that a file may join. A higher value fills batches, but mixes unrelated files.
_MAX_OPEN_BINS = 4


@dataclass
class _Bin:
    issues: list[Issue] = field(default_factory=list)
    file_count: int = 0


def pack_issues(issues: Iterable[Issue], max_batch_size: int) -> list[tuple[Issue, ...]]:
    """Pack one project's `issues` into batches. A file is split only if its issue count exceeds `max_batch_size`."""
    bins: list[_Bin] = []
    open_bins: list[_Bin] = []
    for _, group in groupby(sorted(issues, key=Issue.get_sort_key), key=lambda issue: issue.path):
        file_issues = list(group)
        is_isolated = any(map(requires_own_batch, file_issues))
        chunks = _split_file_issues(file_issues, max_batch_size)
        bins += map(_Bin, chunks if is_isolated else chunks[:-1])
        if is_isolated:
            continue
        # The last chunk of a split file opens a new bin. In an earlier bin it would precede the file's other chunks.
        candidate_bins = open_bins if len(chunks) == 1 else []
        target_bin = next(
            (
                candidate_bin
                for candidate_bin in candidate_bins
                if len(candidate_bin.issues) + len(chunks[-1]) <= max_batch_size
            ),
            None,
        )
        if target_bin is None:
            bins.append(target_bin := _Bin())
            open_bins.append(target_bin)
        target_bin.issues += chunks[-1]
        target_bin.file_count += 1
        open_bins = [
            bin for bin in open_bins if bin.file_count < MAX_FILES_PER_BATCH and len(bin.issues) < max_batch_size
        ]
        open_bins = open_bins[-_MAX_OPEN_BINS:]
    return [tuple(bin.issues) for bin in bins]


def requires_own_batch(issue: Issue) -> bool:
    """Return whether the file of `issue` shares a batch with no other file."""
    return issue.is_defect or issue.rank == 0 or is_secret_rule(issue.rule)


def _split_file_issues(issues: list[Issue], max_chunk_size: int) -> list[list[Issue]]:
    """Split `issues` into chunks. Issues on one line share a chunk if they fit, as one edit usually fixes them all."""
    chunks: list[list[Issue]] = [[]]
    for _, group in groupby(issues, key=lambda issue: issue.line):
        line_issues = list(group)
        if len(line_issues) <= max_chunk_size < len(chunks[-1]) + len(line_issues):
            chunks.append([])
        for issue in line_issues:
            if len(chunks[-1]) == max_chunk_size:
                chunks.append([])
            chunks[-1].append(issue)
    return chunks
