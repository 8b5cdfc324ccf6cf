import codecs
import json
import os
import pty
import re
import shutil

import pytest

from orchestrator.onboarding import env_file
from orchestrator.settings import read_env_file

FORMATTER_PACKAGE = "@microsoft/eslint-formatter-sarif"
PROJECT_FILES = {
    "sonar-project.properties": "sonar.projectKey=shop\nsonar.host.url=https://sonar.example.com\n",
    "pom.xml": "<project/>",
}


@pytest.fixture
def create_checkout(create_harness, tmp_path):
    """A factory for a repository that is its own workspace, with only git and a fake `claude` on PATH."""

    def create_checkout_harness(files):
        harness = create_harness(files)
        harness.workspace = harness.repository
        bin_directory = tmp_path / "bin"
        bin_directory.mkdir()
        (bin_directory / "git").symlink_to(shutil.which("git"))
        (bin_directory / "claude").touch(0o755)
        harness.env["PATH"] = str(bin_directory)
        return harness

    return create_checkout_harness


def run_init_on_terminal(harness, *prompt_responses):
    """Run `init` on a pseudo-terminal. Each of `prompt_responses` is a (prompt text, response text) pair."""
    controller_fd, terminal_fd = pty.openpty()
    process = harness.start_sonar(
        "init", stdin=terminal_fd, stdout=terminal_fd, stderr=terminal_fd, start_new_session=True
    )
    os.close(terminal_fd)
    output = b""
    for prompt_text, response_text in prompt_responses:
        offset = len(output)
        while prompt_text.encode() not in output[offset:] or not output.endswith(b": "):
            output += os.read(controller_fd, 4096)
        os.write(controller_fd, f"{response_text}\n".encode())
    try:
        while chunk := os.read(controller_fd, 4096):
            output += chunk
    except OSError:
        pass  # Linux raises EIO when the terminal side is closed
    os.close(controller_fd)
    assert process.wait() == 0, output
    return output.decode()


def test_init_writes_detected_settings_once_without_prompting(create_checkout):
    harness = create_checkout(PROJECT_FILES)
    env_path = harness.repository / ".env"

    output = harness.run_sonar("init").stdout
    assert read_env_file(env_path) == {
        "SONARQUBE_URL": "https://sonar.example.com",
        "SONARQUBE_PROJECT_KEY": "shop",
        "AGENT_CLI": "claude",
    }
    assert all(hint in output for hint in ("Tests: mvn", "Set SONARQUBE_TOKEN")) and "--rescan" not in output
    assert (env_path.stat().st_mode & 0o077, harness.run_git("status", "--porcelain")) == (0, "")

    original_content = env_path.read_bytes()
    assert "Nothing to add" in harness.run_sonar("init").stdout
    assert env_path.read_bytes() == original_content

    harness.run_sonar("init", "--rescan")
    assert read_env_file(env_path)["RESCAN_PROJECT_KEY"] == "shop-rescan-A"


@pytest.mark.parametrize(
    ("files", "expected_text"),
    [
        ({"package.json": "{}", "eslint.config.js": ""}, "npm install --prefix node_modules/.sarif"),
        (
            {"package.json": json.dumps({"devDependencies": {FORMATTER_PACKAGE: "3"}}), ".eslintrc.json": "{}"},
            "npx eslint",
        ),
        ({"pom.xml": "<project/>", "a/src/A.java": "", "b/src/B.java": ""}, "pmd check .* --dir a/src,b/src "),
    ],
)
def test_init_without_a_server_writes_the_detected_scan_command(create_checkout, tmp_path, files, expected_text):
    harness = create_checkout(files)
    (tmp_path / "bin/pmd").touch(0o755)

    assert "issues come from SCAN_COMMAND" in harness.run_sonar("init").stdout
    assert re.match(expected_text, read_env_file(harness.repository / ".env")["SCAN_COMMAND"])


@pytest.mark.parametrize(
    ("files", "expected_text"),
    [({"setup.py": ""}, "issues come from ruff"), ({"pom.xml": "<project/>"}, "No issue source is configured")],
)
def test_init_with_nothing_to_set_reports_the_issue_source(create_checkout, tmp_path, files, expected_text):
    harness = create_checkout(files)
    (tmp_path / "bin/claude").unlink()

    output = harness.run_sonar("init").stdout

    assert expected_text in output and "no file was written" in output
    assert not (harness.repository / ".env").exists()


def test_init_keeps_settings_that_are_set_directly_or_by_alias(create_checkout):
    harness = create_checkout(PROJECT_FILES)
    existing_content = "DATABASE_URL=postgres://app\nSONAR_HOST_URL=https://existing.example.com\nAGENT_CLI=codex\nSONARQUBE_PROJECT_KEY="
    harness.write_files({".env": existing_content})

    harness.run_sonar("init", "--rescan", env={"RESCAN_PROJECT_KEY": "existing"})

    assert harness.read_file(".env") == f"{existing_content}\n\n# From sonar init\nSONARQUBE_PROJECT_KEY=shop\n"


def test_init_on_a_terminal_prompts_for_missing_settings_and_hides_the_token(create_checkout):
    harness = create_checkout({"a.py": ""})
    terminal_output = run_init_on_terminal(
        harness,
        ("SonarQube's", "sonar.example.com"),
        ("SonarQube's", "https://sonar.example.com"),
        ("key", "shop"),
        ("token", "squ_secret"),
    )

    setting_values = read_env_file(harness.repository / ".env")
    assert setting_values["SONARQUBE_TOKEN"] == "squ_secret" and "RESCAN_PROJECT_KEY" not in setting_values
    assert "squ_secret" not in terminal_output and "Invalid value for SONARQUBE_URL" in terminal_output


def test_init_does_not_prompt_for_a_token_if_git_tracks_the_env_file(create_checkout):
    harness = create_checkout({**PROJECT_FILES, ".env": "PORT=80\n"})

    assert "since git tracks .env" in run_init_on_terminal(harness)


def test_init_outside_a_repository_requires_the_repo_option(create_harness):
    harness = create_harness({"가게's code/sonar-project.properties": PROJECT_FILES["sonar-project.properties"]})
    (harness.workspace / ".env").unlink()

    assert "not in a git repository" in harness.run_sonar("init", code=2).stderr
    assert "needs a server" in harness.run_sonar("init", "--repo", harness.repository, "--rescan", code=2).stderr
    assert list(harness.workspace.iterdir()) == []

    harness.run_sonar("init", "--repo", harness.repository / "가게's code")
    setting_values = read_env_file(harness.workspace / ".env")
    assert (setting_values["REPO_PATH"], setting_values["SONARQUBE_PROJECT_KEY"]) == (
        str(harness.repository / "가게's code"),
        "shop",
    )


@pytest.mark.parametrize(
    ("bom", "encoding"),
    [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")],
)
def test_append_lines_keeps_the_encoding_and_line_endings(tmp_path, bom, encoding):
    env_path = tmp_path / ".env"
    env_path.write_bytes(bom + "NAME=김\r\n".encode(encoding))

    env_file.append_lines(env_path, [env_file.format_assignment("REPO_PATH", "/코드/a\\b #1")])

    assert env_path.read_bytes() == bom + "NAME=김\r\n\r\nREPO_PATH='/코드/a\\\\b #1'\r\n".encode(encoding)
    assert read_env_file(env_path)["REPO_PATH"] == "/코드/a\\b #1"
