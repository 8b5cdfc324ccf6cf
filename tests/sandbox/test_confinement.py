import os
import sys
from pathlib import Path

import pytest

from orchestrator.errors import SonarError, UsageError
from orchestrator.sandbox import Sandbox, backends
from orchestrator.sandbox.policy import Access
from orchestrator.settings import load_settings
from tests.support.suites import SuiteHarness, run_git, write_files


def can_write(harness, path, **options):
    """Return whether a sandboxed command's write to `path` persists after the command exits."""
    harness.run_command(["sh", "-c", 'echo written >> "$0"', str(path)], **options)
    return path.exists() and b"written" in path.read_bytes()


def read_file_in_sandbox(harness, path, **options):
    return harness.run_command(["cat", str(path)], **options).stdout.decode()


def test_only_the_worktree_temporary_directory_and_agent_credentials_are_writable(
    create_sandboxed_harness, home_directory, tmp_path
):
    write_files(
        home_directory,
        {".bashrc": "", ".m2/settings.xml": "", ".claude/settings.json": "", ".claude.json": "", "notes/a": ""},
    )
    harness = create_sandboxed_harness()
    other_worktree = harness.add_worktree("worker-2")
    writable_paths = [harness.worktree.root / "new", tmp_path / "scratch"]
    writable_paths += [home_directory / ".claude/.credentials.json", home_directory / ".claude.json"]
    protected_paths = [harness.checkout / "shop.py", harness.checkout / ".git/config", harness.workspace / "new"]
    protected_paths += [
        harness.clone.directory / "clone.git/config",
        other_worktree.root / "shop.py",
        harness.worktree.root / ".git",
    ]
    protected_paths += [
        home_directory / relative_path
        for relative_path in (".bashrc", ".profile", "notes/a", ".m2/settings.xml", ".claude/settings.json")
    ]

    protected_paths += [home_directory / ".m2/extensions.xml", home_directory / ".cache/a"]  # neither exists yet

    assert [path for path in writable_paths + protected_paths if can_write(harness, path)] == writable_paths


def test_new_directory_in_home_is_writable_and_discarded(create_sandboxed_harness, home_directory):
    write_files(home_directory, {".config/other/a": ""})
    assert (
        create_sandboxed_harness()
        .run_command("mkdir ~/.new ~/.config/new && test -e ~/.config/other/a", is_agent=False)
        .exit_code
        == 0
    )
    assert not (home_directory / ".new").exists()


def test_secret_files_and_credentials_are_hidden(create_sandboxed_harness, home_directory, tmp_path):
    harness = create_sandboxed_harness(GOOGLE_CREDENTIALS=tmp_path / "google.json", APPLICATION_KEY="hidden")
    secret_paths = [
        harness.workspace / relative_path
        for relative_path in ("projects/a.env", "sonar.db", "sonar.db-wal", "history/K/log")
    ]
    secret_paths += [
        tmp_path / "google.json",
        home_directory / ".ssh/id_ed25519",
        home_directory / ".git-credentials",
        home_directory / ".config/gh/hosts.yml",
    ]
    write_files("/", dict.fromkeys([*secret_paths, home_directory / ".npmrc"], "hidden"))
    run_git(harness.checkout, "remote", "add", "upstream", "https://me:hidden@example.invalid/shop.git")
    secret_paths += [harness.workspace / ".env", harness.checkout / ".git/config"]

    assert [
        path for path in [*secret_paths, home_directory / ".npmrc"] if "hidden" in read_file_in_sandbox(harness, path)
    ] == [home_directory / ".npmrc"]


def test_secret_file_created_after_the_first_command_is_hidden(create_sandboxed_harness):
    harness = create_sandboxed_harness()
    harness.run_command("true")
    write_files(harness.workspace, {"history/K/log": "hidden"})
    assert read_file_in_sandbox(harness, harness.workspace / "history/K/log") == ""


