"""Tests the issue selection of a run, and that a run does not modify the user's repository."""

import json
import os
import pty
import re

from tests.support.harness import CliHarness, create_issue, generate_module


def test_run_does_not_modify_the_users_repository(create_harness):
    harness = create_harness({"a.py": generate_module(1), "notes.txt": "one\n"})
    harness.write_files({"notes.txt": "stashed\n"})
    harness.run_git("stash")
    harness.write_files({"notes.txt": "staged\n"})
    harness.run_git("add", "notes.txt")
    harness.write_files({"a.py": "# local\n" + generate_module(1)})
    (harness.workspace / ".env").rename(harness.repository / ".env")
    harness.workspace = harness.repository

    def get_repository_state():
        commands = ("status --porcelain", "for-each-ref", "stash list", "worktree list", "diff HEAD", "remote -v")
        return [harness.run_git(*command.split()) for command in commands]

    harness.run_sonar("intake", "--scan")
    initial_state = get_repository_state()
    harness.run_sonar("run", "--all")

    assert set(harness.get_states().values()) == {"DONE"}
    assert get_repository_state() == initial_state
    assert initial_state[0] == " M a.py\nM  notes.txt\n"
    assert not any(request["cwd"].startswith(str(harness.repository)) for request in harness.get_agent_requests())


def test_moved_issues_are_relocated_and_missing_code_is_blocked_without_an_agent_call(create_harness):
    harness = create_harness({"a.py": generate_module(3), "gone.py": generate_module(1)})
    (harness.directory / "outside.py").write_text(generate_module(1))
    harness.add_issues(
        *(create_issue(f"a{line}", "a.py", line) for line in (1, 2, 3)),
        create_issue("gone", "gone.py"),
        create_issue("../../outside", "../outside.py"),
        create_issue("project", "", None),
    )
    harness.commit_files({"a.py": "# new\n" * 5 + generate_module(2), "gone.py": None})

    harness.run_sonar("run", "--all")

    assert {key for key, state in harness.get_states().items() if state == "DONE"} == {"a1", "a2"}
    assert {key for key, state in harness.get_states().items() if state == "BLOCKED"} == {
        "a3",
        "gone",
        "../../outside",
        "project",
    }
    assert {
        (issue["key"], issue["line"]) for request in harness.get_agent_requests() for issue in request["issues"]
    } == {
        ("a1", 6),
        ("a2", 7),
    }
    assert (harness.directory / "outside.py").read_text() == generate_module(1)


def test_special_characters_in_keys_paths_and_messages_are_not_interpreted(create_harness):
    harness = create_harness({"한글 폴더/$(touch pwned).py": generate_module(1)}, DEBUG_MODE="true")
    key, message = "../../escape", "\x1b[2J$(touch pwned) <script> @/etc/passwd"
    harness.add_issues(create_issue(key, "한글 폴더/$(touch pwned).py", message=message))

    outputs = [
        harness.run_sonar(*arguments).stdout
        for arguments in (["run", "--all"], ["list"], ["show", key], ["approve", key])
    ]
    harness.run_sonar("checkout", key)
    harness.run_sonar("apply", "--commit")

    assert "clean" in harness.read_file("한글 폴더/$(touch pwned).py")
    assert not any("\x1b" in output for output in outputs)
    assert not [*harness.directory.rglob("pwned"), *harness.directory.parent.rglob("escape")]
    assert len(list((harness.workspace / "history").glob("*/*"))) == 4 * 3


def test_next_batch_of_a_file_starts_from_the_previous_patch(create_harness):
    harness = create_harness({"a.py": generate_module(3)}, ISSUES_PER_BATCH=1)
    harness.add_issues(*(create_issue(f"a{line}", "a.py", line) for line in (1, 2, 3)))
    harness.set_agent_script("""
        def develop(request):
            edit_line(request["issues"][0], '"smell"', '(\\n    "clean"\\n)')
            return {"summary": "Longer."}
    """)
    harness.run_sonar("run", "--all")

    assert [request["issues"][0]["line"] for request in harness.get_agent_requests("develop")] == [1, 4, 7]
    harness.run_sonar("reject", "a2", "--reason", "Too long.")
    assert harness.get_states() == {"a1": "DONE", "a2": "BLOCKED", "a3": "DONE"}
    harness.run_sonar("run")
    harness.run_sonar("approve", "--all")
    harness.run_sonar("apply")
    assert re.findall("smell|clean", harness.read_file("a.py")) == ["clean", "smell", "clean"]


