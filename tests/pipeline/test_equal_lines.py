"""Equal lines are distinguished through the history of their file."""

import pytest

from orchestrator.domain.issues import hash_line
from orchestrator.git.line_mapping import estimate_line_numbers
from tests.support.harness import create_issue

FLAGGED_LINE = 'print("smell")\n'
UNFLAGGED_LINES = "".join(f"V{line} = {line}\n" for line in range(3, 8))
ORIGINAL_SOURCE = f"import os\n{FLAGGED_LINE}{UNFLAGGED_LINES}{FLAGGED_LINE}"
SOURCES_WITH_FIRST_LINE_FIXED = {
    "edited": f"import os\nprint()\n{UNFLAGGED_LINES}{FLAGGED_LINE}",
    "deleted": f"import os\n{UNFLAGGED_LINES}{FLAGGED_LINE}",
    "second moved to line 2": f"V7 = 7\n{FLAGGED_LINE}",
}


@pytest.mark.parametrize("content", SOURCES_WITH_FIRST_LINE_FIXED.values(), ids=SOURCES_WITH_FIRST_LINE_FIXED)
@pytest.mark.parametrize("repeats_intake", [False, True], ids=["stale queue", "after an intake"])
def test_remaining_equal_line_is_fixed_under_its_own_issue(create_harness, content, repeats_intake):
    harness = create_harness({"a.py": ORIGINAL_SOURCE})
    harness.run_sonar("intake", "--scan")
    keys_by_line = {issue.line: key for key, issue in harness.get_issues().items()}
    harness.commit_files({"a.py": content})
    if repeats_intake:
        harness.run_sonar("intake", "--scan")

    harness.run_sonar("run", "--all", code=None)

    assert harness.get_states() == {keys_by_line[2]: "CLOSED" if repeats_intake else "BLOCKED", keys_by_line[8]: "DONE"}


def test_issue_does_not_move_to_an_equal_line_that_was_not_flagged(create_harness):
    harness = create_harness({"a.py": ORIGINAL_SOURCE})
    harness.add_issues(create_issue("k2", "a.py", 2))
    harness.commit_files({"a.py": SOURCES_WITH_FIRST_LINE_FIXED["edited"]})

    harness.run_sonar("run", "--all", code=None)

    assert (harness.get_issues()["k2"].reason_code, harness.get_agent_requests()) == ("code_gone", [])


def test_without_history_the_remaining_line_maps_to_the_nearest_issue():
    lines = ORIGINAL_SOURCE.encode().splitlines()
    issues = [create_issue(f"k{line}", "a.py", line, line_hash=hash_line(lines[line - 1])) for line in (1, 2, 8)]
    assert estimate_line_numbers(issues, SOURCES_WITH_FIRST_LINE_FIXED["deleted"].encode()) == {"k1": 1, "k8": 7}
