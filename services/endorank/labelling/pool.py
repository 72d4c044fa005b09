"""The frames that raters may be asked about, and the split of each one's patient."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from endorank.access.audit import record
from endorank.batches import in_threads, spread
from endorank.datasets.listing import Split, canonical_id
from endorank.errors import InvalidInput
from endorank.frames.cleaning import Frame, clean
from endorank.frames.likeness import fingerprint, fingerprint_rows
from endorank.frames.masks import Mask
from endorank.labelling.admission import Admission, Member
from endorank.labelling.values import MAX_PER_PATIENT, Imported, Outcome, PoolImage, PoolSize
from endorank.store.database import Database
from endorank.store.frames import FrameStore
from endorank.store.schema import patients, pool


@dataclass(frozen=True, eq=False)
class Members:
    """The frames of one split, in the order of their import."""

    keys: list[str]
    fingerprints: NDArray[np.uint64]
    withdrawn: NDArray[np.bool_]


def patient_digest(patient_id: str) -> str:
    return hashlib.sha256(f"patient {canonical_id(patient_id)}".encode()).hexdigest()[:32]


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
        members, frames = [member for member, _ in sound], {member.key: frame for member, frame in sound}
        added = iter(self.add(members, plain, cap or MAX_PER_PATIENT, by, frames))
        return [entry if isinstance(entry, Imported) else next(added) for entry in admitted]

    def add_stored(
        self, keys: Sequence[str], patient_id: str, plain: bool, cap: int, by: str
    ) -> list[Imported]:
        def member(key: str) -> Member:
            return Member(key, fingerprint(self._frames.pixels(key)), patient_digest(patient_id), None)

        cap = cap or MAX_PER_PATIENT
        return self.add(list(in_threads(member, spread(keys, cap))), plain, cap, by)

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
            admission = Admission(sql, cap)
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
