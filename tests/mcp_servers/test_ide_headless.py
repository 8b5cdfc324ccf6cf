"""The headless backend, tested on real Maven and Gradle projects."""

import shutil

import psutil
import pytest

from orchestrator.ide.diagnostics import parse_compiler_messages
from tests.support.executables import REPOSITORY_ROOT, TOOLS_DIRECTORY, require_executable
from tests.support.intellij import FakeBridge
from tests.support.mcp_client import wait_for_output

CART_SOURCE = """package shop;

public class Cart {
    static int total(int a, int b) {
        return a + b;
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(arguments[0] + System.getenv("MODE") + System.getenv("SONAR_TOKEN"));
        System.out.println("pid " + ProcessHandle.current().pid());
        Thread.sleep(600_000);
    }
}
"""
CART_TESTS_SOURCE = """package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import org.junit.jupiter.api.*;

class CartTests {
    @Test void adds() { assertEquals(3, Cart.total(1, 2)); }
    @Test void isWrong() {
        assertEquals(4, Cart.total(1, 2));
    }
    @Disabled @Test void later() {}
    @Nested class Empty {
        @Test void isZero() { assertEquals(0, Cart.total(0, 0)); }
        @Test void staysZero() {}
    }
}
"""
RUN_CONFIGURATION = """<component name="ProjectRunConfigurationManager">
  <configuration default="false" name="My Shop" type="Application" factoryName="Application">
    <envs><env name="MODE" value=" test " /></envs>
    <option name="MAIN_CLASS_NAME" value="shop.Cart" />
    <option name="PROGRAM_PARAMETERS" value="&quot;two $words&quot;" />
  </configuration>
</component>
"""
MAVEN_CONFIGURATION = """<component><configuration name="Ship" type="MavenRunConfiguration"><MavenRunnerParameters>
  <option name="goals"><list><option value="deploy" /></list></option>
  <option name="profilesMap"><map><entry key="live" value="true" /><entry key="slow" value="false" /></map></option>
  <option name="workingDirPath" value="$PROJECT_DIR$/web" />
</MavenRunnerParameters></configuration></component>
"""
GRADLE_BUILD = """plugins { id 'java' }
dependencies { testImplementation fileTree('%s') { include 'junit*', 'opentest*', 'apiguardian*' } }
test { useJUnitPlatform() }
"""
CRASHING_SUREFIRE_SCRIPT = """mkdir -p target/surefire-reports
echo '<testsuite><testcase classname="A" name="is"/></testsuite>' >target/surefire-reports/TEST-A.xml
echo '[ERROR] The forked VM terminated without properly saying goodbye. VM crash or System.exit called?'
"""
SINGLE_TEST_BODY = "{ @org.junit.jupiter.api.Test void is() {} }"
FAST_STARTUP_JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@pytest.fixture
def project_directory(tmp_path):
    files = {
        "src/main/java/shop/Cart.java": CART_SOURCE,
        "src/test/java/shop/CartTests.java": CART_TESTS_SOURCE,
        "src/test/java/shop/tax/RateTest.java": "package shop.tax; class RateTest " + SINGLE_TEST_BODY,
        "src/test/java/web/PageTest.java": "package web; class PageTest " + SINGLE_TEST_BODY,
        ".run/My Shop.run.xml": RUN_CONFIGURATION,
    }
    for relative_path, content in files.items():
        (path := tmp_path / "my shop" / relative_path).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    return tmp_path / "my shop"


@pytest.fixture
def maven_client(start_server, project_directory):
    require_executable("mvn")
    shutil.copy(REPOSITORY_ROOT / "tests/suite/pom.xml", project_directory)
    return start_server(
        "ide", {"JAVA_TOOL_OPTIONS": FAST_STARTUP_JVM_OPTIONS, "SONAR_TOKEN": "squ_0123456789abcdef"}, project_directory
    )


