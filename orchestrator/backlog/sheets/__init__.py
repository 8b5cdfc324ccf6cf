"""The queue in a Google sheet. Its log is the source of truth, and each member's SQLite database is a replica."""

from orchestrator.backlog.sheets.queue import SheetBacklog

__all__ = ["SheetBacklog"]
