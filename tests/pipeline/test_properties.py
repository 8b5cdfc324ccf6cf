"""Seeded property tests for packing issues, the batch queue and failure transitions."""

from collections import Counter
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.agents import Role
from orchestrator.domain.batches import Batch, Failure, generate_batch_id
from orchestrator.domain.evidence import CharacterizationEvidence
from orchestrator.domain.issues import MAX_ATTEMPTS, TRANSITIONS, State
from orchestrator.domain.packing import MAX_FILES_PER_BATCH, pack_issues
from orchestrator.pipeline.batch_queue import BatchQueue
from orchestrator.pipeline.failure_transitions import plan_failure_transitions
from tests.support.harness import create_issue

ISSUE_FIELDS = [{}] * 8 + [{"type": "BUG"}, {"type": "VULNERABILITY"}, {"severity": "BLOCKER"}]
FINDINGS = st.tuples(st.integers(0, 12), st.none() | st.integers(1, 15), st.sampled_from(ISSUE_FIELDS))
BACKLOGS = st.lists(FINDINGS, min_size=1, max_size=60).map(
    lambda findings: [
        create_issue(f"k{index}", f"f{file_index:02}.py", line, **fields)
        for index, (file_index, line, fields) in enumerate(findings)
    ]
)
ANALYSIS = {"decision": "fix", "files": []}
FAILING_STEPS = [
    (State.ANALYZING, Role.ANALYZE, "agent"),
    (State.REVIEW_ANALYSIS, Role.ANALYZE, Role.REVIEW_ANALYSIS),
    (State.REVIEW_FIX, Role.DEVELOP, Role.REVIEW_FIX),
    (State.TESTING, Role.DEVELOP, "tests"),
]


def create_batch(issues, state=State.CLAIMED):
    return Batch(id=generate_batch_id(), project="shop", owner="A", state=state, issues=tuple(issues))


@given(BACKLOGS, st.integers(1, 20))
def test_packing_includes_each_issue_once_and_respects_all_limits(issues, max_batch_size):
    batches = pack_issues(issues, max_batch_size)

    assert Counter(issue.key for batch in batches for issue in batch) == Counter(issue.key for issue in issues)
    isolated_paths = {issue.path for issue in issues if issue.is_defect or issue.severity == "BLOCKER"}
    for batch in batches:
        paths = {issue.path for issue in batch}
        assert 0 < len(batch) <= max_batch_size
        assert len(paths) <= (1 if paths & isolated_paths else MAX_FILES_PER_BATCH)
        assert list(batch) == sorted(batch, key=type(batch[0]).get_sort_key)
    for path, issue_count in Counter(issue.path for issue in issues).items():
        if issue_count <= max_batch_size:
            assert sum(any(issue.path == path for issue in batch) for batch in batches) == 1


def test_remainder_of_a_large_file_is_packed_with_the_next_file():
    issues = [create_issue(f"a{index}", "a.py", index) for index in range(1, 24)] + [create_issue("b", "b.py")]
    assert [len(batch) for batch in pack_issues(issues, 20)] == [20, 4]


@given(BACKLOGS, st.sampled_from(FAILING_STEPS), st.randoms())
def test_repeated_failures_keep_every_issue_and_end_after_bounded_attempts(issues, failing_step, rng):
    state, role, error_kind = failing_step
    issues = [replace(issue, state=state, analysis=ANALYSIS | {"key": issue.key}) for issue in issues[:8]]
    batches, blocked_keys = [create_batch(issues, state)], []
    # Each failure consumes an attempt, or splits a batch, or is the one repair before a split.
    for _ in range((MAX_ATTEMPTS + 2) * len(issues)):
        if not batches:
            break
        batch = batches.pop()
        failure = Failure("No.", frozenset(rng.sample(batch.keys, rng.randint(0, 1))), frozenset([issues[0].path]))
        transitions = list(plan_failure_transitions(batch, failure, error_kind, role, has_model=True))

        assert sorted(key for transition in transitions for key in transition.batch.keys) == sorted(batch.keys)
        for transition in transitions:
            assert transition.state is state or transition.state in TRANSITIONS[state]
            if transition.state is State.BLOCKED:
                assert {issue.fix_attempts for issue in transition.batch.issues} == {MAX_ATTEMPTS - 1}
                blocked_keys += transition.failed_keys
                continue
            attempt_counts = {
                issue.key: issue.fix_attempts + (issue.key in transition.failed_keys) for issue in batch.issues
            }
            next_issues = tuple(
                replace(issue, fix_attempts=attempt_counts[issue.key], analysis_attempts=attempt_counts[issue.key])
                for issue in transition.batch.issues
            )
            batches.append(replace(transition.batch, issues=next_issues))

    assert sorted(blocked_keys) == sorted(issue.key for issue in issues)