@pytest.fixture
def gradle_client(start_server, project_directory):
    require_executable("gradle")
    (project_directory / "build.gradle").write_text(GRADLE_BUILD % (TOOLS_DIRECTORY / "suites/java/lib"))
    return start_server("ide", {"JAVA_TOOL_OPTIONS": FAST_STARTUP_JVM_OPTIONS}, project_directory)


@pytest.fixture(params=["maven", pytest.param("gradle", marks=pytest.mark.slow)])
def client(request):
    return request.getfixturevalue(f"{request.param}_client")


def get_executed_test_names(client):
    return sorted(test["methodName"] for test in client.read_resource("intellij://test/last")["tests"])


def test_a_compile_error_has_its_file_line_and_column(client, project_directory):
    source_path = project_directory / "src/main/java/shop/Cart.java"
    source_path.write_text(CART_SOURCE.replace("a + b", "a + missing"))
    result = client.call_expecting_failure("intellij_compile")
    (error,) = result["errors"]
    assert (result["backend"], error["file"], error["line"], error["column"]) == ("headless", str(source_path), 5, 20)
    assert "cannot find symbol" in error["message"] and "missing" in error["message"]


def test_a_failing_test_has_its_file_and_line(client, project_directory):
    result = client.call_expecting_failure("intellij_test", pattern="shop.CartTests")
    (failure,) = result["tests"]
    assert (result["passed"], result["failed"], result["skipped"]) == (3, 1, 1)
    assert (failure["className"], failure["methodName"]) == ("shop.CartTests", "isWrong")
    assert (failure["file"], failure["line"]) == (str(project_directory / "src/test/java/shop/CartTests.java"), 9)
    assert "expected: <4> but was: <3>" in failure["message"]


@pytest.mark.slow
def test_each_pattern_type_selects_its_tests_and_stale_reports_are_ignored(maven_client, project_directory):
    maven_client.call_expecting_failure("intellij_test", pattern="shop.*")
    assert get_executed_test_names(maven_client) == ["adds", "is", "isWrong", "isZero", "later", "staysZero"]
    for pattern, expected_tests in {
        "CartTests#adds": ["adds"],
        "shop.CartTests$Empty": ["isZero", "staysZero"],
        "shop.CartTests$Empty#isZero": ["isZero"],
    }.items():
        maven_client.call_tool("intellij_test", pattern=pattern)
        assert get_executed_test_names(maven_client) == expected_tests
    assert (
        maven_client.call_expecting_failure("intellij_test", pattern="shop.NoTest")["error"]
        == "No test matches the pattern."
    )

    (project_directory / "src/test/java/web/PageTest.java").write_text("package web;\nclass PageTest {")
    assert (
        maven_client.call_expecting_failure("intellij_test", pattern="CartTests#adds")["compileErrors"][0]["line"] == 2
    )


def test_a_saved_configuration_runs_without_our_secrets_until_it_is_stopped(client):
    run_id = client.call_tool("intellij_run_start", configName="My Shop")["runId"]
    output = wait_for_output(client, run_id, lambda run: "pid " in run["output"] and run["output"].endswith("\n"))[
        "output"
    ]
    assert "two $words test null\n" in output
    assert not client.call_tool("intellij_run_stop", runId=run_id)["isRunning"]
    assert not psutil.pid_exists(int(output.rpartition("pid ")[2]))
    assert client.call_tool("intellij_run_output", runId=run_id, clear=True)["output"] == output
    assert client.call_tool("intellij_run_output", runId=run_id)["output"] == ""


def test_only_saved_configurations_and_allowed_goals_can_be_started(maven_client, project_directory):
    (project_directory / ".mvn/wrapper").mkdir(parents=True)
    (project_directory / "mvnw").write_text('echo "$@"; exit 3')
    (project_directory / ".run/Ship.run.xml").write_text(MAVEN_CONFIGURATION)
    for config_name in ("deploy", "release:perform", "--version", "compile deploy", "My Shp"):
        assert "My Shop" in maven_client.call_expecting_error("intellij_run_start", configName=config_name)
    for config_name, arguments in {
        "spring-boot:run": "spring-boot:run",
        "Ship": f"--file {project_directory}/web deploy -Plive",
    }.items():
        run_id = maven_client.call_tool("intellij_run_start", configName=config_name)["runId"]
        finished_run = wait_for_output(maven_client, run_id, lambda run: not run["isRunning"])
        assert finished_run["exitCode"] == 3 and finished_run["output"].endswith(f" {arguments}\n")
    assert "There is no run" in maven_client.call_expecting_error("intellij_run_output", runId="run-9")


