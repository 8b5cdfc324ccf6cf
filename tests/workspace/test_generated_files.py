"""Generated files are excluded from `git status`, and the user's files are not."""

import pytest

from tests.support.harness import create_issue, generate_module

LEGACY_PATTERNS = ".env projects/*.env sonar.db* sonar.log credentials.json reports/ history/ worktrees/"
KEYS = ("a1", "0123456789abcdef", "AZx1-_AbCdEfGhIjKlMn", "0f8fad5b-d9cb-469f-a165-70867728950e", "../odd key")


def get_status(harness):
    return harness.run_git("status", "--porcelain", "--untracked-files=all").splitlines()


@pytest.fixture
def harness(create_harness):
    """A harness whose workspace is the repository root, with reports, report links, history and a worktree."""
    harness = create_harness({"a.py": generate_module(len(KEYS))}, DEBUG_MODE="true")
    (harness.workspace / ".env").rename(harness.repository / ".env")
    harness.workspace = harness.repository
    harness.write_files({"history/2019.md": "User file.\n"})
    harness.add_issues(*(create_issue(key, "a.py", line) for line, key in enumerate(KEYS, 1)))
    for arguments in (["run", "--all"], ["checkout", "a1"], ["dashboard"]):
        harness.run_sonar(*arguments)
    return harness


def test_only_generated_files_are_excluded(harness):
    user_paths = ["history/2020/notes.md", "reports/Makefile", "reports/views.py", "sonar.dbml", "worktrees/plan.txt"]
    harness.write_files(dict.fromkeys(user_paths, "User file.\n"))
    assert get_status(harness) == [f"?? {path}" for path in ("history/2019.md", *user_paths)]

    harness.commit_files({})
    harness.run_sonar("show", "a1")
    harness.write_files({"reports/models.py": ""})
    assert get_status(harness) == ["?? reports/models.py"]


def test_legacy_patterns_are_replaced_and_user_patterns_are_kept(harness):
    exclude_path = harness.repository / ".git/info/exclude"
    legacy_block = "".join(f"/{pattern}\n" for pattern in LEGACY_PATTERNS.split())
    exclude_path.write_text(f"/worktrees/\n\n# sonar's workspace\n{legacy_block}*.swp\n")
    harness.write_files(dict.fromkeys(["reports/views.py", "worktrees/plan.txt", "a.swp"], ""))

    harness.run_sonar("status")

    assert get_status(harness) == ["?? history/2019.md", "?? reports/views.py"]
    content = exclude_path.read_bytes()
    harness.run_sonar("status")
    assert exclude_path.read_bytes() == content


@pytest.mark.parametrize("is_workspace_inside", [True, False])
def test_files_named_by_settings_and_options_are_excluded(create_harness, is_workspace_inside):
    harness = create_harness({"config/app.json": "{}"})
    prefix = "" if is_workspace_inside else f"{harness.repository}/"
    if is_workspace_inside:
        harness.workspace = harness.repository
    harness.update_settings(
        GOOGLE_CREDENTIALS=f"{prefix}config/team [key].json", SONAR_QUEUE_URL=f"sqlite:///{prefix}q.db"
    )
    harness.write_files({"config/team [key].json": "{}", "config/team k.json": "{}"})

    harness.run_sonar("dashboard", "--output", f"{prefix}backlog.html")

    assert {"q.db", "backlog.html"} <= {path.name for path in harness.repository.iterdir()}
    assert get_status(harness) == ['?? "config/team k.json"']


def test_inline_credentials_are_not_copied_to_the_exclude_file(create_harness):
    harness = create_harness({})
    harness.workspace = harness.repository

    harness.run_sonar("status", env={"GOOGLE_CREDENTIALS": '{"private_key": "hunter2"}'})

    assert "hunter2" not in harness.read_file(".git/info/exclude")