def test_issue_resolved_by_an_earlier_patch_joins_its_batch_without_an_agent_call(create_harness):
    harness = create_harness({"a.py": generate_module(2)}, ISSUES_PER_BATCH=1)
    harness.add_issues(create_issue("a1", "a.py", 1), create_issue("a2", "a.py", 2))
    harness.set_agent_script("""
        def develop(request):
            write_file("a.py", read_file("a.py").replace("smell", "clean"))
            return {"summary": "Both."}
    """)
    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a1": "DONE", "a2": "DONE"}
    assert len(harness.get_agent_requests()) == 4


def test_fix_that_needs_a_file_owned_by_another_user_waits_for_its_release(create_harness):
    harness = create_harness({"a.py": generate_module(1), "b.py": generate_module(1)})
    harness.add_issues(create_issue("a1", "a.py"), create_issue("b1", "b.py"))
    harness.run_sonar("claim", "--distribute", "--members", "A,B")
    harness.set_agent_script("""
        def analyze(request):
            return {"issues": [{"key": "a1", "decision": "fix", "cause": "", "plan": "", "files": ["b.py"]}]}
    """)
    harness.run_sonar("run")
    harness.run_sonar("run")

    assert harness.get_states() == {"a1": "CLAIMED", "b1": "CLAIMED"}
    assert "b.py, which B owns" in harness.get_issues()["a1"].reason
    assert len(harness.get_agent_requests()) == 2

    harness.run_sonar("release", "--from", "B")
    harness.run_sonar("run")
    assert harness.get_states() == {"a1": "DONE", "b1": "WAITING"}
    assert len(harness.get_agent_requests("analyze")) == 1
    assert "Claimed 0" in harness.run_sonar("claim", 1, env={"ASSIGNEE_NAME": "B"}).stdout


