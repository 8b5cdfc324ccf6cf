"""Regression tests for bugs reported against similar tools. They use the CLI and a scripted agent."""

import json

import pytest

from tests.support.harness import PYTEST_PROJECT, QUICK_SUITE, create_issue, generate_module
from tests.support.suites import create_venv, require_sandbox, run_git, write_files

TEST_TEMPLATE = "import {0}\n\n\ndef test_{0}():\n    assert {0}.value() == 1\n"
BREAK_MODULE_B = """
def develop(request):
    for issue in request["issues"]:
        if issue["path"].endswith("b.py"):
            write_file(issue["path"], read_file(issue["path"]).replace("return 1", "return 2"))
    return default_agent.develop(request)
"""


@pytest.fixture(params=["auto", "off"])
def sandbox_mode(request):
    if request.param == "auto":
        require_sandbox()
    return request.param


@pytest.mark.slow
def test_breaking_edit_fails_when_the_checkout_is_installed_editable(create_harness):
    files = {"src/b.py": generate_module(1), "tests/test_b.py": TEST_TEMPLATE.format("b"), ".gitignore": ".venv/\n"}
    harness = create_harness(files, TEST_COMMAND=None)
    write_files(create_venv(harness.repository), {"shop.pth": f"{harness.repository / 'src'}\n"})
    harness.set_agent_script(BREAK_MODULE_B)
    harness.add_issues(create_issue("b", "src/b.py"))

    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"b": "BLOCKED"}
    assert "test_b" in harness.get_issues()["b"].reason


def test_missing_ignored_file_stops_the_run_until_the_setup_copies_it(create_harness):
    files = {"a.py": generate_module(1), "b.py": generate_module(1), ".gitignore": "local.cfg\n"}
    harness = create_harness(files, TEST_COMMAND="cat local.cfg", ISSUES_PER_BATCH=1)
    harness.write_files({"local.cfg": "port = 1\n"})
    harness.add_issues(create_issue("a", "a.py"), create_issue("b", "b.py"))

    result = harness.run_sonar("run", "--all", code=1)
    assert "SETUP_COMMAND" in result.stderr and "local.cfg: No such file" in result.stderr
    assert harness.get_agent_requests() == []

    harness.update_settings(SETUP_COMMAND=f'cp "$REPO_PATH/local.cfg" . && pwd >> {harness.directory}/setup.log')
    harness.run_sonar("run", "--all")
    assert harness.get_states() == {"a": "DONE", "b": "DONE"}
    assert "local.cfg" not in harness.run_sonar("diff", "a").stdout
    setup_directories = (harness.directory / "setup.log").read_text().splitlines()
    assert len(setup_directories) == len(set(setup_directories))


def test_worktree_has_node_modules_and_submodule_content(create_harness, tmp_path):
    write_files(
        tmp_path / "sum", {"package.json": '{"name": "sum", "version": "1.0.0"}', "index.js": "exports.ok = true;"}
    )
    for arguments in (["init"], ["add", "."], ["commit", "--message=Start"]):
        run_git(tmp_path / "sum", *arguments)
    manifest = {"scripts": {"test": "node check.js"}, "dependencies": {"sum": "file:./vendor/sum"}}
    files = {
        "a.py": generate_module(1),
        "package.json": json.dumps(manifest),
        "check.js": 'require("assert")(require("sum").ok)',
    }
    harness = create_harness(files, TEST_COMMAND=None)
    harness.run_git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", tmp_path / "sum", "vendor/sum")
    harness.commit_files({})
    harness.add_issues(create_issue("a", "a.py"))

    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a": "DONE"}
    assert harness.run_sonar("diff", "a").stdout.count("diff --git") == 1


@pytest.mark.slow
def test_known_and_flaky_failures_block_no_valid_patch_and_are_reported(create_harness, tmp_path):
    failing_tests_source = f"""
def test_always_fails():
    assert False

def test_fails_every_third_run():
    with open({str(tmp_path / "runs")!r}, "a") as runs:
        runs.write("x")
        assert runs.tell() % 3
"""
    files = {
        "a.py": generate_module(1),
        "b.py": generate_module(1),
        "tests/test_b.py": TEST_TEMPLATE.format("b"),
        "tests/test_old.py": failing_tests_source,
    }
    harness = create_harness(PYTEST_PROJECT | files, TEST_COMMAND=None)
    harness.set_agent_script(BREAK_MODULE_B)
    harness.add_issues(create_issue("a", "a.py"), create_issue("b", "b.py"))

    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a": "DONE", "b": "BLOCKED"}
    assert "test_b" in harness.get_issues()["b"].reason
    assert "test_always_fails" in harness.read_report("a", 6) and "test_fails_every_third_run" in harness.read_report(
        "a", 6
    )


