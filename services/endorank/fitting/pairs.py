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
    """What a rater says of two frames of these severities."""
    if left == right:
        return Verdict.SAME
    return Verdict.LEFT_WORSE if left > right else Verdict.RIGHT_WORSE


def pairs_from_grades(dataset: Dataset, percent: float, seed: int) -> list[LabelledPair]:
    """Random pairs of training frames, labelled by their grades (Kadota et al., step 1)."""
    graded = dataset.graded(Split.TRAINING)
    grade_of = {sample.key: grade.value for sample, grade in graded}
    if len(set(grade_of.values())) < 2:
        raise InvalidInput("training needs frames of two different grades, or comparisons given with --pairs")
    keys = list(grade_of)
    fingerprints = fingerprint_rows([sample.fingerprint for sample, _ in graded])
    offer = Offer(fingerprints, np.arange(len(keys)))
    rows = select(Selection(strategy=Strategy.RANDOM), offer, None, dataset.pair_count(percent), [seed, 0])
    pairs = []
    for left_row, right_row in rows:
        left, right = keys[left_row], keys[right_row]
        verdict = verdict_from(grade_of[left], grade_of[right])
        pairs.append(LabelledPair(left, right, LABELS[verdict]))
    return pairs


def pairs_from_file(
    dataset: Dataset, file: Path, percent: float | None, seed: int
) -> tuple[list[LabelledPair], int]:
    """The usable comparisons, and how many others there were: unjudged, or of frames not for training."""

    def key_of(path: Path) -> str:
        if path not in dataset.keys:
            raise InvalidInput(f"{path} is not one of the data set's images")
        return dataset.keys[path]

    records = read_answers(file, Kind.PAIR, key_of)
    training = {sample.key for sample in dataset.samples[Split.TRAINING]}
    usable = [
        LabelledPair(one.left, one.right, LABELS[one.answer.verdict])
        for one in records
        if one.answer.verdict in LABELS
        and one.right
        and one.left != one.right
        and {one.left, one.right} <= training
    ]
    unusable_count = len(records) - len(usable)
    if percent:
        shuffled = np.random.default_rng(seed).permutation(len(usable))
        drawn = shuffled[: dataset.pair_count(percent)]
        usable = [usable[at] for at in sorted(drawn)]
    return usable, unusable_count
