"""Adds a study's marks, and the record of which of its frames have expired."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("studies", sa.Column("last_mark", sa.Integer))
    op.add_column("studies", sa.Column("frames_stored_at", sa.DateTime))
    op.add_column("studies", sa.Column("expired_at", sa.DateTime))
    op.add_column("study_frames", sa.Column("expired", sa.Boolean))
    op.create_table(
        "study_marks",
        sa.Column("study", sa.Integer, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("kind", sa.Text),
        sa.Column("start_seconds", sa.Double),
        sa.Column("end_seconds", sa.Double),
        sa.Column("first_index", sa.Integer),
        sa.Column("last_index", sa.Integer),
        sa.Column("segment", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("undoes", sa.Integer),
        sa.PrimaryKeyConstraint("study", "number", name="study_marks_pk"),
        sa.ForeignKeyConstraint(["study"], ["studies.id"], name="study_marks_study_fk", ondelete="CASCADE"),
    )
