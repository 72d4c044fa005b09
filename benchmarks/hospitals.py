"""Grades and the gate on held-out frames, of the hospital that a model learnt from and of others.

benchmarks/run hospitals DATA MODEL_OF_FOLD_0 [MODEL_OF_FOLD_1 ...] [--home-only MODEL]

DATA also has the column `source`, in which `hyperkvasir` is the home hospital. All its colitis is from there.
The model of --home-only learnt from no other source, and is tested on all rows of the others.
"""

import argparse
import csv
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import cv2
import numpy as np

from endorank.cli.console import table
from endorank.frames.cleaning import Frame, clean_pixels
from endorank.frames.decoding import Pixels
from endorank.frames.stills import clean_file
from endorank.ranker.grades import Grade
from endorank.ranker.model import Model
from endorank.ranker.weights import unpack
from endorank.scoring.loaded import LoadedModel
from endorank.training.metrics import evaluate

HOME = "hyperkvasir"
MODERATE = 2
OWN_BORDER = 0.06  # of each side; cut off before a still gets another scope's
CORNER = 0.36  # of each side


class Still(NamedTuple):
    frame: Frame
    grade: Grade | None
    unusable: str
    is_home: bool
    fold: int

    @property
    def is_colitis(self) -> bool:
        return self.grade is not None and self.grade.high > 0

    @property
    def kind(self) -> str:
        if self.unusable:
            return self.unusable
        if self.grade is None:
            return "usable, no grade"
        return f"grade {self.grade}" if self.is_home else f"grade {self.grade}, other hospitals"


class Reading(NamedTuple):
    score: float
    grade: int
    withheld: bool  # by the rules or by the gate


def read_stills(data: Path) -> list[Still]:
    with data.open() as file:
        rows = list(csv.DictReader(file))
    return [
        Still(
            clean_file(data.parent / row["path"], plain=False, masks=()),
            Grade.parse(row["grade"]) if row["grade"] else None,
            row["unusable"],
            row["source"] == HOME,
            int(row["fold"]),
        )
        for row in rows
    ]


class Judge:
    """Reads cleaned frames with one model."""

    def __init__(self, folder: Path) -> None:
        model = Model.read(folder)
        self._scorer = LoadedModel(unpack(model))
        self._calibration = model.card.calibration

    def __call__(self, frames: list[Frame]) -> list[Reading]:
        scores = self._scorer(frame.pixels for frame in frames)
        grades = self._calibration.grades(scores.score)
        withheld = [bool(frame.flaw or reason) for frame, reason in zip(frames, scores.unusable, strict=True)]
        return list(map(Reading, scores.score, grades, withheld))


def mean_colour(pixels: Pixels) -> np.ndarray:
    return pixels[pixels.any(axis=2)].mean(axis=0)


def as_if_taken_with(other: Pixels, still: Pixels, home_colour: np.ndarray) -> Frame:
    """A still with the border and the size of another scope's healthy frame, and with its colour balance."""
    height, width, _ = still.shape
    top, left = round(OWN_BORDER * height), round(OWN_BORDER * width)
    resized = cv2.resize(still[top:-top, left:-left], other.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    gains = mean_colour(other) / home_colour
    rebalanced = cv2.transform(resized, np.diag(gains / gains.mean()))
    return clean_pixels(np.where(other.any(axis=2, keepdims=True), rebalanced, np.uint8(0)))


def with_black_corner(frame: Frame) -> Frame:
    pixels = frame.pixels.copy()
    height, width, _ = pixels.shape
    pixels[round((1 - CORNER) * height) :, : round(CORNER * width)] = 0
    return Frame(pixels, frame.flaw)


def report(readings: dict[str, list[Reading]]) -> None:
    rows = []
    for kind, found in sorted(readings.items()):
        counted = [one for one in found if not one.withheld]
        moderate = fmean(one.grade >= MODERATE for one in counted) if counted else None
        with_no_gate = fmean(one.grade >= MODERATE for one in found)
        withheld = len(found) - len(counted)
        rows.append([kind, len(found), withheld, withheld / len(found), moderate, with_no_gate])
    table(["frames", "count", "withheld", "share", "of the rest, grade 2 or 3", "of all, grade 2 or 3"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", type=Path, nargs="*")
    parser.add_argument("--home-only", type=Path)
    given = parser.parse_args()

    stills = read_stills(given.data)
    healthy = [still for still in stills if still.grade == Grade(0, 0)]
    home_colour = np.mean([mean_colour(still.frame.pixels) for still in healthy if still.is_home], axis=0)
    other_scopes = [still.frame.pixels for still in healthy if not still.is_home]
    pick = random.Random(0).choice

    readings = defaultdict(list)
    accuracies = []
    for fold, folder in enumerate(given.models):
        judge = Judge(folder)
        held_out = [still for still in stills if still.fold == fold]
        found = list(zip(held_out, judge([still.frame for still in held_out]), strict=True))
        for still, reading in found:
            readings[still.kind].append(reading)

        colitis = [(still, reading) for still, reading in found if still.is_colitis]
        metrics = evaluate([reading.score for _, reading in colitis], [still.grade for still, _ in colitis])
        accuracies.append([fold, metrics.overall, metrics.neighbouring])

        severe = [(still.frame, reading) for still, reading in colitis if still.grade.low >= MODERATE]
        readings["grades 2 and 3"] += [reading for _, reading in severe]
        readings["grades 2 and 3, corner black"] += judge([with_black_corner(frame) for frame, _ in severe])
        elsewhere = [as_if_taken_with(pick(other_scopes), frame.pixels, home_colour) for frame, _ in severe]
        readings["grades 2 and 3, another scope"] += judge(elsewhere)
    if given.models:
        report(readings)
        means = ["mean", *np.mean(accuracies, axis=0)[1:]]
        table(["colitis, fold", "overall", "neighbouring"], [*accuracies, means])

    if given.home_only:
        others = [still for still in stills if not still.is_home]
        readings = defaultdict(list)
        for still, reading in zip(others, Judge(given.home_only)([one.frame for one in others]), strict=True):
            readings[still.kind].append(reading)
        print("With no frame of the other hospitals in training:")
        report(readings)


if __name__ == "__main__":
    main()
