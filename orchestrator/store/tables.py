"""The schema. A change here needs a migration in `migrations/versions/`, and `REVISION` set to it."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Float,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISION = "0006"

metadata = MetaData()

issues = Table(
    "issues",
    metadata,
    Column("key", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("line", Integer),
    Column("rule", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("severity", Text, nullable=False),
    Column("rank", Integer, nullable=False),
    Column("type", Text, nullable=False),
    Column("quality", Text),
    Column("clean_code_attribute", Text),
    Column("line_hash", Text),
    Column("source", Text, nullable=False),
    Column("rule_context", Text),
    Column("reported_at", Text),
    Column("state", Text, nullable=False),
    Column("assignee", Text),
    Column("reason", Text),
    Column("ticket", Text),
    Column("batch_id", Text),
    Column("analysis_attempts", Integer, nullable=False, server_default="0"),
    Column("fix_attempts", Integer, nullable=False, server_default="0"),
    Column("feedback", JSON(none_as_null=True)),
    Column("analysis", JSON(none_as_null=True)),
    Column("rescanned", Boolean),
    Column("created_at", DateTime, nullable=False),
    Column("claimed_at", DateTime),
    Column("updated_at", DateTime),
    Column("reason_code", Text),
    Column("rejections", JSON(none_as_null=True)),
    Column("locations", Text),
    Column("evidence_level", Text),
    Column("suggested_fix", Text),
    Index("issues_by_file", "project", "path", "state"),
    Index("issues_in_claim_order", "state", "rank", "project", "path"),
    Index("issues_by_batch", "batch_id"),
)

rules = Table(
    "rules",
    metadata,
    Column("key", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("url", Text),
)

# The primary key guarantees one owner per file.
file_owners = Table(
    "file_owners",
    metadata,
    Column("project", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("owner", Text, nullable=False),
)

# Additional files that an issue's fix changes. They are owned for as long as the issue's own file is.
borrowed_files = Table(
    "borrowed_files",
    metadata,
    Column("issue_key", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Index("borrowed_by_file", "project", "path"),
)

batches = Table(
    "batches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("fixer", Text),
    Column("ticket", Text),
    Column("base", Text),
    Column("digest", Text),
    Column("sequence", Integer),
    Column("updated_at", DateTime, nullable=False),
    Column("paths", JSON, nullable=False),
    Column("evidence", Text, nullable=False),
    Column("pins", LargeBinary),
    Column("patch", LargeBinary),
    Index("batches_by_state", "state", "project"),
    Index("batches_in_order", "sequence"),
)

decisions = Table(
    "decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("batch_id", Text, nullable=False, index=True),
    Column("digest", Text, nullable=False),
    Column("approved", Boolean, nullable=False),
    Column("by", Text, nullable=False),
    Column("via", Text, nullable=False),
    Column("reason", Text),
    Column("at", DateTime, nullable=False),
)

# One row per phase of an issue, written when the issue leaves that state.
issue_executions = Table(
    "issue_executions",
    metadata,
    Column("execution_id", Integer, primary_key=True),
    Column("issue_key", Text, nullable=False, index=True),
    Column("phase", Text, nullable=False),
    Column("status", Text, nullable=False),  # success, failed, blocked or superseded
    Column("attempt_number", Integer, nullable=False),
    Column("started_at", DateTime, nullable=False),
    Column("completed_at", DateTime, nullable=False),
    Column("duration_ms", Float, nullable=False),
    Column("error_message", Text),
)

state_transitions = Table(
    "state_transitions",
    metadata,
    Column("transition_id", Integer, primary_key=True),
    Column("issue_key", Text, nullable=False, index=True),
    Column("from_status", Text, nullable=False),
    Column("to_status", Text, nullable=False),
    Column("transitioned_at", DateTime, nullable=False),
    Column("triggered_by", Text, nullable=False),
    Column("attempt_number", Integer, nullable=False),
    Column("notes", Text),
)

error_log = Table(
    "error_log",
    metadata,
    Column("error_id", Integer, primary_key=True),
    Column("issue_key", Text, nullable=False, index=True),
    Column("phase", Text, nullable=False),
    Column("attempt_number", Integer, nullable=False),
    Column("error_type", Text, nullable=False),
    Column("error_message", Text, nullable=False),
    Column("review_suggestions", JSON, nullable=False),
    Column("created_at", DateTime, nullable=False),
)

# Cost and duration: one row per agent, test or scan run.
expenses = Table(
    "expenses",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("project", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("kind", Text, nullable=False),  # an agent's role, or suite, pinning or scan
    Column("issues", Integer, nullable=False),
    Column("seconds", Float, nullable=False),
    Column("cost_usd", Float, nullable=False),
    Column("prompt_bytes", Integer, nullable=False),
    Column("at", DateTime, nullable=False),
)

# At most one run per user name, across all machines.
leases = Table(
    "leases",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("worker", Text, nullable=False),
    Column("expires_at", DateTime, nullable=False),
)

# The key-value store: the open budget, Jira's sync state, the read position in a sheet's log.
memos = Table(
    "memos",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# A copy of the rows of a sheet's log, from which deleted rows are restored.
sheet_rows = Table(
    "sheet_rows",
    metadata,
    Column("id", Text, primary_key=True),
    Column("actor", Text, nullable=False),
    Column("at", Text, nullable=False),
    Column("events", Text, nullable=False),
)

# The latest version of each named value in a sheet's log.
sheet_entries = Table(
    "sheet_entries",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("generation", Integer, nullable=False),
    Column("sequence", Integer, nullable=False),
    Column("writer", Text, nullable=False),
    Column("value", Text, nullable=False),
)
