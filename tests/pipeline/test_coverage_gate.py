"""Coverage records and the tests that they require, through the command line with a real unittest suite."""

import sys

import pytest

from tests.support.harness import create_issue

FILES = {
    "shop.py": "\n\n".join(f'def {name}():\n    return "smell"\n' for name in ("tested", "untested", "other")),
    "tests/__init__.py": "",
    "tests/test_shop.py": (
        "import unittest\n\nimport shop\n\n\nclass ShopTest(unittest.TestCase):\n"
        "    def test_tested(self):\n        self.assertEqual(len(shop.tested()), 5)\n"
    ),
}
# `CALLS` lists, for each run of the test author, the functions that its test calls.
TEST_AUTHOR = """
def characterize(request):
    run_index = read_file(log_path).count('"role": "characterize"') - 1
    if not CALLS[run_index]:
        return {"tests": []}
    path = f"tests/test_run_{run_index}.py"
    assertions = "".join(f"        self.assertEqual(len(shop.{name}()), 5)\\n" for name in CALLS[run_index])
    header = "import unittest\\n\\nimport shop\\n\\n\\nclass RunTest(unittest.TestCase):\\n    def test_size(self):\\n"
    write_file(path, header + assertions)
    return {"tests": [path]}
"""


def create_shop(create_harness, calls, files=None, **settings):
    harness = create_harness(FILES | (files or {}), TEST_COMMAND="python -m unittest", VENV_PATH=sys.prefix, **settings)
    harness.set_agent_script(f"CALLS = {calls!r}\n{TEST_AUTHOR}")
    return harness


def get_levels(harness):
    return {key: batch.evidence_level for batch in harness.get_batches() for key in batch.keys}


def list_roles(harness):
    return [request["role"] for request in harness.get_agent_requests()]


def test_unexecuted_change_keeps_its_patch_and_gets_tests_that_execute_it(create_harness):
    harness = create_shop(create_harness, [["tested"], ["untested"]], ISSUES_PER_BATCH=1)
    harness.add_issues(create_issue("k1", "shop.py", 2), create_issue("k2", "shop.py", 6))
    harness.run_sonar("run", "--all")

    assert get_levels(harness) == {"k1": "covered", "k2": "covered"}
    fix_roles = ["analyze", "review_analysis", "develop", "review_fix"]
    assert list_roles(harness) == [*fix_roles, *fix_roles, "characterize", "characterize"]
    first_prompt, second_prompt = (request["prompt"] for request in harness.get_agent_requests("analyze"))
    assert '"tested":"yes"' in first_prompt and '"tested":"no"' in second_prompt
    first_request, second_request = harness.get_agent_requests("characterize")
    assert 'shop.py, line 6\n-    return "smell"\n+    return "clean"' in first_request["prompt"]
    assert second_request["feedback"] == ["They pass, but execute none of the listed changes."]
    assert {batch.paths for batch in harness.get_batches()} == {("shop.py",), ("shop.py", "tests/test_run_1.py")}
    assert harness.count_runs("suite") == 3  # the baseline and one run for each patch

    # Both patches are verified again in one merge train, on lines that have moved.
    harness.commit_files({"shop.py": "# A header.\n\n\n" + FILES["shop.py"]})
    harness.run_sonar("sync")
    assert harness.get_states() == {"k1": "DONE", "k2": "DONE"}
    assert get_levels(harness) == {"k1": "covered", "k2": "covered"}


@pytest.mark.slow
def test_stacked_patches_wait_for_the_tests_of_their_predecessor_without_a_second_review(create_harness):
    names = ["tested", "untested", "other", "fourth", "fifth"]
    files = {"shop.py": "\n\n".join(f'def {name}():\n    return "smell"\n' for name in names)}
    harness = create_shop(create_harness, [[name] for name in names[1:]], files, ISSUES_PER_BATCH=1)
    harness.add_issues(*(create_issue(name, "shop.py", 2 + 4 * index) for index, name in enumerate(names)))
    harness.run_sonar("run", "--all")

    assert get_levels(harness) == dict.fromkeys(names, "covered")
    assert [list_roles(harness).count(role) for role in ("develop", "review_fix", "characterize")] == [5, 5, 4]


@pytest.mark.slow
def test_part_of_a_split_batch_gets_tests_besides_those_that_it_shares(create_harness):
    harness = create_shop(create_harness, [])
    harness.set_agent_script(f"""CALLS = [["untested"], ["other"]]\n{TEST_AUTHOR}
def review_analysis(request):
    return {{"verdict": "PASS", "tdd_keys": ["k1", "k2"]}}
def review_fix(request):
    return {{"verdict": "FAIL" if len(request["issues"]) == 2 else "PASS", "reason": "No.", "keys": ["k2"]}}
""")
    harness.add_issues(create_issue("k1", "shop.py", 6), create_issue("k2", "shop.py", 10))
    harness.run_sonar("run", "--all")

    assert get_levels(harness) == {"k1": "covered", "k2": "covered"}
    assert [batch.paths[1:] for batch in harness.get_batches()] == [("tests/test_run_0.py",), ("tests/test_run_1.py",)]


def test_tests_before_the_fix_get_every_unexecuted_issue_and_a_refusal_leaves_it_uncovered(create_harness):
    harness = create_shop(create_harness, [["tested", "untested"], []])
    harness.add_issues(
        create_issue("k1", "shop.py", 2, type="BUG"),
        create_issue("k2", "shop.py", 6),
        create_issue("k3", "shop.py", 10),
    )
    harness.run_sonar("run", "--all")

    assert list_roles(harness) == [
        "analyze",
        "review_analysis",
        "characterize",
        "develop",
        "review_fix",
        "characterize",
    ]
    first_request, second_request = harness.get_agent_requests("characterize")
    assert [issue["key"] for issue in first_request["issues"]] == ["k1", "k2", "k3"]
    assert "shop.py, line 10" in second_request["prompt"] and "shop.py, line 6" not in second_request["prompt"]
    (batch,) = harness.get_batches()
    assert (batch.state, batch.evidence_level) == ("DONE", "uncovered")
    coverage = batch.evidence.coverage["shop.py"]
    assert (coverage.executed.added, coverage.unexecuted.added, coverage.unexecuted.removed) == ([0, 1], [2], [2])


def test_equivalent_change_and_deleted_function_need_no_tests(create_harness):
    files = {"dead.py": 'def kept():\n    return 1\n\n\ndef unused():\n    return "smell"\n'}
    files["local.py"] = "def untested():\n    smell = 1\n    return smell\n"
    harness = create_shop(create_harness, [], files, ISSUES_PER_BATCH=1)
    harness.set_agent_script("""
        def develop(request):
            path = request["issues"][0]["path"]
            write_file(path, read_file(path).partition("\\n\\ndef unused")[0].replace("smell", "clean"))
            return {"summary": "Cleaned."}
    """)
    harness.add_issues(
        create_issue("k1", "dead.py", 5, message='Remove this unused function "unused".'),
        create_issue("k2", "local.py", 2),
    )
    harness.run_sonar("run", "--all")
    assert get_levels(harness) == {"k1": "uncovered", "k2": "equivalent"}
    assert "characterize" not in list_roles(harness)
