"""Enforces the permissions in the plugin's settings.json, which Claude Code ignores in a plugin.

The hook runs on the system's `python3`, so it uses only the standard library and no recent syntax.
"""

from __future__ import annotations

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from shell_commands import Command, find_commands

DECISION_REASONS = {
    "deny": "The sonar plugin denies `{rule}`: only the user commits, pushes, opens pull requests or discards work. "
    "Do not try another way. Show the user the command, so that they can run it.",
    "ask": "`{rule}` needs the user's confirmation.",
}
_DECISION_PROMPT = re.compile(r"\s*/(?:sonar:)?sonar\s+(?:.*--action[= ])?(approve|reject)\b", re.DOTALL)


def main() -> None:
    event = json.load(sys.stdin)
    if event["hook_event_name"] == "UserPromptSubmit":
        save_decision_prompt(event)
        return
    settings = json.loads((Path(__file__).parents[1] / "settings.json").read_text(encoding="utf-8"))
    commands = find_commands(str(event["tool_input"].get("command", "")), event["cwd"])
    unrequested_commands = [command for command in commands if not is_requested_by_user(command, event)]
    for decision, checked_commands in (("deny", commands), ("ask", unrequested_commands)):
        if rule := find_matching_rule(settings["permissions"][decision], event["tool_name"], checked_commands):
            hook_output = {
                "hookEventName": "PreToolUse",
                "permissionDecision": decision,
                "permissionDecisionReason": DECISION_REASONS[decision].format(rule=rule),
            }
            print(json.dumps({"hookSpecificOutput": hook_output}))
            return


def find_matching_rule(rules: list[str], tool_name: str, commands: list[Command]) -> str | None:
    for rule in rules:
        if rule.startswith("Bash("):
            rule_command = rule[len("Bash(") : -len(":*)")]
            if any(command.matches_rule(Command.from_words(rule_command.split())) for command in commands):
                return rule_command
        # Users choose the names of their MCP servers, so only the tool name is compared.
        elif rule.rpartition("__")[2] == tool_name.rpartition("__")[2]:
            return tool_name
    return None


def save_decision_prompt(event: dict[str, Any]) -> None:
    """Store a `/sonar approve` or `/sonar reject` prompt until the user's next message."""
    prompt_path = _get_prompt_path(event)
    if prompt_path and _DECISION_PROMPT.match(event["prompt"]):
        prompt_path.parent.mkdir(parents=True, exist_ok=True)
        prompt_path.write_text(event["prompt"], encoding="utf-8")
    elif prompt_path:
        prompt_path.unlink(missing_ok=True)


def is_requested_by_user(command: Command, event: dict[str, Any]) -> bool:
    """Whether the user's last prompt requested `command`: no additional keys, and no omitted filter or digest."""
    prompt_path = _get_prompt_path(event)
    if command.executable != "sonar" or not prompt_path or not prompt_path.is_file():
        return False
    prompt = prompt_path.read_text(encoding="utf-8")
    decision_match = _DECISION_PROMPT.match(prompt)
    if not decision_match or command.arguments[:1] != [decision_match[1]]:
        return False
    prompt_words, command_words = _normalize_arguments(prompt.split()[1:]), _normalize_arguments(command.arguments)
    prompt_digests, command_digests = _parse_patch_digests(prompt.split()), _parse_patch_digests(command.arguments)
    if "--patch" in prompt_words and not (command_digests and command_digests <= prompt_digests):
        return False
    # A digest only restricts a decision, so the command may add one.
    prompt_words -= {"--patch", *prompt_digests}
    command_words -= {"--patch", *command_digests}
    if "--all" in command_words:
        return command_words == prompt_words - {"--action"}
    return command_words <= prompt_words


def _parse_patch_digests(arguments: list[str]) -> set[str]:
    return set(re.findall(r"(?:^|\s)--patch[= ]['\"]?([0-9a-f]+)(?!\S*\w)", " ".join(arguments)))


def _normalize_arguments(arguments: list[str]) -> set[str]:
    """Return the words in `arguments`, without redirections and without `--reason` and its free-text value."""
    words = [word.strip("\"',") for argument in arguments for word in argument.split("=", 1)]
    words = [word for word in words if not re.match(r"\d?[<>]", word)]  # redirections such as 2>&1
    if "--reason" in words:
        del words[words.index("--reason") : words.index("--reason") + 2]
    return set(words)


def _get_prompt_path(event: dict[str, Any]) -> Path | None:
    data_directory = os.environ.get("CLAUDE_PLUGIN_DATA")
    return Path(data_directory, f"decision-{Path(event['session_id']).name}") if data_directory else None


if __name__ == "__main__":
    main()
