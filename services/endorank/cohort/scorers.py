"""The two places where a cohort is scored. Each gives all its examinations one model."""

import hashlib
from typing import TYPE_CHECKING

from endorank.cohort.visit import Visit
from endorank.errors import Conflict, NotFound
from endorank.ingest.scoring import Progress, Result, ThroughGateway, stored_result
from endorank.media.examinations import Examination

if TYPE_CHECKING:
    from endorank.ingest.scoring_here import WithModel


class Here:
    """Scores in this process."""

    def __init__(self, scorer: "WithModel") -> None:
        self._scorer = scorer
        self.reader = scorer.reader
        self.model_id = scorer.model_id

    def new_id(self, name: str, inputs_hash: str) -> str:
        """An id for a study that the manifest gives none."""
        return name

    def score(
        self, examination: Examination, progress: Progress, visit: Visit, study_id: str, has_new_marks: bool
    ) -> Result:
        return self._scorer.score(examination, progress, visit.marks)

    def stored_hash(self, study_id: str) -> None:
        """Nothing is stored."""


class OnServer:
    """Stores each study, and scores it with the model that was served when the run began."""

    def __init__(self, gateway: ThroughGateway) -> None:
        self._gateway = gateway
        self._client = gateway.client
        self.reader = gateway.reader
        self.model_id = gateway.client.served_model_id()

    def new_id(self, name: str, inputs_hash: str) -> str:
        """An id that is the same whenever these files are sent in this way, so that none is stored twice."""
        return f"{name}-{inputs_hash[:12]}"

    def score(
        self, examination: Examination, progress: Progress, visit: Visit, study_id: str, has_new_marks: bool
    ) -> Result:
        """Unless the sheet's marks are new, those that the study was given meanwhile stay."""
        try:
            result = self._gateway.score(
                examination, progress, study_id, visit.patient_id, visit.day, visit.marks, has_new_marks
            )
        except Conflict as error:
            raise Conflict(f"{error}, or delete the stored one with `endorank studies delete`") from None
        if result.curve.model_id == self.model_id:
            return result
        # An earlier run stored it under another model, or one was promoted during this run.
        rescored = self._client.rescore(study_id, self.model_id)
        return stored_result(self._client, study_id, rescored.curve)._replace(series=result.series)

    def stored_hash(self, study_id: str) -> str:
        """A hash of the stored study, which changes if someone marks it, deletes it or sends another in its place."""
        try:
            stored = self._client.study(study_id).model_dump_json()
        except NotFound:
            stored = ""
        return hashlib.sha256(stored.encode()).hexdigest()


Scorer = Here | OnServer