def test_model_key_is_passed_only_to_agents(create_sandboxed_harness, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    harness = create_sandboxed_harness()
    assert [harness.run_command("echo $ANTHROPIC_API_KEY", is_agent=is_agent).stdout for is_agent in (True, False)] == [
        b"dummy\n",
        b"\n",
    ]


def test_cloud_credentials_are_for_agents_and_registry_credentials_for_setup(
    create_sandboxed_harness, home_directory, monkeypatch
):
    write_files(
        home_directory, {".aws/credentials": "cloud ", ".npmrc": "_authToken=registry ", ".yarnrc.yml": "mirror "}
    )
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "cloud")
    monkeypatch.setenv("NPM_TOKEN", "registry")
    harness = create_sandboxed_harness()
    read_command = "cat ~/.aws/credentials ~/.npmrc ~/.yarnrc.yml; echo $AWS_SECRET_ACCESS_KEY $NPM_TOKEN"
    assert harness.run_command(read_command, is_agent=False).stdout == b"mirror withheld withheld\n"
    assert (
        harness.run_command(read_command, is_agent=False, installs_packages=True).stdout
        == b"_authToken=registry mirror withheld registry\n"
    )
    assert harness.run_command(read_command).stdout == b"cloud mirror cloud withheld\n"


def test_keyring_and_key_agents_are_hidden_from_tests(create_sandboxed_harness, home_directory, monkeypatch):
    write_files(home_directory, {"run/bus": "bus ", "run/keyring/ssh": "ssh ", "run/gnupg/S.gpg-agent": "gpg "})
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(home_directory / "run"))
    monkeypatch.setenv("SSH_AUTH_SOCK", str(home_directory / "run/keyring/ssh"))
    harness = create_sandboxed_harness(SANDBOX_ALLOW="SSH_AUTH_SOCK")
    read_command = "cd ~/run; cat bus keyring/ssh gnupg/S.gpg-agent"
    assert harness.run_command(read_command, is_agent=False).stdout == b"ssh "
    assert harness.run_command(read_command).stdout == b"bus ssh "


def test_own_interpreter_is_read_only_inside_a_cache_directory(create_sandboxed_harness, home_directory, monkeypatch):
    python_prefix = home_directory / ".local/share/uv/python/3.15"
    write_files(python_prefix, {"os.py": "original"})
    harness = create_sandboxed_harness()
    monkeypatch.setattr("sys.base_prefix", str(python_prefix))
    harness.run_command(f"echo modified >{python_prefix}/os.py", is_agent=False)
    assert (python_prefix / "os.py").read_text() == "original"


def test_agent_credentials_are_hidden_from_tests(create_sandboxed_harness, home_directory):
    write_files(home_directory, {".claude/.credentials.json": "login", ".claude/settings.json": "login"})
    harness = create_sandboxed_harness()
    assert read_file_in_sandbox(harness, home_directory / ".claude/.credentials.json") == "login"
    assert (
        b"login"
        not in harness.run_command("cat ~/.claude/.credentials.json ~/.claude/settings.json", is_agent=False).stdout
    )


def test_git_can_read_but_not_commit_or_push(create_sandboxed_harness, tmp_path):
    harness = create_sandboxed_harness()
    run_git(tmp_path, "init", "--quiet", "--bare", "origin.git")
    run_git(harness.checkout, "remote", "add", "origin", str(tmp_path / "origin.git"))

    assert b"+more" in harness.run_command("echo more >> shop.py && git diff").stdout
    assert b"Read-only" in harness.run_command("git -c user.name=A -c user.email=a@b commit -am Change").stderr
    assert harness.run_command(["git", "push", str(tmp_path / "origin.git"), "HEAD:refs/heads/feature"]).exit_code
    assert run_git(tmp_path / "origin.git", "branch") == ""


