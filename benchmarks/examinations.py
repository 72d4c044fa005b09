"""The worst grade of whole examinations, composed from a healthy video and from held-out stills.

benchmarks/run examinations DATA VIDEO OUT MODEL_OF_FOLD_0 [MODEL_OF_FOLD_1 ...] [--split validation]

No graded videos are at hand, so each fold's model scores these once, and the rows are kept in OUT:

- VIDEO as it is, at 5 frames a second, as `endorank score` reads it.
- Enough repeats of VIDEO for 20 minutes, at 2 frames a second. Each has its own phase, and its own zoom,
  turn, pan, colour balance and JPEG quality.
- For up to 40 held-out stills of each whole grade, a view of 3 seconds at 2 frames a second. It is perturbed
  in the same way, and zooms, turns and pans as it goes.

An examination is 1 or 20 minutes of those repeats, in a random order and from a random start, with one lesion
put in at a random moment. A lesion lasts 3 to 60 seconds, and is a series of views of one grade, which is the
examination's true grade. In a patchy one, half of the frames are marked as blurred, at random. Each grade,
duration and kind is drawn 4 times at each length.

A fold's examinations share their frames, so they are not independent. A long lesion joins stills of up to 20
patients, and so varies more than one colon would. Kappa is quadratically weighted, over the examinations that
are evaluable. The raw maximum is the grade of the worst assessable frame.
"""

import argparse
import math
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from endorank.cli.console import table
from endorank.datasets.dataset import load_dataset
from endorank.datasets.entry import Split
from endorank.fitting.scratch import scratch_settings
from endorank.frames.cleaning import clean_pixels
from endorank.frames.decoding import Pixels
from endorank.frames.quality import Flaw
from endorank.media.sources import identify
from endorank.ranker.calibration import Calibration
from endorank.ranker.grades import IMPROVED_GRADE, TOP_MAYO_GRADE, Grade
from endorank.ranker.model import Model
from endorank.ranker.weights import unpack
from endorank.scoring.loaded import LoadedModel
from endorank.store.frames import FrameStore
from endorank.store.objects import open_objects
from endorank.studies.curve import build_curve
from endorank.studies.messages import FrameResult, Summary
from endorank.studies.pending import PendingRow, score_here, with_frame
from endorank.studies.wording import headline
from endorank.training.metrics import quadratic_kappa

FPS = 2
PHASES = 5  # the video is read this many times faster, and a repeat starts at one of the first frames
PRODUCT_FPS = 5
MINUTES = (1, 20)
LESION_SECONDS = (3, 6, 15, 30, 60)
VIEW_SECONDS = 3
STILLS_PER_GRADE = 40
DRAWS = 4
BORDER_LEVEL = 20  # darker pixels are the scope's border, which stays where it is

Rows = list[FrameResult]


class Scored(NamedTuple):
    """All that a fold's model scored."""

    calibration: Calibration
    video: Rows
    repeats: list[Rows]
    views: dict[int, list[Rows]]  # by grade


class Examination(NamedTuple):
    minutes: int
    grade: int
    lesion_seconds: int
    patchy: bool


class Outcome(NamedTuple):
    examination: Examination
    worst_grade: int | None  # none if it is not evaluable
    raw_maximum: int | None


def measure_fold(
    model_folder: Path, data: Path, video: Path, fold: int, out: Path, split: Split = Split.TEST
) -> tuple[Summary, list[Outcome]]:
    """The real video's summary, and each composed examination's outcome. Rows that are in `out` are reused."""
    model = Model.read(model_folder)
    saved = out / f"{model.id}-fold-{fold}-{split}.pickle"
    if not saved.exists():
        out.mkdir(parents=True, exist_ok=True)
        saved.write_bytes(pickle.dumps(tuple(score_fold(model, data, video, fold, split))))
    scored = Scored(*pickle.loads(saved.read_bytes()))
    outcomes = [judge(examination, rows, scored.calibration) for examination, rows in compose(scored, fold)]
    return build_curve(model.id, scored.video, scored.calibration).summary, outcomes


def score_fold(model: Model, data: Path, video: Path, fold: int, split: Split) -> Scored:
    """Score the video, its repeats and the views: about 3,000 frames."""
    if model.card.calibration is None:
        raise SystemExit(f"model {model.id} is not calibrated")
    scorer = LoadedModel(unpack(model))
    random = np.random.default_rng(fold)
    source = identify(video)

    as_it_is = score(((one.seconds, one.pixels) for one in source.pictures(PRODUCT_FPS)), scorer)
    pictures = [one.pixels for one in source.pictures(FPS * PHASES)]
    repeats: list[Rows] = []
    while sum(map(len, repeats)) < max(MINUTES) * 60 * FPS:
        sampled = pictures[random.integers(PHASES) :: PHASES]
        repeats.append(score(perturbed(sampled, random), scorer))
    views = {
        grade: [score(perturbed([still] * VIEW_SECONDS * FPS, random), scorer) for still in stills]
        for grade, stills in held_out_stills(data, fold, split, random).items()
    }
    return Scored(model.card.calibration, as_it_is, repeats, views)


def held_out_stills(
    data: Path, fold: int, split: Split, random: np.random.Generator
) -> dict[int, list[Pixels]]:
    """Some cleaned stills of each whole grade."""
    with scratch_settings() as settings:
        graded = load_dataset(data, settings, fold=fold).graded(split)
        frames = FrameStore(open_objects(settings))
        stills = {}
        for level in range(TOP_MAYO_GRADE + 1):
            keys = [sample.key for sample, grade in graded if grade == Grade(level, level)]
            if keys:
                stills[level] = [frames.pixels(key) for key in random.permutation(keys)[:STILLS_PER_GRADE]]
        return stills


