"""A real SonarQube on loopback, for tests marked `sonarqube`. Needs Java 17, Maven and 4 GB of memory.

10.7 is the last release whose analyzers are all under the LGPL. It is downloaded once, into `.tools/`.
"""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
import zipfile
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from tests.support.executables import TOOLS_DIRECTORY, require_executable, skip_or_fail

SERVER_ARTIFACT = "org.sonarsource.sonarqube:sonar-application:10.7.0.96327"
SCANNER_ARTIFACT = "org.sonarsource.scanner.cli:sonar-scanner-cli:6.2.1.4610"
DOWNLOAD_DIRECTORY = TOOLS_DIRECTORY / "sonarqube"
ANALYZERS = ("sonar-python-plugin", "sonar-java-plugin", "sonar-xml-plugin")  # each additional analyzer slows startup
# Short-lived JVMs use less CPU time without the optimizing compiler, but more stack.
FAST_JVM_ENV = {"JDK_JAVA_OPTIONS": "-XX:TieredStopAtLevel=1 -Xss16m"}
PROPERTIES_TEMPLATE = """
sonar.web.host=127.0.0.1
sonar.web.port={}
sonar.web.context=/sonar
sonar.search.host=127.0.0.1
sonar.search.port={}
sonar.es.port={}
sonar.embeddedDatabase.port={}
sonar.telemetry.enable=false
sonar.updatecenter.activate=false
sonar.search.javaAdditionalOpts=-Dnode.store.allow_mmap=false -Dcluster.routing.allocation.disk.threshold_enabled=false
sonar.web.javaAdditionalOpts=-XX:TieredStopAtLevel=1
sonar.ce.javaOpts=-Xmx1g -XX:TieredStopAtLevel=1
"""


@dataclass(frozen=True)
class RealSonarQube:
    url: str
    token: str  # has administrator permissions
    access_log_path: Path | None = None

    def call_api(self, method, path, **params):
        response = httpx.request(method, f"{self.url}/api/{path}", params=params, auth=(self.token, ""), timeout=120)
        assert response.is_success, f"{path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def get_settings(self, project_key=None):
        """Return the SONARQUBE_* settings for this server, and a PATH that includes sonar-scanner."""
        settings = {
            "SONARQUBE_URL": self.url,
            "SONARQUBE_TOKEN": self.token,
            "SONARQUBE_PROJECT_KEY": project_key,
        }
        search_path = f"{get_scanner_path().parent}{os.pathsep}{os.environ['PATH']}"
        return {name: value for name, value in settings.items() if value} | {"PATH": search_path}

    def scan_directory(self, directory, project_key, *options, command=None):
        """Scan `directory` for `project_key` with `command` or sonar-scanner, and wait for the server's task."""
        with tempfile.TemporaryDirectory() as temporary_directory:
            metadata_path = Path(temporary_directory, "report-task.txt")
            arguments = [
                *(command or [get_scanner_path(), f"-Dsonar.working.directory={temporary_directory}/work"]),
                f"-Dsonar.host.url={self.url}",
                f"-Dsonar.projectKey={project_key}",
                f"-Dsonar.scanner.metadataFilePath={metadata_path}",
                "-Dsonar.scm.disabled=true",
                "-Dsonar.scanner.skipJreProvisioning=true",
                *options,
            ]
            env = os.environ | FAST_JVM_ENV | {"SONAR_TOKEN": self.token}
            result = subprocess.run(arguments, cwd=directory, env=env, capture_output=True, text=True)
            assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
            task_id = metadata_path.read_text().split("ceTaskId=")[1].split()[0]
        while (task := self.call_api("GET", "ce/task", id=task_id)["task"])["status"] in ("PENDING", "IN_PROGRESS"):
            time.sleep(0.3)
        assert task["status"] == "SUCCESS", task

    def create_browse_token(self, project_key):
        """Make `project_key` private, and return the token of a new user whose only permission is Browse on it."""
        login = f"reader-{uuid.uuid4().hex}"
        self.call_api("POST", "users/create", login=login, name=login, password=f"{uuid.uuid4()}-Aa1")
        self.call_api("POST", "projects/update_visibility", project=project_key, visibility="private")
        for permission in ("scan", "provisioning"):
            self.call_api("POST", "permissions/add_user", login="admin", permission=permission)
            for group in ("anyone", "sonar-users"):
                self.call_api("POST", "permissions/remove_group", groupName=group, permission=permission)
        for permission in ("user", "codeviewer"):
            self.call_api("POST", "permissions/add_user", login="admin", permission=permission, projectKey=project_key)
        for permission in ("issueadmin", "securityhotspotadmin", "codeviewer", "user"):
            parameters = {"groupName": "sonar-users", "permission": permission, "projectKey": project_key}
            self.call_api("POST", "permissions/remove_group", **parameters)
        self.call_api("POST", "permissions/add_user", login=login, permission="user", projectKey=project_key)
        return self.call_api("POST", "user_tokens/generate", login=login, name="tests")["token"]

    def list_write_requests(self):
        """Return the lines of the server's access log whose method is not GET."""
        # The server logs a request after it has responded, so the log is read once it has a later request.
        marker = uuid.uuid4().hex
        self.call_api("GET", "system/status", marker=marker)
        while marker not in self.access_log_path.read_text():
            time.sleep(0.1)
        time.sleep(0.5)  # Another thread may still be writing an earlier request.
        return [line for line in self.access_log_path.read_text().splitlines() if '"GET ' not in line]


