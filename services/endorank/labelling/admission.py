"""Which frames may join the pool, and to which split a new patient goes."""

from collections import defaultdict
from typing import NamedTuple

import sqlalchemy as sa

from endorank.datasets.listing import Split
from endorank.frames.likeness import fingerprint_rows, near_duplicates
from endorank.labelling.values import Imported, Outcome
from endorank.store.schema import patients, pool

SHARES = {Split.TRAINING: 0.7, Split.VALIDATION: 0.15, Split.TEST: 0.15}


class Member(NamedTuple):
    key: str
    fingerprint: bytes
    patient: str  # a digest
    split: Split | None


class Admission:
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
