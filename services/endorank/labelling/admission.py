"""Which frames may join the pool, and to which split a new patient goes."""

from collections import Counter
from typing import NamedTuple

import sqlalchemy as sa

from endorank.datasets.entry import Split
from endorank.frames.likeness import fingerprint_rows, near_duplicates
from endorank.labelling.messages import Imported, Outcome
from endorank.store.schema import patients, pool

SHARES = {Split.TRAINING: 0.7, Split.VALIDATION: 0.15, Split.TEST: 0.15}


class Candidate(NamedTuple):
    """A frame that is offered to the pool."""

    key: str
    fingerprint: bytes
    patient: str  # a digest
    split: Split | None  # if the patient's is not ours to choose
    former_key: str | None = None  # if release 0.1.0 may have pooled it under another


class Admission:
    """Decides on one frame after another, and writes nothing. With a cap, it also thins near-duplicates."""

    def __init__(self, sql: sa.Connection, cap: int | None) -> None:
        self.admitted: dict[str, Candidate] = {}  # by key
        self.new_patients: dict[str, Split] = {}
        self._sql = sql
        self._cap = cap
        self._fingerprints: dict[str, list[bytes]] = {}  # by patient
        counted = sa.select(patients.c.split, sa.func.count()).group_by(patients.c.split)
        self._patients_in = Counter(dict(sql.execute(counted).all()))

    def consider(self, frame: Candidate) -> Imported:
        """Decide on a frame, and admit it if it may join. No patient moves into or out of the test split."""
        split = self._split_of(frame.patient)
        if split and frame.split:
            is_tested = split == Split.TEST
            would_be_tested = frame.split is Split.TEST
            if is_tested != would_be_tested:
                return Imported(
                    outcome=Outcome.REJECTED, error=f"the patient is in the {split} split for good"
                )
        if frame.former_key and self._is_pooled(frame.former_key):
            return Imported(outcome=Outcome.ALREADY_THERE, key=frame.former_key)
        outcome = self._outcome(frame)
        if outcome is Outcome.ADDED:
            self._admit(frame, is_new_patient=split is None)
        return Imported(outcome=outcome, key=frame.key)

    def _split_of(self, patient: str) -> str | None:
        stored = sa.select(patients.c.split).filter_by(digest=patient)
        return self.new_patients.get(patient) or self._sql.scalar(stored)

    def _is_pooled(self, key: str) -> bool:
        return self._sql.scalar(sa.select(pool.c.id).filter_by(key=key)) is not None

    def _outcome(self, frame: Candidate) -> Outcome:
        if frame.key in self.admitted or self._is_pooled(frame.key):
            return Outcome.ALREADY_THERE
        if self._cap is None:
            return Outcome.ADDED
        others = self._fingerprints_of(frame.patient)
        if near_duplicates(fingerprint_rows(others), fingerprint_rows([frame.fingerprint])).any():
            return Outcome.NEAR_DUPLICATE
        return Outcome.OVER_PATIENT_CAP if len(others) >= self._cap else Outcome.ADDED

    def _admit(self, frame: Candidate, is_new_patient: bool) -> None:
        if is_new_patient:
            split = frame.split or self._neediest_split()
            self.new_patients[frame.patient] = split
            self._patients_in[split] += 1
        self.admitted[frame.key] = frame
        if self._cap is not None:
            self._fingerprints_of(frame.patient).append(frame.fingerprint)

    def _fingerprints_of(self, patient: str) -> list[bytes]:
        if patient not in self._fingerprints:
            stored = self._sql.scalars(sa.select(pool.c.fingerprint).filter_by(patient=patient))
            self._fingerprints[patient] = list(stored)
        return self._fingerprints[patient]

    def _neediest_split(self) -> Split:
        """The split furthest below its share of patients, so that even a few fill all three."""
        total = self._patients_in.total() + 1
        return min(Split, key=lambda split: self._patients_in[split] - SHARES[split] * total)
