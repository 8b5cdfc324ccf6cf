import json
import sys
import zipfile

import pytest

from orchestrator.checks.suite.plan import create_plan
from orchestrator.errors import SonarError, UsageError
from orchestrator.settings import load_settings
from tests.support.suites import require_sandbox, write_files

PASSING_FILES = {"test_it.py": "def test_it():\n    pass\n"}
PACKAGE_FILES = {"package.json": '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "*"}}'}


def create_plan_for_files(directory, files):
    write_files(directory, files)
    return create_plan(
        load_settings(directory), project_directory=directory, worktree_root=directory, checkout_directory=None
    )


@pytest.mark.parametrize(
    ("files", "expected_command", "expected_setup_command"),
    [
        ({"build.gradle.kts": "", "gradlew": "", "gradle/wrapper/gradle-wrapper.jar": ""}, "sh ./gradlew test", None),
        ({"pom.xml": "", **PACKAGE_FILES}, "mvn test", None),
        ({**PACKAGE_FILES, "package-lock.json": ""}, "npm test", "npm ci --no-audit --no-fund"),
        ({**PACKAGE_FILES, "pnpm-lock.yaml": ""}, "pnpm test", "pnpm install --frozen-lockfile"),
        ({**PACKAGE_FILES, "yarn.lock": "# yarn\n__metadata:\n"}, "yarn test", "yarn install --immutable"),
        (
            {"package.json": '\ufeff{"scripts": {"test": "echo no test specified"}}', "setup.py": ""},
            "python3 -m pytest",
            None,
        ),
        (
            {"requirements.txt": "pytest>=7  # already installed\r\nflake8-bugbear\r\npytest-cov\r\n"},
            "python3 -m pytest",
            None,
        ),
        ({"manage.py": "", "pytest.ini": ""}, "python3 -m pytest", None),
        ({"go.mod": "", "Makefile": "test:\n"}, "go test ./...", None),
        ({"Makefile": "check test: build\n"}, "make test", None),
        ({"Makefile": "test := 1\npretest:\n"}, None, None),
    ],
)
def test_suite_and_setup_commands_are_detected(tmp_path, monkeypatch, files, expected_command, expected_setup_command):
    monkeypatch.setattr("shutil.which", lambda name, **_: f"/bin/{name}")
    plan = create_plan_for_files(tmp_path, files)
    assert (plan.command, plan.setup_command) == (expected_command, expected_setup_command)


def test_corepack_is_used_when_the_package_manager_is_not_installed(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name, **_: None if name == "pnpm" else f"/bin/{name}")
    plan = create_plan_for_files(tmp_path, {**PACKAGE_FILES, "pnpm-lock.yaml": ""})
    assert (plan.command, plan.setup_command) == ("corepack pnpm test", "corepack pnpm install --frozen-lockfile")


def test_setup_installs_only_the_declared_test_dependencies(tmp_path):
    pyproject = """
        [project]
        name = "shop"
        dependencies = ["absent-a"]
        optional-dependencies = {fast = ["absent-b"], docs = ["absent-c"]}
        [dependency-groups]
        test = ["shop[fast]", {include-group = "cover"}]
        cover = ["absent-d"]
    """
    arguments = create_plan_for_files(tmp_path, {"pyproject.toml": pyproject}).setup_command.split()
    assert {argument for argument in arguments if argument.startswith("absent")} == {"absent-a", "absent-b", "absent-d"}


