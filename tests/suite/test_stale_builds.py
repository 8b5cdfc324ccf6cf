"""Tests, the quick check and the scanner use the setup output of the patched code."""

import json

import pytest

from orchestrator.checks.suite import SetupError, setup_state
from tests.support.executables import require_executable
from tests.support.harness import SMELL_SCAN, create_issue, generate_module
from tests.support.suites import require_sandbox, write_files

BREAK_FIRST_ATTEMPT = """
def develop(request):
    default_agent.develop(request)
    path = request["issues"][0]["path"]
    old_text, new_text = ("return 2", "return 1") if request["feedback"] else ("return 1", "return 2")
    write_file(path, read_file(path).replace(old_text, new_text))
    return {"summary": "Cleaned."}
"""
BUILD_COMMAND = "mkdir dist && cp src/* dist/"
PROJECT_FILES = {"src/a.py": generate_module(1), "docs/notes.txt": "", ".gitignore": "dist/\n"}


def require_access_times(harness):
    if setup_state.ReadTracker(harness.worktree.root, []).collect_inputs().is_whole_tree:
        pytest.skip("the file system is mounted noatime")


def prepare_commit(harness, files):
    harness.commit_files(files)
    harness.worktree.reset(harness.clone.fetch_base())
    harness.suite.prepare_worktree(harness.worktree)


def test_tests_use_the_prepare_script_output_of_the_patch(create_harness):
    require_executable("npm")
    manifest = {
        "scripts": {"prepare": BUILD_COMMAND, "test": "node check.js"},
        "devDependencies": {"empty": "file:./vendor/empty"},
    }
    harness = create_harness(
        {
            "package.json": json.dumps(manifest),
            "vendor/empty/package.json": '{"name": "empty", "version": "1.0.0"}',
            "src/a.js": 'const name = "smell";\nexports.value = () => { return 1; };\n',
            "check.js": 'require("assert").equal(require("./dist/a.js").value(), 1);',
            ".gitignore": "dist/\n",
        },
        TEST_COMMAND=None,
        SCAN_COMMAND=None,
    )
    harness.set_agent_script(BREAK_FIRST_ATTEMPT)
    harness.add_issues(create_issue("a", "src/a.js"))

    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a": "DONE"}
    assert "return 2" not in harness.run_sonar("diff", "a").stdout
    assert "2 == 1" in str(harness.get_agent_requests("develop")[1]["feedback"])


def test_quick_check_uses_the_build_output_of_the_draft(create_harness):
    harness = create_harness(
        PROJECT_FILES, SETUP_COMMAND=BUILD_COMMAND, QUICK_CHECK_COMMAND="grep 'return 1' dist/a.py"
    )
    harness.set_agent_script(BREAK_FIRST_ATTEMPT)
    harness.add_issues(create_issue("a", "src/a.py"))

    assert "QUICK_CHECK_COMMAND failed" in harness.run_sonar("run", "--all").stdout
    assert harness.get_states() == {"a": "DONE"}
    assert "return 2" not in harness.run_sonar("diff", "a").stdout


def test_draft_that_breaks_the_setup_fails_only_its_quick_check(create_harness):
    harness = create_harness(
        PROJECT_FILES, SETUP_COMMAND=f"{BUILD_COMMAND} && grep 'return 1' dist/a.py", QUICK_CHECK_COMMAND="true"
    )
    harness.set_agent_script(BREAK_FIRST_ATTEMPT)
    harness.add_issues(create_issue("a", "src/a.py"))

    harness.run_sonar("run", "--all")

    assert harness.get_states() == {"a": "DONE"}
    assert "setup command" in str(harness.get_agent_requests("develop")[1]["feedback"])


def test_scanner_uses_the_build_output_of_the_patch(create_harness):
    harness = create_harness(PROJECT_FILES, SETUP_COMMAND=BUILD_COMMAND)
    harness.update_settings(SCAN_COMMAND=f"cat dist/a.py >> {harness.directory}/scanned; rm -r dist; {SMELL_SCAN}")
    harness.add_issues(create_issue("a", "src/a.py"))

    harness.run_sonar("run", "--all")

    assert 'V1 = "clean"' in (harness.directory / "scanned").read_text()


