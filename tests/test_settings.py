import contextlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestrator.errors import UsageError
from orchestrator.settings import load_settings

ENV_TEXT = "ASSIGNEE_NAME=민수\nAGENT_CLI=none\nTEST_COMMAND=cd a && make test X=$HOME\nDEBUG_MODE=true\n"


@pytest.mark.parametrize(
    "content",
    [
        ENV_TEXT.encode("utf-8-sig"),
        ENV_TEXT.replace("\n", "\r\n").encode("utf-16"),
        ENV_TEXT.replace("none", "None").replace("true", "TRUE").replace("AGENT_CLI=", "export agent_cli = ").encode(),
        b"# The application's own\nAPP_KEY=1\nnot a setting\n" + ENV_TEXT.encode(),
        "APP_KEY='one\ntwo'\n".encode("utf-8-sig") + ENV_TEXT.encode("utf-8-sig"),
    ],
)
def test_env_file_is_parsed_identically_in_every_encoding_and_syntax(tmp_path, content):
    (tmp_path / ".env").write_bytes(content)
    loaded_settings = load_settings(tmp_path)
    assert (loaded_settings.assignee_name, loaded_settings.agent_cli, loaded_settings.debug_mode) == (
        "민수",
        "none",
        True,
    )
    assert loaded_settings.test_command == "cd a && make test X=$HOME"


def test_the_environment_overrides_the_project_which_overrides_the_workspace(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("SONARCUBE_TOKEN=old\nREPO_BRANCH=a\nSCAN_COMMAND=a\nSONARQUBE_PROJECT_KEY=first\n")
    (tmp_path / "projects").mkdir()
    (tmp_path / "projects/second.env").write_text("REPO_BRANCH=b\nSCAN_COMMAND=b\n")
    monkeypatch.setenv("SCAN_COMMAND", "c")

    loaded_settings = load_settings(tmp_path, "second")

    assert (loaded_settings.sonarqube_token, loaded_settings.repo_branch, loaded_settings.scan_command) == (
        "old",
        "b",
        "c",
    )
    assert loaded_settings.sonarqube_project_key == "second"


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b'TEST_COMMAND="my python" -m pytest\n', "line 1: TEST_COMMAND"),
        (b"SONARQUBE_URL=sonar.example.com\n", "SONARQUBE_URL"),
        (b"ISSUES_PER_BATCH=0\n", "ISSUES_PER_BATCH"),
        (b"AGENT_CLI=cursor\n", "'claude'"),
        ("ASSIGNEE_NAME=민수\n".encode("cp949"), "UTF-8"),
        (b"A=1\r\n" + "AGENT_SANDBOX=required\r\n".encode("utf-16-le"), "mixes encodings"),
        (b'\nAPP="x\nAGENT_SANDBOX=required\nB="y"\n', "line 2: a quote is not closed before AGENT_SANDBOX"),
        (b'\r\n\r\n$env:AGENT_SANDBOX="required"\r\n', "line 3: AGENT_SANDBOX"),
        (b"set AGENT_SANDBOX=required\n", "line 1: AGENT_SANDBOX"),
        (b'JIRA_URL="https://jira.example.test\n', "line 1: JIRA_URL"),
        (b"SONARQUBE_URL=http://sonar.example.test:9000x\n", "SONARQUBE_URL"),
        (b"SONARQUBE_URL=https://me:pass@sonar.example.test\n", "no user name or password"),
    ],
)
def test_invalid_setting_is_named_in_the_error(tmp_path, content, expected_message):
    (tmp_path / ".env").write_bytes(content)
    with pytest.raises(UsageError, match=expected_message):
        load_settings(tmp_path)


@settings(derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["SONARQUBE_URL", "REPO_URL", "TEAM_MEMBERS", "AGENT_TIMEOUT", "X"]), st.binary(max_size=30))
def test_any_env_file_is_read_or_refused_with_a_message(tmp_path, variable_name, random_bytes):
    (tmp_path / ".env").write_bytes(
        variable_name.encode() + b"=http://[" * (len(random_bytes) % 2) + b"=" + random_bytes
    )
    with contextlib.suppress(UsageError):
        assert load_settings(tmp_path).secrets == []


def test_tilde_with_an_unknown_user_is_not_expanded(tmp_path):
    assert load_settings(tmp_path).resolve_path("~no-such-user/code") == tmp_path.resolve() / "~no-such-user/code"
