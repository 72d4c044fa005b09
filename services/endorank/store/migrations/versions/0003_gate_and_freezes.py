"""Gives a study's rows a place for the gate's reason, and for the sketch by which freezes are found."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("study_frames", sa.Column("unusable", sa.Text))
    op.add_column("study_frames", sa.Column("sketch", sa.LargeBinary))
