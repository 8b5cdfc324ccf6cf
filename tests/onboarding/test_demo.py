import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.executables import require_executable
from tests.support.jira import FakeJira

REPOSITORY_ROOT = Path(__file__).parents[2]
PACKAGED_DIRECTORIES = ("orchestrator", "fix_rules", "guides", "migrations", "reports_templates", "sample", "skills")


def assert_demo_fixed_issues(harness, directory, output):
    issues = json.loads(harness.run_sonar("--workspace", directory, "list", "--json").stdout)
    remaining_rules = {issue["rule"] for issue in issues if issue["state"] != "APPROVED"}
    assert (len(issues), remaining_rules) == (12, {"E722", "B006", "B904"})
    assert all(rule in output.partition("need a model")[2] for rule in remaining_rules)
    scan_command = [sys.executable, "-m", "ruff", "check", "--no-cache", "--exit-zero", "--output-format=json"]
    assert {
        finding["code"] for finding in json.loads(subprocess.check_output(scan_command, cwd=directory))
    } == remaining_rules


def test_demo_fixes_issues_and_ignores_the_environment(create_harness, tmp_path):
    harness = create_harness({"user_file.py": "import os\n"})
    bin_directory, call_marker = tmp_path / "bin", tmp_path / "called"
    bin_directory.mkdir()
    (bin_directory / "claude").write_text(f"#!/bin/sh\ntouch {call_marker}\n")
    (bin_directory / "claude").chmod(0o755)
    for executable_name in ("javac", "node"):  # like the `javac` of a macOS without a JDK
        (bin_directory / executable_name).symlink_to(shutil.which("false"))
    (tmp_path / "gitconfig").write_text("[commit]\ngpgsign = true\n[core]\nautocrlf = true\n")
    with FakeJira() as jira:
        conflicting_environment = jira.settings | {
            "PATH": f"{bin_directory}{os.pathsep}{harness.env['PATH']}",
            "AGENT_CLI": "claude",
            "SONARQUBE_URL": jira.url,
            "SONAR_QUEUE_URL": f"sqlite:///{tmp_path}/team.db",
            "REPO_PATH": str(harness.repository),
            "TEST_COMMAND": "false",
            "MAX_CONCURRENT_AGENTS": "many",
            "PYTEST_ADDOPTS": "--no-such-option",
            "GIT_DIR": str(harness.repository / ".git"),
            "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
        }
        directory = harness.repository / "new" / "데모 폴더"
        output = harness.run_sonar("demo", directory, env=conflicting_environment).stdout

    assert_demo_fixed_issues(harness, directory, output)
    assert "11 tests passed" in output and f"cd '{directory}'" in output
    assert "Java: skipped, because `javac`" in output and "JavaScript: skipped, because `node`" in output
    assert not (jira.requests or call_marker.exists() or (tmp_path / "team.db").exists())
    assert harness.run_git("status", "--porcelain") == "?? new/\n"


@pytest.mark.parametrize("relative_path", ["", "user_file.py"])
def test_demo_refuses_a_path_that_is_not_an_empty_directory(create_harness, relative_path):
    harness = create_harness({"user_file.py": "import os\n"})

    assert "not an empty directory" in harness.run_sonar("demo", harness.repository / relative_path, code=2).stderr
    assert harness.run_git("status", "--porcelain", "--ignored") == ""


@pytest.mark.slow
@pytest.mark.parametrize("install_source", ["wheel", "git"])
def test_demo_works_when_installed_outside_the_checkout(create_harness, tmp_path, install_source):
    require_executable("javac")
    require_executable("node")
    harness = create_harness(
        {
            relative_path: (REPOSITORY_ROOT / relative_path).read_bytes()
            for relative_path in ("pyproject.toml", "README.md", "LICENSE", ".gitignore")
        }
    )
    for relative_path in PACKAGED_DIRECTORIES:
        shutil.copytree(
            REPOSITORY_ROOT / relative_path,
            harness.repository / relative_path,
            ignore=shutil.ignore_patterns("__pycache__"),
        )
    harness.commit_files({})
    requirement = f"git+{harness.repository.as_uri()}"
    if install_source == "wheel":
        subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=harness.repository, check=True)
        (requirement,) = (harness.repository / "dist").glob("*.whl")
    # Reuse the installed dependencies. The .pth files in their directory are not read, so the checkout is not
    # importable.
    venv_directory = tmp_path / "installed"
    venv.create(venv_directory, symlinks=True)
    (next(venv_directory.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pip_command = [
        venv_directory / "bin/python",
        "-m",
        "pip",
        "--isolated",
        "install",
        "--quiet",
        "--no-index",
        "--no-deps",
    ]
    subprocess.run(
        [*pip_command, "--ignore-installed", "--no-build-isolation", "--no-compile", requirement],
        check=True,
        cwd=venv_directory,
    )
    shutil.rmtree(harness.repository)

    env = harness.env | {"PATH": os.environ["PATH"], "TMPDIR": str(tmp_path)}
    options = [] if install_source == "wheel" else ["--python-only"]
    result = subprocess.run(
        [venv_directory / "bin/sonar", "demo", *options], cwd=venv_directory, env=env, capture_output=True, text=True
    )

    assert result.returncode == 0, result.stderr
    assert list(venv_directory.glob("lib/*/site-packages/orchestrator/bundled/sample/tests/*.py"))
    (directory,) = tmp_path.glob("sonar-demo-*")
    assert_demo_fixed_issues(harness, directory, result.stdout)
    for summary in ("Fixed and tested 6 of 6 Java issues", "Fixed and tested 4 of 4 JavaScript issues"):
        assert (summary in result.stdout) == (install_source == "wheel"), result.stdout
