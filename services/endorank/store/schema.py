"""The tables. A change here needs a migration; the revision is the database's format version."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)


class Moment(TypeDecorator[datetime]):
    """A column of times that are always in UTC, although SQLite forgets time zones."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


def now() -> datetime:
    return datetime.now(UTC)


def _required(name: str, *kind: Any, **options: Any) -> Column[Any]:
    return Column(name, *kind, nullable=False, **options)


def _owned_by(column: str) -> ForeignKey:
    return ForeignKey(column, ondelete="CASCADE")


metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_name)s_unique",
        "ix": "%(table_name)s_%(column_0_name)s_index",
    }
)

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    _required("role", Text),
    Column("token_hash", Text, unique=True),  # none once revoked
    Column("expires_at", Moment),
)

sessions = Table(  # browsers that are signed in, and links that sign one in once
    "sessions",
    metadata,
    Column("secret_hash", Text, primary_key=True),
    _required("token_hash", Text),  # so that revoking a token ends its sessions
    _required("is_link", Boolean),
    _required("expires_at", Moment),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("at", Moment, default=now),
    _required("user", Text),
    _required("action", Text),
    _required("subject", Text),
    Column("study", Integer),  # a study's number, which leads to its id only while the study exists
)

digest_key = Table(  # at most one row: which key in the object store made the digests below
    "digest_key",
    metadata,
    Column("fingerprint", Text, primary_key=True),
)

models = Table(
    "models",
    metadata,
    Column("model_id", Text, primary_key=True),
    _required("created_at", Moment, default=now),
    _required("test_pairs", Integer, default=0),
    Column("test_accuracy", Double),
    Column("test_results", Text),  # a 1 for each test pair that it orders rightly, else a 0
    _required("saw_deleted_patient", Boolean, default=False),
)

promotions = Table(  # a stack: the top is served, and rolling back pops it
    "promotions",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("model_id", ForeignKey("models.model_id")),
)

last_start = Table(  # at most one row: the model that `serve --model` named last
    "last_start",
    metadata,
    Column("model_id", ForeignKey("models.model_id"), primary_key=True),
)

studies = Table(
    "studies",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("study_id", Text, unique=True),
    Column("patient_id", Text, index=True),
    Column("day", Integer),
    _required("sender", Text),
    _required("model_id", ForeignKey("models.model_id")),
    _required("created_at", Moment, default=now),
    _required("complete", Boolean, default=False),
    _required("frames_received", Integer, default=0),
    Column("worst_score", Double),
    Column("summary_version", Integer),  # of the rules that gave the worst score
    Column("masks", JSON),  # the service's, when the study began
    _required("frames_dropped", Integer, server_default="0"),  # by a live sender
    Column("last_mark", Integer),  # the number of its newest row in study_marks
    Column("frames_stored_at", Moment),  # when the last ones came; none if an earlier release stored them
    Column("expired_at", Moment),  # when retention last ran out
    sqlite_autoincrement=True,  # a deleted study's number is never given to another
)

study_frames = Table(
    "study_frames",
    metadata,
    Column("study", _owned_by("studies.id"), primary_key=True),
    Column("index", Integer, primary_key=True),
    Column("key", Text, index=True),
    Column("time_seconds", Double),
    Column("segment", Text),
    Column("score", Double),
    Column("uncertainty", Double),
    Column("flaw", Text),
    Column("error", Text),
    Column("unusable", Text),  # the gate's reason
    Column("sketch", LargeBinary),  # a few grey levels, by which freezes are found
    Column("dropped_before", Integer),
    Column("source_was_lost", Boolean),
    Column("expired", Boolean),  # the row keeps its key, but no longer holds the frame
)

study_marks = Table(  # append-only: an undo is a row that names the mark it takes back
    "study_marks",
    metadata,
    Column("study", _owned_by("studies.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("author", Text),
    _required("created_at", Moment, default=now),
    Column("kind", Text),
    Column("start_seconds", Double),
    Column("end_seconds", Double),
    Column("first_index", Integer),
    Column("last_index", Integer),
    Column("segment", Text),
    Column("reason", Text),
    Column("undoes", Integer),
)

arriving_frames = Table(  # may be stored but have no row yet; without this, deletion would miss them
    "arriving_frames",
    metadata,
    Column("study", _owned_by("studies.id"), nullable=False, index=True),
    _required("key", Text),
)

importing_frames = Table(  # the same, for frames on their way into the pool
    "importing_frames",
    metadata,
    _required("key", Text, index=True),
    _required("since", Moment),
)

erased_streams = Table(  # studies that were erased while unfinished, and whose sender may yet reconnect
    "erased_streams",
    metadata,
    _required("digest", Text, index=True),  # of the study's id
    _required("until", Moment),
)

patients = Table(
    "patients",
    metadata,
    Column("digest", Text, primary_key=True),  # imported ids are often folder names, so they are not kept
    _required("split", Text, index=True),
)

pool = Table(
    "pool",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("key", Text, unique=True),
    _required("patient", _owned_by("patients.digest"), index=True),
    _required("fingerprint", LargeBinary),
    _required("plain", Boolean),
    _required("withdrawn", Boolean, default=False),  # a rater cannot judge it
)

rounds = Table(
    "rounds",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    _required("plan", JSON),
    _required("stage", Text),
    Column("job_id", Text),
    Column("error", Text),
    Column("model_id", ForeignKey("models.model_id")),
)

questions = Table(
    "questions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("round", Integer, index=True),
    _required("kind", Text),
    _required("split", Text),  # of its frames; an imported pair can be "mixed"
    _required("left", _owned_by("pool.key"), index=True),
    Column("right", _owned_by("pool.key"), index=True),
    _required("open", Boolean, default=True),
    Column("only_for", Text),  # a repeat is for the first rater, or for anyone else
    Column("not_for", Text),
    Column("leased_to", Text),
    Column("leased_until", Moment),
    Index("questions_queue", "open", "kind", "id"),
    sqlite_autoincrement=True,
)

answers = Table(  # append-only: an undo is a row that names the answer it takes back
    "answers",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("question", _owned_by("questions.id"), index=True),
    _required("rater", Text, index=True),
    _required("answered_at", Moment, default=now),
    Column("verdict", Text),
    Column("grade", Text),
    Column("side", Text),
    Column("reason", Text),
    Column("seconds", Double),
    Column("undoes", _owned_by("answers.id"), unique=True),
    Column("source", Text, index=True),  # a digest of the name of the file that it was imported from
    sqlite_autoincrement=True,
)

model_frames = Table(  # the frames that a model was trained or calibrated on
    "model_frames",
    metadata,
    Column("key", Text, primary_key=True),
    Column("model_id", ForeignKey("models.model_id"), primary_key=True),
)

erasures = Table(  # frames whose records are gone, until their objects are too
    "erasures",
    metadata,
    Column("key", Text, primary_key=True),
    _required("was_pooled", Boolean),
    Column("request", Text),  # what was to be deleted, so that asking again finishes the job
    Column("noted_at", Moment, default=now),
)
