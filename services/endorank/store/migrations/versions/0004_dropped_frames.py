"""Lets a live study record the frames that its sender dropped, and where the source was lost."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("studies", sa.Column("frames_dropped", sa.Integer, nullable=False, server_default="0"))
    op.add_column("study_frames", sa.Column("dropped_before", sa.Integer))
    op.add_column("study_frames", sa.Column("source_was_lost", sa.Boolean))
