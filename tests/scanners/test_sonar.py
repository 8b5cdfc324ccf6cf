from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.checks.scanners import ScanFailedError
from orchestrator.checks.scanners.launch import build_scanner_command
from orchestrator.errors import ServiceUnavailableError, UsageError
from orchestrator.sarif import SCAN_ERROR
from tests.support.sonar_scanner import RULE, SCANNER, FakeScanningSonarQube, install_scanner
from tests.support.sonarqube import SonarQubeResponse
from tests.support.suites import require_sandbox

FILES = {"a.py": "# TODO\n", "b.py": "# TODO\n"}


@pytest.fixture
def server():
    with FakeScanningSonarQube() as fake_server:
        fake_server.analyse_files("shop", FILES)
        yield fake_server


@pytest.fixture
def create_rescan_harness(create_scanner_harness, server, tmp_path):
    def create_server_harness(files=FILES, script=SCANNER, **settings):
        default_settings = server.get_settings("shop") | {
            "RESCAN_PROJECT_KEY": "scratch",
            "PATH": install_scanner(tmp_path, script),
        }
        return create_scanner_harness(files, **default_settings | settings)

    return create_server_harness


def test_scan_waits_for_its_own_task_before_reading_results(create_rescan_harness, server):
    harness = create_rescan_harness()
    assert harness.list_findings() == [(RULE, "a.py"), (RULE, "b.py")]
    server.pending_polls = 3
    (harness.worktree.root / "a.py").write_text("done = True\n")
    assert harness.list_findings() == [(RULE, "b.py")]
    assert server.tasks["task-1"]["polls"] == 4


def test_profiles_and_settings_are_copied_and_only_the_scratch_project_is_written(create_rescan_harness, server):
    harness = create_rescan_harness()
    server.profiles["shop"] = "Custom profile"
    server.settings["shop"] = {"sonar.exclusions": ["generated/**"], "sonar.links.ci": ["x"]}
    harness.list_findings()
    assert (server.profiles["scratch"], server.settings["scratch"]) == (
        "Custom profile",
        {"sonar.exclusions": ["generated/**"]},
    )
    post_parameters = [params for method, _, params in server.requests if method == "POST"]
    assert {
        parameters.get("project") or parameters.get("component") or parameters["sonar.projectKey"]
        for parameters in post_parameters
    } == {"scratch"}


def test_scratch_project_mirrors_the_analysis_settings_of_the_original(create_rescan_harness, server):
    expected_settings = {
        "sonar.issue.ignore.multicriteria": [
            {"ruleKey": "python:S1135", "resourceKey": "legacy/**"},
            {"ruleKey": "*", "resourceKey": "a,b/**"},
        ],
        "sonar.issue.ignore.allfile": [{"fileRegexp": "@generated"}],
        "sonar.issue.enforce.multicriteria": [{"ruleKey": "python:S107", "resourceKey": "api/**"}],
        "sonar.exclusions": ["generated/**", "vendor/**"],
        "sonar.javascript.ignoreHeaderComments": "false",
    }
    unrelated_settings = {"sonar.issues.defaultAssigneeLogin": "a", "sonar.python.ruff.reportPaths": ["ruff.json"]}
    harness = create_rescan_harness()
    server.settings = {
        "shop": expected_settings | unrelated_settings,
        "scratch": {"sonar.issue.ignore.block": [{"beginBlockRegexp": "x"}]},
    }
    harness.list_findings()
    assert server.settings["scratch"] == expected_settings


@pytest.mark.parametrize(
    ("scratch_project_key", "expected_message"), [("Shop", "the real project's key"), ("billing", "not a re-scan")]
)
def test_real_project_is_refused_as_the_scratch_project(
    create_rescan_harness, server, scratch_project_key, expected_message
):
    server.analyse_files("billing", FILES)
    with pytest.raises(UsageError, match=expected_message):
        create_rescan_harness(RESCAN_PROJECT_KEY=scratch_project_key).list_findings()
    assert all(method == "GET" for method, _, _ in server.requests)


@pytest.mark.parametrize(("is_cloud", "expected_version"), [(True, "5.9."), (False, "5.1.")])
def test_cloud_gets_the_maven_plugin_that_supports_every_region(tmp_path, is_cloud, expected_version):
    (tmp_path / "pom.xml").write_text("<project/>")
    (tmp_path / "mvnw").touch()
    (tmp_path / ".mvn/wrapper").mkdir(parents=True)
    assert f"sonar-maven-plugin:{expected_version}" in build_scanner_command(tmp_path, is_cloud=is_cloud)[-1]


def test_missing_permission_is_named_in_the_error(create_rescan_harness, server):
    def refuse_project_creation(path, params):
        if path.endswith("projects/create"):
            raise SonarQubeResponse(403, "Insufficient privileges")

    server.before_request = refuse_project_creation
    with pytest.raises(UsageError, match="Create Projects"):
        create_rescan_harness().list_findings()


