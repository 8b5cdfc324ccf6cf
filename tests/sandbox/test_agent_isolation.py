"""Container engines and the credentials in build settings are available to tests, but not to agents."""

import os
import socket
import sys

import pytest

from orchestrator.redaction import redact
from orchestrator.sandbox.build_credentials import find_credential_values, remove_credentials
from tests.support.suites import write_files

CONNECT_SCRIPT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
MAVEN_SETTINGS = (
    "<settings><servers><server><id>nexus</id><password>s3cret-value</password></server></servers></settings>"
)


@pytest.fixture
def create_socket(monkeypatch):
    """Returns a function that listens on a Unix socket. It binds a relative path, because of the 108-byte limit."""
    with socket.socket(socket.AF_UNIX) as server:

        def bind_socket(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            monkeypatch.chdir(path.parent)
            server.bind(path.name)
            server.listen()
            return path

        yield bind_socket


def can_connect(harness, socket_path, **options):
    script = 'cd "$1" && exec "$2" -S -c "$3" "$4"'
    return (
        harness.run_command(
            ["sh", "-c", script, "sh", str(socket_path.parent), sys.executable, CONNECT_SCRIPT, socket_path.name],
            **options,
        ).exit_code
        == 0
    )


@pytest.mark.parametrize(
    "relative_path", ["run/docker.sock", "run/podman/podman.sock", ".docker/run/docker.sock", "custom.sock"]
)
def test_container_socket_is_reachable_by_tests_but_not_by_agents(
    create_sandboxed_harness, home_directory, create_socket, monkeypatch, relative_path
):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(home_directory / "run"))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{home_directory}/custom.sock")
    path, harness = create_socket(home_directory / relative_path), create_sandboxed_harness()
    assert can_connect(harness, path, is_agent=False)
    assert not can_connect(harness, path)
    assert harness.run_command("echo $DOCKER_HOST").stdout == b"\n"


def test_sandbox_allow_exposes_the_container_socket_to_agents(create_sandboxed_harness, home_directory, create_socket):
    path = create_socket(home_directory / ".docker/run/docker.sock")
    assert can_connect(create_sandboxed_harness(SANDBOX_ALLOW=path), path)


def test_tmux_socket_is_hidden(create_sandboxed_harness, tmp_path, create_socket, monkeypatch):
    monkeypatch.setenv("TMUX_TMPDIR", str(tmp_path))
    path = create_socket(tmp_path / f"tmux-{os.getuid()}/default")
    assert not can_connect(create_sandboxed_harness(), path, is_agent=False)


def test_agents_read_build_settings_without_their_credentials(create_sandboxed_harness, home_directory):
    write_files(
        home_directory,
        {".m2/settings.xml": MAVEN_SETTINGS, ".gradle/gradle.properties": "a=1\nnexusPassword=s3cret-value\n"},
    )
    harness, files = create_sandboxed_harness(), "~/.m2/settings.xml ~/.gradle/gradle.properties"
    expected_output = MAVEN_SETTINGS.replace("s3cret-value", "withheld") + "a=1\nnexusPassword=withheld\n"
    assert harness.run_command(f"cat {files}").stdout.decode() == expected_output
    assert harness.run_command(f"cat {files} | grep -c s3cret-value", is_agent=False).stdout == b"2\n"


def test_build_credential_is_redacted_in_output(create_harness_in_each_mode, home_directory):
    write_files(
        home_directory,
        {".m2/settings.xml": "<sonar.projectKey>com.shop.cart</sonar.projectKey><password>n3xus-value</password>"},
    )
    create_harness_in_each_mode()
    assert redact("com.shop.cart rejected n3xus-value") == "com.shop.cart rejected ***"


@pytest.mark.parametrize(
    ("relative_path", "template"),
    [
        (".m2/settings.xml", "<password>\n  {}\n</password>"),
        (".m2/settings.xml", "<passphrase><![CDATA[{}]]></passphrase>"),
        (".m2/settings.xml", "<sonar.token>{}</sonar.token>"),
        (".m2/settings.xml", "<name>Private-Token</name>\n<value>{}</value>"),
        (".m2/settings.xml", "<url>https://me:{}@nexus.example/</url>"),
        (".gradle/gradle.properties", "systemProp.https.proxyPassword = {}\r\n"),
        (".gradle/init.gradle", "credentials {{ password '{}' }}"),
        (".gradle/init.d/nexus.gradle.kts", 'credentials {{\n  password = "{}"\n}}'),
    ],
)
def test_each_credential_syntax_is_detected_and_removed(home_directory, relative_path, template):
    content = template.format("s3cret-value")
    write_files(home_directory, {relative_path: content})
    assert "s3cret-value" in find_credential_values({})
    assert remove_credentials(content.encode()) == template.format("withheld").encode()


def test_a_reference_to_a_variable_is_not_a_credential():
    content = b"<password>${env.TOKEN}</password><username>me</username>\norg.gradle.jvmargs=-Xmx2g\n"
    assert remove_credentials(content) == content
