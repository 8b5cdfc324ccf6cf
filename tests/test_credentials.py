"""A token is sent only to the server that it was set for."""

import os
import subprocess

import pytest

from orchestrator.errors import UsageError
from orchestrator.jira import JiraSettings
from orchestrator.settings import load_settings
from orchestrator.sonarqube.client import SonarQube
from tests.support.sonarqube import FakeSonarQube

URL, OTHER_URL = "https://sonar.example.test", "https://other.example.test"
CLI_CREDENTIALS = {"SONARQUBE_CLI_TOKEN": "squ_cli_token", "SONARQUBE_CLI_SERVER": URL}


@pytest.fixture
def load_layered_settings(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("SONAR", "JIRA"))]:
        monkeypatch.delenv(name)

    def load_layers(environment_variables=(), shared_variables=(), project_variables=(), *, is_tracked=False):
        (tmp_path / "projects").mkdir(exist_ok=True)
        for file_name, file_variables in {".env": shared_variables, "projects/shop.env": project_variables}.items():
            (tmp_path / file_name).write_text(
                "".join(f"{name}={value}\n" for name, value in dict(file_variables).items())
            )
        subprocess.run(["git", "init", "-q", tmp_path], check=True)
        if is_tracked:
            subprocess.run(["git", "-C", tmp_path, "add", "--force", ".env"], check=True)
        for name, value in dict(environment_variables).items():
            monkeypatch.setenv(name, value)
        return load_settings(tmp_path, "shop")

    return load_layers


@pytest.mark.parametrize(
    ("environment_variables", "shared_variables", "expected_credentials"),
    [
        (CLI_CREDENTIALS, {}, (URL, "squ_cli_token", None)),
        (CLI_CREDENTIALS, {"SONARQUBE_URL": f"{URL}:443"}, (f"{URL}:443", "squ_cli_token", None)),
        (CLI_CREDENTIALS, {"SONARQUBE_URL": URL, "SONAR_TOKEN": "own"}, (URL, "own", None)),
        (CLI_CREDENTIALS, {"SONAR_TOKEN": "own"}, (URL, "squ_cli_token", None)),
        (CLI_CREDENTIALS | {"SONARQUBE_CLI_ORG": "org"}, {"SONARQUBE_URL": OTHER_URL}, (OTHER_URL, None, None)),
        (CLI_CREDENTIALS, {"SONARQUBE_URL": "http://sonar.example.test"}, ("http://sonar.example.test", None, None)),
        ({"SONARQUBE_CLI_TOKEN": "t", "SONARQUBE_CLI_ORG": "org"}, {}, ("https://sonarcloud.io", "t", "org")),
        ({"SONARQUBE_CLI_TOKEN": "t"}, {"SONARQUBE_CLI_SERVER": URL}, (None, None, None)),
        ({"SONARQUBE_CLI_TOKEN": "t"}, {"SONARQUBE_URL": URL}, (URL, None, None)),
        ({"SONAR_TOKEN": "own"}, {"SONARQUBE_CLI_SERVER": URL}, (URL, None, None)),
        ({"SONAR_TOKEN": "own"}, {"SONARQUBE_URL": URL}, (URL, "own", None)),
        ({"SONAR_HOST_URL": OTHER_URL}, {"SONARQUBE_URL": URL, "SONAR_TOKEN": "own"}, (OTHER_URL, None, None)),
    ],
)
def test_a_token_is_paired_with_its_own_server(
    load_layered_settings, environment_variables, shared_variables, expected_credentials
):
    settings = load_layered_settings(environment_variables, shared_variables)
    assert (settings.sonarqube_url, settings.sonarqube_token, settings.sonarqube_organization) == expected_credentials


def test_the_cli_token_is_a_secret_even_where_it_is_unused(load_layered_settings):
    assert "squ_cli_token" in load_layered_settings(CLI_CREDENTIALS, {"SONARQUBE_URL": OTHER_URL}).secrets


def test_a_project_with_another_server_does_not_get_the_shared_token(load_layered_settings):
    with FakeSonarQube() as server:
        server.add_project("shop")
        settings = load_layered_settings(
            {}, {"SONARQUBE_URL": URL, "SONARQUBE_TOKEN": server.token}, {"SONARQUBE_URL": server.url}
        )
        with pytest.raises(UsageError, match=r"401.*set for another SONARQUBE_URL.*shop\.env"):
            SonarQube.from_settings(settings).get_project("shop")


def test_token_is_not_sent_to_a_url_that_only_a_tracked_file_sets(load_layered_settings):
    tokens, urls = {"SONAR_TOKEN": "own", "JIRA_TOKEN": "own"}, {"SONARQUBE_URL": URL, "JIRA_URL": OTHER_URL}
    settings = load_layered_settings(tokens, urls, is_tracked=True)
    assert settings.sonarqube_token is None
    with pytest.raises(UsageError, match=r"git tracks.*Set JIRA_URL in the environment"):
        JiraSettings.from_settings(settings).require_complete_settings()

    settings = load_layered_settings(tokens | urls, urls, is_tracked=True)
    assert settings.sonarqube_token == JiraSettings.from_settings(settings).jira_token == "own"


def test_an_untracked_env_file_confirms_the_server_of_a_tracked_project_file(load_layered_settings, tmp_path):
    load_layered_settings({"SONAR_TOKEN": "own"}, {"SONARQUBE_URL": URL}, {"SONARQUBE_URL": URL})
    subprocess.run(["git", "-C", tmp_path, "add", "--force", "projects"], check=True)
    assert load_layered_settings({}, {"SONARQUBE_URL": URL}, {"SONARQUBE_URL": URL}).sonarqube_token == "own"
    assert load_layered_settings({}, {"SONARQUBE_URL": URL}, {"SONARQUBE_URL": OTHER_URL}).sonarqube_token is None


def test_init_does_not_pair_a_token_with_a_server_that_only_the_repository_names(create_harness):
    harness = create_harness({"sonar-project.properties": f"sonar.host.url={OTHER_URL}\nsonar.projectKey=shop\n"})
    result = harness.run_sonar("init", env={"SONAR_TOKEN": "squ_company_token"})
    assert f"set SONARQUBE_URL={OTHER_URL}" in result.stdout
    assert OTHER_URL not in (harness.workspace / ".env").read_text()

    result = harness.run_sonar("init", env=CLI_CREDENTIALS)
    assert "Set SONARQUBE_TOKEN" in result.stdout
    assert OTHER_URL in (harness.workspace / ".env").read_text()
