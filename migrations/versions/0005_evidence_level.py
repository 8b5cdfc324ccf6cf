"""Adds `issues.evidence_level`. Nothing was measured for the patches that exist, so their level is `unknown`."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("issues", sa.Column("evidence_level", sa.Text))
    op.execute("UPDATE issues SET evidence_level = 'unknown' WHERE state IN ('DONE', 'APPROVED', 'MERGED')")
