"""Adds `issues.suggested_fix`. The next intake fills it for the issues that exist."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("issues", sa.Column("suggested_fix", sa.Text))
