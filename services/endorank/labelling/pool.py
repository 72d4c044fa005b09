"""The frames that raters may be asked about, and the split of each one's patient."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import compress

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from endorank.access.audit import record
from endorank.batches import in_threads, spread
from endorank.datasets.entry import Split
from endorank.errors import InvalidInput
from endorank.frames.cleaning import Frame, clean, other_former_key
from endorank.frames.likeness import fingerprint, fingerprint_rows
from endorank.frames.scene import is_not_endoscopy
from endorank.labelling.admission import Admission, Candidate
from endorank.labelling.messages import MAX_PER_PATIENT, Imported, Outcome, PoolImage, PoolSize
from endorank.settings import Settings
from endorank.store import disposal
from endorank.store.database import Database, Lock
from endorank.store.digests import Digests
from endorank.store.frames import FrameStore
from endorank.store.room import check_room
from endorank.store.schema import importing_frames, now, patients, pool

CLAIM = timedelta(minutes=30)  # an import that has not ended by then has crashed

Check = Callable[[sa.Connection], object]  # runs under the lock that deletions take


@dataclass(frozen=True, eq=False)
class Members:
    """The frames of one split, in the order of their import."""

    keys: list[str]
    fingerprints: NDArray[np.uint64]
    withdrawn: NDArray[np.bool_]


class Pool:
    """Adds frames to the pool, and says what it holds.

    A `cap` is the most frames that one patient may have; 0 stands for the usual number, as in the API.
    """

    def __init__(self, settings: Settings, database: Database, frames: FrameStore, digests: Digests) -> None:
        self._settings = settings
        self._database = database
        self._frames = frames
        self._digests = digests

    def add_images(self, images: Sequence[PoolImage], plain: bool, cap: int, by: str) -> list[Imported]:
        """Clean and add images. Only those that are admitted are stored."""
        check_room(self._settings)
        frames: dict[str, Frame] = {}

        def offer(image: PoolImage) -> Candidate | Imported:
            try:
                frame = clean(image.image, plain=plain, masks=self._settings.masks)
                former_key = other_former_key(frame, image.image, plain=plain, masks=self._settings.masks)
            except InvalidInput as error:
                return Imported(outcome=Outcome.REJECTED, error=str(error))
            if frame.flaw:
                return Imported(outcome=Outcome.NOT_ASSESSABLE, key=frame.key)
            frames[frame.key] = frame
            patient = self._digests.patient(image.patient_id or frame.key)
            return Candidate(frame.key, fingerprint(frame.pixels), patient, image.split, former_key)

        offers = list(in_threads(offer, images))
        candidates = [one for one in offers if isinstance(one, Candidate)]
        results = iter(self._store_and_add(candidates, frames, plain, cap or MAX_PER_PATIENT, by))
        # In the order of the images: those that were no candidates have their results already.
        return [next(results) if isinstance(one, Candidate) else one for one in offers]

    def add_stored(
        self, keys: Sequence[str], patient: str, plain: bool, cap: int, by: str, check: Check
    ) -> list[Imported]:
        """Add an even spread of a study's frames. `patient` is a digest, and `check` raises if the study is gone."""

        def offer(key: str) -> Candidate | None:
            pixels = self._frames.pixels(key)
            if not plain and is_not_endoscopy(pixels):  # release 0.1.0 stored such frames
                return None
            return Candidate(key, fingerprint(pixels), patient, None)

        cap = cap or MAX_PER_PATIENT
        keys = spread(keys, cap)
        with self._claiming(keys):
            return self.add(list(filter(None, in_threads(offer, keys))), plain, cap, by, check)

    def add(
        self,
        candidates: Sequence[Candidate],
        plain: bool,
        cap: int | None,
        by: str,
        check: Check | None = None,
    ) -> list[Imported]:
        """Add frames that are in the frame store."""
        with self._database.write(Lock.LABELLING) as sql:
            if check:
                check(sql)
            _check_is_one_kind(sql, plain)
            admission = Admission(sql, cap)
            results = [admission.consider(candidate) for candidate in candidates]
            new_patients = [
                {"digest": digest, "split": split} for digest, split in admission.new_patients.items()
            ]
            new_frames = [
                {"key": one.key, "fingerprint": one.fingerprint, "patient": one.patient, "plain": plain}
                for one in admission.admitted.values()
            ]
            if new_patients:
                sql.execute(patients.insert(), new_patients)
            if new_frames:
                sql.execute(pool.insert(), new_frames)
                record(sql, by, "imported frames", len(new_frames))
        return results

    def release_stale_claims(self) -> None:
        """Mark for deletion whatever an import stored before it crashed."""
        stale = importing_frames.c.since < now() - CLAIM
        with self._database.read() as sql:
            any_stale = sql.scalar(sa.select(sa.exists().where(stale)))
        if any_stale:
            self._release(stale)

    def _store_and_add(
        self, candidates: list[Candidate], frames: Mapping[str, Frame], plain: bool, cap: int, by: str
    ) -> list[Imported]:
        """Store the frames that look set to be admitted, and then decide on them for good.

        Storing is slow, so it is done between two decisions, and not while every rater waits for the lock.
        """
        with self._database.read() as sql:
            _check_is_one_kind(sql, plain)
            admission = Admission(sql, cap)
            foreseen = [admission.consider(candidate) for candidate in candidates]
        # One that is there already is put again only if its object is damaged.
        is_wanted = [
            result.outcome in (Outcome.ADDED, Outcome.ALREADY_THERE) and result.key == candidate.key
            for candidate, result in zip(candidates, foreseen, strict=True)
        ]
        wanted = list(compress(candidates, is_wanted))
        with self._claiming([candidate.key for candidate in wanted]):
            self._frames.put_all(frames[candidate.key] for candidate in wanted)
            decided = iter(self.add(wanted, plain, cap, by))
        results = []
        for first_result, was_stored in zip(foreseen, is_wanted, strict=True):
            results.append(next(decided) if was_stored else first_result)
        return results

    @contextmanager
    def _claiming(self, keys: Sequence[str]) -> Iterator[None]:
        """Keep frames from deletion during the block, and have those deleted that it does not add."""
        since = now()
        if keys:
            with self._database.write(shared=Lock.FRAMES) as sql:
                sql.execute(importing_frames.insert(), [{"key": key, "since": since} for key in keys])
        try:
            yield
        finally:
            self._release(importing_frames.c.since == since)

    def _release(self, claims: sa.ColumnElement[bool]) -> None:
        is_pooled = sa.exists().where(pool.c.key == importing_frames.c.key)
        with disposal.marking(self._database) as sql:
            disposal.mark(sql, sa.select(importing_frames.c.key).where(claims, ~is_pooled))
            sql.execute(importing_frames.delete().where(claims))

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
        by_split = sa.select(patients.c.split, sa.func.count()).select_from(pool).join(patients)
        with self._database.read() as sql:
            frame_counts = dict(sql.execute(by_split.group_by(patients.c.split)).all())
            patient_count = sql.scalar(sa.select(sa.func.count()).select_from(patients))
        return PoolSize(**frame_counts, patients=patient_count, plain_images=self.is_plain())

    def is_plain(self) -> bool:
        """Whether the pool holds plain images, rather than endoscopy frames."""
        with self._database.read() as sql:
            return bool(sql.scalar(sa.select(pool.c.plain).limit(1)))


def _check_is_one_kind(sql: sa.Connection, plain: bool) -> None:
    if sql.scalar(sa.select(pool.c.plain).limit(1)) not in (None, plain):
        held = "endoscopy frames" if plain else "plain images"
        raise InvalidInput(f"the pool holds {held}; it cannot mix the two kinds")
