"""Adds `issues.locations`: the columns and secondary locations. The next intake fills it for unstarted issues."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("issues", sa.Column("locations", sa.Text))
