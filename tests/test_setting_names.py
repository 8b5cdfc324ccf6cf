"""A misspelled or misplaced setting is reported instead of being ignored."""

from importlib import import_module

import pytest

from orchestrator.errors import UsageError
from orchestrator.setting_names import SETTING_NAMES
from orchestrator.settings import Section, load_settings
from tests.support.executables import REPOSITORY_ROOT


@pytest.mark.parametrize(
    ("misspelled_name", "expected_name"),
    [
        ("AGENT_SANBOX", "AGENT_SANDBOX"),
        ("TEST_COMMMAND", "TEST_COMMAND"),
        ("SCAN_COMMNAD", "SCAN_COMMAND"),
        ("SONARCUBE_URL", "SONARQUBE_URL"),
        ("repo-branch", "REPO_BRANCH"),
        ("MAX_RUN_COST", "MAX_RUN_COST_USD"),
    ],
)
def test_a_misspelled_setting_is_an_error_unless_the_intended_setting_is_defined_too(
    tmp_path, misspelled_name, expected_name
):
    (tmp_path / ".env").write_text(f"{misspelled_name}=1\n")
    with pytest.raises(UsageError, match=f"Rename it to {expected_name},"):
        load_settings(tmp_path)
    (tmp_path / ".env").write_text(f"{misspelled_name}=1\n{expected_name}=\n")
    assert expected_name not in load_settings(tmp_path).values


def test_variables_of_the_application_are_accepted(tmp_path):
    variable_names = ["DATABASE_URL", "DEBUG", "REPO_URI", "JIRA_USER", "TEST_DATABASE", "SONAR_USER_HOME", "ENV_PATH"]
    (tmp_path / ".env").write_text("".join(f"{name}=1\n" for name in variable_names))
    assert set(variable_names) <= load_settings(tmp_path).values.keys()


@pytest.mark.parametrize("variable_name", ["TEST_COMMANDS", "AGENT_MODE", "SPREADSHEET_IDS"])
def test_a_similar_name_in_the_env_file_of_an_application_is_reported_once_and_accepted(
    tmp_path, caplog, variable_name
):
    (tmp_path / ".env").write_text(f"JIRA_HOST=1\nAGENT_NAME=1\n{variable_name}=1\n")
    load_settings(tmp_path)
    assert variable_name in load_settings(tmp_path).values
    assert caplog.text.count(f"{variable_name} is not a setting") == 1


def test_a_workspace_setting_in_a_project_file_is_an_error(tmp_path):
    (tmp_path / "projects").mkdir()
    (tmp_path / "projects/shop.env").write_text("MAX_RUN_COST_USD=5\n")
    with pytest.raises(UsageError, match="MAX_RUN_COST_USD applies to the whole workspace"):
        load_settings(tmp_path, "shop")
    (tmp_path / ".env").write_text("MAX_RUN_COST_USD=5\n")
    assert load_settings(tmp_path, "shop").max_run_cost_usd == 5


def test_setting_names_lists_every_declared_setting():
    for path in REPOSITORY_ROOT.glob("orchestrator/**/*.py"):
        if "(Section)" in path.read_text():
            import_module(".".join(path.relative_to(REPOSITORY_ROOT).with_suffix("").parts))
    declared_names = {name.upper() for section in Section.__subclasses__() for name in section.model_fields}
    assert declared_names - SETTING_NAMES == {"WORKSPACE", "VALUES", "CREDENTIALS"}
