"""The permission decisions of the plugin's hook. The commands are only parsed, never executed."""

import io
import json
import runpy
import subprocess

import pytest

from tests.support.executables import REPOSITORY_ROOT


@pytest.fixture
def run_hook(monkeypatch, capsys, tmp_path):
    monkeypatch.syspath_prepend(REPOSITORY_ROOT / "hooks")
    monkeypatch.setenv("CLAUDE_PLUGIN_DATA", str(tmp_path / "data"))
    main = runpy.run_path(str(REPOSITORY_ROOT / "hooks/permissions.py"))["main"]

    def get_decision(command="", *, tool="Bash", prompt=None, session_id="first"):
        event = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": {"command": command}}
        event = event if prompt is None else {"hook_event_name": "UserPromptSubmit", "prompt": prompt}
        monkeypatch.setattr(
            "sys.stdin", io.StringIO(json.dumps(event | {"session_id": session_id, "cwd": str(tmp_path)}))
        )
        main()
        output = capsys.readouterr().out
        return json.loads(output)["hookSpecificOutput"]["permissionDecision"] if output else None

    return get_decision


@pytest.mark.parametrize(
    "command",
    [
        "git commit -m 'Fix'",
        "git add . && git -C . -c user.name=A commit -am x",
        "git commit -m \"$(cat <<'EOF'\nIt's fixed\nEOF\n)\"",
        "git status\n/usr/bin/git --no-pager push origin",
        "# Don't wait\ngit \\\n  push",
        "sh -c 'git commit -m x'",
        'bash -lc "cd a; git push"',
        "bash <<EOF\ngit push\nEOF",
        "GIT_AUTHOR_NAME=A timeout 5 env git commit",
        'echo "done: $(git push)"',
        "echo `git push`",
        "if true; then git push; fi",
        "gh -R a/b pr create --fill",
        "git reset -q HEAD~ --hard",
        "git checkout -- .",
        "git clean -xdf",
        "git worktree remove --force worktrees/a",
        "rm -r --force worktrees",
        "find . -name reports -exec rm -fR {} +",
        "sonar --workspace . apply --commit",
        "sonar-orchestrator apply --commit",
        ".venv/bin/sonar-orchestrator --workspace . apply K1 --commit",
        "python -m orchestrator apply K1 --commit",
        "cd ~/sonar && env -C sonar git push",
    ],
)
def test_commit_publish_and_discard_commands_are_denied(run_hook, command):
    assert run_hook(command) == "deny"


@pytest.mark.parametrize(
    "command",
    [
        "git status && git diff && git log --grep commit",
        "git checkout -b fix/a",
        "git merge-base main HEAD",
        "git stash push",
        "git clean -n",
        "git commit --help",
        "gh pr view 7",
        "rm -f build.log",
        "grep -rn 'git commit' docs",
        "echo git push",
        "echo 'Run `git push` yourself'",
        "cat > notes.md <<'EOF'\nThen it's time to\ngit push\nEOF",
        "sonar status; sonar apply",
        "sonar show approve",
        "",
    ],
)
def test_other_commands_get_no_decision(run_hook, command):
    assert run_hook(command) is None


def test_git_aliases_are_expanded(run_hook, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    for alias, expansion in {"ci": "commit -v", "up": "!git fetch && git push", "st": "status"}.items():
        subprocess.run(["git", "-C", tmp_path, "config", f"alias.{alias}", expansion], check=True)
    assert [run_hook(f"git {alias}") for alias in ("ci", "up", "st")] == ["deny", "deny", None]


def test_mcp_tools_are_matched_by_name_on_any_server(run_hook):
    assert run_hook(tool="mcp__my-github__create_pull_request") == "deny"
    assert run_hook(tool="mcp__plugin_sonar_ide__intellij_plugin_restart") == "ask"
    assert run_hook(tool="mcp__plugin_sonar_ide__intellij_compile") is None


@pytest.mark.parametrize(
    ("prompt", "command", "expected_decision"),
    [
        ("/sonar approve K1", "sonar approve K1", None),
        ("/sonar:sonar approve K1 K2", "sonar approve K2 2>&1", None),
        ("/sonar --action=approve --id=shop --key=K1", "sonar approve K1", None),
        ("/sonar reject K1 it drops the check", "sonar reject K1 --reason 'It drops the check'", None),
        ("/sonar approve --all --rule F401", "sonar approve --all --rule=F401", None),
        ("/sonar approve --all --rule F401", "sonar approve --all", "ask"),
        ("/sonar approve K1", "sonar approve K1 K2", "ask"),
        ("/sonar approve K1", "sonar approve K1 && sonar approve --all", "ask"),
        ("/sonar approve K1", "sonar-orchestrator approve K1", None),
        ("/sonar approve K1", "sonar-orchestrator approve K2", "ask"),
        ("/sonar approve K1", "sonar approve K1 --patch 0123456789ab", None),
        ("/sonar approve K1 --patch 0123456789ab", "sonar approve K1 --patch=0123456789ab", None),
        ("/sonar approve K1 --patch 0123456789ab", "sonar approve K1", "ask"),
        ("/sonar approve K1 --patch 0123456789ab", "sonar approve K1 --patch ba9876543210", "ask"),
        ("/sonar reject K1", "sonar approve K1", "ask"),
        ("/sonar status", "sonar approve K1", "ask"),
        ("/sonar decline --rule S1 --path a", "sonar-orchestrator decline --rule S1 --reason Noise", "ask"),
        ("Should I /sonar approve K1?", "sonar approve K1", "ask"),
        ("/sonar-dashboard", "sonar dashboard --serve", "ask"),
    ],
)
def test_only_the_decision_in_the_user_prompt_runs_without_confirmation(run_hook, prompt, command, expected_decision):
    assert run_hook(prompt=prompt) is None
    assert run_hook(command) == expected_decision


def test_user_prompt_decision_is_limited_to_its_session_and_expires_at_the_next_prompt(run_hook):
    run_hook(prompt="/sonar approve K1")
    assert run_hook("sonar approve K1", session_id="second") == "ask"
    run_hook(prompt="Wait, no.")
    assert run_hook("sonar approve K1") == "ask"
