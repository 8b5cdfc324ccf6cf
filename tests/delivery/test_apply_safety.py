"""`apply` commits exactly the approved patches, and never loses content of the working tree or the index."""

import re
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.fault_injection import capture_state
from tests.support.patch_scenarios import FIXED_SOURCE, LOCAL_EDIT, ORIGINAL_SOURCE, create_approved_patch_harness


@pytest.fixture
def harness(create_harness):
    return create_approved_patch_harness(create_harness)


def install_hook(harness, script, hook_name="pre-commit"):
    hook_path = harness.repository / ".git/hooks" / hook_name
    hook_path.write_text(f"#!/bin/sh\n{script}\n")
    hook_path.chmod(0o755)


def build_pause_script(harness):
    """Return shell code that creates the file `paused`, then blocks until the file `resumed` exists."""
    return f"touch {harness.directory}/paused; until [ -e {harness.directory}/resumed ]; do sleep 0.05; done"


def start_paused_sonar(harness, *arguments):
    process = harness.start_sonar(*arguments)
    harness.wait_for_file("paused", process)
    return process


def resume_process(harness, process):
    (harness.directory / "resumed").touch()
    stderr = process.communicate()[1].decode()
    return process.returncode, stderr


@pytest.mark.parametrize(
    ("pause_stage", "change_precondition", "expected_message"),
    [
        ("tests", lambda harness: harness.write_files({"a.py": ORIGINAL_SOURCE + LOCAL_EDIT}), "a.py changed"),
        ("tests", lambda harness: harness.run_git("switch", "--create", "other"), "HEAD changed"),
        ("tests", lambda harness: harness.run_sonar("reject", "a5", "--reason", "No."), "no longer approved"),
        ("hook", lambda harness: harness.run_sonar("reject", "a5", "--reason", "No."), "no longer approved"),
    ],
    ids=["edit", "switch", "reject", "reject-in-hook"],
)
def test_preconditions_are_rechecked_immediately_before_writing(
    harness, pause_stage, change_precondition, expected_message
):
    if pause_stage == "hook":
        install_hook(harness, build_pause_script(harness))
    else:
        harness.update_settings(
            AGENT_SANDBOX="off", TEST_COMMAND=f"if grep -q clean a.py; then {build_pause_script(harness)}; fi"
        )
    expected_state = capture_state(harness)
    process = start_paused_sonar(harness, "apply", "--commit")
    change_precondition(harness)
    if pause_stage == "tests":
        expected_state = capture_state(harness)

    exit_code, stderr = resume_process(harness, process)

    assert (exit_code, capture_state(harness)) == (1, expected_state)
    assert expected_message in stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_during_a_hook_allows_its_cleanup_and_rolls_back(harness, signal_number):
    harness.write_files({"notes.txt": "unstaged\n"})
    # Like pre-commit and lint-staged, the hook removes unstaged edits while it runs.
    restore_script = "trap '' INT; sleep 0.3; mv .git/stashed notes.txt; exit 1"
    install_hook(harness, f'mv notes.txt .git/stashed; trap "{restore_script}" INT; {build_pause_script(harness)}')
    expected_state = capture_state(harness)
    process = start_paused_sonar(harness, "apply", "--commit")

    process.send_signal(signal_number)
    process.communicate()

    assert (process.returncode, capture_state(harness)) == (130, expected_state)


def test_next_command_rolls_back_after_sigkill_and_keeps_later_edits(harness):
    install_hook(harness, build_pause_script(harness))
    process = start_paused_sonar(harness, "apply", "--commit")
    assert "interrupted" not in harness.run_sonar("status").stderr, "a running transaction must not be recovered"
    process.kill()
    resume_process(harness, process)
    harness.write_files({"a.py": FIXED_SOURCE + LOCAL_EDIT})

    assert "was rolled back" in harness.run_sonar("status").stderr

    assert (harness.read_file("a.py"), harness.run_git("status", "--porcelain")) == (
        ORIGINAL_SOURCE + LOCAL_EDIT,
        " M a.py\n",
    )
    assert capture_state(harness)["temporary_files"] == []


