"""Scoring a manifest's examinations into a folder: only those that it does not hold yet, and past any that fail."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from endorank.cohort import records
from endorank.cohort.outcome import NoCurve, Outcome, without_frames
from endorank.cohort.paths import ExaminationPaths
from endorank.cohort.scorers import Scorer
from endorank.cohort.visit import Visit
from endorank.errors import Conflict, InvalidInput, NotFound
from endorank.ingest.scoring import Progress, Result
from endorank.media.examinations import Examination, OnSkip, one_examination

CURVES_FOLDER = "curves"
_MAX_FOLDER_LETTERS = 50  # of up to four bytes each, in a name of at most 255


@dataclass(frozen=True)
class CohortRun:
    """Gives each visit its outcome, and writes each curve's files under `out`."""

    scorer: Scorer
    paths: ExaminationPaths
    out: Path
    on_skip: OnSkip
    following: Callable[[Examination], AbstractContextManager[Progress]]  # for as long as one is scored
    write_curve: Callable[[Result, Progress, Path, str], object]  # also given its folder and its study id

    def outcomes(self, visits: Sequence[Visit]) -> Iterator[Outcome]:
        """Each visit's outcome, in turn.

        Only what is wrong with an examination makes it fail. A service that is down, or a full disk, ends the
        run, since every later patient would otherwise count as no response.
        """
        for visit, folder_name in zip(visits, _folder_names(visits), strict=True):
            if visit.path is None:
                yield Outcome(visit, self.scorer.model_id, no_curve=NoCurve.MISSED)
                continue
            try:
                yield self._scored(visit, self.paths.find(visit.path), folder_name)
            except (InvalidInput, Conflict, NotFound) as error:
                yield Outcome(visit, self.scorer.model_id, no_curve=NoCurve.FAILED, error=str(error))

    def _scored(self, visit: Visit, path: Path, folder_name: str) -> Outcome:
        examination, files_hash = self._examination_at(path)
        inputs_hash = records.inputs_hash(visit, examination, files_hash, self.scorer.reader)
        study_id = visit.study_id or self.scorer.new_id(folder_name, inputs_hash)
        folder = self.out / CURVES_FOLDER / folder_name

        def basis() -> records.Basis:
            return records.Basis(
                model_id=self.scorer.model_id,
                study_id=study_id,
                inputs_hash=inputs_hash,
                marks=visit.marks,
                stored_hash=self.scorer.stored_hash(study_id),
            )

        record = records.recall(folder)
        is_reused = record is not None and record.basis == basis() and records.has_curve_files(folder)
        if record is None or not is_reused:
            earlier_marks = record.basis.marks if record else ()
            # The record stays for now: after a break, only it knows which marks the service was given.
            records.delete_curve_files(folder)
            with self.following(examination) as progress:
                result = self.scorer.score(
                    examination, progress, visit, study_id, visit.marks != earlier_marks
                )
            records.forget(folder)
            self.write_curve(result, progress, folder, study_id)
            record = records.Record(basis=basis(), curve=without_frames(result.curve))
            records.remember(folder, record)
        return Outcome(
            visit,
            self.scorer.model_id,
            study_id,
            record.curve,
            folder=f"{CURVES_FOLDER}/{folder_name}",
            files_hash=files_hash,
            is_reused=is_reused,
        )

    def _examination_at(self, path: Path) -> tuple[Examination, str]:
        """The examination, and the hash of its files."""
        if self.out.resolve().is_relative_to(path):
            raise InvalidInput(
                f"the results go inside {path}, and would be scored with it; choose another --out"
            )
        try:
            examination = one_examination(path, self.on_skip)
            return examination, records.files_hash(examination)
        except OSError as error:
            raise InvalidInput(f"cannot read {error.filename or path}: {error.strerror}") from None


def _folder_names(visits: Sequence[Visit]) -> list[str]:
    """A name for each visit's folder that is safe on any disk, is its own, and stays when the sheet is sorted."""
    names = [re.sub(r"[^\w-]+", "-", visit.name)[:_MAX_FOLDER_LETTERS].strip("-") for visit in visits]
    counts = Counter(name.casefold() for name in names)
    unique = []
    for name, visit in zip(names, visits, strict=True):
        if not name or counts[name.casefold()] > 1:
            path_hash = hashlib.sha256(str(visit.path).encode()).hexdigest()
            name = f"{name}_{path_hash[:12]}"
        unique.append(name)
    return unique
