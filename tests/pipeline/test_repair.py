"""A failed batch is repaired in place, reuses all work that passed, and splits only if the repair fails too."""

import pytest

from tests.support.harness import PYTEST_PROJECT, create_issue, generate_module


def create_batch_harness(create_harness, smell_counts, files=None, **settings):
    """Return a harness with one batch. `smell_counts` maps a module name to its issue count; the keys are a1, a2..."""
    modules = {f"{name}.py": generate_module(smell_count) for name, smell_count in smell_counts.items()}
    harness = create_harness(modules | (files or {}), **settings)
    harness.add_issues(
        *(
            create_issue(f"{name}{line}", f"{name}.py", line)
            for name, smell_count in smell_counts.items()
            for line in range(1, smell_count + 1)
        )
    )
    return harness


def list_calls(harness, *, skipped_roles=("analyze", "review_analysis")):
    """Return each agent call as its role and keys, followed by `*` if it had feedback."""
    return [
        " ".join([request["role"], *(issue["key"] for issue in request["issues"])]) + "*" * bool(request["feedback"])
        for request in harness.get_agent_requests()
        if request["role"] not in skipped_roles
    ]


@pytest.mark.slow
def test_each_check_returns_the_previous_patch_and_the_batch_stays_whole(create_harness):
    harness = create_batch_harness(create_harness, {"a": 2, "b": 1})
    harness.set_agent_script("""
        def develop(request):
            feedback = " ".join(request["feedback"])
            if not feedback:
                write_file("a.py", read_file("a.py").replace("smell", "clean"))
                write_file("b.py", read_file("b.py").replace("smell", "clever broken stink"))
                write_file("notes.txt", "A stray file.")
            assert "smell" not in read_file("a.py") and os.path.exists("notes.txt") == (not feedback)
            for word in ("clever", "broken", "stink"):
                if word in feedback.lower():
                    write_file("b.py", read_file("b.py").replace(word, "fine"))
                    break
            return {"summary": "Cleaned."}
        def review_fix(request):
            is_clever = "clever" in read_file("b.py")
            return {"verdict": "FAIL" if is_clever else "PASS", "reason": "Too clever.", "keys": ["b1"]}
    """)
    harness.run_sonar("run", "--all")

    (batch,) = harness.get_batches()
    assert (batch.state, batch.paths, b"fine fine fine" in batch.patch) == ("DONE", ("a.py", "b.py"), True)
    assert [issue.fix_attempts for issue in batch.issues] == [0, 0, 1]
    requests = harness.get_agent_requests("develop")
    assert ["is_repair" in request for request in requests] == [False, True, True, True, True]
    assert "reverted: notes.txt" in requests[1]["feedback"][-1]
    assert "- For b1: Too clever." in requests[2]["prompt"]
    assert '+V1 = "clever broken stink"' in requests[2]["prompt"]
    # The reviewer gets its own objection, and no feedback from the guard, the tests or the re-scan.
    review_feedback = [request["feedback"] for request in harness.get_agent_requests("review_fix")]
    assert review_feedback == [[], *[["Too clever."]] * 3]


def test_split_reuses_the_passing_edits_and_sends_feedback_only_to_the_failing_issue(create_harness):
    harness = create_batch_harness(create_harness, {"a": 3, "b": 1})
    harness.set_agent_script("""
        def develop(request):
            for issue in request["issues"]:
                edit_line(issue, "smell", "clever" if issue["key"] == "a2" else "clean")
                if len(request["issues"]) == 1:
                    edit_line(issue, "clever", "plain")
            return {"summary": "Cleaned."}
        def review_fix(request):
            is_clever = "clever" in read_file("a.py")
            return {"verdict": "FAIL" if is_clever else "PASS", "reason": "Too clever.", "keys": ["a2"]}
    """)
    harness.run_sonar("run", "--all")

    assert list_calls(harness) == [
        "develop a1 a2 a3 b1",
        "review_fix a1 a2 a3 b1",
        "develop a1 a2 a3 b1*",
        "review_fix a1 a2 a3 b1*",
        "review_fix a1 a3 b1",
        "develop a2*",
        "review_fix a2*",
    ]
    assert [request["attempt"] for request in harness.get_agent_requests("develop")] == [1, 2, 3]
    harness.run_sonar("approve", "--all")
    harness.run_sonar("apply")
    assert harness.read_file("a.py").startswith('V1 = "clean"\nV2 = "plain"\nV3 = "clean"\n')


def test_unfixable_issue_is_blocked_and_the_others_need_no_further_agent_run(create_harness):
    harness = create_batch_harness(create_harness, {"a": 2, "b": 1})
    harness.set_agent_script("""
        def develop(request):
            edit_line(request["issues"][0], "smell", "clean")
            edit_line(request["issues"][2], "smell", "half finished")
            unfixable = [{"key": key, "reason": "A framework needs it."} for key in ("a2", "b1", "unknown")]
            return {"summary": "Cleaned.", "unfixable": unfixable}
    """)
    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a1": "DONE", "a2": "BLOCKED", "b1": "BLOCKED"}
    assert harness.get_issues()["b1"].reason == "The developer agent cannot fix it: A framework needs it."
    assert list_calls(harness) == ["develop a1 a2 b1", "review_fix a1"]
    assert "b.py" not in harness.run_sonar("diff", "a1").stdout


