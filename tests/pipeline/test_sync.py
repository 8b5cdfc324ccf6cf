"""`run` and `sync` when the base branch changes or a patch is rejected."""

import pytest

from tests.support.harness import create_issue
from tests.support.patch_scenarios import SOURCE, create_three_patch_harness, get_fixed_source


@pytest.fixture
def harness(create_harness):
    return create_three_patch_harness(create_harness)


def test_sync_detects_a_squash_merge_followed_by_later_commits(harness):
    harness.commit_files(
        {"a.py": "# header\n" + get_fixed_source(5, 15).replace('"6"', '"six"'), "b.py": get_fixed_source(5)}
    )
    harness.commit_files({"b.py": get_fixed_source(5).replace('"clean"', '"spotless"')})

    harness.run_sonar("sync")

    assert set(harness.get_states().values()) == {"MERGED"}


def test_sync_rebases_and_reverifies_open_patches_and_keeps_their_approval(harness):
    harness.run_sonar("approve", "a5")
    shifted_source = "# header\n" + SOURCE.replace('"3"', '"three"')
    harness.commit_files({"a.py": shifted_source, "b.py": SOURCE.replace('V5 = "smell"', 'V5 = "smell" * 2')})
    agent_run_count, suite_run_count = len(harness.get_agent_requests()), harness.count_runs("suite")

    harness.run_sonar("sync")

    assert harness.get_states() == {"a5": "APPROVED", "a15": "DONE", "b5": "CLAIMED"}
    assert (len(harness.get_agent_requests()), harness.count_runs("suite")) == (
        agent_run_count,
        suite_run_count + 2,  # one baseline run and one merge train
    )
    harness.run_git(
        "apply", stdin=(harness.run_sonar("diff", "a5").stdout + harness.run_sonar("diff", "a15").stdout).encode()
    )
    assert harness.read_file("a.py").count("clean") == 2


def test_patch_that_fails_on_the_new_base_is_regenerated_and_needs_a_new_approval(harness):
    harness.run_sonar("approve", "--all")
    harness.update_settings(TEST_COMMAND="! (test -e rule && grep -q clean b.py)")
    harness.commit_files({"rule": "b.py may not say that word\n"})
    harness.set_agent_script(
        "def develop(request): edit_line(request['issues'][0], 'clean', 'fresh'); return {'summary': ''}"
    )

    assert "sonar run" in harness.run_sonar("sync").stdout
    harness.run_sonar("run")

    assert harness.get_states() == {"a5": "APPROVED", "a15": "APPROVED", "b5": "DONE"}
    assert "fresh" in harness.run_sonar("diff", "b5").stdout


def test_patch_rejected_during_a_run_is_excluded_from_later_patches(create_harness):
    harness = create_harness({"a.py": SOURCE}, ISSUES_PER_BATCH=1)
    harness.add_issues(create_issue("a5", "a.py", 5), create_issue("a6", "a.py", 15))
    harness.set_agent_script(f"""
        def develop(request):
            import time
            if get_keys(request) == ["a6"]:
                write_file("{harness.directory}/developing", "")
                while not os.path.exists("{harness.directory}/rejected"):
                    time.sleep(0.05)
            return default_agent.develop(request)
    """)
    process = harness.start_sonar("run", "--all")
    harness.wait_for_file("developing", process)
    harness.run_sonar("reject", "a5", "--reason", "No.")
    (harness.directory / "rejected").touch()
    process.communicate()

    assert harness.get_states() == {"a5": "BLOCKED", "a6": "DONE"}
    harness.run_sonar("approve", "a6")
    harness.run_sonar("apply")
    assert harness.read_file("a.py") == get_fixed_source(15)


def test_rewritten_line_is_not_merged_when_the_patched_text_occurs_elsewhere(create_harness):
    source = SOURCE + 'V5 = "clean"\n'
    harness = create_harness({"a.py": source})
    harness.add_issues(create_issue("a5", "a.py", 5))
    harness.run_sonar("run", "--all")
    harness.commit_files({"a.py": source.replace('V5 = "smell"', 'V5 = "smell" * 2')})

    harness.run_sonar("sync")

    assert harness.get_states() == {"a5": "CLAIMED"}


def test_patch_that_depends_on_a_rejected_patch_in_another_file_is_requeued(create_harness):
    files = dict.fromkeys(("a.py", "b.py", "c.py"), SOURCE)
    harness = create_harness(files, ISSUES_PER_BATCH=1, TEST_COMMAND="grep -q clean a.py || ! grep -q clean b.py")
    harness.add_issues(create_issue("a5", "a.py", 5), create_issue("b5", "b.py", 5), create_issue("c5", "c.py", 5))
    harness.run_sonar("run", "a5")
    harness.run_sonar("run", "--all")
    harness.run_sonar("approve", "b5", "c5")
    harness.run_sonar("reject", "a5", "--reason", "No.")

    harness.run_sonar("sync")

    assert harness.get_states() == {"a5": "BLOCKED", "b5": "DEVELOPING", "c5": "APPROVED"}


