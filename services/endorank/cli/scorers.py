"""The two ways in which `score` gets a curve: with a model folder here, or through a gateway."""

import uuid
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from endorank.cli.curves import stored_pixels_of
from endorank.cli.reading import Reading
from endorank.client import Client
from endorank.frames.cleaning import Frame, clean, clean_pixels
from endorank.frames.decoding import Pixels
from endorank.ranker.model import Model
from endorank.settings import Settings
from endorank.studies.curve import build_curve
from endorank.studies.rows import score_captures
from endorank.studies.study import Capture, Curve, FrameResult


class Scored(NamedTuple):
    curve: Curve
    pixels_of: Callable[[FrameResult], Pixels]  # for the worst frames
    study_id: str | None = None  # if it was stored


class GatewayScorer:
    def __init__(self, server: str | None, study_id: str | None, patient_id: str | None) -> None:
        self._client, self._study_id, self._patient_id = Client(server), study_id, patient_id

    def __call__(self, reading: Reading, advance: Callable[[], object]) -> Scored:
        study_id = self._study_id or uuid.uuid4().hex
        study = self._client.stream_study(
            study_id, reading.captures(), patient_id=self._patient_id, on_frame=lambda _: advance()
        )
        return Scored(study.curve, stored_pixels_of(self._client, study_id), study_id)


class FolderScorer:
    def __init__(self, folder: Path) -> None:
        self._model, self._masks = Model.read(folder), Settings().masks
        from endorank.ranker.weights import unpack  # torch, once the folder is known to be sound
        from endorank.scoring.scorer import Scorer

        self._scorer = Scorer(unpack(self._model))

    def __call__(self, reading: Reading, advance: Callable[[], object]) -> Scored:
        waiting: dict[int, bytes | Pixels] = {}  # beside the captures, which spares encoding the pixels

        def captures() -> Iterator[Capture]:
            for capture, image in reading.images():
                waiting[capture.index] = image
                yield capture

        rows = []
        for row in score_captures(captures(), lambda one: self._clean(waiting.pop(one.index)), self._scorer):
            rows.append(row)
            advance()
        curve = build_curve(self._model.id, rows, self._model.card.calibration)
        worst = cache(lambda: reading.again(curve.summary.worst_frames))
        return Scored(curve, lambda frame: self._clean(worst()[frame.index]).pixels)

    def _clean(self, image: bytes | Pixels) -> Frame:
        plain = self._model.card.preprocessing.plain_images
        if isinstance(image, bytes):
            return clean(image, plain=plain, masks=self._masks)
        return clean_pixels(image, plain=plain, masks=self._masks)
