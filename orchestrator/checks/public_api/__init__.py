"""Finds the public members that a patch removes, renames or narrows. Code outside the repository may use them."""

from orchestrator.checks.public_api.comparison import find_api_changes

__all__ = ["find_api_changes"]
