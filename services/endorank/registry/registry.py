"""The models that can be served, how each did on held-out patients, and which one is served."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from endorank.access.audit import record
from endorank.errors import Damaged, NotFound, NotReady
from endorank.labelling.answers import Answers
from endorank.labelling.messages import Verdict
from endorank.ranker.calibration import calibrate
from endorank.ranker.grades import level_names, missing_levels_warning
from endorank.ranker.model import ModelStore
from endorank.ranker.provenance import Recalibration, recalibrated
from endorank.registry import lineage, promotions
from endorank.registry.messages import ModelInfo
from endorank.scoring.scores import ScoringBackend
from endorank.scoring.stored import StoredScores
from endorank.store.database import Database, Lock
from endorank.store.schema import answers, models
from endorank.training.metrics import mcnemar
from endorank.training.pairs import LabelledPair

SIGNIFICANCE = 0.05

Results = NDArray[np.bool_]  # for each test pair, whether a model orders it as the raters did


@dataclass(frozen=True)
class Registry:
    """Lists, calibrates, tests and promotes the stored models."""

    database: Database
    store: ModelStore
    answers: Answers
    scoring: ScoringBackend
    scores: StoredScores

    def served_id(self) -> str:
        if model_id := promotions.served(self.database):
            return model_id
        raise NotReady("no model is served yet: start with --model, or promote one")

    def all(self) -> list[ModelInfo]:
        """Every model, newest first."""
        return self._listed(sa.true())

    def get(self, model_id: str) -> ModelInfo:
        if found := self._listed(models.c.model_id == model_id):
            return found[0]
        raise NotFound("there is no model with this id; `endorank models list` has them all")

    def calibrated(self, model_id: str) -> tuple[str, set[str]]:
        """Store the model with a calibration. Returns the new id, and the frames that it was fitted to."""
        graded = self.answers.validation_grades()
        keys = [key for key, _ in graded]
        grades = [grade for _, grade in graded]
        given = len(self.answers.in_force(answers.c.verdict == Verdict.GRADED))
        try:
            calibration = calibrate(self.scores.cached(model_id, keys).score if keys else [], grades)
        except NotReady as error:
            raise NotReady(f"{error} among the validation frames, of {given} grades in all") from None
        used = sum(map(calibration.has_level_for, grades))
        model = self.store.get(model_id)
        provenance = recalibrated(model.card.provenance, Recalibration(grades_used=used, grades_given=given))
        return self.store.put(model.amended(calibration=calibration, provenance=provenance)), set(keys)

    def calibrate(self, model_id: str, by: str) -> ModelInfo:
        """Register and test a calibrated copy of a model."""
        flagged = self.get(model_id).saw_deleted_patient
        new_id, graded = self.calibrated(model_id)
        with self.database.write() as sql:
            trained_on = lineage.seen_by(sql, model_id)
            record(sql, by, "calibrated", model_id)
        lineage.register(self.database, new_id, trained_on | graded, flagged=flagged)
        self.test([new_id])
        return self.get(new_id)

    def test(self, model_ids: Collection[str], also: Iterable[str] = ()) -> dict[str, Results]:
        """Test these models, and again all that were tested before, so that all figures are of the same pairs.

        Those named in `also` are tested too if they can be loaded.
        """
        pairs = [pair for pair in self.answers.test_pairs() if not pair.is_tie]
        with self.database.read() as sql:
            earlier = set(sql.scalars(sa.select(models.c.model_id).where(models.c.test_pairs > 0)))
        results = {model_id: self._results(model_id, pairs) for model_id in model_ids}
        for model_id in earlier.union(also) - results.keys():
            try:
                results[model_id] = self._results(model_id, pairs)
            except (Damaged, NotFound):  # an old model's loss must not stop the campaign
                results[model_id] = np.zeros(0, bool)
        with self.database.write(Lock.PROMOTIONS) as sql:
            for model_id, right in results.items():
                figures = {
                    "test_pairs": len(right),
                    "test_accuracy": float(right.mean()) if len(right) else None,
                    "test_results": "".join(map(str, right.astype(int))),
                }
                sql.execute(models.update().filter_by(model_id=model_id).values(figures))
        return results

    def last_results(self, model_id: str) -> Results:
        """The results of the model's last test. Empty if it has had none."""
        with self.database.read() as sql:
            stored = sql.scalar(sa.select(models.c.test_results).filter_by(model_id=model_id))
        return np.array([digit == "1" for digit in stored or ""], bool)

    def promote(self, model_id: str, by: str, *, force: bool = False) -> ModelInfo:
        """Serve a model to new studies. Whatever can fail comes first, so that an error means no change."""
        self.get(model_id)  # raises if there is no such model
        served = promotions.served(self.database)
        if served and served != model_id and not force:
            self._check_is_no_worse(model_id, served)
        self.scoring.prepare(model_id)
        promoted = self.get(model_id).changed(served=True)
        promotions.push(self.database, model_id, by)
        return promoted

    def roll_back(self, by: str) -> ModelInfo:
        """Serve the model from before the last promotion. An error means no change here too."""
        model_id = promotions.previous(self.database)
        self.scoring.prepare(model_id)
        restored = self.get(model_id).changed(served=True)
        promotions.pop(self.database, model_id, by)
        return restored

    def _check_is_no_worse(self, model_id: str, served: str) -> None:
        results = self.test([model_id, served])
        new = results[model_id]
        old = results[served]
        p = mcnemar(new, old)
        if new.sum() < old.sum() and p < SIGNIFICANCE:
            raise NotReady.unless_forced(
                f"this model orders {new.sum()} of {len(new)} test pairs rightly and the served one {old.sum()} "
                f"(McNemar's p = {p:.2g})"
            )

    def _results(self, model_id: str, pairs: list[LabelledPair]) -> Results:
        if not pairs:
            return np.zeros(0, bool)
        keys = list(dict.fromkeys(key for pair in pairs for key in (pair.left, pair.right)))
        score = dict(zip(keys, self.scores.cached(model_id, keys).score, strict=True))
        # Each is above 0 where the left frame is worse: by the model, and by the raters.
        by_model = np.array([score[pair.left] - score[pair.right] for pair in pairs])
        by_raters = np.array([pair.label - 0.5 for pair in pairs])
        return by_model * by_raters > 0

    def _listed(self, which: sa.ColumnElement[bool]) -> list[ModelInfo]:
        served = promotions.served(self.database)
        with self.database.read() as sql:
            rows = sql.execute(models.select().where(which).order_by(models.c.created_at.desc())).all()
        return [self._info(row, served=row.model_id == served) for row in rows]

    def _info(self, row: sa.Row[Any], served: bool) -> ModelInfo:
        card = self.store.card(row.model_id)
        levels = card.calibration.levels if card.calibration else ()
        plain_images = card.preprocessing.plain_images
        return ModelInfo(
            model_id=row.model_id,
            created_at=row.created_at,
            served=served,
            grade_levels=levels,
            grade_names=level_names(levels, plain_images),
            grade_warning=missing_levels_warning(levels, plain_images),
            training_pairs=card.provenance.get("pairs", 0),
            test_pairs=row.test_pairs,
            test_accuracy=row.test_accuracy,
            saw_deleted_patient=row.saw_deleted_patient,
            provenance=card.provenance,
        )