def test_edit_during_a_hook_is_kept_and_never_committed(harness):
    install_hook(harness, f"{build_pause_script(harness)}; exit 1")
    process = start_paused_sonar(harness, "apply", "--commit")
    harness.write_files({"a.py": FIXED_SOURCE.replace('"6"', '"six"')})
    assert resume_process(harness, process)[0] == 1
    assert (harness.read_file("a.py"), harness.read_file("lib/b.py")) == (
        ORIGINAL_SOURCE.replace('"6"', '"six"'),
        ORIGINAL_SOURCE,
    )

    harness.run_git("checkout", "a.py")
    install_hook(harness, "echo 'LOCAL = 1' >> a.py")
    harness.run_sonar("apply", "--commit")
    assert (harness.run_git("show", "HEAD:a.py"), harness.read_file("a.py")) == (
        FIXED_SOURCE,
        FIXED_SOURCE + LOCAL_EDIT,
    )


def test_changes_staged_by_a_hook_are_not_committed_and_are_backed_up(harness):
    install_hook(harness, "sed -i s/clean/tidy/ a.py; git add a.py")
    expected_state = capture_state(harness)

    stderr = harness.run_sonar("apply", "--commit", code=1).stderr

    assert "A hook staged changes to a.py" in stderr
    assert capture_state(harness) == expected_state
    assert harness.read_file(re.search(r"version is in (\S+)\.$", stderr, re.MULTILINE)[1]) == FIXED_SOURCE.replace(
        "clean", "tidy"
    )


@pytest.mark.parametrize("git_version", [None, "2.34.1"])
def test_all_commit_hooks_run_and_other_staged_changes_stay_staged(harness, git_version):
    if git_version:  # Git 2.34 has no `git hook run`.
        wrapper_path = harness.directory / "bin/git"
        wrapper_path.parent.mkdir()
        real_git_command = f'PATH={shlex.quote(harness.env["PATH"])} exec git "$@"'
        wrapper_path.write_text(
            f"#!/bin/sh\ncase $1 in version) echo git version {git_version};; hook) exit 1;; "
            f"*) {real_git_command};; esac\n"
        )
        wrapper_path.chmod(0o755)
        harness.env["PATH"] = f"{wrapper_path.parent}:{harness.env['PATH']}"
    harness.write_files({"notes.txt": "staged\n"})
    harness.run_git("add", "notes.txt")
    install_hook(harness, "git diff --cached --name-only > .git/log")
    install_hook(harness, 'echo "Source: $2" >> "$1"', "prepare-commit-msg")
    install_hook(harness, 'echo "By: $GIT_AUTHOR_NAME" >> "$1"', "commit-msg")
    install_hook(harness, "git status --porcelain >> .git/log", "post-commit")

    harness.run_sonar("apply", "--commit")

    assert harness.read_file(".git/log") == "a.py\nlib/b.py\nM  notes.txt\n"
    assert harness.run_git("log", "-1", "--format=%B").endswith("Source: message\nBy: A\n\n")
    assert harness.run_git("reflog", "-1", "--format=%gs").startswith("commit: fix")


def test_commit_is_signed_and_a_signing_error_rolls_back(harness):
    key_path = harness.directory / "signing-key"
    for config_key, value in {"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": key_path}.items():
        harness.run_git("config", config_key, value)
    expected_state = capture_state(harness)
    harness.run_sonar("apply", "--commit", code=1)
    assert capture_state(harness) == expected_state

    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key_path], check=True)
    harness.run_sonar("apply", "--commit")

    assert "BEGIN SSH SIGNATURE" in harness.run_git("cat-file", "commit", "HEAD")


def test_commit_msg_hook_reads_the_message_at_the_standard_path_and_can_abort_by_emptying_it(harness):
    install_hook(harness, ': > "$1"', "commit-msg")
    expected_state = capture_state(harness)
    assert "emptied the commit message" in harness.run_sonar("apply", "--commit", code=1).stderr
    assert capture_state(harness) == expected_state

    install_hook(harness, "grep -q ^fix .git/COMMIT_EDITMSG", "commit-msg")
    harness.run_sonar("apply", "--commit")
    assert harness.run_git("show", "HEAD:a.py") == FIXED_SOURCE


def test_commit_is_refused_for_changes_hidden_by_index_flags_or_only_staged(harness):
    harness.write_files({"a.py": ORIGINAL_SOURCE + LOCAL_EDIT})
    for flag in ("assume-unchanged", "skip-worktree"):
        harness.run_git("update-index", f"--{flag}", "a.py")
        expected_state = capture_state(harness)
        assert f"--no-{flag} a.py" in harness.run_sonar("apply", "--commit", code=1).stderr
        assert capture_state(harness) == expected_state
        harness.run_git("update-index", f"--no-{flag}", "a.py")

    harness.run_git("add", "a.py")
    harness.write_files({"a.py": ORIGINAL_SOURCE})
    expected_state = capture_state(harness)
    assert "uncommitted" in harness.run_sonar("apply", "--commit", code=1).stderr
    assert capture_state(harness) == expected_state

    harness.run_git("reset")
    harness.run_git("update-index", "--assume-unchanged", "a.py")
    harness.run_sonar("apply", "--commit")
    assert (harness.run_git("show", ":a.py"), harness.run_git("ls-files", "-v", "a.py")) == (FIXED_SOURCE, "h a.py\n")


