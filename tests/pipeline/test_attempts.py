"""Attempts are counted per issue, and one failing issue never blocks the rest of its batch."""

import pytest

from orchestrator.store import history
from tests.support.harness import PYTEST_PROJECT, create_issue, generate_module


def create_issues(path, issue_count):
    return [create_issue(f"{path[0]}{line}", path, line) for line in range(1, issue_count + 1)]


def test_fourth_failed_review_blocks_the_issue_and_a_retry_receives_the_reason(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.add_issues(*create_issues("a.py", 1))
    harness.set_agent_script("""
        def review_fix(request):
            return {"verdict": "FAIL", "reason": "Too clever.", "suggestions": ["Be plain."]}
    """)
    harness.run_sonar("run", "--all")

    assert (harness.get_issues()["a1"].state, harness.get_issues()["a1"].reason) == ("BLOCKED", "Too clever.")
    attempts = [(request["attempt"], request["feedback"]) for request in harness.get_agent_requests("develop")]
    assert attempts == [(1, []), *((attempt_number, ["Too clever.", "Be plain."]) for attempt_number in (2, 3, 4))]
    with harness.open_workspace().database.connect() as connection:
        assert [error.attempt_number for error in history.get_errors(connection, ["a1"])] == [1, 2, 3, 4]

    harness.set_agent_script("")
    harness.run_sonar("retry", "a1")
    harness.run_sonar("run")
    assert harness.get_states() == {"a1": "DONE"}
    assert "Too clever." in harness.get_agent_requests("develop")[-1]["feedback"]


def test_only_the_issue_named_by_a_failure_is_retried_and_charged_an_attempt(create_harness):
    harness = create_harness({"a.py": generate_module(3)})
    harness.add_issues(*create_issues("a.py", 3))
    harness.set_agent_script("""
        def review_analysis(request):
            failed_keys = [key for key in get_keys(request) if key == "a2"]
            return {"verdict": "FAIL" if failed_keys else "PASS", "reason": "Wrong cause.", "keys": failed_keys}
    """)
    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a1": "DONE", "a2": "BLOCKED", "a3": "DONE"}
    assert [len(request["issues"]) for request in harness.get_agent_requests("analyze")] == [3, 1, 1, 1]
    assert [issue.analysis_attempts for issue in harness.get_issues().values()] == [0, 4, 0]


def test_failure_without_issue_keys_splits_the_batch_and_keeps_the_analysis(create_harness):
    harness = create_harness({"a.py": generate_module(4), "b.py": generate_module(1)})
    harness.add_issues(*create_issues("a.py", 4), *create_issues("b.py", 1))
    harness.set_agent_script("""
        def develop(request):
            for issue in request["issues"]:
                edit_line(issue, "smell", "broken" if issue["key"] == "a3" else "clean")
            return {"summary": "All tests pass."}
    """)
    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a1": "DONE", "a2": "DONE", "a3": "BLOCKED", "a4": "DONE", "b1": "DONE"}
    assert [issue.fix_attempts for issue in harness.get_issues().values()] == [0, 0, 4, 0, 0]
    assert len(harness.get_agent_requests("analyze")) == 1


def test_rescan_fails_an_unfixed_issue_and_a_patch_that_adds_a_finding(create_harness):
    harness = create_harness({"a.py": generate_module(2), "b.py": generate_module(1)})
    harness.add_issues(*create_issues("a.py", 2), *create_issues("b.py", 1))
    harness.set_agent_script("""
        def develop(request):
            for issue in request["issues"]:
                first_word = {"a2": "smell still", "b1": "stink"}.get(issue["key"], "clean")
                edit_line(issue, *((first_word, "clean") if request["feedback"] else ("smell", first_word)))
            return {"summary": "Fixed."}
    """)
    harness.run_sonar("run", "--all")

    assert set(harness.get_states().values()) == {"DONE"}
    assert {key: issue.fix_attempts for key, issue in harness.get_issues().items()} == {"a1": 0, "a2": 1, "b1": 0}
    assert "stink" not in harness.run_sonar("diff", "b1").stdout


def test_fixing_another_finding_of_the_same_rule_blocks_the_issue(create_harness):
    harness = create_harness({"a.py": generate_module(2)})
    harness.add_issues(*create_issues("a.py", 1))
    harness.set_agent_script(
        "def develop(request): return default_agent.develop({'issues': [{'path': 'a.py', 'line': 2}]})"
    )
    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a1": "BLOCKED"}
    assert "was changed instead" in harness.get_issues()["a1"].reason


def test_declined_issue_is_reviewed_and_is_not_passed_to_the_developer(create_harness):
    harness = create_harness({"a.py": generate_module(2)})
    harness.add_issues(*create_issues("a.py", 2))
    harness.set_agent_script("""
        def analyze(request):
            reply = default_agent.analyze(request)
            reply["issues"][0].update(decision="decline", cause="It is meant to smell.")
            return reply
    """)
    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a1": "DECLINED", "a2": "DONE"}
    assert harness.get_issues()["a1"].reason == "It is meant to smell."
    assert len(harness.get_agent_requests("review_analysis")[0]["issues"]) == 2
    assert [issue["key"] for issue in harness.get_agent_requests("develop")[0]["issues"]] == ["a2"]


@pytest.mark.parametrize("role", ["analyze", "review_fix"])
def test_read_only_role_that_edits_files_fails_its_attempt(create_harness, role):
    harness = create_harness({"a.py": generate_module(1)})
    harness.add_issues(*create_issues("a.py", 1))
    harness.set_agent_script(f"""
        def {role}(request):
            write_file("a.py", "")
            return default_agent.{role}(request)
    """)
    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a1": "BLOCKED"}
    assert "is read-only" in harness.get_issues()["a1"].reason


def test_characterization_tests_must_pass_before_and_after_the_fix(create_harness):
    harness = create_harness({**PYTEST_PROJECT, "a.py": generate_module(1)}, TEST_COMMAND=None)
    harness.add_issues(create_issue("bug", "a.py", type="BUG"))
    harness.set_agent_script("""
        def characterize(request):
            reply = default_agent.characterize(request)
            if request["attempt"] == 1:
                write_file(reply["tests"][0], read_file(reply["tests"][0]).replace("== 1", "== 2"))
            return reply
        def develop(request):
            old_value, new_value = (1, 2) if request["attempt"] == 2 else (2, 1)
            write_file("a.py", read_file("a.py").replace(f"return {old_value}", f"return {new_value}"))
            return default_agent.develop(request)
    """)
    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"bug": "DONE"}
    assert [request["attempt"] for request in harness.get_agent_requests("characterize")] == [1, 2]
    assert [request["attempt"] for request in harness.get_agent_requests("develop")] == [2, 3]
    assert "return 2" not in harness.run_sonar("diff", "bug").stdout


