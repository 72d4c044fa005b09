"""The models that can be served, how each did on held-out patients, and which one is served."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from endorank.access.audit import record
from endorank.campaign import lineage, promotions
from endorank.campaign.values import ModelInfo
from endorank.errors import NotFound, NotReady
from endorank.labelling.answers import Answers
from endorank.ranker.calibration import calibrate
from endorank.ranker.model import ModelStore
from endorank.scoring.scores import Scoring
from endorank.scoring.stored import StoredScores
from endorank.store.database import Database
from endorank.store.schema import models
from endorank.training.metrics import mcnemar

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Registry:
    database: Database
    store: ModelStore
    answers: Answers
    scoring: Scoring
    scores: StoredScores

    def served_id(self) -> str:
        if model_id := promotions.served(self.database):
            return model_id
        raise NotReady("no model is served yet: start with --model, or promote one")

    def all(self) -> list[ModelInfo]:
        """Newest first."""
        return self._listed(sa.true())

    def get(self, model_id: str) -> ModelInfo:
        if found := self._listed(models.c.model_id == model_id):
            return found[0]
        raise NotFound("there is no model with this id; `endorank models list` has them all")

    def register(self, model_id: str, seen: Iterable[str] = ()) -> None:
        lineage.register(self.database, model_id, seen)

    def calibrated(self, model_id: str) -> tuple[str, set[str]]:
        """Store the model with a calibration. Returns the new id, and the frames that it was fitted to."""
        graded = self.answers.validation_grades()
        keys = [key for key, _ in graded]
        calibration = calibrate(
            self.scores.cached(model_id, keys).score if keys else [], [grade for _, grade in graded]
        )
        return self.store.put(self.store.get(model_id).amended(calibration=calibration)), set(keys)

    def calibrate(self, model_id: str, by: str) -> ModelInfo:
        flagged = self.get(model_id).saw_deleted_patient
        new_id, graded = self.calibrated(model_id)
        with self.database.write() as sql:
            trained_on = lineage.seen_by(sql, model_id)
            record(sql, by, "calibrated", model_id)
        lineage.register(self.database, new_id, trained_on | graded, flagged=flagged)
        self.test(new_id)
        return self.get(new_id)

    def test(self, model_id: str) -> NDArray[np.bool_]:
        """Whether the model orders each test pair as the raters did. Records its accuracy."""
        pairs = [pair for pair in self.answers.test_pairs() if pair.label != 0.5]
        right = np.zeros(0, bool)
        if pairs:
            keys = list(dict.fromkeys(key for pair in pairs for key in pair[:2]))
            score = dict(zip(keys, self.scores.cached(model_id, keys).score, strict=True))
            right = np.array([(score[p.left] - score[p.right]) * (p.label - 0.5) > 0 for p in pairs])
        with self.database.write() as sql:
            accuracy = float(right.mean()) if pairs else None
            sql.execute(
                models.update()
                .filter_by(model_id=model_id)
                .values(test_pairs=len(pairs), test_accuracy=accuracy)
            )
        return right

    def promote(self, model_id: str, by: str, *, force: bool = False) -> ModelInfo:
        self.get(model_id)
        served = promotions.served(self.database)
        if served and served != model_id and not force:
            new, old = self.test(model_id), self.test(served)
            if len(new) == len(old) and new.sum() < old.sum() and (p := mcnemar(new, old)) < SIGNIFICANCE:
                raise NotReady.unless_forced(
                    f"this model orders {new.sum()} of {len(new)} test pairs rightly and the served one {old.sum()} "
                    f"(McNemar's p = {p:.2g})"
                )
        self.scoring.prepare(model_id)
        promotions.push(self.database, model_id, by)
        return self.get(model_id)

    def roll_back(self, by: str) -> ModelInfo:
        self.scoring.prepare(model_id := promotions.pop(self.database, by))
        return self.get(model_id)

    def _listed(self, which: sa.ColumnElement[bool]) -> list[ModelInfo]:
        served, query = promotions.served(self.database), models.select().order_by(models.c.created_at.desc())
        with self.database.read() as sql:
            rows = sql.execute(query.where(which)).mappings().all()
        cards = [self.store.card(row["model_id"]) for row in rows]
        return [
            ModelInfo(
                **row,
                served=row["model_id"] == served,
                grade_levels=card.calibration.levels if card.calibration else (),
                training_pairs=card.provenance.get("pairs", 0),
                provenance=card.provenance,
            )
            for row, card in zip(rows, cards, strict=True)
        ]