@given(BACKLOGS, st.integers(1, 6), st.integers(1, 5), st.randoms())
def test_queue_terminates_and_a_batch_edits_a_file_only_on_top_of_its_other_patches(
    issues, max_batch_size, worker_count, rng
):
    issues = [
        replace(issue, type="CODE_SMELL", analysis={"files": [f"f{rng.randrange(13):02}.py"]}) for issue in issues
    ]
    queue = BatchQueue(
        [create_batch(batch_issues) for batch_issues in pack_issues(issues, max_batch_size)], [], worker_count
    )
    next_states = {State.CLAIMED: State.DEVELOPING, State.DEVELOPING: State.REVIEW_FIX, State.REVIEW_FIX: State.TESTING}
    running_batches, locked_files, finished_keys = [], {}, []
    while True:
        while len(running_batches) < worker_count and (batch := queue.dequeue_worker_batch()):
            running_batches.append(batch)
            if batch.state is State.DEVELOPING:
                files = batch.flagged_paths | batch.extra_paths
                editor_ids = {batch_id for batch_id, locked_paths in locked_files.items() if files & locked_paths}
                assert editor_ids <= {pending_batch.id for pending_batch in queue.list_pending_batches(batch)}
                locked_files[batch.id] = files
        running_batches += [
            batch for project in queue.list_waiting_projects() for batch in queue.dequeue_merge_train_batches(project)
        ]
        if not running_batches:
            break
        batch = running_batches.pop(rng.randrange(len(running_batches)))
        if batch.state is not State.TESTING:
            remaining_batches = [replace(batch, state=next_states[batch.state])]
        elif len(batch.issues) > 1 and rng.random() < 0.3:
            remaining_batches = [create_batch(half, State.DEVELOPING) for half in (batch.issues[:1], batch.issues[1:])]
        else:
            remaining_batches = []
            finished_keys += batch.keys
        if batch.state is State.TESTING:
            del locked_files[batch.id]
        queue.finish_step([batch], remaining_batches)

    assert sorted(finished_keys) == sorted(issue.key for issue in issues)


def test_file_with_many_batches_has_priority_for_workers_and_merge_trains():
    long_file_batches = [create_batch([create_issue(f"long{index}", "long.py", index + 1)]) for index in range(10)]
    short_file_batches = [create_batch([create_issue(f"short{index}", f"f{index}.py")]) for index in range(20)]
    started_batch = create_batch([create_issue("started", "started.py")], State.ANALYZING)
    queue = BatchQueue(
        [*short_file_batches, *long_file_batches],
        [started_batch, create_batch([create_issue("tested", "tested.py")], State.TESTING)],
        5,
    )

    assert [queue.dequeue_worker_batch() for _ in range(3)] == [
        long_file_batches[0],
        started_batch,
        short_file_batches[0],
    ]
    assert not queue.is_merge_train_full("shop")
    characterized_batch = replace(long_file_batches[0], state=State.DEVELOPING).with_evidence(
        pinning=CharacterizationEvidence(paths=["test_long.py"])
    )
    queue.finish_step([long_file_batches[0]], [characterized_batch])
    assert queue.is_merge_train_full("shop")
    assert queue.dequeue_merge_train_batches("shop") == [characterized_batch]
    assert [batch.keys for batch in queue.dequeue_merge_train_batches("shop")] == [["tested"]]
