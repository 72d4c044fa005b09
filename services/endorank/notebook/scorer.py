"""A model that scores in this process, with the code of `endorank score --model`."""

import os
import warnings
from collections.abc import Iterable

import numpy as np

from endorank.batches import batched, in_threads
from endorank.cohort.marks import marks_of_one
from endorank.errors import InvalidInput
from endorank.frames.decoding import Pixels
from endorank.frames.files import picture_files
from endorank.ingest.masking import masks_by_device
from endorank.ingest.scoring import Progress
from endorank.ingest.scoring_here import WithModel
from endorank.media.examinations import find_examinations
from endorank.media.reader import NOT_ENDOSCOPY, Reader
from endorank.notebook.images import ImageLike, PathLike, detached, each_of, existing, frame_of
from endorank.notebook.results import Explanation, FrameScores, ScoredExamination
from endorank.ranker.card import Card
from endorank.ranker.grades import level_names, missing_levels_warning
from endorank.ranker.hub import read_model
from endorank.ranker.model import Model
from endorank.ranker.weights import unpack
from endorank.scoring.loaded import LoadedModel
from endorank.scoring.scores import Scores
from endorank.studies.messages import FrameResult
from endorank.studies.pending import scored, with_frame

DEFAULT_FPS = 5


def load(model: PathLike) -> "Scorer":
    """Load a model from its folder, or from `hf://OWNER/NAME`, onto this machine's best device."""
    scorer = Scorer(read_model(model))
    if warning := missing_levels_warning(scorer.grade_levels, scorer.card.preprocessing.plain_images):
        warnings.warn(warning, stacklevel=2)
    return scorer


class Scorer:
    """A loaded model. It cleans and scores images as the commands do, and stores nothing.

    Input that it cannot use raises `endorank.errors.InvalidInput`.
    """

    def __init__(self, model: Model) -> None:
        ranker = unpack(model)
        self._model = model
        self._loaded = LoadedModel(ranker)
        self._width = ranker.backbone.width
        self._reader = Reader(DEFAULT_FPS, masks_by_device((), None), model.card.preprocessing.plain_images)

    @property
    def id(self) -> str:
        return self._model.id

    @property
    def card(self) -> Card:
        """The model's network, calibration and provenance."""
        return self._model.card

    @property
    def grade_levels(self) -> tuple[int, ...]:
        """The grades that it can give. Empty if it is not calibrated."""
        return self.card.calibration.levels if self.card.calibration else ()

    @property
    def grade_names(self) -> tuple[str, ...]:
        """What to call each level: "2", or "2 or higher" if it also stands for one that the model lacks."""
        return level_names(self.grade_levels, self.card.preprocessing.plain_images)

    def score(self, frames: ImageLike | Iterable[ImageLike]) -> FrameScores:
        """Score one image or several, holding only a few at a time.

        Each is a path, a PIL image, or an RGB array [height, width, 3] of uint8, or of floats from 0 to 1.
        """
        features = [np.empty((0, self._width), np.float32)]

        def score_and_keep_features(squares: list[Pixels]) -> Scores:
            scores = self._loaded(squares)
            features.append(scores.features)
            return scores

        cleaned = in_threads(lambda image: frame_of(image, self._reader), map(detached, each_of(frames)))
        pending = (
            with_frame(FrameResult(index=index), frame, self._loaded.square)
            for index, frame in enumerate(cleaned)
        )
        rows = []
        for batch in batched(pending, self._loaded.frames_per_batch):
            rows += scored(batch, score_and_keep_features)
        return FrameScores.of(rows, np.concatenate(features), self.card.calibration)

    def curve(
        self,
        examination: PathLike | Iterable[PathLike],
        *,
        fps: float = DEFAULT_FPS,
        marks: PathLike | None = None,
    ) -> ScoredExamination:
        """Score one examination: a video, a folder, a DICOM study, or a list of such files in order.

        At most `fps` frames are taken from each second of video. `marks` is a sheet of segments and stretches to
        leave out. A file that is left out gives a warning.
        """
        if not fps > 0:
            raise InvalidInput("fps must be above 0")
        given = [examination] if isinstance(examination, str | os.PathLike) else list(examination)
        if not all(isinstance(path, str | os.PathLike) for path in given):
            raise InvalidInput("curve() takes paths; use score() for images in memory")
        paths = [existing(path) for path in given]
        found = find_examinations(picture_files(paths))
        if found.errors:
            raise InvalidInput(found.errors[0])
        if len(found.examinations) != 1:
            raise InvalidInput(
                f"the files hold {len(found.examinations)} examinations, and curve() takes one; "
                "each folder is one, and so is each DICOM study"
            )
        for file, why in found.skipped:
            _warn_of_left_out(file, why)
        its_marks = marks_of_one(existing(marks), paths) if marks else []
        progress = Progress(lambda: None, _warn_of_left_out, _warn_of_left_out)
        result = WithModel(self._model, self._loaded, fps).score(found.examinations[0], progress, its_marks)
        return ScoredExamination(result, progress.sources)

    def explain(self, frame: ImageLike) -> Explanation:
        """A heat map of the parts of one image that raise its score."""
        cleaned = frame_of(detached(frame), self._reader)
        if not cleaned.is_endoscopy:
            raise InvalidInput(f"the image {NOT_ENDOSCOPY}, so it has no score to explain")
        return Explanation(cleaned.pixels, self._loaded.heat_map(cleaned.pixels))

    def __repr__(self) -> str:
        grades = f"grades {', '.join(self.grade_names)}" if self.grade_names else "not calibrated"
        return f"<Scorer: model {self.id}, {grades}>"


def _warn_of_left_out(what: object, why: str) -> None:
    warnings.warn(f"left out {what}: {why}", stacklevel=2)
