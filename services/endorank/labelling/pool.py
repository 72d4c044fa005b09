"""The frames that raters may be asked about, and the split of each one's patient."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from endorank.access.audit import record
from endorank.batches import in_threads, spread
from endorank.datasets.listing import Split
from endorank.errors import InvalidInput
from endorank.frames.cleaning import Frame, clean
from endorank.frames.likeness import fingerprint, fingerprint_rows, near_duplicates
from endorank.frames.masks import Mask
from endorank.labelling.values import MAX_PER_PATIENT, Imported, Outcome, PoolImage, PoolSize
from endorank.store.database import Database
from endorank.store.frames import FrameStore
from endorank.store.schema import patients, pool

SHARES = {Split.TRAINING: 0.7, Split.VALIDATION: 0.15, Split.TEST: 0.15}


class Member(NamedTuple):
    key: str
    fingerprint: bytes
    patient: str  # a digest
    split: Split | None


@dataclass(frozen=True, eq=False)
class Members:
    """The frames of one split, in the order of their import."""

    keys: list[str]
    fingerprints: NDArray[np.uint64]
    withdrawn: NDArray[np.bool_]


def patient_digest(patient_id: str) -> str:
    return hashlib.sha256(f"patient {patient_id}".encode()).hexdigest()[:32]


class Pool:
    def __init__(self, database: Database, frames: FrameStore, masks: tuple[Mask, ...]) -> None:
        self._database, self._frames, self._masks = database, frames, masks

    def add_images(self, images: Sequence[PoolImage], plain: bool, cap: int, by: str) -> list[Imported]:
        def admit(image: PoolImage) -> tuple[Member, Frame] | Imported:
            try:
                frame = clean(image.image, plain=plain, masks=self._masks)
            except InvalidInput as error:
                return Imported(outcome=Outcome.REJECTED, error=str(error))
            if frame.flaw:
                return Imported(outcome=Outcome.NOT_ASSESSABLE, key=frame.key)
            patient = patient_digest(image.patient_id or frame.key)
            return Member(frame.key, fingerprint(frame.pixels), patient, image.split), frame

        admitted = list(in_threads(admit, images))
        sound = [entry for entry in admitted if not isinstance(entry, Imported)]
        added = iter(
            self.add(
                [member for member, _ in sound],
                plain,
                cap or MAX_PER_PATIENT,
                by,
                {m.key: f for m, f in sound},
            )
        )
        return [entry if isinstance(entry, Imported) else next(added) for entry in admitted]

    def add_stored(
        self, keys: Sequence[str], patient_id: str, plain: bool, cap: int, by: str
    ) -> list[Imported]:
        cap = cap or MAX_PER_PATIENT
        members = in_threads(lambda key: self.member(key, patient_id), spread(keys, cap))
        return self.add(list(members), plain, cap, by)

    def member(self, key: str, patient_id: str, split: Split | None = None) -> Member:
        return Member(key, fingerprint(self._frames.pixels(key)), patient_digest(patient_id), split)

    def add(
        self,
        members: Sequence[Member],
        plain: bool,
        cap: int | None,
        by: str,
        unstored: dict[str, Frame] | None = None,
    ) -> list[Imported]:
        """With a cap, each patient's frames are also thinned of near-duplicates. Only added frames are stored."""
        with self._database.write("labelling") as sql:
            if sql.scalar(sa.select(pool.c.plain).limit(1)) not in (None, plain):
                raise InvalidInput(
                    f"the pool holds {'endoscopy frames' if plain else 'plain images'}; it cannot mix the two kinds"
                )
            admission = _Admission(sql, cap)
            results = [admission.consider(member) for member in members]
            added = [m for m, result in zip(members, results, strict=True) if result.outcome is Outcome.ADDED]
            if added:
                list(in_threads(self._frames.put, [unstored[m.key] for m in added] if unstored else []))
                sql.execute(
                    pool.insert(),
                    [
                        {"key": m.key, "fingerprint": m.fingerprint, "patient": m.patient, "plain": plain}
                        for m in added
                    ],
                )
                record(sql, by, "imported frames", len(added))
        return results

    def members(self, split: Split) -> Members:
        query = sa.select(pool.c.key, pool.c.fingerprint, pool.c.withdrawn).join(patients)
        with self._database.read() as sql:
            rows = sql.execute(query.where(patients.c.split == split).order_by(pool.c.id)).all()
        return Members(
            keys=[row.key for row in rows],
            fingerprints=fingerprint_rows([row.fingerprint for row in rows]),
            withdrawn=np.array([row.withdrawn for row in rows], bool),
        )

    def size(self) -> PoolSize:
        with self._database.read() as sql:
            frames = sql.execute(
                sa.select(patients.c.split, sa.func.count())
                .select_from(pool)
                .join(patients)
                .group_by(patients.c.split)
            )
            return PoolSize(
                **dict(frames.all()), patients=sql.scalar(sa.select(sa.func.count()).select_from(patients))
            )

    def is_plain(self) -> bool:
        with self._database.read() as sql:
            return bool(sql.scalar(sa.select(pool.c.plain).limit(1)))


class _Admission:
    """Decides on one frame after another, within one transaction."""

    def __init__(self, sql: sa.Connection, cap: int | None) -> None:
        self._sql, self._cap = sql, cap
        self._keys: set[str] = set()
        self._fingerprints: dict[str, list[bytes]] = {}
        self._patients_in: dict[str, int] | None = None

    def consider(self, member: Member) -> Imported:
        split = self._sql.scalar(sa.select(patients.c.split).where(patients.c.digest == member.patient))
        if split and member.split and (member.split is Split.TEST) != (split == Split.TEST):
            return Imported(outcome=Outcome.REJECTED, error=f"the patient is in the {split} split for good")
        outcome = self._outcome(member)
        if outcome is Outcome.ADDED:
            if not split:
                self._sql.execute(
                    patients.insert(), {"digest": member.patient, "split": member.split or self._neediest()}
                )
            self._keys.add(member.key)
            self._fingerprints.get(member.patient, []).append(member.fingerprint)
        return Imported(outcome=outcome, key=member.key)

    def _outcome(self, member: Member) -> Outcome:
        if member.key in self._keys or self._sql.scalar(sa.select(pool.c.id).where(pool.c.key == member.key)):
            return Outcome.ALREADY_THERE
        if self._cap is None:
            return Outcome.ADDED
        if member.patient not in self._fingerprints:
            stored = self._sql.scalars(sa.select(pool.c.fingerprint).where(pool.c.patient == member.patient))
            self._fingerprints[member.patient] = list(stored)
        others = self._fingerprints[member.patient]
        if near_duplicates(fingerprint_rows(others), fingerprint_rows([member.fingerprint])).any():
            return Outcome.NEAR_DUPLICATE
        return Outcome.OVER_PATIENT_CAP if len(others) >= self._cap else Outcome.ADDED

    def _neediest(self) -> Split:
        """The split furthest below its share of patients, so that even a few fill all three."""
        if self._patients_in is None:
            counted = self._sql.execute(
                sa.select(patients.c.split, sa.func.count()).group_by(patients.c.split)
            )
            self._patients_in = defaultdict(int, dict(counted.all()))
        counts = self._patients_in
        split = min(Split, key=lambda split: counts[split] - SHARES[split] * (sum(counts.values()) + 1))
        counts[split] += 1
        return split
