"""Coding agents behind one interface, and deterministic fixers that need no model."""

lazy from orchestrator.agents.agent import Agent, create_agent
lazy from orchestrator.agents.context import ContextProvider
lazy from orchestrator.agents.detection import get_agent_name
lazy from orchestrator.agents.fixers import Fixer, create_fixers
lazy from orchestrator.agents.history import write_history
lazy from orchestrator.agents.tasks import (
    AgentResult,
    AnalysisReply,
    AnalysisReview,
    CharacterizationReply,
    FixReply,
    Reply,
    Role,
    Task,
)

__all__ = [
    "Agent",
    "AgentResult",
    "AnalysisReply",
    "AnalysisReview",
    "CharacterizationReply",
    "ContextProvider",
    "FixReply",
    "Fixer",
    "Reply",
    "Role",
    "Task",
    "create_agent",
    "create_fixers",
    "get_agent_name",
    "write_history",
]
