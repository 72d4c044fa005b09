"""Calibrate a model on a data set's validation grades, and evaluate it on the held-out splits."""

from contextlib import suppress
from dataclasses import dataclass

from endorank.datasets.dataset import Dataset
from endorank.datasets.entry import Split
from endorank.errors import NotReady
from endorank.platform import Platform
from endorank.ranker.calibration import calibrate
from endorank.ranker.model import Model
from endorank.scoring.scores import Scores
from endorank.training.metrics import Metrics, evaluate


@dataclass(frozen=True)
class Assessment:
    model: Model  # with the calibration and the metrics in its card
    metrics: dict[Split, Metrics]
    scores: dict[Split, Scores]  # of the graded frames


def assess(platform: Platform, model_id: str, dataset: Dataset) -> Assessment:
    graded = {split: rows for split in (Split.VALIDATION, Split.TEST) if (rows := dataset.graded(split))}
    scores = {
        split: platform.scores.cached(model_id, [sample.key for sample, _ in rows])
        for split, rows in graded.items()
    }
    grades = {split: [grade for _, grade in rows] for split, rows in graded.items()}
    calibration = None
    with suppress(KeyError, NotReady):  # too few grades: the model then shows none
        calibration = calibrate(scores[Split.VALIDATION].score, grades[Split.VALIDATION])
    metrics = {
        split: found
        for split in graded
        if (found := evaluate(scores[split].score, grades[split], calibration))
    }
    model = platform.models.get(model_id)
    provenance = model.card.provenance | {
        "metrics": {split: found.model_dump() for split, found in metrics.items()}
    }
    return Assessment(model.amended(calibration=calibration, provenance=provenance), metrics, scores)
