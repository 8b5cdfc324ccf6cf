import pytest

pytestmark = [pytest.mark.sonarqube, pytest.mark.timeout(1800)]


def test_21000_issues_with_the_same_rule_timestamp_and_directory_are_imported(create_harness, real_sonarqube):
    todo_comments = "".join(f"# TODO {number}\n" for number in range(100))
    files = {f"src/module_{number}.py": todo_comments for number in range(210)}
    harness = create_harness(
        files | {"tests/test_it.py": "assert (1, 2)\n"}, **real_sonarqube.get_settings("large") | {"PATH": None}
    )
    real_sonarqube.scan_directory(harness.repository, "large", "-Dsonar.sources=src", "-Dsonar.tests=tests")

    assert "21,001 new" in harness.run_sonar("intake").stdout
    assert "0 new, 0 closed" in harness.run_sonar("intake").stdout
    assert "no branch develop" in harness.run_sonar("intake", env={"REPO_BRANCH": "develop"}, code=2).stderr
    assert "Check the project key" in harness.run_sonar("intake", "lagre", code=2).stderr