def test_issue_that_is_not_rescanned_is_marked_and_excluded_from_approve_all(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.add_issues(create_issue("a1", "a.py", rule="python:S9999", source="sonarqube"))

    assert "not re-scanned" in harness.run_sonar("run", "--all").stdout
    assert "not re-scanned" in harness.run_sonar("list").stdout
    assert "Skipped because" in harness.run_sonar("approve", "--all").stdout
    assert harness.get_states() == {"a1": "DONE"}
    harness.run_sonar("approve", "--all", "--include-not-rescanned")
    assert harness.get_states() == {"a1": "APPROVED"}


def test_projects_have_their_own_repository_and_settings(create_harness):
    harness, other_harness = (
        create_harness({"a.py": generate_module(1)}),
        create_harness({"service/a.py": "\n" + generate_module(1)}),
    )
    (harness.workspace / "projects").mkdir()
    (harness.workspace / "projects/org:billing.env").write_text(
        f"REPO_PATH={other_harness.repository}/service\nTEST_COMMAND=test -f a.py\n"
    )
    harness.run_sonar("intake", "shop", "org:billing", "--scan")

    harness.run_sonar("run", "--all")
    harness.run_sonar("approve", "--all")
    harness.run_sonar("apply")

    assert "clean" in harness.read_file("a.py")
    assert "clean" in other_harness.read_file("service/a.py")


def test_base_commit_is_fetched_from_the_configured_remote_branch(create_harness, tmp_path):
    origin_harness = create_harness({"a.py": "A = 1\n"})
    origin_harness.run_git("clone", "--quiet", ".", tmp_path / "checkout")
    origin_harness.run_git("switch", "--quiet", "--create", "develop")
    origin_harness.commit_files({"b.py": generate_module(1)})
    origin_harness.run_git("switch", "--quiet", "main")
    harness = CliHarness(tmp_path / "harness", None, repository=tmp_path / "checkout", REPO_BRANCH="typo")
    harness.run_git("remote", "set-url", "origin", os.path.relpath(origin_harness.repository, harness.repository))
    harness.add_issues(create_issue("b1", "b.py"))
    assert "REPO_BRANCH" in harness.run_sonar("run", "--all", code=2).stderr

    harness.update_settings(REPO_BRANCH="develop")
    harness.run_sonar("run")
    harness.run_sonar("checkout", "b1")

    assert "clean" in (harness.workspace / "worktrees/b1/b.py").read_text()
    assert "fix/b1" in harness.run_git("branch")


def test_each_worker_has_one_worktree_and_merge_trains_share_suite_runs(create_harness):
    harness = create_harness(
        {f"m{index:02}.py": generate_module(1) for index in range(16)}, ISSUES_PER_BATCH=1, MAX_CONCURRENT_AGENTS=8
    )
    harness.add_issues(*(create_issue(f"m{index:02}", f"m{index:02}.py") for index in range(16)))
    harness.run_sonar("run", "--all", "--dry-run")
    (git_directory,) = (harness.directory / "cache").rglob("clone.git")
    (git_directory / "config.lock").touch()
    (harness.repository / ".git/config.lock").touch()
    harness.set_agent_script(f"""
        def analyze(request):
            import time
            os.makedirs("{harness.directory}/barrier/" + get_keys(request)[0])
            while len(os.listdir("{harness.directory}/barrier")) < 8:
                time.sleep(0.05)
            return default_agent.analyze(request)
    """)
    harness.run_sonar("run", "--all")

    assert set(harness.get_states().values()) == {"DONE"}
    assert len({request["cwd"] for request in harness.get_agent_requests()}) == 8
    assert harness.count_runs("suite") < 16


def test_limit_keys_and_dry_run_select_the_issues_to_process(create_harness):
    harness = create_harness({"a.py": generate_module(1), "b.py": generate_module(1), "c.py": generate_module(1)})
    harness.add_issues(
        create_issue("a1", "a.py"), create_issue("b1", "b.py", severity="CRITICAL"), create_issue("c1", "c.py")
    )

    assert "3 issues in 1 batch: about 4 agent runs" in harness.run_sonar("run", "--all", "--dry-run").stdout
    assert (set(harness.get_states().values()), harness.get_agent_requests()) == ({"WAITING"}, [])
    harness.set_agent_script("def develop(request): return {**default_agent.develop(request), 'cost_usd': 0.5}")
    harness.run_sonar("run", "--all", "--limit", 1)
    harness.run_sonar("run", "c")

    assert harness.get_states() == {"a1": "WAITING", "b1": "DONE", "c1": "DONE"}
    assert "about $0.50" in harness.run_sonar("run", "--all", "--dry-run").stdout
    assert json.loads(harness.run_sonar("status", "--json").stdout)["spend_per_fixed_issue_usd"] == 0.5


def test_without_an_agent_issues_that_no_fixer_supports_do_not_count_towards_the_limit(create_harness):
    harness = create_harness({"a.py": "import os\n" + generate_module(1)}, AGENT_CLI="none", SCAN_COMMAND=None)
    harness.add_issues(
        create_issue("unused", "a.py", 1, rule="F401"), create_issue("smell", "a.py", 2, severity="BLOCKER")
    )

    assert "1 issue in 1 batch" in harness.run_sonar("run", "--all", "--limit", 1, "--dry-run").stdout
    summaries = json.loads(harness.run_sonar("group", "--json").stdout)
    assert {summary["rule"]: summary["fixer_issues"] for summary in summaries} == {"F401": 1, "SMELL": 0}
    assert "need a model" in harness.run_sonar("run", "--all", "--limit", 1).stdout
    assert harness.get_states() == {"unused": "DONE", "smell": "WAITING"}
    assert "need a model" in harness.run_sonar("run", "--all").stdout
    assert harness.get_states() == {"unused": "DONE", "smell": "CLAIMED"}


def test_without_an_agent_a_retry_runs_the_fixer_again(create_harness):
    harness = create_harness(
        {"a.py": generate_module(1)}, FIXER_COMMAND="true {files}", FIXER_RULES="SMELL", AGENT_CLI="none"
    )
    harness.add_issues(create_issue("a1", "a.py"))
    harness.run_sonar("run", "--all")
    assert harness.get_states() == {"a1": "BLOCKED"}

    harness.run_sonar("retry", "a1")
    harness.run_sonar("run", env={"FIXER_COMMAND": "sed -i s/smell/clean/ {files}"})
    assert harness.get_states() == {"a1": "DONE"}


def test_quick_check_failing_on_the_base_stops_the_run_before_any_agent_call(create_harness):
    harness = create_harness({"a.py": generate_module(1)}, QUICK_CHECK_COMMAND="echo no compiler; false")
    harness.add_issues(create_issue("a1", "a.py"))

    assert "no compiler" in harness.run_sonar("run", "--all", code=1).stderr
    assert (harness.get_states(), harness.get_agent_requests()) == ({"a1": "CLAIMED"}, [])


def test_run_shows_the_live_display_on_a_terminal(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.add_issues(create_issue("a1", "a.py"))
    marker_path = harness.directory / "shown"
    harness.set_agent_script(f"""
        def develop(request):
            import time
            while not os.path.exists("{marker_path}"):
                time.sleep(0.05)
            return default_agent.develop(request)
    """)
    master_descriptor, slave_descriptor = pty.openpty()
    process = harness.start_sonar("run", "--all", stdout=slave_descriptor, env={"TERM": "xterm", "COLUMNS": "100"})
    os.close(slave_descriptor)
    terminal_output = b""
    while b"Next:" not in terminal_output:
        terminal_output += os.read(master_descriptor, 65536)
        if b"DEVELOPING 1" in terminal_output and b"develop " in terminal_output:
            marker_path.touch()
    process.communicate()
    os.close(master_descriptor)

    assert process.returncode == 0
    assert b"0 of 1 issue" in terminal_output


def test_moved_unfixed_issue_is_not_resolved_by_a_patch_to_an_adjacent_line(create_harness):
    harness = create_harness({"a.py": generate_module(3)})
    harness.add_issues(create_issue("k1", "a.py", 1), create_issue("k3", "a.py", 3))
    harness.run_sonar("claim", 2)
    harness.commit_files({"a.py": "# header\n" * 5 + generate_module(3)})
    harness.set_agent_script("""
        def develop(request):
            write_file("a.py", read_file("a.py").replace("smell", "clean", 2))
            return {"summary": "Cleaned this one and the next."}
    """)

    harness.run_sonar("run", "k1")

    assert harness.get_states() == {"k1": "DONE", "k3": "CLAIMED"}


def test_run_processes_the_issues_claimed_through_a_waiting_state_filter(create_harness):
    harness = create_harness({"a.py": generate_module(1)})
    harness.add_issues(create_issue("k1", "a.py"))

    harness.run_sonar("run", "--all", "--state", "WAITING")

    assert harness.get_states() == {"k1": "DONE"}


def test_unclaimed_issue_resolved_by_a_patch_joins_its_batch(create_harness):
    harness = create_harness({"a.py": generate_module(2)})
    harness.add_issues(create_issue("k1", "a.py", 1), create_issue("k2", "a.py", 2))
    harness.set_agent_script(
        "def develop(request): write_file('a.py', read_file('a.py').replace('smell', 'clean')); return {'summary': ''}"
    )

    harness.run_sonar("run", "k1")

    assert [(batch.state, batch.keys) for batch in harness.get_batches()] == [("DONE", ["k1", "k2"])]


def test_moved_issue_is_not_mapped_to_the_equal_line_of_an_unclaimed_issue(create_harness):
    code = "".join(f'def f{number}():\n    print("smell")\n\n\n' for number in (1, 2))
    harness = create_harness({"a.py": code})
    harness.add_issues(create_issue("k1", "a.py", 2), create_issue("k2", "a.py", 6))
    harness.commit_files({"a.py": "import os\n\n\n\n" + code})

    harness.run_sonar("run", "k2")

    assert ' def f2():\n-    print("smell")' in harness.run_sonar("diff", "k2").stdout


def test_scanner_rule_added_during_a_pause_does_not_fail_the_patch(create_harness):
    harness = create_harness({"a.py": generate_module(1), "b.py": 'W = "stink"\n'}, MAX_RUN_COST_USD=0)
    harness.update_settings(SCAN_COMMAND=f'{harness.settings["SCAN_COMMAND"]} | sed "s/STINK/$RULE/g"')
    harness.add_issues(create_issue("k1", "a.py"))
    harness.run_sonar("run", "--all", code=3, env={"RULE": "OLD"})

    harness.run_sonar("run", env={"RULE": "NEW", "MAX_RUN_COST_USD": "1"})

    assert (harness.get_states(), len(harness.get_agent_requests())) == ({"k1": "DONE"}, 4)