def test_patch_that_breaks_the_setup_command_is_blocked_and_the_run_continues(create_harness):
    files = {"requirements.txt": "# smell\n", "a.py": generate_module(1)}
    harness = create_harness(files, SETUP_COMMAND="! grep clean requirements.txt")
    harness.add_issues(create_issue("requirement", "requirements.txt"), *create_issues("a.py", 1))
    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a1": "DONE", "requirement": "BLOCKED"}
    assert "setup fails only with the patch" in harness.get_issues()["requirement"].reason


@pytest.mark.slow
def test_suite_outage_during_a_run_consumes_no_attempt(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    outage_marker = harness.directory / "database-is-down"
    harness.update_settings(TEST_COMMAND=f"test ! -e {outage_marker}")
    harness.add_issues(*create_issues("a.py", 1))
    harness.set_agent_script(f"""
        def review_fix(request):
            write_file("{outage_marker}", "")
            return default_agent.review_fix(request)
    """)
    assert "without the patch too" in harness.run_sonar("run", "--all", code=1).stderr

    outage_marker.unlink()
    harness.run_sonar("run")
    assert (harness.get_issues()["a1"].state, harness.get_issues()["a1"].fix_attempts) == ("DONE", 0)
    assert len(harness.get_agent_requests()) == 4


@pytest.mark.slow
def test_characterization_test_path_conflict_repeats_only_the_characterization_step(create_harness):
    harness = create_harness(
        {**PYTEST_PROJECT, "a.py": generate_module(1), "b.py": generate_module(1)}, TEST_COMMAND=None
    )
    harness.add_issues(create_issue("a1", "a.py", type="BUG"), create_issue("b1", "b.py", type="BUG"))
    harness.set_agent_script("""
        def characterize(request):
            if request["feedback"] or os.path.exists("tests/test_shared.py"):
                return default_agent.characterize(request)
            module = request["issues"][0]["path"][0]
            source = f"import {module}\\n\\n\\ndef test_it():\\n    assert {module}.value() == 1\\n"
            write_file("tests/test_shared.py", source)
            return {"tests": ["tests/test_shared.py"]}
    """)
    harness.run_sonar("run", "--all")

    assert set(harness.get_states().values()) == {"DONE"}
    assert [len(harness.get_agent_requests(role)) for role in ("review_analysis", "develop", "review_fix")] == [2, 2, 2]


def test_patch_that_fails_a_different_test_in_each_run_is_blocked(create_harness, tmp_path):
    test_case_template = (
        '<testcase classname="t" name="t$n">$([ $n = $failing ] && echo "<failure/>")</testcase>'.replace('"', '\\"', 4)
    )
    suite_script = f"""
        failing=9; grep -q clean a.py && echo >> {tmp_path}/runs && failing=$(($(wc -l < {tmp_path}/runs) % 2))
        (echo "<testsuite>"; for n in 0 1 2; do echo "{test_case_template}"; done; echo "</testsuite>") > report.xml
        [ $failing = 9 ]
    """
    harness = create_harness(
        {"a.py": generate_module(1), "suite.sh": suite_script}, TEST_COMMAND="sh suite.sh", TEST_REPORTS="report.xml"
    )
    harness.update_settings(AGENT_SANDBOX="off")
    harness.add_issues(create_issue("a1", "a.py"))

    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a1": "BLOCKED"}


def test_exit_code_only_suite_that_passes_on_rerun_is_reported_as_flaky(create_harness, tmp_path):
    flaky_command = f"! grep -q clean a.py || ! mkdir {tmp_path}/failed"
    harness = create_harness({"a.py": generate_module(1)}, TEST_COMMAND=flaky_command, AGENT_SANDBOX="off")
    harness.add_issues(create_issue("a1", "a.py"))

    harness.run_sonar("run", "--all")

    assert "passed on a rerun: (the whole suite)" in harness.read_report("a1", 8)
    assert "Sandbox: none (AGENT_SANDBOX=off)" in harness.read_report("a1", 6)


def test_issue_resolved_by_the_other_part_of_a_split_batch_needs_no_further_agent_call(create_harness):
    harness = create_harness({"a.py": 'V = "smell stink"\n'})
    harness.add_issues(create_issue("k1", "a.py"), create_issue("k2", "a.py", rule="STINK", message="A stink."))
    harness.set_agent_script("""
        def develop(request):
            write_file("a.py", 'V = "fine"\\n')
            return {"summary": "Both."}
        def review_fix(request):
            return {"verdict": "FAIL" if len(get_keys(request)) == 2 else "PASS", "reason": "No.", "keys": ["k2"]}
    """)

    harness.run_sonar("run", "--all")

    assert (harness.get_states(), len(harness.get_agent_requests("develop"))) == ({"k1": "DONE", "k2": "DONE"}, 3)


def test_rejection_reason_is_passed_to_every_later_attempt(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.add_issues(create_issue("k1", "a.py"))
    harness.run_sonar("run", "--all")
    harness.run_sonar("reject", "k1", "--reason", "Keep the name.")
    harness.run_sonar("retry", "k1")
    harness.set_agent_script("""
        def develop(request):
            if request["attempt"] > 1:
                edit_line(request["issues"][0], "smell", "fresh")
            return {"summary": ""}
    """)

    harness.run_sonar("run")

    last_request = harness.get_agent_requests("develop")[-1]
    assert (last_request["attempt"], last_request["feedback"][0]) == (2, "Rejected by A: Keep the name.")