@pytest.fixture(scope="session")
def real_sonarqube():
    with start_sonarqube() as server:
        yield server


@contextmanager
def start_sonarqube(analyzers=ANALYZERS):
    archive_path = _download_artifact(SERVER_ARTIFACT)
    with tempfile.TemporaryDirectory(prefix="sonarqube-") as temporary_directory:
        home_directory = _extract_archive(archive_path, Path(temporary_directory), analyzers)
        ports = _find_free_ports(4)
        (home_directory / "conf/sonar.properties").write_text(PROPERTIES_TEMPLATE.format(*ports))
        with (home_directory / "console.log").open("wb") as log_file:
            server_process = subprocess.Popen(
                [_find_java_17(), "-Xmx64m", "-jar", *home_directory.glob("lib/sonar-application-*.jar")],
                cwd=home_directory,
                env={"PATH": os.environ["PATH"], "HOME": temporary_directory, "LANG": "C.UTF-8"},
                stdout=log_file,
                stderr=log_file,
                start_new_session=True,
                **_prepare_unprivileged_user(Path(temporary_directory)),
            )
        try:
            url = f"http://127.0.0.1:{ports[0]}/sonar"
            _wait_until_ready(url, server_process, home_directory)
            token_response = httpx.post(
                f"{url}/api/user_tokens/generate?name=tests", auth=("admin", "admin"), timeout=120
            )
            yield RealSonarQube(
                url, token_response.raise_for_status().json()["token"], home_directory / "logs/access.log"
            )
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server_process.pid, signal.SIGKILL)
            server_process.wait()


def get_scanner_path():
    if installed_path := next(DOWNLOAD_DIRECTORY.glob("sonar-scanner-*/bin/sonar-scanner"), None):
        return installed_path
    return _extract_archive(_download_artifact(SCANNER_ARTIFACT), DOWNLOAD_DIRECTORY) / "bin/sonar-scanner"


def download_archives():
    _download_artifact(SERVER_ARTIFACT)
    get_scanner_path()


def _find_java_17():
    """Return a Java 17 executable. SonarQube 10.7 sets a security manager, which Java 24 and later do not support."""
    java_paths = sorted(Path("/usr/lib/jvm").glob("*17*/bin/java"))
    return java_paths[0] if java_paths else skip_or_fail("SonarQube 10.7 needs a Java 17 in /usr/lib/jvm")


def _download_artifact(artifact):
    archive_path = DOWNLOAD_DIRECTORY / f"{'-'.join(artifact.split(':')[1:])}.zip"
    if not archive_path.exists():
        options = [f"-Dartifact={artifact}:zip", f"-DoutputDirectory={DOWNLOAD_DIRECTORY}"]
        subprocess.run([require_executable("mvn"), "-B", "-q", "dependency:copy", *options], check=True)
    return archive_path


def _extract_archive(archive_path, directory, analyzers=()):
    with zipfile.ZipFile(archive_path) as zip_file:
        for entry in zip_file.infolist():
            plugin_name = entry.filename.partition("/lib/extensions/")[2]
            if not plugin_name or plugin_name.startswith(analyzers):
                Path(zip_file.extract(entry, directory)).chmod(0o755)
        return directory / zip_file.namelist()[0].split("/")[0]


def _prepare_unprivileged_user(directory):
    """Return the Popen options that drop root privileges, because Elasticsearch does not start as root."""
    if os.geteuid() != 0:
        return {}
    nobody_user = pwd.getpwnam("nobody")
    for path in (directory, *directory.rglob("*")):
        shutil.chown(path, nobody_user.pw_uid, nobody_user.pw_gid)
    return {"user": nobody_user.pw_uid, "group": nobody_user.pw_gid, "extra_groups": []}


def _find_free_ports(port_count):
    with ExitStack() as exit_stack:
        return [
            exit_stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(port_count)
        ]


def _wait_until_ready(url, server_process, home_directory):
    deadline = time.monotonic() + 900
    while server_process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError, ValueError):
            if httpx.get(f"{url}/api/system/status").json()["status"] == "UP":
                return
        time.sleep(2)
    log_paths = [home_directory / "console.log", *home_directory.glob("logs/*.log")]
    pytest.fail("SonarQube did not start.\n" + "\n".join(log_path.read_text()[-1500:] for log_path in log_paths))
