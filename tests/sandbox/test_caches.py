"""No sandboxed command modifies the user's package caches, with overlays or without."""

import pytest

from orchestrator.sandbox import Sandbox, backends
from tests.support.executables import require_executable
from tests.support.suites import FAST_STARTUP_JVM_OPTIONS, write_files

CACHE_FILES = (".m2/repository/a.jar", ".gradle/caches/a.jar", ".npm/_cacache/a", ".cache/tool/a", "go/pkg/mod/a")
OPTIONS_BY_ROLE = {"agent": {}, "tests": {"is_agent": False}, "setup": {"is_agent": False, "installs_packages": True}}


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def disable_overlay_support(tmp_path_factory, monkeypatch):
    """Simulates bubblewrap 0.9 and older, which reject the overlay options."""
    script = tmp_path_factory.mktemp("bin") / "bwrap"
    rejection_command = "case \"$*\" in *--overlay-src*) echo 'bwrap: Unknown option --overlay-src' >&2; exit 1;; esac"
    script.write_text(f'#!/bin/sh\n{rejection_command}\nexec {require_executable("bwrap")} "$@"\n')
    script.chmod(0o755)
    monkeypatch.setattr(backends, "_find_bubblewrap", lambda: str(script))


@pytest.fixture
def require_overlay_support(create_sandboxed_harness, tmp_path):
    if not backends.can_mount_overlays({tmp_path: backends.Overlay()}):
        pytest.skip("this bubblewrap or kernel cannot mount overlays")


@pytest.fixture(params=["require_overlay_support", "disable_overlay_support"])
def configure_overlay_support(request):
    request.getfixturevalue(request.param)


@pytest.mark.usefixtures("configure_overlay_support")
@pytest.mark.parametrize("command_role", OPTIONS_BY_ROLE)
def test_command_can_read_but_not_modify_user_caches(create_sandboxed_harness, home_directory, command_role):
    write_files(home_directory, dict.fromkeys(CACHE_FILES, "original "))
    harness, expected_files = create_sandboxed_harness(), read_files(home_directory)
    script = "cd; for file; do cat $file; echo changed >> $file; echo new > $file.new; rm -f $file; done"
    result = harness.run_command(["sh", "-c", script, "sh", *CACHE_FILES], **OPTIONS_BY_ROLE[command_role])
    assert result.stdout == b"original " * len(CACHE_FILES)
    assert read_files(home_directory) == expected_files


