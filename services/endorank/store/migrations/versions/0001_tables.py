"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

# Answers may be deleted, but only with their patient.
_REFUSED = [("audit", "UPDATE"), ("audit", "DELETE"), ("answers", "UPDATE")]


def upgrade() -> None:
    _create_tables()
    if op.get_bind().dialect.name == "sqlite":
        refuse = "BEGIN SELECT RAISE(ABORT, 'append-only'); END"
    else:
        op.execute(
            "CREATE FUNCTION refuse() RETURNS trigger AS $$BEGIN RAISE 'append-only'; END$$ LANGUAGE plpgsql"
        )
        refuse = "EXECUTE FUNCTION refuse()"
    for table, change in _REFUSED:
        op.execute(f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} FOR EACH ROW {refuse}")


def _create_tables() -> None:
    op.create_table(
        "audit",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="audit_pk"),
    )
    op.create_table(
        "erasures",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("was_pooled", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="erasures_pk"),
    )
    op.create_table(
        "models",
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("test_pairs", sa.Integer(), nullable=False),
        sa.Column("test_accuracy", sa.Double(), nullable=True),
        sa.Column("saw_deleted_patient", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("model_id", name="models_pk"),
    )
    op.create_table(
        "patients",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("split", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="patients_pk"),
    )
    op.create_index("patients_split_index", "patients", ["split"], unique=False)
    op.create_table(
        "sessions",
        sa.Column("secret_hash", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("is_link", sa.Boolean(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("secret_hash", name="sessions_pk"),
    )
    op.create_table(
        "users",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("name", name="users_pk"),
        sa.UniqueConstraint("token_hash", name="users_token_hash_unique"),
    )
    op.create_table(
        "last_start",
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.model_id"], name="last_start_model_id_fk"),
        sa.PrimaryKeyConstraint("model_id", name="last_start_pk"),
    )
    op.create_table(
        "model_frames",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.model_id"], name="model_frames_model_id_fk"),
        sa.PrimaryKeyConstraint("key", "model_id", name="model_frames_pk"),
    )
    op.create_table(
        "pool",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("patient", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=False),
        sa.Column("plain", sa.Boolean(), nullable=False),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["patient"], ["patients.digest"], name="pool_patient_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pool_pk"),
        sa.UniqueConstraint("key", name="pool_key_unique"),
    )
    op.create_index("pool_patient_index", "pool", ["patient"], unique=False)
    op.create_table(
        "promotions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["model_id"], ["models.model_id"], name="promotions_model_id_fk"),
        sa.PrimaryKeyConstraint("id", name="promotions_pk"),
    )
    op.create_table(
        "rounds",
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("plan", sa.JSON(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("model_id", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["model_id"], ["models.model_id"], name="rounds_model_id_fk"),
        sa.PrimaryKeyConstraint("number", name="rounds_pk"),
    )
    op.create_table(
        "studies",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Text(), nullable=False),
        sa.Column("patient_id", sa.Text(), nullable=True),
        sa.Column("day", sa.Integer(), nullable=True),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("complete", sa.Boolean(), nullable=False),
        sa.Column("frames_received", sa.Integer(), nullable=False),
        sa.Column("worst_score", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["model_id"], ["models.model_id"], name="studies_model_id_fk"),
        sa.PrimaryKeyConstraint("id", name="studies_pk"),
        sa.UniqueConstraint("study_id", name="studies_study_id_unique"),
        sqlite_autoincrement=True,
    )
    op.create_index("studies_patient_id_index", "studies", ["patient_id"], unique=False)
    op.create_table(
        "questions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("split", sa.Text(), nullable=False),
        sa.Column("left", sa.Text(), nullable=False),
        sa.Column("right", sa.Text(), nullable=True),
        sa.Column("open", sa.Boolean(), nullable=False),
        sa.Column("only_for", sa.Text(), nullable=True),
        sa.Column("not_for", sa.Text(), nullable=True),
        sa.Column("leased_to", sa.Text(), nullable=True),
        sa.Column("leased_until", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["left"], ["pool.key"], name="questions_left_fk", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["right"], ["pool.key"], name="questions_right_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="questions_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("questions_left_index", "questions", ["left"], unique=False)
    op.create_index("questions_queue", "questions", ["open", "kind", "id"], unique=False)
    op.create_index("questions_right_index", "questions", ["right"], unique=False)
    op.create_index("questions_round_index", "questions", ["round"], unique=False)
    op.create_table(
        "study_frames",
        sa.Column("study", sa.Integer(), nullable=False),
        sa.Column("index", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("time_seconds", sa.Double(), nullable=True),
        sa.Column("segment", sa.Text(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("uncertainty", sa.Double(), nullable=True),
        sa.Column("flaw", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["study"], ["studies.id"], name="study_frames_study_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("study", "index", name="study_frames_pk"),
    )
    op.create_index("study_frames_key_index", "study_frames", ["key"], unique=False)
    op.create_table(
        "arriving_frames",
        sa.Column("study", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["study"], ["studies.id"], name="arriving_frames_study_fk", ondelete="CASCADE"
        ),
    )
    op.create_index("arriving_frames_study_index", "arriving_frames", ["study"], unique=False)
    op.create_table(
        "answers",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("question", sa.Integer(), nullable=False),
        sa.Column("rater", sa.Text(), nullable=False),
        sa.Column("answered_at", sa.DateTime(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=True),
        sa.Column("grade", sa.Text(), nullable=True),
        sa.Column("side", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("seconds", sa.Double(), nullable=True),
        sa.Column("undoes", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(
            ["question"], ["questions.id"], name="answers_question_fk", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["undoes"], ["answers.id"], name="answers_undoes_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="answers_pk"),
        sa.UniqueConstraint("undoes", name="answers_undoes_unique"),
        sqlite_autoincrement=True,
    )
    op.create_index("answers_question_index", "answers", ["question"], unique=False)
    op.create_index("answers_rater_index", "answers", ["rater"], unique=False)