def test_unparsed_or_skipped_file_is_a_scan_error(create_rescan_harness):
    skipping_script = SCANNER.replace('rglob("*.py")', 'rglob("[!b].py")')
    harness = create_rescan_harness({"a.py": "# TODO\ndef (", "b.py": "# TODO\n"}, skipping_script)
    assert harness.list_findings() == [(SCAN_ERROR, "a.py"), (SCAN_ERROR, "b.py")]


@pytest.mark.parametrize(
    "log_line",
    [
        "12:00:00.000 ERROR Unable to parse file: new test.py",
        "[ERROR] Unable to parse source file : 'new test.py'",
        "ERROR Failed to parse file [new test.py] at line 3: Unexpected token",
    ],
)
def test_a_parse_error_in_the_scanners_log_is_a_scan_error(create_rescan_harness, log_line):
    assert (SCAN_ERROR, "new test.py") in create_rescan_harness(
        FILES | {"new test.py": ""}, f"{SCANNER}print({log_line!r})"
    ).list_findings()


def test_ignored_files_are_omitted_and_paths_are_root_relative(create_rescan_harness):
    harness = create_rescan_harness({"app/a.py": "# TODO\n", ".gitignore": "generated.py"}, REPO_PATH="app")
    (harness.worktree.directory / "generated.py").write_text("# TODO\n")
    assert harness.list_findings() == [(RULE, "app/a.py")]


def test_a_scan_of_no_files_is_a_failure(create_rescan_harness):
    with pytest.raises(ScanFailedError, match="analysed no file"):
        create_rescan_harness({"README.md": ""}).list_findings()


def test_a_scanner_that_fails_shows_its_output_but_not_the_token(create_rescan_harness, server):
    with pytest.raises(ScanFailedError, match="Not authorized") as error_info:
        create_rescan_harness(
            script="import os, sys; sys.exit('Not authorized: ' + os.environ['SONAR_TOKEN'])"
        ).list_findings()
    assert server.token not in str(error_info.value)


def test_the_scanner_with_the_token_uses_no_cache_that_tests_can_write(create_rescan_harness, server):
    require_sandbox()
    variable_names = "SONAR_USER_HOME", "MAVEN_USER_HOME", "GRADLE_USER_HOME"
    harness = create_rescan_harness(
        script=f"{SCANNER}for name in {variable_names}: pathlib.Path(os.environ[name]).with_name(name).touch()"
    )
    harness.list_findings()
    cache_directory = harness.sandbox.clone_directory / "scanner-caches"
    assert all((cache_directory / name).exists() for name in variable_names)
    assert server.tasks["task-0"]["upload"]["maven.repo.local"].startswith(str(cache_directory))
    assert harness.sandbox.run_command(
        ["touch", str(cache_directory / ".sonar/planted")], worktree=harness.worktree.root
    ).exit_code


def test_failed_background_task_is_a_service_failure(create_rescan_harness, server):
    def fail_task(path, params):
        if path.endswith("ce/task"):
            server.tasks[params["id"]] |= {"status": "FAILED", "errorMessage": "Out of memory"}

    server.before_request = fail_task
    with pytest.raises(ServiceUnavailableError, match="Out of memory"):
        create_rescan_harness().list_findings()


def test_concurrent_scans_into_one_project_are_serialized(create_rescan_harness, server):
    server.pending_polls = 2
    harnesses = [create_rescan_harness({"a.py": "# TODO\n"}), create_rescan_harness({"b.py": "# TODO\n"})]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda harness: harness.list_findings(), harnesses)) == [
            [(RULE, "a.py")],
            [(RULE, "b.py")],
        ]
    endpoints = [path.rpartition("/")[2] for _, path, _ in server.requests]
    assert [endpoint for endpoint in endpoints if endpoint in ("submit", "component")] == ["submit", "component"] * 2


def test_results_that_another_machine_overwrote_are_discarded(create_rescan_harness, server):
    def overwrite_analysis(path, params):
        if path.endswith("issues/search") and server.current_task_ids["scratch"] == "task-0":
            server.analyse_files("scratch", {"a.py": "", "b.py": ""}, server.versions["scratch"])
            server.current_task_ids["scratch"] = "other-task"

    server.before_request = overwrite_analysis
    assert create_rescan_harness().list_findings() == [(RULE, "a.py"), (RULE, "b.py")]


def test_scan_command_runs_in_addition_to_the_sonarqube_scanner(create_rescan_harness):
    report = '{"runs": [{"tool": {"driver": {"name": "x"}}, "results": [{"ruleId": "X1"}]}]}'
    assert ("X1", "") in create_rescan_harness({"x.sarif": report, **FILES}, SCAN_COMMAND="cat x.sarif").list_findings()


def test_gradle_runs_no_tests_and_keeps_no_daemon_while_it_has_the_token(tmp_path):
    (tmp_path / "gradle/wrapper").mkdir(parents=True)
    for name in ("build.gradle.kts", "gradlew", "gradle/wrapper/gradle-wrapper.jar"):
        (tmp_path / name).touch()
    assert " ".join(build_scanner_command(tmp_path)) == "sh ./gradlew --no-daemon testClasses sonar -x test"