def test_release_keeps_a_patch_that_awaits_reverification(harness):
    harness.run_sonar("approve", "--all")
    harness.commit_files({"c.py": "broken\n"})
    harness.run_sonar("sync", code=1)
    assert set(harness.get_states().values()) == {"APPROVED"}, "failing tests on the base must not change any state"
    harness.commit_files({"c.py": ""})
    harness.run_sonar("sync", code=1, env={"SCAN_COMMAND": "false"})

    assert "sonar sync" in harness.run_sonar("release", "a5", code=1).stderr
    assert "keeps the files of 3 fixed issues" in harness.run_sonar("release", "--from", "A").stdout

    harness.run_sonar("sync")
    assert set(harness.get_states().values()) == {"APPROVED"}


def test_issue_stays_merged_while_equal_flagged_lines_remain(create_harness):
    harness = create_harness({"a.py": 'V = "smell"\n\n\n\n\n' * 3})
    harness.run_sonar("intake", "--scan")
    first_key, *other_keys = harness.get_states()
    harness.run_sonar("run", first_key)
    harness.run_sonar("approve", first_key)
    harness.run_sonar("apply", "--commit")
    assert "0 closed" in harness.run_sonar("intake", "--scan").stdout
    harness.run_sonar("sync")

    assert "0 new, 0 closed, 0 reopened" in harness.run_sonar("intake", "--scan").stdout
    assert [(harness.get_issues()[key].state, harness.get_issues()[key].line) for key in other_keys] == [
        ("WAITING", 6),
        ("WAITING", 11),
    ]

    harness.run_git("revert", "--no-edit", "HEAD")
    harness.run_sonar("intake", "--scan")
    assert harness.get_states() == {first_key: "APPROVED", **dict.fromkeys(other_keys, "WAITING")}


def test_sync_on_another_branch_fails_and_keeps_the_patches(create_harness):
    harness = create_harness({"b.py": ""})
    harness.run_git("branch", "old")
    harness.commit_files({"a.py": SOURCE})
    harness.add_issues(create_issue("a5", "a.py", 5))
    harness.run_sonar("run", "--all")
    harness.run_git("switch", "old")

    assert "REPO_BRANCH" in harness.run_sonar("sync", code=2).stderr
    assert harness.get_states() == {"a5": "DONE"}


def test_characterization_tests_that_fail_on_the_new_base_are_regenerated(create_harness):
    harness = create_harness(
        {"a.py": SOURCE + "VALUE = 1\n"}, TEST_COMMAND="for t in tests/*.py; do [ ! -f $t ] || python -S - < $t; done"
    )
    harness.add_issues(create_issue("a5", "a.py", 5, type="BUG"))
    harness.set_agent_script("""
        def characterize(request):
            write_file("tests/test_value.py", f"import a\\n\\nassert a.VALUE == {read_file('a.py').split()[-1]}\\n")
            return {"tests": ["tests/test_value.py"]}
    """)
    harness.run_sonar("run", "--all")
    harness.commit_files({"a.py": SOURCE + "VALUE = 2\n"})

    harness.run_sonar("sync")
    harness.run_sonar("run")

    assert (harness.get_states(), len(harness.get_agent_requests("develop"))) == ({"a5": "DONE"}, 2)
    assert "VALUE == 2" in harness.run_sonar("diff", "a5").stdout


def test_patch_awaiting_review_is_reused_after_a_new_base_commit(create_harness):
    harness = create_harness({"a.py": SOURCE}, ISSUES_PER_BATCH=1, MAX_RUN_COST_USD=7)
    harness.add_issues(create_issue("a5", "a.py", 5), create_issue("a6", "a.py", 15))
    harness.set_agent_script("""
        for role in ("analyze", "review_analysis", "develop", "review_fix"):
            globals()[role] = lambda request: getattr(default_agent, request["role"])(request) | {"cost_usd": 1}
    """)
    harness.run_sonar("run", "--all", code=3)
    harness.commit_files({"README": "New."})

    harness.run_sonar("run", "--renew-budget")

    assert (set(harness.get_states().values()), len(harness.get_agent_requests())) == ({"DONE"}, 8)


def test_issue_blocked_for_a_rewritten_line_returns_to_waiting_after_a_new_import(create_harness):
    harness = create_harness({"a.py": SOURCE})
    harness.add_issues(create_issue("a5", "a.py", 5))
    harness.commit_files({"a.py": SOURCE.replace("V5 =", "W5 =")})
    harness.run_sonar("run", "--all")
    assert harness.get_states() == {"a5": "BLOCKED"}

    harness.add_issues(create_issue("a5", "a.py", 5))

    assert harness.get_states() == {"a5": "WAITING"}