@pytest.mark.usefixtures("configure_overlay_support")
def test_download_persists_outside_the_user_cache(create_sandboxed_harness, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_CACHE_DIR", str(tmp_path / "pip"))
    harness = create_sandboxed_harness()
    assert harness.run_command('echo wheel > "$PIP_CACHE_DIR/a"', **OPTIONS_BY_ROLE["setup"]).exit_code == 0
    for command_role in ("tests", "agent"):
        assert harness.run_command('cat "$PIP_CACHE_DIR/a"', **OPTIONS_BY_ROLE[command_role]).stdout == b"wheel\n"
    assert not (tmp_path / "pip/a").exists()


@pytest.mark.usefixtures("require_overlay_support")
def test_cache_writes_are_isolated_between_worktrees(create_sandboxed_harness):
    harness = create_sandboxed_harness()
    other_worktree = harness.add_worktree("scan")
    assert harness.run_command("echo patched > ~/.cache/a", is_agent=False).exit_code == 0
    assert (
        harness.sandbox.run_command("test -e ~/.cache/a", worktree=other_worktree.root, is_agent=False).exit_code == 1
    )


@pytest.mark.usefixtures("require_overlay_support")
def test_later_change_to_the_user_cache_is_visible(create_sandboxed_harness, home_directory):
    write_files(home_directory, {".m2/repository/a.jar": "first"})
    harness = create_sandboxed_harness()
    harness.run_command("touch ~/.m2/repository/b.jar", is_agent=False)
    write_files(home_directory, {".m2/repository/a.jar": "second"})
    assert harness.run_command("cat ~/.m2/repository/a.jar", is_agent=False).stdout == b"second"


@pytest.mark.usefixtures("require_overlay_support")
def test_init_script_added_by_a_test_is_removed_before_the_next_run(create_sandboxed_harness, home_directory):
    (home_directory / ".gradle").mkdir()
    harness = create_sandboxed_harness()
    assert (
        harness.run_command("mkdir ~/.gradle/init.d && touch ~/.gradle/init.d/a.gradle", is_agent=False).exit_code == 0
    )
    assert harness.run_command("test -e ~/.gradle/init.d/a.gradle", is_agent=False).exit_code == 1


@pytest.mark.usefixtures("require_overlay_support")
def test_command_is_retried_while_the_previous_overlay_is_busy(create_sandboxed_harness, tmp_path, monkeypatch):
    """Kernels built with OVERLAY_FS_INDEX refuse an upper directory that is still in use."""
    harness, script, attempt_log = create_sandboxed_harness(), tmp_path / "bwrap", tmp_path / "attempts"
    harness.run_command("true", is_agent=False)
    busy_error_command = """echo "bwrap: Can't make overlay mount: Device or resource busy" >&2; exit 1"""
    counting_command = f"echo >> {attempt_log}; if [ $(wc -l < {attempt_log}) -le 3 ]; then {busy_error_command}; fi"
    script.write_text(f'#!/bin/sh\n{counting_command}\nexec {require_executable("bwrap")} "$@"\n')
    script.chmod(0o755)
    monkeypatch.setattr(backends, "_find_bubblewrap", lambda: str(script))
    assert harness.run_command("echo started", is_agent=False).stdout == b"started\n"


@pytest.mark.usefixtures("configure_overlay_support")
def test_cache_containing_the_private_clone_is_not_modified(create_sandboxed_harness, tmp_path):
    harness = create_sandboxed_harness()
    sandbox = Sandbox(harness.settings, checkout=harness.checkout, clone_directory=tmp_path / "cache/sonar/project")
    worktree = sandbox.clone_directory / "worker-1"
    worktree.mkdir(parents=True)
    assert sandbox.run_command('touch output "$XDG_CACHE_HOME/a"', worktree=worktree, is_agent=False).exit_code == 0
    assert (worktree / "output").exists()
    assert not (tmp_path / "cache/a").exists()


@pytest.mark.usefixtures("configure_overlay_support")
def test_sandbox_allow_makes_a_cache_writable(create_sandboxed_harness, home_directory):
    (home_directory / ".npm").mkdir()
    create_sandboxed_harness(SANDBOX_ALLOW="~/.npm").run_command(
        'touch "${npm_config_cache:-$HOME/.npm}/a"', is_agent=False
    )
    assert (home_directory / ".npm/a").exists()


@pytest.mark.usefixtures("configure_overlay_support")
def test_maven_resolves_offline_from_the_users_repository(create_sandboxed_harness, home_directory, tmp_path):
    """`validate` reads a parent POM from the local repository. It needs no plugin."""
    coordinates = "<groupId>shop</groupId><artifactId>parent</artifactId><version>1</version>"
    pom_template = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    write_files(home_directory, {".m2/repository/shop/parent/1/parent-1.pom": pom_template.format(coordinates)})
    harness, expected_files = create_sandboxed_harness(), read_files(home_directory)
    sandbox = Sandbox(harness.settings, checkout=harness.checkout, clone_directory=tmp_path / "clone")
    child_elements = f"<parent>{coordinates}<relativePath/></parent><artifactId>child</artifactId>"
    write_files(harness.worktree.root, {"pom.xml": pom_template.format(child_elements)})
    result = sandbox.run_command(
        [require_executable("mvn"), "--offline", "--batch-mode", "validate"],
        worktree=harness.worktree.root,
        env={"MAVEN_OPTS": f"{FAST_STARTUP_JVM_OPTIONS} -Duser.home={home_directory}"},
        is_agent=False,
    )
    assert result.exit_code == 0, result.get_output_tail()
    assert read_files(home_directory) == expected_files
