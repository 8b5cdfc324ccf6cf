"""The local re-scan against a real SonarQube, with a Browse-only token and no re-scan setting."""

import uuid

import pytest

from orchestrator.checks.scanners.launch import build_scanner_command
from orchestrator.domain.issues import hash_line
from tests.support.executables import require_executable
from tests.support.real_sonarqube import FAST_JVM_ENV

pytestmark = [pytest.mark.sonarqube, pytest.mark.timeout(1800)]

# `EDITS` maps a rule to the regular expression and the replacement that fix it. With `IS_FIRST_PATCH_USELESS`, the
# first patch changes the flagged line and fixes nothing.
AGENT_SCRIPT = """
import re

def develop(request):
    for issue in request["issues"]:
        pattern, replacement = EDITS[issue["rule"]]
        if IS_FIRST_PATCH_USELESS and request["attempt"] == 1 and issue["rule"].endswith("S1481"):
            pattern, replacement = "spare = 1", "spare = 2"
        write_file(issue["path"], re.sub(pattern, replacement, read_file(issue["path"])))
    return {"summary": "Edited."}
"""

PYTHON_FILES = {
    "sonar-project.properties": "sonar.sources=shop\nsonar.tests=tests\nsonar.sourceEncoding=UTF-8\n",
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "shop/__init__.py": "",
    "shop/prices.py": "def add_tax(price):\n    return price * 2\n",
    # Only an analysis that includes prices.py finds S930, and the server keeps that issue although its line moves.
    "shop/장 바구니.py": (
        "from shop.prices import add_tax\n\n\n"
        "def count_items(items):\r\n\tspare = 1, '한 글' \r\n\treturn len(items)\r\n\n\n"
        "def get_total(price):\n    return add_tax(price, 1)\n\n\n"
        "def BadName(prices):\n    return sum(prices)\n"
    ),
    "tests/test_prices.py": "from shop.prices import add_tax\n\n\ndef test_tax():\n    assert add_tax(1) == 2\n",
}

PARAMETERS = ", ".join(f"int {name}" for name in "abcdefgh")
CART_SOURCE = """package shop;

public class Cart {
  public int countItems() {
    int spare = 1;
    return hashCode();
  }
}
"""
ORDER_SOURCE = f"""package order;

public class Order extends shop.Cart {{
  private int sum({PARAMETERS}, int ignored) {{
    return a + b + c + d + e + f + g + h + countItems();
  }}

  public int getTotal() {{
    return sum(1, 2, 3, 4, 5, 6, 7, 8, 9);
  }}
}}
"""
PARENT = "<groupId>example</groupId><artifactId>parent</artifactId><version>1</version>"
MAVEN_FILES = {
    ".gitignore": "target/\n",
    "pom.xml": f"""<project><modelVersion>4.0.0</modelVersion>{PARENT}<packaging>pom</packaging>
        <properties><maven.compiler.release>17</maven.compiler.release>
        <sonar.host.url>SERVER_URL</sonar.host.url><sonar.projectKey>other</sonar.projectKey></properties>
        <modules><module>cart</module><module>order</module></modules></project>""",
    "cart/pom.xml": f"""<project><modelVersion>4.0.0</modelVersion><parent>{PARENT}</parent>
        <artifactId>cart</artifactId></project>""",
    "order/pom.xml": f"""<project><modelVersion>4.0.0</modelVersion><parent>{PARENT}</parent>
        <artifactId>order</artifactId><dependencies><dependency>
        <groupId>example</groupId><artifactId>cart</artifactId><version>1</version>
        </dependency></dependencies></project>""",
    "cart/src/main/java/shop/Cart.java": CART_SOURCE,
    "order/src/main/java/order/Order.java": ORDER_SOURCE,
}
GRADLE_FILES = {
    ".gitignore": "build/\n.gradle/\n",
    "settings.gradle": "rootProject.name = 'shop'\n",
    "build.gradle": """buildscript {
        repositories { mavenCentral() }
        dependencies { classpath 'org.sonarsource.scanner.gradle:sonarqube-gradle-plugin:7.6.0.18749' }
    }
    apply plugin: 'java'
    apply plugin: 'org.sonarqube'
    compileJava.options.release = 17
    """,
    "src/main/java/shop/Cart.java": CART_SOURCE,
}


