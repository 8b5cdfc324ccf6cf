"""Runs untrusted code: agents, and the project's commands after an agent has edited it."""

from orchestrator.sandbox.sandbox import Sandbox

__all__ = ["Sandbox"]
