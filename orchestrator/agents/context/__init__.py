"""Collects the facts about a repository that an agent would otherwise search for."""

from orchestrator.agents.context.provider import ContextProvider

__all__ = ["ContextProvider"]