class AnalyzedProject:
    """A project that the server has analyzed, and a workspace whose token can only browse it."""

    def __init__(self, create_harness, server, files, scanner_command=None, **settings):
        self.server, self.key, self.scanner_command = server, f"local-{uuid.uuid4().hex[:8]}", scanner_command
        self.harness = create_harness(files, SCAN_COMMAND=None, BUILTIN_FIXERS="false", **settings)
        self.analyze_checkout()
        server_settings = server.get_settings(self.key) | {"SONARQUBE_TOKEN": server.create_browse_token(self.key)}
        scanner_directory = server_settings.pop("PATH").partition(":")[0]
        self.harness.env |= FAST_JVM_ENV | {"PATH": f"{scanner_directory}:{self.harness.env['PATH']}"}
        self.harness.update_settings(**server_settings)

    def analyze_checkout(self):
        self.server.scan_directory(self.harness.repository, self.key, command=self.scanner_command)

    def fetch_open_issues(self):
        issues = self.server.call_api("GET", "issues/search", components=self.key, resolved=False)["issues"]
        return {
            issue["key"]: (issue["rule"], issue["component"].partition(":")[2], issue["line"], issue["message"])
            for issue in issues
        }

    def fix_issues(self, edits, *, is_first_patch_useless=False):
        """Run the issues of the rules in `edits` from intake to DONE, and assert that the server saw no write."""
        self.harness.set_agent_script(
            f"EDITS = {edits!r}\nIS_FIRST_PATCH_USELESS = {is_first_patch_useless}\n{AGENT_SCRIPT}"
        )
        write_requests = self.server.list_write_requests()
        self.harness.run_sonar("intake")
        keys = [key for key, issue in self.harness.get_issues().items() if issue.rule in edits]
        output = self.harness.run_sonar("run", *keys).stdout
        issues = [self.harness.get_issues()[key] for key in keys]
        assert sorted((issue.rule, issue.state, issue.rescanned) for issue in issues) == [
            (rule, "DONE", True) for rule in sorted(edits)
        ], output
        assert write_requests and self.server.list_write_requests() == write_requests
        self.harness.run_sonar("approve", *keys)

    def merge_patches(self):
        """Apply and analyze the patches. Return the output of `apply`, and the issues that the server has opened."""
        old_keys = self.fetch_open_issues().keys()
        output = self.harness.run_sonar("apply", "--commit").stdout
        self.analyze_checkout()
        return output, sorted(issue for key, issue in self.fetch_open_issues().items() if key not in old_keys)

    def list_predicted_issues(self):
        issues = [issue for batch in self.harness.get_batches() for issue in batch.evidence.gate.new_issues]
        return sorted({(issue.rule, issue.path, issue.line, issue.message) for issue in issues})

    def fetch_gate_status(self):
        return self.server.call_api("GET", "qualitygates/project_status", projectKey=self.key)["projectStatus"][
            "status"
        ]


def test_python_patch_is_refused_until_it_fixes_the_issue_and_is_closed_after_the_merge(create_harness, real_sonarqube):
    project = AnalyzedProject(create_harness, real_sonarqube, PYTHON_FILES, RUFF_FIXER="false")
    harness = project.harness

    project.fix_issues({"python:S1481": (r"\tspare = .*\n", "")}, is_first_patch_useless=True)

    [issue] = (issue for issue in harness.get_issues().values() if issue.rule == "python:S1481")
    assert issue.line_hash == hash_line(PYTHON_FILES[issue.path].encode().splitlines()[4])
    first_request, second_request = harness.get_agent_requests("develop")
    assert "The re-scan still finds python:S1481 in shop/장 바구니.py" in second_request["prompt"]
    assert "Unused local variables should be removed" in first_request["prompt"]
    output, new_issues = project.merge_patches()
    assert new_issues == project.list_predicted_issues() == []
    assert sorted(rule for rule, *_ in project.fetch_open_issues().values()) == ["python:S1542", "python:S930"]
    assert 'Quality gate "Sonar way": predicted to pass.' in output and project.fetch_gate_status() == "OK"
    harness.run_sonar("sync")
    assert "0 new, 0 closed" in harness.run_sonar("intake").stdout
    assert sorted(harness.get_states().values()) == ["MERGED", "WAITING", "WAITING"]


def test_multi_module_maven_patch_predicts_the_issue_that_the_server_reopens(create_harness, real_sonarqube, tmp_path):
    require_executable("mvn")
    (tmp_path / "pom.xml").touch()
    files = MAVEN_FILES | {"pom.xml": MAVEN_FILES["pom.xml"].replace("SERVER_URL", real_sonarqube.url)}
    project = AnalyzedProject(create_harness, real_sonarqube, files, build_scanner_command(tmp_path))
    # Removing the parameter leaves S107 on a changed line and with a changed message.

    project.fix_issues({"java:S1481": ("    int spare = 1;\n", ""), "java:S1172": (", int ignored|, 9", "")})

    output, new_issues = project.merge_patches()
    assert [issue[:3] for issue in new_issues] == [("java:S107", "order/src/main/java/order/Order.java", 4)]
    assert new_issues == project.list_predicted_issues()
    assert "predicted to fail: new_violations is 1 (maximum 0)" in output and project.fetch_gate_status() == "ERROR"


def test_gradle_patch_is_rescanned(create_harness, real_sonarqube):
    command = [require_executable("gradle"), "--no-daemon", "classes", "sonar"]
    project = AnalyzedProject(create_harness, real_sonarqube, GRADLE_FILES, command)

    project.fix_issues({"java:S1481": ("    int spare = 1;\n", "")})