def perturbed(pictures: Sequence[Pixels], random: np.random.Generator) -> Iterator[tuple[float, Pixels]]:
    """The pictures with their times, in a view that moves from one random pose to another."""
    poses = random.uniform([1.02, -8, -0.03, -0.03], [1.15, 8, 0.03, 0.03], size=(2, 4))
    gains = random.uniform(0.9, 1.1) * random.uniform(0.97, 1.03, size=3)
    quality = int(random.integers(70, 96))
    for at, (pixels, pose) in enumerate(zip(pictures, np.linspace(*poses, len(pictures)), strict=True)):
        zoom, degrees, right, down = pose
        height, width, _ = pixels.shape
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
        matrix[:, 2] += right * width, down * height
        moved = cv2.warpAffine(pixels, matrix, (width, height), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        in_field = pixels.max(axis=2, keepdims=True) > BORDER_LEVEL
        seen = np.where(in_field, cv2.transform(moved, np.diag(gains)), pixels)
        _, jpeg = cv2.imencode(".jpg", seen[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
        yield at / FPS, cv2.cvtColor(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)


def score(pictures: Iterable[tuple[float | None, Pixels]], scorer: LoadedModel) -> Rows:
    """Clean and score timed pictures. To save time, one with a flaw gets no score, which would not count."""

    def pending() -> Iterator[PendingRow]:
        for index, (seconds, pixels) in enumerate(pictures):
            one = with_frame(
                FrameResult(index=index, time_seconds=seconds), clean_pixels(pixels), scorer.square
            )
            yield PendingRow(one.row) if one.row.flaw else one

    return list(score_here(pending(), scorer))


def compose(scored: Scored, seed: int) -> Iterator[tuple[Examination, Rows]]:
    """Each examination, with its rows."""
    random = np.random.default_rng(seed)
    for *fields, _ in product(MINUTES, scored.views, LESION_SECONDS, (False, True), range(DRAWS)):
        examination = Examination(*fields)
        healthy = _healthy(scored.repeats, examination.minutes * 60 * FPS, random)
        moment = random.integers(len(healthy))
        lesion = _lesion(scored.views[examination.grade], examination, random)
        rows = [*healthy[:moment], *lesion, *healthy[moment:]]
        yield examination, [replace(row, index=at, time_seconds=at / FPS) for at, row in enumerate(rows)]


def _healthy(repeats: list[Rows], count: int, random: np.random.Generator) -> Rows:
    rows = list(chain.from_iterable(repeats[at] for at in random.permutation(len(repeats))))
    start = random.integers(len(rows) - count + 1)
    return rows[start : start + count]


def _lesion(views: list[Rows], examination: Examination, random: np.random.Generator) -> Rows:
    count = math.ceil(examination.lesion_seconds / VIEW_SECONDS)
    chosen = np.resize(random.permutation(len(views)), count)  # none comes again before all have come
    rows = list(chain.from_iterable(views[at] for at in chosen))
    if examination.patchy:
        for at in random.permutation(len(rows))[: len(rows) // 2]:
            rows[at] = replace(rows[at], assessable=False, flaw=Flaw.BLURRED, unusable=None, sketch=None)
    return rows


def judge(examination: Examination, rows: Rows, calibration: Calibration) -> Outcome:
    curve = build_curve("", rows, calibration)
    frame_grades = [frame.grade for frame in curve.frames if frame.grade is not None]
    return Outcome(examination, curve.summary.worst_grade, max(frame_grades, default=None))


def report(outcomes: Sequence[Outcome]) -> None:
    """Print the agreement at each length: of all examinations, and by the lesion's kind and duration."""
    header = ["minutes", "lesions", "count", "not evaluable", "kappa", "raw maximum's", "right", "too high"]
    rows = []
    for minutes in MINUTES:
        of_length = [one for one in outcomes if one.examination.minutes == minutes]
        groups = {
            "all": of_length,
            "clear": [one for one in of_length if not one.examination.patchy],
            "patchy": [one for one in of_length if one.examination.patchy],
        }
        for seconds in LESION_SECONDS:
            groups[f"{seconds} s"] = [one for one in of_length if one.examination.lesion_seconds == seconds]
        rows += [[minutes, name, *_agreement(group)] for name, group in groups.items()]
    table([*header, "grade 2 or 3 read as improved", "grade 3 read as improved"], rows)


def _agreement(outcomes: Sequence[Outcome]) -> list[object]:
    graded = [one for one in outcomes if one.worst_grade is not None]
    counts: list[object] = [len(outcomes), len(outcomes) - len(graded)]
    if not graded:
        return counts + [None] * 6
    true = np.array([one.examination.grade for one in graded])
    found = np.array([one.worst_grade for one in graded])
    raw = np.array([one.raw_maximum for one in graded])
    grades = [Grade(level, level) for level in true.tolist()]
    is_improved = found <= IMPROVED_GRADE
    return [
        *counts,
        quadratic_kappa(found, grades),
        quadratic_kappa(raw, grades),
        np.mean(found == true),
        np.mean(found > true),
        is_improved[true > IMPROVED_GRADE].mean(),
        is_improved[true == TOP_MAYO_GRADE].mean(),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("data", "video", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("models", type=Path, nargs="+", help="a model folder for each fold, from fold 0")
    parser.add_argument("--split", type=Split, choices=[Split.TEST, Split.VALIDATION], default=Split.TEST)
    given = parser.parse_args()
    pooled = []
    for fold, folder in enumerate(given.models):
        healthy, outcomes = measure_fold(folder, given.data, given.video, fold, given.out, given.split)
        print(f"Fold {fold}, the healthy video: {headline(healthy)}", *healthy.cautions, sep="\n  ")
        pooled += outcomes
    report(pooled)


if __name__ == "__main__":
    main()
