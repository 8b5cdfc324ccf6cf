"""In a file with many batches, a batch starts on the unverified patches before it."""

import re
import threading
from collections import Counter
from dataclasses import replace

from orchestrator.domain.batches import Batch
from orchestrator.domain.issues import State, hash_line
from orchestrator.domain.stacks import partition_by_predecessors
from orchestrator.pipeline.batch_queue import BatchQueue
from orchestrator.pipeline.merge_train import TrainResult
from orchestrator.pipeline.scheduler import ProjectHandlers, Scheduler
from tests.support.harness import QUICK_SUITE, create_issue, generate_module

PATCH = b"""\
diff --git a/a.py b/a.py
index 1111111111111111111111111111111111111111..2222222222222222222222222222222222222222 100644
--- a/a.py
+++ b/a.py
@@ -1,2 +1,1 @@
-print(1)
-print(2)
+log(1, 2)
"""


def create_batch(key, state=State.CLAIMED, path="a.py", line=1, line_hash=None, **evidence):
    issues = (create_issue(key, path, line, line_hash=line_hash),)
    return Batch(id=key, project="shop", owner="A", state=state, issues=issues, digest=key).with_evidence(**evidence)


def test_successors_of_a_failed_patch_keep_their_edits_and_are_reviewed_again(create_harness, tmp_path):
    marker_path = tmp_path / "last-review"
    # No merge train ends before the last patch has reached its review.
    wait_command = f"while grep -q clean a.py && [ ! -f {marker_path} ]; do sleep 0.05; done"
    harness = create_harness(
        {"a.py": generate_module(5)}, ISSUES_PER_BATCH=1, TEST_COMMAND=f"{wait_command}; {QUICK_SUITE}"
    )
    harness.add_issues(*(create_issue(f"a{line}", "a.py", line) for line in range(1, 6)))
    harness.set_agent_script(f"""
        def develop(request):
            (issue,) = request["issues"]
            if "is_repair" in request:
                return {{"summary": "", "unfixable": [{{"key": issue["key"], "reason": "It breaks the tests."}}]}}
            edit_line(issue, '"smell"', '(\\n    "%s"\\n)' % ("broken" if issue["key"] == "a3" else "clean"))
            return {{"summary": "Longer."}}
        def review_fix(request):
            if get_keys(request) == ["a5"]:
                write_file("{marker_path}", "")
            return default_agent.review_fix(request)
    """)
    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a1": "DONE", "a2": "DONE", "a3": "BLOCKED", "a4": "DONE", "a5": "DONE"}
    developed_issues = [request["issues"][0] for request in harness.get_agent_requests("develop")]
    assert [issue["line"] for issue in developed_issues[:5]] == [1, 4, 7, 10, 13]
    assert [issue["key"] for issue in developed_issues[5:]] == ["a3"]
    review_counts = Counter(request["issues"][0]["key"] for request in harness.get_agent_requests("review_fix"))
    assert review_counts == {"a1": 1, "a2": 1, "a3": 1, "a4": 2, "a5": 2}
    assert not any(b"broken" in batch.patch for batch in harness.get_batches() if batch.state is State.DONE)
    harness.run_sonar("approve", "--all")
    harness.run_sonar("apply")
    assert re.findall("smell|clean|broken", harness.read_file("a.py")) == ["clean", "clean", "smell", "clean", "clean"]


def test_patches_follow_their_predecessors_and_a_missing_one_excludes_all_its_successors():
    predecessors_by_key = {"c": ["a", "b"], "b": ["a"], "e": ["d"], "d": ["failed"], "x": []}
    batches = [create_batch(key, predecessor_digests=digests) for key, digests in predecessors_by_key.items()]

    groups = partition_by_predecessors(batches, {"a"})

    assert [[batch.id for batch in group] for group in groups] == [["b", "x", "c"], ["e", "d"]]


def test_batch_waits_for_the_rescan_only_if_the_unverified_patch_changes_its_line():
    for flagged_code, is_waiting in ((b"print(1)", False), (b"print(2)", True)):
        batches = [create_batch(f"k{line}", line=line, line_hash=hash_line(flagged_code)) for line in range(1, 6)]
        queue = BatchQueue(batches, [], 2)
        first_batch = queue.dequeue_worker_batch()
        tested_batch = replace(first_batch, state=State.TESTING, patch=PATCH).with_evidence(lines={"k1": 1})
        queue.finish_step([first_batch], [tested_batch])

        assert queue.dequeue_worker_batch() == (None if is_waiting else batches[1])
        queue.finish_step(queue.dequeue_merge_train_batches("shop"), [])
        assert queue.dequeue_worker_batch() == (batches[1] if is_waiting else None)


def test_failed_batch_reaches_a_worker_before_its_merge_train_ends():
    batches = [create_batch(key, State.TESTING, f"{key}.py") for key in "ab"]
    repair_started, events = threading.Event(), []

    def execute_step(batch, pending_batches):
        events.append(f"repair {batch.id}")
        repair_started.set()
        return []

    def stream_merge_train(train_batches):
        yield TrainResult(train_batches[:1], [replace(train_batches[0], state=State.DEVELOPING)])
        repair_started.wait(timeout=60)
        events.append("verify b")
        yield TrainResult(train_batches[1:])

    handlers = {"shop": ProjectHandlers(execute_step, stream_merge_train)}
    Scheduler(BatchQueue([], batches, 1), handlers, None, None, 1).process_queue()

    assert events == ["repair a", "verify b"]
