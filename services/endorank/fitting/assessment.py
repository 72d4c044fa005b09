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
    """How a model did on each held-out split."""

    model: Model  # with the calibration and the metrics in its card
    metrics: dict[Split, Metrics]
    scores: dict[Split, Scores]  # of the graded frames


def assess(platform: Platform, model_id: str, dataset: Dataset) -> Assessment:
    scores = {}
    grades = {}
    for split in (Split.VALIDATION, Split.TEST):
        graded = dataset.graded(split)
        if graded:
            scores[split] = platform.scores.cached(model_id, [sample.key for sample, _ in graded])
            grades[split] = [grade for _, grade in graded]

    calibration = None
    if Split.VALIDATION in scores:
        with suppress(NotReady):  # too few grades: the model then shows none
            calibration = calibrate(scores[Split.VALIDATION].score, grades[Split.VALIDATION])

    metrics = {}
    for split in scores:
        found = evaluate(scores[split].score, grades[split], calibration)
        if found:
            metrics[split] = found

    model = platform.models.get(model_id)
    figures = {split: found.model_dump() for split, found in metrics.items()}
    provenance = model.card.provenance | {"metrics": figures}
    return Assessment(model.amended(calibration=calibration, provenance=provenance), metrics, scores)