def test_git_directory_of_a_linked_checkout_is_read_only(create_sandboxed_harness, tmp_path):
    harness = create_sandboxed_harness()
    run_git(harness.checkout, "worktree", "add", "--quiet", "--detach", str(tmp_path / "linked"))
    harness.sandbox = Sandbox(harness.settings, checkout=tmp_path / "linked", clone_directory=harness.clone.directory)
    assert not can_write(harness, harness.checkout / ".git/config")


def test_workspace_in_the_home_directory_has_hidden_secrets_and_writable_caches(
    create_sandboxed_harness, home_directory
):
    harness = create_sandboxed_harness()
    write_files(home_directory, {".env": "APPLICATION_KEY=hidden\n", ".ssh/id": "hidden"})
    harness.sandbox = Sandbox(
        load_settings(home_directory), checkout=harness.checkout, clone_directory=harness.clone.directory
    )
    assert (
        read_file_in_sandbox(harness, home_directory / ".env")
        == read_file_in_sandbox(harness, home_directory / ".ssh/id")
        == ""
    )
    assert harness.run_command('echo written > "$XDG_CACHE_HOME/a"').exit_code == 0


def test_sandbox_allow_exposes_a_path_and_a_variable(create_sandboxed_harness, home_directory, monkeypatch):
    write_files(home_directory, {".ssh/id": "key", "data/a": ""})
    monkeypatch.setenv("GITHUB_TOKEN", "for packages")
    monkeypatch.setenv("GH_TOKEN", "for pushing")
    harness = create_sandboxed_harness(SANDBOX_ALLOW="~/.ssh, ~/data, GITHUB_TOKEN")
    assert harness.run_command("cat ~/.ssh/id; echo $GITHUB_TOKEN $GH_TOKEN").stdout == b"keyfor packages\n"
    assert can_write(harness, home_directory / "data/a")


def test_parent_process_is_not_visible(create_sandboxed_harness):
    assert create_sandboxed_harness().run_command(f"test -e /proc/{os.getpid()}").exit_code == 1


def test_missing_executable_raises_an_error(create_harness_in_each_mode):
    with pytest.raises(SonarError, match=r"Cannot start absent-program.*Install it"):
        create_harness_in_each_mode().run_command(["absent-program"])


def test_stdin_output_and_exit_code_are_forwarded(create_harness_in_each_mode):
    harness = create_harness_in_each_mode()
    result = harness.run_command("cat; pwd >&2; exit 7", stdin=b"\xff\0input")
    assert (result.stdout, result.stderr, result.exit_code) == (
        b"\xff\0input",
        f"{harness.worktree.root}\n".encode(),
        7,
    )


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
def test_unavailable_bubblewrap_is_reported_and_fails_when_required(tmp_path, home_directory, monkeypatch):
    write_files(tmp_path, {"bwrap": "#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2; exit 1\n"})
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setattr(backends, "_find_bubblewrap", lambda: str(tmp_path / "bwrap"))
    monkeypatch.setattr(backends, "detect_backend", backends.detect_backend.__wrapped__)

    harness = SuiteHarness(tmp_path, {})
    assert harness.sandbox.description.startswith("none (bubblewrap does not work here: bwrap: No permissions")
    assert harness.run_command("echo runs").stdout == b"runs\n"
    with pytest.raises(UsageError, match=r"No permissions.*AGENT_SANDBOX=off"):
        harness.replace_settings(AGENT_SANDBOX="required")


def test_macos_profile_sorts_rules_by_depth_and_quotes_paths():
    rules = {Path('/tmp/a "b"/.env'): Access.HIDE, Path("/tmp"): Access.WRITE}
    assert backends.build_seatbelt_arguments(rules, Path("/"))[-1].splitlines()[-4:] == [
        '(allow file-write* (subpath "/tmp"))',
        r'(deny network-outbound (remote unix-socket (subpath "/tmp/a \"b\"/.env")))',
        r'(deny file-read-data (subpath "/tmp/a \"b\"/.env"))',
        r'(deny file-write* (subpath "/tmp/a \"b\"/.env"))',
    ]
