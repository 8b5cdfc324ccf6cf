"""`--dry-run` and `status` estimate the same work alike, and count the merge trains."""

import random

import pytest

from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import State
from orchestrator.domain.packing import pack_issues
from orchestrator.reports.estimate import Estimator
from orchestrator.reports.status import get_status
from orchestrator.reports.workload import Workload, measure_workload
from orchestrator.store import history
from orchestrator.store.issue_queries import ALL_ISSUES
from tests.support.seeding import build_issue, create_workspace, import_issues

ROLES = ("analyze", "review_analysis", "develop", "review_fix")


@pytest.fixture
def workspace(tmp_path):
    """A workspace in which a suite takes 100 s, a scan 30 s, and an agent 10 s and $0.10, plus a tenth per issue."""
    workspace = create_workspace(tmp_path / "workspace", "AGENT_COMMAND=true\n")
    usages = [("suite", 1, 100, 0), ("scan", 1, 30, 0)]
    usages += [(role, size, 10 + size, 0.1 + size / 100) for role in ROLES for size in (1, 3)]
    with workspace.database.begin_transaction() as connection:
        for kind, size, seconds, cost_usd in usages:
            record = history.UsageRecord(
                project="shop", owner="A", kind=kind, issues=size, seconds=seconds, cost_usd=cost_usd
            )
            history.record_usage(connection, record)
    return workspace


def test_each_batch_of_one_file_waits_for_a_merge_train(workspace):
    workload = Workload(agent_issue_count=60, agent_batch_count=3, max_file_batch_count=3, max_file_agent_batch_count=3)

    estimate = Estimator(workspace).estimate_workloads({"shop": workload})

    assert (estimate.agent_run_count, estimate.check_count) == (12, 4)
    assert estimate.cost_usd == pytest.approx(12 * 0.3)
    assert estimate.duration_seconds == pytest.approx(130 + 3 * (4 * 30 + 100))


def test_stacked_batches_of_one_file_overlap_their_merge_trains(workspace):
    workload = Workload(400, agent_batch_count=20, max_file_batch_count=20, max_file_agent_batch_count=20)

    estimate = Estimator(workspace).estimate_workloads({"shop": workload})

    assert estimate.duration_seconds == pytest.approx(130 + 20 * 4 * 30 + 100)


def test_fixer_batches_cost_nothing_and_share_merge_trains(workspace):
    estimate = Estimator(workspace).estimate_workloads({"shop": Workload(fixer_batch_count=90, max_file_batch_count=1)})

    assert (estimate.cost_usd, estimate.check_count, estimate.duration_seconds) == (0, 3, 330)


def test_status_agrees_with_the_estimate_of_the_packed_batches(workspace):
    rng = random.Random(1)
    issues = [
        build_issue(f"k{index}", path=f"f{int(rng.expovariate(1 / 60))}.java", line=index, rule="S1", type=issue_type)
        for index, issue_type in enumerate(rng.choices(["CODE_SMELL", "BUG"], [30, 1], k=1000))
    ]
    import_issues(workspace, issues)
    batches = [
        Batch(id="", project="shop", owner="A", state=State.CLAIMED, issues=batch_issues)
        for batch_issues in pack_issues(issues, 20)
    ]

    estimate = Estimator(workspace).estimate_workloads({"shop": measure_workload(batches)})

    assert get_status(workspace, ALL_ISSUES).seconds_left == pytest.approx(estimate.duration_seconds, rel=0.15)