def test_an_invalid_build_file_a_crash_and_a_timeout_are_failures(maven_client, project_directory):
    (project_directory / "pom.xml").write_text("<project>")
    assert "pom.xml" in maven_client.call_expecting_failure("intellij_compile")["errors"][0]["message"]
    (project_directory / ".mvn/wrapper").mkdir(parents=True)
    (project_directory / "mvnw").write_text(CRASHING_SUREFIRE_SCRIPT)
    crash_result = maven_client.call_expecting_failure("intellij_test", pattern="*")
    assert crash_result["passed"] == 1 and "forked VM" in crash_result["error"]
    (project_directory / "mvnw").write_text("sleep 600")
    assert "timed out after" in maven_client.call_expecting_failure("intellij_test", pattern="*", timeout=1)["error"]


def test_secrets_of_another_project_and_of_a_run_configuration_are_masked(start_server, project_directory, tmp_path):
    (server_directory := tmp_path / "server").mkdir()
    client = start_server("ide", {}, server_directory)
    (project_directory / ".mvn/wrapper").mkdir(parents=True)
    (project_directory / "pom.xml").touch()
    (project_directory / "mvnw").write_text('cat .env; echo "password is $DB_PASSWORD"; exit 1')
    (project_directory / ".env").write_text("PAYMENT_KEY=k7Qp2mXw9Lr4Tz8v\n")
    variables = '<envs><env name="DB_PASSWORD" value="h3Vn8sKd1Bq6Yc5j" /></envs></configuration>'
    (project_directory / ".run/Ship.run.xml").write_text(MAVEN_CONFIGURATION.replace("</configuration>", variables))

    (error,) = client.call_expecting_failure("intellij_compile", projectPath=str(project_directory))["errors"]
    assert "PAYMENT_KEY=***" in error["message"]
    run_id = client.call_tool("intellij_run_start", configName="Ship", projectPath=str(project_directory))["runId"]
    assert "password is ***" in wait_for_output(client, run_id, lambda run: not run["isRunning"])["output"]


def test_a_project_that_is_not_open_in_the_ide_falls_back_to_headless(
    maven_client, start_server, project_directory, tmp_path
):
    with FakeBridge(tmp_path / "other") as bridge:
        result = start_server("ide", bridge.env, project_directory).call_tool("intellij_errors")
        assert (result["backend"], result["errors"], bridge.project_requests) == ("headless", [], [])
        assert "is not open in the IDE" in result["passedOver"][0]
        assert "is not open" in start_server(
            "ide", bridge.env | {"IDE_BACKEND": "Bridge"}, project_directory
        ).call_expecting_error("intellij_status")
    assert (project_directory / "target/test-classes/shop/CartTests.class").exists()


@pytest.mark.parametrize(
    ("output_line", "expected_severity"),
    [
        ("e: file:///my%20shop/Cart.kt:3:5 Unresolved reference", "ERROR"),
        ("w: /my shop/Cart.kt: (3, 5): Unresolved reference", "WARNING"),
        ("[\x1b[1;31mERROR\x1b[m] file:///my%20shop/Cart.kt:3:5 Unresolved reference", "ERROR"),
    ],
)
def test_kotlin_compiler_messages_are_parsed(output_line, expected_severity):
    (message,) = parse_compiler_messages(f"> Task :compileKotlin\n{output_line}\n")
    assert (message.file, message.line, message.column, message.severity) == (
        "/my shop/Cart.kt",
        3,
        5,
        expected_severity,
    )
