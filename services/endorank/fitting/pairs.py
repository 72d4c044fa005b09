"""Training pairs for a data set: drawn at random and labelled from its grades, or read from a CSV."""

from pathlib import Path

import numpy as np

from endorank.datasets.dataset import Dataset
from endorank.datasets.entry import Split
from endorank.errors import InvalidInput
from endorank.frames.likeness import fingerprint_rows
from endorank.labelling.answer_tables import read_answers
from endorank.labelling.messages import LABELS, Kind, Verdict
from endorank.selection.pairing import Offer
from endorank.selection.settings import Selection, Strategy
from endorank.selection.strategies import select
from endorank.training.pairs import LabelledPair


def verdict_from(left: float, right: float) -> Verdict:
    return Verdict.SAME if left == right else Verdict.LEFT_WORSE if left > right else Verdict.RIGHT_WORSE


def pairs_from_grades(dataset: Dataset, percent: float, seed: int) -> list[LabelledPair]:
    """Kadota et al., step 1."""
    value = {sample.key: grade.value for sample, grade in dataset.graded(Split.TRAINING)}
    if len(set(value.values())) < 2:
        raise InvalidInput("training needs frames of two different grades, or comparisons given with --pairs")
    keys = list(value)
    fingerprints = fingerprint_rows([sample.fingerprint for sample, _ in dataset.graded(Split.TRAINING)])
    offer = Offer(fingerprints, np.arange(len(keys)))
    rows = select(Selection(strategy=Strategy.RANDOM), offer, None, dataset.pair_count(percent), [seed, 0])
    return [
        LabelledPair(keys[a], keys[b], LABELS[verdict_from(value[keys[a]], value[keys[b]])]) for a, b in rows
    ]


def pairs_from_file(
    dataset: Dataset, file: Path, percent: float | None, seed: int
) -> tuple[list[LabelledPair], int]:
    """The usable comparisons, and how many others there were: unjudged, or of frames not for training."""

    def key_of(path: Path) -> str:
        if path not in dataset.keys:
            raise InvalidInput(f"{path} is not one of the data set's images")
        return dataset.keys[path]

    records, training = (
        read_answers(file, Kind.PAIR, key_of),
        {sample.key for sample in dataset.samples[Split.TRAINING]},
    )
    usable = [
        LabelledPair(one.left, one.right, LABELS[one.answer.verdict])
        for one in records
        if one.answer.verdict in LABELS
        and one.right
        and one.left != one.right
        and {one.left, one.right} <= training
    ]
    drawn = np.random.default_rng(seed).permutation(len(usable))[
        : dataset.pair_count(percent) if percent else None
    ]
    return [usable[at] for at in sorted(drawn)], len(records) - len(usable)
