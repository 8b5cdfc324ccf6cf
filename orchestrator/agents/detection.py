"""Determines which agent is configured, without importing its adapter."""

import shutil

from orchestrator.settings import Settings

NPM_PACKAGES = {"claude": "@anthropic-ai/claude-code", "codex": "@openai/codex"}


def get_agent_name(settings: Settings) -> str:
    """Return `AGENT_CLI`. It defaults to `command` if `AGENT_COMMAND` is set, else to the first CLI on PATH."""
    default_name = "command" if settings.agent_command else next(filter(shutil.which, NPM_PACKAGES), "none")
    return settings.agent_cli or default_name
