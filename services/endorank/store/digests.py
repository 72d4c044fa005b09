"""Stand-ins for ids that must be recognised again, but not kept."""

import hashlib
import hmac
import secrets
from functools import cached_property

import sqlalchemy as sa

from endorank.errors import Damaged, NotFound, NotReady
from endorank.store.database import Database, Lock
from endorank.store.objects import LAYOUT, Objects, get_by_hash
from endorank.store.schema import digest_key
from endorank.values import canonical_id


class Digests:
    """Keyed hashes. Without a key, a hospital's ids are few enough to try them all.

    The key lies in the object store, so replicas share it, backups hold it, and a copy of the database lacks it.
    Ask for a digest before a transaction, not within one.
    """

    def __init__(self, database: Database, objects: Objects) -> None:
        self._database = database
        self._objects = objects

    def patient(self, patient_id: str) -> str:
        return self._keyed("patient", _plain_hash(patient_id))

    def study(self, study_id: str) -> str:
        return self._keyed("study", _plain_hash(study_id))

    def source(self, name: str) -> str:
        """The digest of the name of a file of answers."""
        return self._keyed("source", name)

    def _keyed(self, kind: str, text: str) -> str:
        return hmac.digest(self.key, f"{kind} {text}".encode(), "sha256").hex()[:32]

    @cached_property
    def key(self) -> bytes:
        """The secret key, made at its first use. A lost one is never replaced: no digest would match."""
        with self._database.read() as sql:
            fingerprint = sql.scalar(sa.select(digest_key.c.fingerprint))
        fingerprint = fingerprint or self._make_key()
        try:
            return get_by_hash(self._objects, _name(fingerprint), fingerprint)
        except (NotFound, Damaged):
            raise NotReady(
                f"patients cannot be recognised without the object {_name(fingerprint)}, "
                "which is missing or damaged; restore it from a backup"
            ) from None

    def _make_key(self) -> str:
        """Store a new key, unless another replica just has. Returns the stored key's fingerprint."""
        with self._database.write(Lock.DIGEST_KEY) as sql:
            if fingerprint := sql.scalar(sa.select(digest_key.c.fingerprint)):
                return fingerprint
            key = secrets.token_bytes(32)
            fingerprint = hashlib.sha256(key).hexdigest()
            self._objects.put(_name(fingerprint), key)
            sql.execute(digest_key.insert().values(fingerprint=fingerprint))
        return fingerprint


def _plain_hash(id: str) -> str:
    """An id's hash, as database format 0001 stored it. Keying this, not the id, let those rows migrate."""
    return hashlib.sha256(f"patient {canonical_id(id)}".encode()).hexdigest()[:32]


def _name(fingerprint: str) -> str:
    return f"{LAYOUT}/keys/{fingerprint}"
