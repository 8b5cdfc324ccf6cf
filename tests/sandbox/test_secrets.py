import json
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.sandbox.secrets import Secrets
from orchestrator.settings import Settings
from tests.support.suites import write_files

TOKEN = "squ_0123456789abcdef"


def create_secrets(**setting_values):
    return Secrets(Settings.model_validate({**setting_values, "WORKSPACE": Path("/absent"), "VALUES": setting_values}))


def read_environment(harness, **options):
    """Return the output of `env` run with `options`. The output is read from a file, because stdout is masked."""
    harness.run_command("env > env.txt", **options)
    return (harness.worktree.root / "env.txt").read_text()


def test_secrets_are_removed_from_the_environment_under_any_name(create_harness_in_each_mode, monkeypatch):
    variables = {
        "JIRA_PASSWORD": "hunter2",
        "SONAR_QUEUE_URL": "postgresql://me:p%40ssw0rd-1@db/queue",
        "GOOGLE_CREDENTIALS": "google.json",
        "MY_HEADER": f"Bearer {TOKEN}",
        "PGPASSWORD": "p@ssw0rd-1",
        "OTHER_PASSWORD": "hunter2",
        "OTHER_PROJECTS": "another-projects-token",
    }
    for name, value in (variables | {"HARMLESS": "hunter2"}).items():
        monkeypatch.setenv(name, value)
    harness = create_harness_in_each_mode()
    write_files(harness.workspace, {"projects/other.env": "SONAR_TOKEN=another-projects-token\n"})
    harness.replace_settings(SONARQUBE_TOKEN=TOKEN, AGENT_SANDBOX=harness.settings.agent_sandbox)

    variable_names = {line.partition("=")[0] for line in read_environment(harness).splitlines()}
    assert "HARMLESS" in variable_names and not variable_names & variables.keys()


def test_explicitly_passed_secret_is_available_and_masked_in_output(create_harness_in_each_mode):
    harness = create_harness_in_each_mode(SONARQUBE_TOKEN=TOKEN)
    assert f"SONAR_TOKEN={TOKEN}" in read_environment(harness, env={"SONAR_TOKEN": TOKEN})
    result = harness.run_command("echo $SONAR_TOKEN; echo $SONAR_TOKEN >&2", env={"SONAR_TOKEN": TOKEN})
    assert result.stdout == result.stderr == b"***\n"


def test_only_explicit_variables_are_passed_without_inherit_env(create_harness_in_each_mode, monkeypatch):
    monkeypatch.setenv("HARMLESS", "1")
    environment = read_environment(create_harness_in_each_mode(), env={"EXPLICIT": "1"}, inherit_env=False)
    assert "EXPLICIT=1" in environment and "HARMLESS" not in environment


def test_short_common_password_is_masked_only_in_a_credential_context():
    secrets = create_secrets(SONAR_QUEUE_URL="postgresql://me:sonar@db/queue", JIRA_PASSWORD="1234")
    output = b'{"uri": "sonar/app.py", "startLine": 1234}'
    assert secrets.mask_output(output) == output
    assert secrets.mask_output(b"JIRA_PASSWORD=1234 mysql://root:sonar@db") == b"JIRA_PASSWORD=*** mysql://root:***@db"


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.text('ab9"\\/é한{}:, ', min_size=1, max_size=8), st.booleans())
def test_masked_json_remains_valid(suffix, ensure_ascii):
    secret = f"s3cr3t-x{suffix}".strip()
    document = json.dumps({"text": f"is {secret}", "inner": json.dumps([secret])}, ensure_ascii=ensure_ascii)
    masked_document = json.loads(create_secrets(JIRA_PASSWORD=secret).mask_output(document.encode()))
    assert masked_document == {"text": "is ***", "inner": '["***"]'}