def test_only_the_failed_analyses_are_revised_and_the_batch_stays_whole(create_harness):
    harness = create_batch_harness(create_harness, {"a": 3})
    harness.set_agent_script("""
        def review_analysis(request):
            return {"verdict": "PASS" if request["feedback"] else "FAIL", "reason": "Wrong cause.", "keys": ["a2"]}
    """)
    harness.run_sonar("run", "--all")

    assert list_calls(harness, skipped_roles=()) == [
        "analyze a1 a2 a3",
        "review_analysis a1 a2 a3",
        "analyze a2*",
        "review_analysis a2*",
        "develop a1 a2 a3",
        "review_fix a1 a2 a3",
    ]
    assert "Clean it." in harness.get_agent_requests("analyze")[1]["prompt"], "the analyst sees its previous plan"
    assert set(harness.get_states().values()) == {"DONE"}


@pytest.mark.slow
def test_run_that_is_killed_after_the_developer_replies_keeps_its_edits(create_harness):
    harness = create_batch_harness(create_harness, {"a": 2})
    marker = harness.directory / "checking"
    harness.update_settings(QUICK_CHECK_COMMAND=f"! grep -q clean a.py || ! mkdir {marker} || sleep 60")
    process = harness.start_sonar("run", "--all")
    harness.wait_for_file("checking", process)
    process.kill()
    process.communicate()
    harness.commit_files({"a.py": f"import os\n{generate_module(2)}"})

    harness.run_sonar("run")

    assert list_calls(harness) == ["develop a1 a2", "review_fix a1 a2"]
    assert set(harness.get_states().values()) == {"DONE"}


@pytest.mark.slow
def test_issues_that_a_fixer_skips_go_to_the_agent_with_all_their_attempts(create_harness):
    fixer_settings = {"FIXER_COMMAND": "sed -i '1s/smell/clean/;3s/smell/clean/' a.py", "FIXER_RULES": "SMELL"}
    harness = create_batch_harness(create_harness, {"a": 3, "b": 1}, **fixer_settings)
    harness.run_sonar("run", "--all")

    assert [(batch.fixer, batch.keys, batch.state) for batch in harness.get_batches()] == [
        ("FIXER_COMMAND", ["a1", "a3"], "DONE"),
        (None, ["a2", "b1"], "DONE"),
    ]
    assert {request["attempt"] for request in harness.get_agent_requests()} == {1}
    assert (len(harness.get_agent_requests()), harness.count_runs("scan")) == (4, 4)


@pytest.mark.slow
def test_characterization_tests_are_repaired_once_and_survive_a_split_and_a_rejection(create_harness):
    harness = create_batch_harness(create_harness, {"a": 1, "b": 1}, PYTEST_PROJECT, TEST_COMMAND=None)
    harness.set_agent_script("""
        def review_analysis(request):
            return {"verdict": "PASS", "tdd_keys": ["a1", "b1"]}
        def characterize(request):
            if "is_repair" in request:
                write_file("tests/test_b.py", read_file("tests/test_b.py").replace("== 2", "== 1"))
                return {"tests": ["tests/test_a.py", "tests/test_b.py"]}
            for name, value in (("a", 1), ("b", 2), ("c", 3)):
                assertion = f"assert {name}.V1 and {name}.value() == {value}"
                source = f"import {name}\\n\\n\\ndef test_value():\\n    {assertion}\\n"
                write_file(f"tests/test_{name}.py", source.replace("import c", "import a as c"))
            return {"tests": ["tests/test_a.py", "tests/test_b.py", "tests/test_c.py"]}
        def review_fix(request):
            return {"verdict": "FAIL" if len(request["issues"]) == 2 else "PASS", "reason": "No.", "keys": ["b1"]}
    """)
    harness.run_sonar("run", "--all")

    assert [call for call in list_calls(harness) if not call.startswith("review")] == [
        "characterize a1 b1",
        "characterize a1 b1*",
        "develop a1 b1",
        "develop a1 b1*",
        "develop b1*",
    ]
    test_paths = ("tests/test_a.py", "tests/test_b.py")
    assert [batch.paths for batch in harness.get_batches()] == [("a.py", *test_paths), ("b.py",)]

    request_count = len(harness.get_agent_requests())
    harness.run_sonar("approve", "b1")
    harness.run_sonar("reject", "a1", "--reason", "No.")
    harness.run_sonar("sync")
    batch = next(batch for batch in harness.get_batches() if batch.keys == ["b1"])
    assert (batch.state, batch.paths, batch.evidence.pinning.passed_after) == ("APPROVED", ("b.py", *test_paths), True)
    assert len(harness.get_agent_requests()) == request_count