def test_apply_fails_while_another_process_holds_the_index_lock(harness):
    harness.write_files({".git/index.lock": ""})
    expected_state = capture_state(harness)

    assert "index.lock exists" in harness.run_sonar("apply", code=1).stderr
    assert capture_state(harness) == expected_state


def test_path_outside_the_sparse_checkout_is_reported_with_the_command_that_adds_it(harness):
    harness.commit_files({"docs/index.md": ""})
    harness.run_git("sparse-checkout", "set", "--cone", "--sparse-index", "other")
    assert "git sparse-checkout add lib" in harness.run_sonar("apply", code=1).stderr
    assert harness.read_file("a.py") == ORIGINAL_SOURCE

    harness.run_git("sparse-checkout", "add", "lib")
    harness.run_sonar("apply", "--commit")
    assert (harness.read_file("lib/b.py"), harness.run_git("status", "--porcelain")) == (FIXED_SOURCE, "")
    assert harness.run_git("ls-files", "-t", "docs") == "S docs/index.md\n"


def test_line_endings_permissions_and_content_that_a_filter_removes_are_kept(harness):
    harness.run_git("config", "core.autocrlf", "true")
    harness.run_git("config", "filter.local.clean", "sed /^LOCAL/d")
    harness.run_git("config", "filter.local.smudge", "cat")
    harness.write_files({".git/info/attributes": "a.py filter=local\n", "a.py": ORIGINAL_SOURCE + LOCAL_EDIT})
    harness.write_files({"lib/b.py": ORIGINAL_SOURCE.replace("\n", "\r\n")})
    (harness.repository / "a.py").chmod(0o600)

    harness.run_sonar("apply", "--commit")

    assert (harness.read_file("a.py"), harness.read_file("lib/b.py")) == (
        FIXED_SOURCE + LOCAL_EDIT,
        FIXED_SOURCE.replace("\n", "\r\n"),
    )
    assert harness.run_git("show", "HEAD:a.py", "HEAD:lib/b.py") == FIXED_SOURCE * 2
    assert (harness.repository / "a.py").stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(not Path("/dev/shm").is_mount(), reason="Needs a second file system.")
def test_apply_supports_a_linked_worktree_on_a_different_file_system(harness):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        harness.run_git("worktree", "add", "--detach", directory)
        harness.update_settings(REPO_PATH=directory, AGENT_SANDBOX="off")

        harness.run_sonar("apply", "--commit")

        assert harness.run_git("-C", directory, "show", "HEAD:a.py") == FIXED_SOURCE
        assert harness.run_git("-C", directory, "status", "--porcelain", "--ignored") == ""


def test_multiple_projects_are_applied_atomically(create_harness):
    first_harness, second_harness = (
        create_harness({"x/a.py": ORIGINAL_SOURCE, "y/a.py": ORIGINAL_SOURCE}),
        create_harness({"a.py": ORIGINAL_SOURCE}),
    )
    (first_harness.workspace / "projects").mkdir()
    directories = {
        "x": first_harness.repository / "x",
        "y": first_harness.repository / "y",
        "z": second_harness.repository,
    }
    for project_name, directory in directories.items():
        (first_harness.workspace / f"projects/{project_name}.env").write_text(f"REPO_PATH={directory}\n")
    for arguments in (["intake", *directories, "--scan"], ["run", "--all"], ["approve", "--all"]):
        first_harness.run_sonar(*arguments)
    install_hook(second_harness, "exit 1")
    expected_state = [capture_state(first_harness), capture_state(second_harness)]

    first_harness.run_sonar("apply", "--commit", code=1)
    assert [capture_state(first_harness), capture_state(second_harness)] == expected_state

    install_hook(second_harness, "exit 0")
    first_harness.run_sonar("apply", "--commit")
    assert (
        first_harness.run_git("show", "HEAD:x/a.py", "HEAD:y/a.py") + second_harness.run_git("show", "HEAD:a.py")
        == FIXED_SOURCE * 3
    )
