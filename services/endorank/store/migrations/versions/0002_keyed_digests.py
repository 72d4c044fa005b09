"""Keys the digests of patients' ids, gives pooled studies digests of their own, and adds columns.

Like every migration, it spells out the rules of its day and does not import them.
"""

import hashlib
import hmac
import secrets
import unicodedata
from typing import Any

import sqlalchemy as sa
from alembic import context, op

from endorank.errors import NotReady

revision = "0002"
down_revision = "0001"

_NEW_COLUMNS: list[tuple[str, str, Any]] = [
    ("users", "expires_at", sa.DateTime),
    ("audit", "study", sa.Integer),
    ("models", "test_results", sa.Text),
    ("studies", "summary_version", sa.Integer),
    ("studies", "masks", sa.JSON),
    ("answers", "source", sa.Text),
    ("erasures", "request", sa.Text),
    ("erasures", "noted_at", sa.DateTime),
]


def upgrade() -> None:
    _add_columns_and_tables()
    _trim_patient_ids()
    pooled_patients = _rows("SELECT digest, split FROM patients")
    deleted_patients = _rows("SELECT id, subject FROM audit WHERE action = 'deleted patient'")
    if pooled_patients or deleted_patients:
        key = _make_key()
        _key_the_pool(key, dict(pooled_patients))
        _key_the_audit_log(key, dict(deleted_patients))


def _add_columns_and_tables() -> None:
    for table, column, kind in _NEW_COLUMNS:
        op.add_column(table, sa.Column(column, kind))
    op.create_table(
        "digest_key",
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("fingerprint", name="digest_key_pk"),
    )
    op.create_table(
        "importing_frames",
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("since", sa.DateTime, nullable=False),
    )
    op.create_table(
        "erased_streams",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("until", sa.DateTime, nullable=False),
    )
    for table, column in [("answers", "source"), ("importing_frames", "key"), ("erased_streams", "digest")]:
        op.create_index(f"{table}_{column}_index", table, [column])


def _trim_patient_ids() -> None:
    for number, given in _rows("SELECT id, patient_id FROM studies WHERE patient_id IS NOT NULL"):
        if _canonical(given) != given:
            trimmed = _canonical(given) or None
            _run("UPDATE studies SET patient_id = :trimmed WHERE id = :id", trimmed=trimmed, id=number)


def _make_key() -> bytes:
    """Puts a new key in the object store, having checked that this is the store of this database."""
    objects = context.config.attributes["open_objects"]()
    expected = [f"v1/models/{id}.json" for id, _ in _rows("SELECT model_id, 0 FROM models LIMIT 10")]
    expected += [f"v1/frames/{key[:2]}/{key}.png" for key, _ in _rows("SELECT key, 0 FROM pool LIMIT 10")]
    if expected and not any(map(objects.exists, expected)):
        raise NotReady(
            "the database cannot be upgraded, because the object store does not hold its models or frames; "
            "run `endorank migrate` with all of the service's storage settings"
        )
    key = secrets.token_bytes(32)
    fingerprint = hashlib.sha256(key).hexdigest()
    objects.put(f"v1/keys/{fingerprint}", key)
    _run("INSERT INTO digest_key VALUES (:fingerprint)", fingerprint=fingerprint)
    return key


def _key_the_pool(key: bytes, splits: dict[str, str]) -> None:
    """A study with no patient was pooled as if its id were a patient's. Its frames move out first."""
    for number, study_id in _rows("SELECT id, study_id FROM studies WHERE patient_id IS NULL"):
        old = hashlib.sha256(f"patient {_canonical(study_id)}".encode()).hexdigest()[:32]
        if old in splits:
            its_frames = f"key IN (SELECT key FROM study_frames WHERE study = {number})"
            _move_frames(old, _keyed(key, "study", old), splits[old], its_frames)
    for old, split in splits.items():
        _move_frames(old, _keyed(key, "patient", old), split)
    _run("DELETE FROM patients WHERE digest NOT IN (SELECT patient FROM pool)")


def _move_frames(old: str, new: str, split: str, which: str = "TRUE") -> None:
    _run("INSERT INTO patients VALUES (:new, :split) ON CONFLICT DO NOTHING", new=new, split=split)
    _run(f"UPDATE pool SET patient = :new WHERE patient = :old AND {which}", new=new, old=old)


def _key_the_audit_log(key: bytes, digests: dict[int, str]) -> None:
    """The one time that audit rows are rewritten. The guard is back before the transaction ends."""
    if op.get_bind().dialect.name == "sqlite":
        ((_, restore),) = _rows("SELECT name, sql FROM sqlite_master WHERE name = 'audit_no_UPDATE'")
        _run("DROP TRIGGER audit_no_UPDATE")
    else:
        restore = "ALTER TABLE audit ENABLE TRIGGER audit_no_update"
        _run("ALTER TABLE audit DISABLE TRIGGER audit_no_update")
    for id, old in digests.items():
        _run("UPDATE audit SET subject = :new WHERE id = :id", new=_keyed(key, "patient", old), id=id)
    _run(restore)


def _canonical(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _keyed(key: bytes, kind: str, old_digest: str) -> str:
    return hmac.digest(key, f"{kind} {old_digest}".encode(), "sha256").hex()[:32]


def _rows(query: str) -> list[Any]:
    return [tuple(row) for row in op.get_bind().execute(sa.text(query))]


def _run(statement: str, **values: object) -> None:
    op.get_bind().execute(sa.text(statement), values)
