"""The generated profile and command line for macOS. UNTRIED: none of this has run on a Mac."""

import json
from dataclasses import replace

import pytest

from orchestrator import process
from orchestrator.sandbox import backends
from tests.support.suites import SuiteHarness, write_files


@pytest.fixture
def generate_profile(tmp_path, home_directory, monkeypatch):
    """Return a function that returns the profile lines and the environment that `sandbox-exec` would receive."""
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", "darwin")
        backend = replace(backends.detect_backend.__wrapped__(), unavailable_reason=None)
    harness = SuiteHarness(tmp_path, {})
    monkeypatch.setattr(backends, "detect_backend", lambda: backend)

    def capture_profile(**options):
        calls = []

        def record_call(arguments, *, env, **_):
            calls.append((arguments, env))
            return process.ProcessResult(0, b"", b"", 0)

        monkeypatch.setattr(process, "run_process", record_call)
        harness.run_command("true", **options)
        [(arguments, env)] = calls
        assert arguments[:2] == ["/usr/bin/sandbox-exec", "-p"]
        return arguments[2].splitlines(), env

    return capture_profile


def is_allowed(profile_lines, operation, path):
    """Return whether `profile_lines` allow `operation` on `path`. As in Seatbelt, the last matching line applies."""
    for line in reversed(profile_lines):
        if f" {operation} " in line:
            filter_path = json.loads(line[line.index('"') : line.rindex('"') + 1])
            if str(path).startswith(filter_path) if "(prefix " in line else path.is_relative_to(filter_path):
                return line.startswith("(allow")
    return operation != "file-write*"


def test_untried_on_macos_only_agents_can_write_the_keychain(generate_profile, home_directory):
    keychain_path = home_directory / "Library/Keychains/login.keychain-db"
    agent_profile, _ = generate_profile()
    for path in (keychain_path, home_directory / ".claude.lock", home_directory / ".claude.json.tmp.1"):
        assert is_allowed(agent_profile, "file-write*", path)
    assert not is_allowed(agent_profile, "file-write*", home_directory / ".claude/settings.json")
    assert not is_allowed(generate_profile(is_agent=False, installs_packages=True)[0], "file-write*", keychain_path)
    assert not is_allowed(generate_profile(is_agent=False)[0], "file-read-data", keychain_path)


def test_untried_on_macos_user_caches_are_read_only_and_private_caches_are_writable(generate_profile, home_directory):
    write_files(home_directory, {".gradle/caches/modules-2/a": ""})
    profile_lines, env = generate_profile(is_agent=False)
    for name in (".m2/repository/a", ".gradle/caches/a", ".npm/a", "Library/Caches/pip/a"):
        assert is_allowed(profile_lines, "file-read-data", home_directory / name)
        assert not is_allowed(profile_lines, "file-write*", home_directory / name)
    for name in ("MAVEN_USER_HOME", "GRADLE_USER_HOME", "npm_config_cache", "PIP_CACHE_DIR"):
        assert is_allowed(profile_lines, "file-write*", home_directory / env[name])
    assert env["GRADLE_RO_DEP_CACHE"] == str(home_directory / ".gradle/caches")


def test_untried_on_macos_only_tests_can_connect_to_docker(generate_profile, home_directory):
    path = home_directory / ".docker/run/docker.sock"
    assert not is_allowed(generate_profile()[0], "network-outbound", path)
    assert is_allowed(generate_profile(is_agent=False)[0], "network-outbound", path)
