import pytest

from orchestrator.checks.guard import Scope, inspect_fix
from orchestrator.domain.issues import Issue
from orchestrator.git.patches import Change

SOURCE_WITH_SECRET = 'URL = "postgres://shop:zX81LmZp@db/shop"\ncount = 1\n'
SOURCE_WITHOUT_SECRET = 'URL = "postgres://db/shop"\ncount = 1\n'


def list_failure_reasons(old_text, new_text):
    issues = [Issue(key="K1", project="shop", path="app.py", line=2, rule="python:S1192", message="Simplify.")]
    scope = Scope(issues=issues, analyses=[], rules={})
    return [
        failure.reason
        for failure in inspect_fix([Change("app.py", old_text.encode(), new_text.encode())], scope).failures
    ]


def test_patch_that_replaces_a_secret_with_the_mask_is_refused():
    [reason] = list_failure_reasons(SOURCE_WITH_SECRET, SOURCE_WITH_SECRET.replace("zX81LmZp", "***"))
    assert "app.py now contains ***" in reason


@pytest.mark.parametrize(
    ("old_text", "new_text"),
    [
        (SOURCE_WITH_SECRET, SOURCE_WITH_SECRET.replace("count", "total")),
        (SOURCE_WITH_SECRET, SOURCE_WITH_SECRET + 'BANNER = "*****"\n'),
        (SOURCE_WITH_SECRET + 'a = "***"\n', 'b = "***"\n' + SOURCE_WITH_SECRET),
        (SOURCE_WITHOUT_SECRET, SOURCE_WITHOUT_SECRET + 'PLACEHOLDER = "***"\n'),
    ],
)
def test_asterisks_that_are_not_a_copied_mask_are_accepted(old_text, new_text):
    assert list_failure_reasons(old_text, new_text) == []
