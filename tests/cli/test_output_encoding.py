import pytest

from tests.support.harness import create_issue, generate_module

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.mark.parametrize(
    ("environment", "expected_bytes"),
    [
        (ASCII_LOCALE, "José 한".encode()),
        (ASCII_LOCALE | {"ASSIGNEE_NAME": "José 한"}, "José 한".encode()),
        ({"PYTHONIOENCODING": "latin-1"}, b"Jos\xe9 \\ud55c"),
    ],
)
def test_an_accented_name_is_printed_under_any_locale(create_harness, environment, expected_bytes):
    harness = create_harness({"a.py": generate_module(1)}, ASSIGNEE_NAME="José 한")
    harness.add_issues(create_issue("a1", "a.py"))
    for command in (("claim", "1"), ("list",)):
        process = harness.start_sonar(*command, env=environment)
        stdout, stderr = process.communicate()
        assert (process.returncode, stderr) == (0, b"")
    assert expected_bytes in stdout
