"""What a loaded model returns. Each has a short repr, and two show as a picture in a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from endorank.frames.decoding import Pixels
from endorank.ingest.scoring import Result
from endorank.ranker.calibration import Calibration
from endorank.scoring.scores import Heat
from endorank.studies.curve import with_grades
from endorank.studies.export import curve_csv
from endorank.studies.heat import heat_over, heat_png
from endorank.studies.messages import FrameResult, Summary
from endorank.studies.wording import headline


@dataclass(frozen=True, eq=False, repr=False)
class FrameScores:
    """A model's results for some frames, as arrays with a row for each, in the order given.

    A picture that is not endoscopy is not scored, and has NaN throughout.
    """

    score: NDArray[np.float64]
    """Higher is worse. Scores of two models are not comparable."""
    uncertainty: NDArray[np.float64]
    """The standard deviation of the score over the dropout passes."""
    assessable: NDArray[np.bool_]
    """Whether the score is fit to use."""
    reason: NDArray[np.str_]
    """Why a frame is not assessable, such as `blurred` or `unfamiliar`. Else empty."""
    grade: NDArray[np.float64]
    """The estimated level. NaN if the frame is not assessable, or the model is not calibrated."""
    grade_probabilities: NDArray[np.float64]
    """[frames, levels], for the model's `grade_levels`."""
    features: NDArray[np.float32]
    """[frames, width]: the input of the network's head."""

    @classmethod
    def of(
        cls, rows: Sequence[FrameResult], features: NDArray[np.float32], calibration: Calibration | None
    ) -> Self:
        """The columns of some rows. `features` has a row for each of them that was scored."""
        rows = with_grades(rows, calibration)
        score = np.array([row.score for row in rows], float)
        all_features = np.full((len(rows), features.shape[1]), np.nan, np.float32)
        all_features[~np.isnan(score)] = features
        probabilities = np.full((len(rows), len(calibration.levels) if calibration else 0), np.nan)
        for place, row in enumerate(rows):
            probabilities[place] = row.grade_probabilities or np.nan
        return cls(
            score=score,
            uncertainty=np.array([row.uncertainty for row in rows], float),
            assessable=np.array([row.assessable for row in rows], bool),
            reason=np.array([row.flaw or row.unusable or "" for row in rows], str),
            grade=np.array([row.grade for row in rows], float),
            grade_probabilities=probabilities,
            features=all_features,
        )

    def __len__(self) -> int:
        return len(self.score)

    def __repr__(self) -> str:
        scores = np.array2string(self.score, precision=2, threshold=6)
        return f"<FrameScores: {self.assessable.sum()} of {len(self)} assessable, score {scores}>"


class ScoredExamination:
    """An examination's severity curve."""

    def __init__(self, result: Result, sources: Mapping[int, str]) -> None:
        self._result = result
        self._sources = sources

    @property
    def summary(self) -> Summary:
        """The result: `evaluable`, `worst_grade`, `burden`, `cautions` and more."""
        return self._result.curve.summary

    @property
    def segments(self) -> list[Summary]:
        """The same for each segment of the bowel, where those are known."""
        return self._result.curve.segments

    @property
    def frames(self) -> list[FrameResult]:
        """A row for each frame, in capture order."""
        return self._result.curve.frames

    def csv(self) -> str:
        """The text of `curve.csv`."""
        return curve_csv(self._result.curve, self._sources)

    def png(self) -> bytes:
        """The picture `curve.png`. It reads the worst frames from their files again."""
        from endorank.studies.picture import curve_png  # Matplotlib is slow to import

        return curve_png(self._result.curve, self._result.pixels_of, series=self._result.series)

    def _repr_png_(self) -> bytes:
        return self.png()

    def __repr__(self) -> str:
        return f"<ScoredExamination: {' '.join([headline(self.summary), *self.summary.cautions])}>"


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Which parts of a frame raised its score. Each is scaled to its own frame, so a healthy one has a hot part too."""

    frame: Pixels
    """[height, width, 3]: the image as the model saw it, cropped and cleaned."""
    cells: Heat
    """[rows, columns]: the network's own, coarse map."""

    @property
    def heat(self) -> NDArray[np.float32]:
        """[height, width] over `frame`, from 0 at the coldest to 1 at the hottest."""
        return heat_over(self.frame, self.cells).clip(0, 1)

    def png(self) -> bytes:
        """The frame in grey under the heat's colours, from blue to red."""
        return heat_png(self.frame, self.cells)

    def _repr_png_(self) -> bytes:
        return self.png()

    def __repr__(self) -> str:
        height, width, _ = self.frame.shape
        return f"<Explanation: a heat map of {width} x {height} pixels>"
