"""The size of the work that remains in a project: exact from a plan, or approximate from the queue alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import IN_PROGRESS, State
from orchestrator.domain.packing import MAX_FILES_PER_BATCH, requires_own_batch
from orchestrator.store import file_sizes, fixer_support
from orchestrator.store.file_sizes import FileSizeGroup
from orchestrator.store.issue_queries import IssueFilter
from orchestrator.workspace.workspace import Workspace
lazy from orchestrator.agents.fixers.support import has_fixer

REMAINING_STATES = IN_PROGRESS | {State.WAITING, State.CLAIMED}


@dataclass(slots=True)
class Workload:
    agent_issue_count: int = 0
    agent_batch_count: int = 0
    defect_batch_count: int = 0  # the agent batches that need characterization tests
    fixer_batch_count: int = 0
    # The batches of one file run in sequence, so the file with the most batches bounds the duration.
    max_file_batch_count: int = 0
    max_file_agent_batch_count: int = 0


def measure_workload(batches: Sequence[Batch]) -> Workload:
    agent_batches = [batch for batch in batches if not batch.fixer]

    def count_max_file_batches(batches: Iterable[Batch]) -> int:
        return max(Counter(path for batch in batches for path in batch.flagged_paths).values(), default=0)

    return Workload(
        agent_issue_count=sum(len(batch.issues) for batch in agent_batches),
        agent_batch_count=len(agent_batches),
        defect_batch_count=sum(any(issue.is_defect for issue in batch.issues) for batch in agent_batches),
        fixer_batch_count=len(batches) - len(agent_batches),
        max_file_batch_count=count_max_file_batches(batches),
        max_file_agent_batch_count=count_max_file_batches(agent_batches),
    )


def count_remaining_files(
    workspace: Workspace, issue_filter: IssueFilter, *, by_rule: bool = False
) -> dict[str, list[FileSizeGroup]]:
    """Return, by project, the files with matching issues that a run would process."""
    states = REMAINING_STATES.intersection(issue_filter.states or State)
    if not states:
        return {}
    issue_filter = workspace.exclude_configured_rules(replace(issue_filter, states=states))
    samples_by_project = defaultdict(list)
    groups_by_project = {}
    with workspace.database.connect() as connection:
        for sample in file_sizes.list_sample_issues(connection, issue_filter):
            samples_by_project[sample.project].append(sample)
        for project, samples in samples_by_project.items():
            settings = workspace.load_project_settings(project)
            support_by_rule = fixer_support.get_support_by_rule(connection, project)
            fixer_samples = [
                sample
                for sample in samples
                if (support_by_rule[sample.rule] if sample.rule in support_by_rule else has_fixer(settings, sample))
            ]
            sample_sets = (
                fixer_samples,
                [sample for sample in samples if sample.is_defect and sample not in fixer_samples],
                list(filter(requires_own_batch, samples)),
            )
            groups_by_project[project] = file_sizes.count_files_by_size(
                connection, replace(issue_filter, projects=[project]), sample_sets, by_rule=by_rule
            )
    return groups_by_project


def approximate_workload(groups: Iterable[FileSizeGroup], max_batch_size: int, *, has_model: bool) -> Workload:
    """Return the workload of one project's file `groups`, without locating or packing each issue."""

    def compute_batch_share(issue_count: int, group: FileSizeGroup) -> Fraction:
        """Return the number of batches that `issue_count` issues in each file of `group` occupy."""
        share = Fraction(issue_count, max_batch_size)
        if group.own_batch_count or not issue_count:
            return Fraction(math.ceil(share) * group.file_count)
        return max(share, Fraction(1, MAX_FILES_PER_BATCH)) * group.file_count

    workload, agent_share, fixer_share = Workload(), Fraction(), Fraction()
    for group in groups:
        agent_issue_count = group.issue_count - group.fixer_issue_count if has_model else 0
        agent_share += compute_batch_share(agent_issue_count, group)
        fixer_share += compute_batch_share(group.fixer_issue_count, group)
        agent_batch_count = math.ceil(agent_issue_count / max_batch_size)
        batch_count = agent_batch_count + math.ceil(group.fixer_issue_count / max_batch_size)
        workload.agent_issue_count += agent_issue_count * group.file_count
        workload.defect_batch_count += min(agent_batch_count, group.defect_count) * group.file_count
        workload.max_file_agent_batch_count = max(workload.max_file_agent_batch_count, agent_batch_count)
        workload.max_file_batch_count = max(workload.max_file_batch_count, batch_count)
    return replace(workload, agent_batch_count=math.ceil(agent_share), fixer_batch_count=math.ceil(fixer_share))
