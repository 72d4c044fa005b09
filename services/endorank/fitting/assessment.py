"""Calibrate a model on a data set's validation grades, and evaluate it on the held-out splits."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from endorank.datasets.dataset import Dataset, Sample
from endorank.datasets.entry import Split
from endorank.errors import NotReady
from endorank.fitting.record import data_record
from endorank.platform import Platform
from endorank.ranker.calibration import calibrate
from endorank.ranker.model import Model
from endorank.ranker.provenance import GateFigures, Withheld
from endorank.scoring.scores import Scores
from endorank.training.metrics import Metrics, evaluate

HELD_OUT = (Split.VALIDATION, Split.TEST)


@dataclass(frozen=True)
class Assessment:
    """How a model did on each held-out split."""

    model: Model  # with the calibration, the data's counts and the figures in its card
    metrics: dict[Split, Metrics]
    scores: dict[Split, Scores]  # of the graded frames
    gate_metrics: dict[Split, GateFigures]  # empty if the model has no gate


def assess(platform: Platform, model_id: str, dataset: Dataset) -> Assessment:
    scores = {}
    grades = {}
    for split in HELD_OUT:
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
    gate_metrics = {}
    for split in HELD_OUT:
        if model.card.gate and (split in scores or dataset.unusable[split]):
            gate_metrics[split] = _gate_figures(platform, model_id, dataset, split)

    provenance = model.card.provenance | {
        "data": data_record(dataset).model_dump(),
        "metrics": {split: found.model_dump() for split, found in metrics.items()},
        "gate_metrics": {split: found.model_dump() for split, found in gate_metrics.items()},
    }
    assessed = model.amended(calibration=calibration, provenance=provenance)
    return Assessment(assessed, metrics, scores, gate_metrics)


def _gate_figures(platform: Platform, model_id: str, dataset: Dataset, split: Split) -> GateFigures:
    """What the gate withholds of a split, for whichever reason of its own."""

    def withheld_by_label(samples: Sequence[Sample]) -> dict[str, Withheld]:
        if not samples:
            return {}
        labels = [sample.unusable or str(sample.grade) for sample in samples]
        verdicts = platform.scores.cached(model_id, [sample.key for sample in samples]).unusable
        frames = Counter(labels)
        withheld = Counter(label for label, verdict in zip(labels, verdicts, strict=True) if verdict)
        return {label: Withheld(frames=frames[label], withheld=withheld[label]) for label in sorted(frames)}

    graded = [sample for sample, _ in dataset.graded(split)]
    return GateFigures(
        by_reason=withheld_by_label(dataset.unusable[split]), by_grade=withheld_by_label(graded)
    )
