import pytest

from orchestrator.onboarding.build_files import detect_sonar_settings

SERVER_URL = "https://sonar.example.com:9000/sonar"
POM_TEMPLATE = """<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <parent><groupId>com.example</groupId><artifactId>parent</artifactId></parent>
  <artifactId>shop</artifactId>
  <properties>{}</properties>
</project>"""
PROPERTIES = (
    "# sonar.projectKey=old\nsonar.projectKey = com.example:shop \nsonar.token=squ_secret\n"
    "sonar.host.url: https\\://sonar.example.com:9000\\\n  /sonar\n"
)
BUILD_FILES = {
    "sonar-project.properties": PROPERTIES,
    "pom.xml": POM_TEMPLATE.format(f"<server>{SERVER_URL}</server><sonar.host.url>${{server}}</sonar.host.url>"),
    "build.gradle": f"""sonar {{ properties {{
        property 'sonar.projectKey', 'com.example:shop'
        // property 'sonar.projectKey', 'old'
        property "sonar.host.url", "{SERVER_URL}" }} }}""",
    "build.gradle.kts": f'property("sonar.projectKey", "com.example:shop")\nproperty("sonar.host.url", "{SERVER_URL}")',
    "gradle.properties": f"systemProp.sonar.host.url={SERVER_URL}\nsystemProp.sonar.projectKey=com.example:shop",
    "package.json": (
        f'{{"name": "@com.example/shop", "scripts": {{"scan": "sonar-scanner -Dsonar.host.url={SERVER_URL}"}}}}'
    ),
    "pyproject.toml": (
        f'[project]\nname = "x"\n[tool.sonar]\nproject-key = "com.example:shop"\nhost.url = "{SERVER_URL}"'
    ),
    ".sonarlint/connectedMode.json": f'{{"sonarQubeUri": "{SERVER_URL}", "projectKey": "com.example:shop"}}',
}


def write_and_detect_settings(directory, files, *, has_server=False, encoding="utf-8", newline=None):
    for name, content in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(content, encoding=encoding, newline=newline)
    return {name: setting.value for name, setting in detect_sonar_settings(directory, has_server=has_server).items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("file_name", BUILD_FILES)
def test_server_and_key_but_no_token_are_read_from_each_build_file(tmp_path, file_name, encoding):
    settings = write_and_detect_settings(
        tmp_path, {file_name: BUILD_FILES[file_name]}, encoding=encoding, newline="\r\n"
    )

    assert settings == {"SONARQUBE_URL": SERVER_URL, "SONARQUBE_PROJECT_KEY": "com.example:shop"}


def test_explicit_key_takes_precedence_over_the_project_name(tmp_path):
    files = {"pom.xml": POM_TEMPLATE.format(""), "gradle.properties": "sonar.projectKey=named"}

    assert write_and_detect_settings(tmp_path, files, has_server=True) == {"SONARQUBE_PROJECT_KEY": "named"}


def test_project_name_is_the_default_key_only_with_a_server(tmp_path):
    assert write_and_detect_settings(tmp_path, {"pom.xml": POM_TEMPLATE.format("")}) == {}
    assert write_and_detect_settings(tmp_path, {}, has_server=True) == {"SONARQUBE_PROJECT_KEY": "com.example:shop"}


def test_organization_implies_sonarqube_cloud(tmp_path):
    settings = write_and_detect_settings(tmp_path, {"sonar-project.properties": "sonar.organization=example"})

    assert settings == {"SONARQUBE_URL": "https://sonarcloud.io", "SONARQUBE_ORGANIZATION": "example"}


def test_values_with_placeholders_passwords_or_commands_are_ignored(tmp_path):
    files = {
        "sonar-project.properties": "sonar.host.url=https://me:secret@sonar.example.com\nsonar.projectKey=$(reboot)",
        "pom.xml": POM_TEMPLATE.format("<sonar.host.url>${env.SONAR_URL}</sonar.host.url>"),
        "build.gradle": 'property "sonar.projectKey", "prefix-" + project.name',
    }

    assert write_and_detect_settings(tmp_path, files) == {}


@pytest.mark.parametrize(
    ("file_name", "content"), [("pom.xml", "<project"), ("package.json", "[]"), ("pyproject.toml", "=")]
)
def test_malformed_file_is_reported_and_the_other_files_are_read(tmp_path, caplog, file_name, content):
    assert (
        write_and_detect_settings(tmp_path, {file_name: content, "sonar-project.properties": PROPERTIES})[
            "SONARQUBE_URL"
        ]
        == SERVER_URL
    )
    assert f"{file_name} cannot be read" in caplog.text