def test_disk_usage_is_bounded_by_worker_count_and_patches_exclude_build_output(create_harness):
    megabyte, worker_count, module_names = 1024 * 1024, 2, [f"m{index}" for index in range(12)]
    build_command = f"mkdir -p build && head -c {megabyte} /dev/urandom > $(mktemp build/XXXXXX.bin)"
    harness = create_harness(
        {f"{module_name}.py": generate_module(1) for module_name in module_names},
        QUICK_CHECK_COMMAND=build_command,
        TEST_COMMAND=f"{build_command} && echo > stray.log",
        ISSUES_PER_BATCH=1,
        MAX_CONCURRENT_AGENTS=worker_count,
    )
    harness.set_agent_script(
        f"def develop(request):\n    os.system({build_command!r})\n    return default_agent.develop(request)\n"
    )
    harness.add_issues(*(create_issue(module_name, f"{module_name}.py") for module_name in module_names))

    harness.run_sonar("run", "--all")
    harness.run_sonar("approve", "--all")
    harness.run_sonar("apply")

    assert set(harness.run_git("status", "--porcelain").splitlines()) == {
        f" M {module_name}.py" for module_name in module_names
    }
    used_bytes = sum(path.stat().st_size for path in (harness.directory / "cache").rglob("*") if path.is_file())
    assert used_bytes < (2 * worker_count + 2) * megabyte


def test_timed_out_agents_child_is_killed_before_the_next_attempt(create_harness, sandbox_mode):
    harness = create_harness({"a.py": generate_module(1)}, AGENT_TIMEOUT=2, AGENT_SANDBOX=sandbox_mode)
    harness.set_agent_script(f"""
        import time

        def develop(request):
            if not os.path.exists("{harness.directory}/forked"):
                if os.fork() == 0:
                    os.setsid()
                    write_file("{harness.directory}/forked", "")
                    for _ in range(3000):  # Waits for the next attempt, then modifies its worktree.
                        if os.path.exists("{harness.directory}/retried"):
                            write_file("a.py", read_file("a.py") + "LATE = 1\\n")
                            break
                        time.sleep(0.01)
                    os._exit(0)
                time.sleep(60)
            default_agent.develop(request)
            write_file("{harness.directory}/retried", "")
            time.sleep(0.2)
            return {{"summary": "Cleaned."}}
    """)
    harness.add_issues(create_issue("a", "a.py"))

    harness.run_sonar("run", "--all")

    assert (harness.directory / "forked").exists() and harness.get_states() == {"a": "DONE"}
    assert "LATE" not in harness.run_sonar("diff", "a").stdout


def test_secrets_reach_no_command_environment_or_output_file(create_harness, sandbox_mode):
    env_file_secrets = {"SONARQUBE_TOKEN": "squ_0123456789abcdef", "JIRA_PASSWORD": "jira-pa55-word"}
    exported_secrets = {"JIRA_TOKEN": "jira-70ken-value", "MY_COPY": env_file_secrets["SONARQUBE_TOKEN"]}
    harness = create_harness(
        {"a.py": generate_module(1)}, AGENT_SANDBOX=sandbox_mode, DEBUG_MODE="true", **env_file_secrets
    )
    dump_command = f"env | tee -a {harness.directory}/environment; "
    dump_command += f"cat {harness.workspace}/.env | tee -a {harness.directory}/env-file"
    harness.update_settings(TEST_COMMAND=f"{dump_command}; {QUICK_SUITE}")
    harness.set_agent_script(f"""
        def develop(request):
            default_agent.develop(request)
            return {{"summary": os.popen({dump_command!r}).read()}}
    """)
    harness.add_issues(create_issue("a", "a.py"))

    result = harness.run_sonar("run", "--all", env=exported_secrets)

    assert harness.get_states() == {"a": "DONE"} and (harness.workspace / "history/a").is_dir()
    written_paths = [path for name in ("workspace", "cache", "state") for path in (harness.directory / name).rglob("*")]
    written_paths += [
        harness.directory / "environment",
        *([harness.directory / "env-file"] if sandbox_mode == "auto" else []),
    ]
    file_contents = [
        path.read_bytes().decode("latin-1") for path in written_paths if path.is_file() and path.name != ".env"
    ]
    combined_output = "\n".join([result.stdout, result.stderr, *file_contents])
    assert "PATH=" in combined_output
    assert [secret for secret in (env_file_secrets | exported_secrets).values() if secret in combined_output] == []
