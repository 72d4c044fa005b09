"""endorank score."""

import uuid
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from endorank.cli.console import fail, note, progress_bar
from endorank.cli.curves import Out, show_curve, stored_pixels_of
from endorank.cli.options import Json, connect
from endorank.cli.pacs import Config

if TYPE_CHECKING:
    from endorank.cli.reading import Reading
    from endorank.frames.decoding import Pixels
    from endorank.studies.study import Capture, Curve, FrameResult

    Scored = tuple[Curve, Callable[[FrameResult], Pixels]]
    Scorer = Callable[[Reading, Callable[[], object]], Scored]

app = Typer()


@app.command()
def score(
    paths: Annotated[list[Path], Argument(help="Image, video and DICOM files, and folders of them.")],
    model: Annotated[Path | None, Option(help="Score here with this model folder.")] = None,
    server: Annotated[str | None, Option(metavar="HOST:PORT", help="Stream to this gateway.")] = None,
    fps: Annotated[float, Option(help="Frames to take from each second of video.")] = 5,
    as_json: Json = False,
    out: Out = None,
    study_id: Annotated[str | None, Option(help="With --server. [default: a new one]")] = None,
    patient_id: Annotated[str | None, Option(help="With --server: a pseudonym.")] = None,
    config: Config = None,
) -> None:
    """Score a study's frames and show its severity curve. Several DICOM studies give one curve each."""
    from endorank.cli.reading import Reading, note_skipped
    from endorank.errors import InvalidInput
    from endorank.frames.files import picture_files
    from endorank.media.examinations import find_examinations

    if bool(model) == bool(server):
        fail("give either --model or --server")
    if not 0 < fps <= 1000:
        fail("--fps must be above 0, and at most 1000")
    unplaced: list[str] = []
    studies = find_examinations(picture_files(paths), note_skipped, unplaced.append)
    for problem in unplaced:
        note(f"error: {problem}")
    if not studies:
        fail("there are no images in " + ", ".join(map(str, paths)))
    if (several := len(studies) > 1) and (study_id or patient_id):
        fail(f"the files hold {len(studies)} studies; --study-id and --patient-id are for one")

    here, faults = _local_scorer(model) if model else None, len(unplaced)
    for number, study in enumerate(studies, start=1):
        reading, name = Reading(study, fps, paths, config), study_id or uuid.uuid4().hex
        try:
            with progress_bar() as bar:
                advance = partial(bar.advance, bar.add_task("Scoring", total=study.expected_count(fps)))
                curve, pixels_of = (here or partial(_stream, server, name, patient_id))(reading, advance)
        except InvalidInput as error:
            note(f"error: {error}")
            faults += 1
            continue
        frames = [f.model_copy(update={"error": reading.errors.get(f.index, f.error)}) for f in curve.frames]
        facts = {
            "study": number if several else None,
            "study_id": None if here else name,
            "ordered_by": study.ordered_by if any(source.header for source in study.sources) else None,
            "fps": fps if any(frame.time_seconds is not None for frame in frames) else None,
        }
        show_curve(
            curve.model_copy(update={"frames": frames}),
            reading.sources,
            pixels_of,
            as_json,
            out / str(number) if out and several else out,
            "Severity",
            **{key: value for key, value in facts.items() if value is not None},
        )
        for frame in frames:
            if frame.error:
                note(f"error: {reading.sources[frame.index]}: {frame.error}")
        faults += curve.summary.frames_rejected
    raise Exit(1 if faults else 0)


def _stream(
    server: str | None,
    study_id: str,
    patient_id: str | None,
    reading: "Reading",
    advance: Callable[[], object],
) -> "Scored":
    client = connect(server)
    study = client.stream_study(
        study_id, reading.captures(), patient_id=patient_id, on_frame=lambda _: advance()
    )
    return study.curve, stored_pixels_of(client, study_id)


def _local_scorer(folder: Path) -> "Scorer":
    from endorank.frames.cleaning import Frame, clean, clean_pixels
    from endorank.ranker.model import Model
    from endorank.settings import Settings
    from endorank.studies.curve import build_curve
    from endorank.studies.rows import score_captures

    model = Model.read(folder)
    from endorank.ranker.weights import unpack  # torch, once the folder is known to be sound
    from endorank.scoring.scorer import Scorer as Network

    network, plain, masks = Network(unpack(model)), model.card.preprocessing.plain_images, Settings().masks

    def cleaned(image: "bytes | Pixels") -> Frame:
        if isinstance(image, bytes):
            return clean(image, plain=plain, masks=masks)
        return clean_pixels(image, plain=plain, masks=masks)

    def score_here(reading: "Reading", advance: Callable[[], object]) -> "Scored":
        waiting: dict[int, bytes | Pixels] = {}  # beside the captures, which spares encoding the pixels
        rows = []

        def captures() -> Iterator["Capture"]:
            for capture, image in reading.images():
                waiting[capture.index] = image
                yield capture

        for row in score_captures(captures(), lambda capture: cleaned(waiting.pop(capture.index)), network):
            rows.append(row)
            advance()
        curve = build_curve(model.id, rows, model.card.calibration)
        worst = cache(lambda: reading.again(curve.summary.worst_frames))
        return curve, lambda frame: cleaned(worst()[frame.index]).pixels

    return score_here
