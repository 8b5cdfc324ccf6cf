"""The server and project that `init` reads from a region or from SonarSource's `.sonar-config.json`."""

import json

import pytest

from orchestrator.onboarding.build_files import detect_sonar_settings


def detect_settings(directory):
    return {name: setting.value for name, setting in detect_sonar_settings(directory, has_server=False).items()}


@pytest.mark.parametrize(
    ("file_name", "content", "expected_url"),
    [
        ("sonar-project.properties", "sonar.organization=org\nsonar.region=us", "https://sonarqube.us"),
        ("gradle.properties", "sonar.organization=org\nsystemProp.sonar.region=au", "https://sonarqube.au"),
        ("pyproject.toml", '[tool.sonar]\norganization = "org"\nregion = "us"', "https://sonarqube.us"),
        (".sonarlint/connectedMode.json", '{"sonarCloudOrganization": "org", "region": "US"}', "https://sonarqube.us"),
        (".sonarlint/connectedMode.json", '{"sonarCloudOrganization": "org", "region": "EU"}', "https://sonarcloud.io"),
        ("sonar-project.properties", "sonar.organization=org\nsonar.region=moon", None),
    ],
)
def test_a_region_selects_its_host(tmp_path, file_name, content, expected_url):
    (tmp_path / file_name).parent.mkdir(exist_ok=True)
    (tmp_path / file_name).write_text(content)
    assert detect_settings(tmp_path).get("SONARQUBE_URL") == expected_url


def test_sonar_config_selects_the_project_that_encloses_the_directory(tmp_path):
    root_project = {"projectKey": "shop", "path": ".", "serverUrl": "https://sonar.example.test"}
    nested_project = {"projectKey": "billing", "path": "services/billing", "region": "au", "organization": "org"}
    (tmp_path / "services/billing").mkdir(parents=True)
    root_settings = {"SONARQUBE_URL": "https://sonar.example.test", "SONARQUBE_PROJECT_KEY": "shop"}

    (tmp_path / ".sonar-config.json").write_text(json.dumps({"project": root_project}))
    assert detect_settings(tmp_path) == root_settings

    (tmp_path / ".sonar-config.json").write_text(json.dumps({"projects": [root_project, nested_project]}))
    assert detect_settings(tmp_path / "services") == root_settings
    assert detect_settings(tmp_path / "services/billing") == {
        "SONARQUBE_URL": "https://sonarqube.au",
        "SONARQUBE_PROJECT_KEY": "billing",
        "SONARQUBE_ORGANIZATION": "org",
    }

    (tmp_path / "services/.git").mkdir()
    assert detect_settings(tmp_path / "services/billing") == {}
