"""Finds the commands in a shell command line, including those in wrappers, substitutions and git aliases."""

from __future__ import annotations

import re
import shlex
import subprocess
from pathlib import PurePath
from typing import NamedTuple

# For each executable that a rule can name: the options before the subcommand that take a value.
_GLOBAL_OPTIONS = {
    "git": ("-C", "-c", "--git-dir", "--work-tree", "--namespace"),
    "gh": ("-R", "--repo"),
    "glab": ("-R", "--repo"),
    "sonar": ("--workspace", "-w"),
    "rm": (),
}
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish", "eval")
_NON_EXECUTING_COMMANDS = ("echo", "printf", "grep", "rg", "man", "which", "type", "tldr")
_CANONICAL_ARGUMENTS = {"--force": "-f", "--recursive": "-r", "-R": "-r", "./": ".", ":/": "."}
_OPERATORS = ";&|()`\n"
_HERE_DOCUMENT = re.compile(r"^(.*(?<!<)<<-?\s*(['\"]?)(\w+)\2.*)\n((?:.*\n)*?)\t*\3$", re.MULTILINE)
_COMMENT = re.compile(r"^\s*#.*", re.MULTILINE)
_QUOTED_STRING = re.compile(r"'[^']*'|\"((?:\\.|[^\"\\])*)\"")


class Command(NamedTuple):
    executable: str
    arguments: list[str]  # starting with the subcommand

    @classmethod
    def from_words(cls, words: list[str]) -> Command:
        executable, arguments = _get_executable_name(words[0]), words[1:]
        while executable != "rm" and arguments and arguments[0].startswith("-"):
            arguments = arguments[2 if arguments[0] in _GLOBAL_OPTIONS[executable] else 1 :]
        return cls(executable, arguments)

    def matches_rule(self, rule: Command) -> bool:
        """Whether this command has the subcommand and arguments of `rule`, in any order or equivalent form."""
        return (
            self.executable == rule.executable
            and (self.executable == "rm" or self.arguments[:1] == rule.arguments[:1])
            and _canonicalize_arguments(rule.arguments) <= _canonicalize_arguments(self.arguments)
            and "--help" not in self.arguments[:2]
        )


def find_commands(command_line: str, directory: str) -> list[Command]:
    command_line = _COMMENT.sub("", _HERE_DOCUMENT.sub(_strip_unexecuted_body, command_line.replace("\\\n", "")))
    commands = []
    for quoted_text in _QUOTED_STRING.findall(command_line):
        for substitution in re.findall(r"(?<!\\)(?:\$\(([^)]*)|`([^`]*)`)", quoted_text):
            commands += find_commands("".join(substitution), directory)
    for words in _split_simple_commands(command_line):
        commands += _find_commands_in_words(words, directory)
    return commands


def _find_commands_in_words(words: list[str], directory: str) -> list[Command]:
    """Search all `words` for an executable, to handle wrappers such as env, sudo, xargs, timeout and find -exec."""
    for index, word in enumerate(words):
        executable = _get_executable_name(word)
        if index == 0 and executable in _NON_EXECUTING_COMMANDS:
            break
        if executable in _SHELLS:
            return find_commands(" ".join(words[index + 1 :]), directory)
        if executable in _GLOBAL_OPTIONS:
            command = Command.from_words(words[index:])
            if executable == "git" and command.arguments:
                return [command, *_expand_git_alias(command, directory)]
            return [command, *_find_commands_in_words(words[index + 1 :], directory)]
    return []


def _expand_git_alias(command: Command, directory: str) -> list[Command]:
    alias, *arguments = command.arguments
    try:
        result = subprocess.run(["git", "-C", directory, "config", f"alias.{alias}"], capture_output=True, text=True)
    except OSError:
        return []
    expansion = result.stdout.strip()
    if not expansion:
        return []
    command_line = expansion[1:] if expansion.startswith("!") else f"git {expansion}"
    simple_commands = _split_simple_commands(f"{command_line} {shlex.join(arguments)}")
    return [Command.from_words(words[words.index("git") :]) for words in simple_commands if "git" in words]


def _canonicalize_arguments(arguments: list[str]) -> set[str]:
    """Split combined flags such as `-rf`, and map equivalent arguments to one form."""
    words = []
    for argument in arguments:
        words += [f"-{letter}" for letter in argument[1:]] if re.fullmatch(r"-[A-Za-z]+", argument) else [argument]
    return {_CANONICAL_ARGUMENTS.get(word, word) for word in words}


def _get_executable_name(word: str) -> str:
    file_name = PurePath(word).name
    is_sonar = file_name == "sonar-orchestrator" or word == "orchestrator"  # python -m orchestrator
    return "sonar" if is_sonar else file_name


def _split_simple_commands(command_line: str) -> list[list[str]]:
    lexer = shlex.shlex(command_line, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.commenters, lexer.whitespace_split = " \t\r", "", True
    try:
        tokens = list(lexer)
    except ValueError:  # an unclosed quote, such as an apostrophe in a comment
        return _split_simple_commands(re.sub(r"['\"\\]", "", command_line))
    commands: list[list[str]] = [[]]
    for token in tokens:
        if token and not token.strip(_OPERATORS):
            commands.append([])
        else:
            commands[-1].append(token)
    return commands


def _strip_unexecuted_body(here_document: re.Match[str]) -> str:
    """Return only the first line of `here_document`, unless a shell executes its body."""
    first_line = here_document[1]
    is_executed = any(
        _get_executable_name(word) in _SHELLS for words in _split_simple_commands(first_line) for word in words
    )
    return here_document[0] if is_executed else first_line