@pytest.mark.slow
def test_project_with_requirements_gets_a_reusable_venv(create_suite_harness, tmp_path):
    wheel = tmp_path / "tax-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tax.py", "RATE = 10\n")
        archive.writestr("tax-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tax\nVersion: 1\n")
        archive.writestr("tax-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("tax-1.dist-info/RECORD", "")
    harness = create_suite_harness(
        {"requirements.txt": f"{wheel}\n", "test_tax.py": "import tax\ndef test_it():\n    assert tax.RATE\n"}
    )
    fingerprint = harness.suite.compute_fingerprint(harness.worktree)
    assert harness.run_tests().is_successful
    assert harness.worktree.create_snapshot() == harness.clone.get_tree(harness.base_commit)
    assert harness.suite.compute_fingerprint(harness.worktree) == fingerprint

    wheel.unlink()  # so that a second setup would fail
    assert harness.run_tests().is_successful


def test_a_venv_whose_interpreter_exists_only_in_the_sandbox_runs_the_tests(create_suite_harness):
    require_sandbox()
    interpreter = '"$XDG_CACHE_HOME/python"'
    harness = create_suite_harness(
        {"install.sh": f"ln -s {sys.executable} {interpreter} && mkdir -p .venv/bin && ln -s {interpreter} .venv/bin/"},
        SETUP_COMMAND="sh install.sh",
        TEST_COMMAND="python -c 'import sys; print(sys.executable)'",
    )
    assert harness.run_tests().log == ".venv/bin/python"
    assert not (harness.worktree.root / ".venv/bin/python").exists()


def test_setup_that_reads_no_source_runs_again_only_for_a_manifest_change(create_suite_harness, tmp_path):
    run_log = tmp_path / "count"
    harness = create_suite_harness(
        {"web/package.json": "{}", "lock": ""}, SETUP_COMMAND=f"echo >> {run_log}; echo rewritten > lock"
    )
    for edits, expected_run_count in [
        ({}, 1),
        ({"shop.js": ""}, 1),
        ({"web/package.json": json.dumps({"name": "web"})}, 2),
    ]:
        harness.commit_files(edits)
        harness.worktree.reset(harness.clone.fetch_base())
        harness.suite.prepare_worktree(harness.worktree)
        assert len(run_log.read_text()) == expected_run_count
        assert (harness.worktree.root / "lock").read_text() == ""


@pytest.mark.parametrize("sandbox_mode", ["auto", "off"])
def test_setup_copies_the_env_file_without_sonar_secrets(create_suite_harness, sandbox_mode):
    harness = create_suite_harness({}, TEST_COMMAND="true")
    setup_command = f"cp {harness.workspace}/.env ."
    harness.replace_settings(
        SETUP_COMMAND=setup_command,
        TEST_COMMAND="true",
        JIRA_PASSWORD="hunter2",
        COLOUR="blue",
        AGENT_SANDBOX=sandbox_mode,
    )
    harness.run_tests()
    env_content = (harness.worktree.root / ".env").read_text()
    assert "COLOUR='blue'" in env_content and "hunter2" not in env_content


def test_failed_setup_reports_a_hint_and_is_retried(create_suite_harness):
    harness = create_suite_harness(PASSING_FILES, SETUP_COMMAND='cp "$REPO_PATH/local.cfg" .')
    with pytest.raises(SonarError, match=r"(?s)exited with 1.*SETUP_COMMAND.*local\.cfg"):
        harness.suite.prepare_worktree(harness.worktree)
    write_files(harness.checkout, {"local.cfg": ""})
    harness.suite.prepare_worktree(harness.worktree)
    assert (harness.worktree.root / "local.cfg").exists()


@pytest.mark.parametrize(
    ("files", "settings", "expected_message"),
    [({"README": ""}, {}, "TEST_COMMAND"), (PASSING_FILES, {"VENV_PATH": "absent"}, "VENV_PATH")],
)
def test_missing_suite_or_venv_error_names_the_setting(create_suite_harness, files, settings, expected_message):
    harness = create_suite_harness(files, **settings)
    with pytest.raises(UsageError, match=expected_message):
        harness.suite.compute_fingerprint(harness.worktree)


def test_fingerprint_depends_on_settings_but_not_on_the_worktree(create_suite_harness):
    harness = create_suite_harness(PASSING_FILES)
    initial_fingerprint = harness.suite.compute_fingerprint(harness.worktree)
    assert harness.suite.compute_fingerprint(harness.add_worktree("worker-2")) == initial_fingerprint
    harness.replace_settings(TEST_COMMAND="pytest -k it")
    assert harness.suite.compute_fingerprint(harness.worktree) != initial_fingerprint
