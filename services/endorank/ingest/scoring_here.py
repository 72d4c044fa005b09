"""An examination's curve from its files and a model, with no service."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from endorank.frames.decoding import Pixels
from endorank.ingest.masking import masks_by_device
from endorank.ingest.scoring import Progress, Result
from endorank.media.examinations import Examination
from endorank.media.reader import Origin, Reader
from endorank.ranker.model import Model
from endorank.scoring.loaded import LoadedModel
from endorank.studies.curve import build_curve
from endorank.studies.heat import heat_png
from endorank.studies.marks import check_marks
from endorank.studies.messages import FrameResult, Mark
from endorank.studies.pending import PendingRow, score_here, with_frame


class WithModel:
    """Scores in this process, and stores nothing. `scorer` is the model, loaded."""

    def __init__(
        self, model: Model, scorer: LoadedModel, fps: float, bridge_config: Path | None = None
    ) -> None:
        self._model = model
        self._scorer = scorer
        masks = masks_by_device((), bridge_config)
        self.model_id = model.id
        self.reader = Reader(fps, masks, plain=self._model.card.preprocessing.plain_images)

    def score(self, examination: Examination, progress: Progress, marks: Sequence[Mark] = ()) -> Result:
        rows = []
        for row in score_here(self._pending(examination, progress), self._scorer):
            rows.append(row)
            progress.on_frame()
        progress.check_something_was_read()
        marks = progress.after_regions(marks)
        check_marks(marks, rows)
        card = self._model.card
        curve = build_curve(self._model.id, rows, card.calibration, card.preprocessing.plain_images, marks)
        worst_origins = [progress.origins[index] for index in curve.summary.worst_frames]
        worst_pixels = cache(lambda: self._read_again(worst_origins))  # only if a picture is drawn

        def pixels_of(row: FrameResult) -> Pixels:
            return worst_pixels()[row.key]

        def heat_png_of(row: FrameResult) -> bytes:
            return heat_png(pixels_of(row), self._scorer.heat_map(pixels_of(row)))

        return Result(curve, pixels_of, heat_png_of, series=progress.series)

    def _pending(self, examination: Examination, progress: Progress) -> Iterator[PendingRow]:
        for index, seconds, reading in progress.follow(examination, self.reader):
            row = FrameResult(index=index, time_seconds=seconds, error=reading.error)
            yield with_frame(row, reading.frame, self._scorer.square) if reading.frame else PendingRow(row)

    def _read_again(self, origins: list[Origin]) -> dict[str | None, Pixels]:
        """The pixels of a few frames, by key. Keeping them all would take as much memory as the video is long."""
        wanted = {(origin.source.path, origin.position) for origin in origins}
        sources = {origin.source.path: origin.source for origin in origins}
        readings = self.reader.read(sources.values(), lambda one: (one.source.path, one.position) in wanted)
        return {one.frame.key: one.frame.pixels for one in islice(readings, len(wanted)) if one.frame}