@pytest.mark.parametrize(
    "setup_command",
    [BUILD_COMMAND, "mkdir dist && ln src/* dist/", "mkdir dist && git archive HEAD:src | tar -xC dist"],
)
def test_copied_sources_are_updated_after_edits_additions_and_deletions(create_suite_harness, setup_command):
    # The sandbox is off, so that `ln` stays on one mount.
    harness = create_suite_harness(PROJECT_FILES, SETUP_COMMAND=setup_command, AGENT_SANDBOX="off")
    for files in ({}, {"src/a.py": "edited"}, {"src/b.py": "added"}, {"src/a.py": None}):
        prepare_commit(harness, files)
        built_files, source_files = (
            {path.name: path.read_text() for path in (harness.worktree.root / name).iterdir()}
            for name in ("dist", "src")
        )
        assert built_files == source_files


@pytest.mark.parametrize(
    "setup_command",
    [
        "cat src/a.py src/a.py > built.txt",
        "(echo; git show HEAD:src/a.py) > built.txt",
        "cp src/a.py built.txt && touch -a -d 1970-01-01T00:00:00Z src/a.py",
    ],
    ids=["read", "object database", "copy without an access time, as by reflink"],
)
def test_a_sandboxed_setup_runs_again_when_its_input_changes(create_suite_harness, setup_command):
    require_sandbox()
    harness = create_suite_harness(PROJECT_FILES, SETUP_COMMAND=setup_command)
    prepare_commit(harness, {})
    prepare_commit(harness, {"src/a.py": "edited"})
    assert "edited" in (harness.worktree.root / "built.txt").read_text()


@pytest.mark.parametrize("sandbox_mode", ["auto", "off"])
def test_a_setup_that_reads_only_git_metadata_is_reused(create_suite_harness, tmp_path, sandbox_mode):
    setup_command = (
        f"echo >> {tmp_path}/runs; git rev-parse --git-dir; git config core.hooksPath; git init -q dependency"
    )
    harness = create_suite_harness(PROJECT_FILES, SETUP_COMMAND=setup_command, AGENT_SANDBOX=sandbox_mode)
    require_access_times(harness)
    prepare_commit(harness, {})
    prepare_commit(harness, {"src/a.py": "edited"})
    assert len((tmp_path / "runs").read_text()) == 1


@pytest.mark.parametrize(("has_access_times", "expected_run_count"), [(True, 1), (False, 2)])
def test_a_setup_is_reused_only_if_it_provably_did_not_read_the_changed_file(
    create_suite_harness, tmp_path, monkeypatch, has_access_times, expected_run_count
):
    harness = create_suite_harness(PROJECT_FILES, SETUP_COMMAND=f"echo >> {tmp_path}/runs; {BUILD_COMMAND}")
    if not has_access_times:
        monkeypatch.setattr(setup_state.ReadTracker, "_probe_access_times", lambda _: False)
    else:
        require_access_times(harness)
    prepare_commit(harness, {})
    prepare_commit(harness, {"docs/notes.txt": "edited"})
    assert len((tmp_path / "runs").read_text()) == expected_run_count


def test_an_npm_install_without_a_build_is_reused_for_changed_sources(create_suite_harness):
    require_executable("npm")
    manifest = {"scripts": {"test": "true"}, "devDependencies": {"empty": "file:./vendor/empty"}}
    harness = create_suite_harness(
        {"package.json": json.dumps(manifest), "vendor/empty/package.json": "{}", "src/a.js": ""}
    )
    require_access_times(harness)
    install_record = harness.worktree.root / "node_modules/.package-lock.json"
    prepare_commit(harness, {})
    install_time_ns = install_record.stat().st_mtime_ns

    prepare_commit(harness, {"src/a.js": "edited", "src/a.test.js": "added"})

    assert install_record.stat().st_mtime_ns == install_time_ns


@pytest.mark.parametrize("stale_path", ["build/cache.txt", "build/config.txt"])
def test_changes_to_the_setup_output_are_reverted(create_suite_harness, stale_path):
    harness = create_suite_harness(
        {}, SETUP_COMMAND="mkdir build && echo fresh > build/config.txt && touch -t 200001010000 build/*"
    )
    prepare_commit(harness, {})
    write_files(harness.worktree.root, {stale_path: "stale"})

    prepare_commit(harness, {})

    output = {path.name: path.read_text() for path in (harness.worktree.root / "build").iterdir()}
    assert output == {"config.txt": "fresh\n"}


def test_linked_node_modules_that_resolves_to_the_checkout_is_rejected(create_suite_harness):
    harness = create_suite_harness({"packages/lib/index.js": ""}, SETUP_COMMAND='ln -s "$REPO_PATH/node_modules" .')
    (harness.checkout / "node_modules").mkdir()
    (harness.checkout / "node_modules/lib").symlink_to("../packages/lib")
    with pytest.raises(SetupError, match="node_modules/lib resolves to"):
        harness.suite.prepare_worktree(harness.worktree)
