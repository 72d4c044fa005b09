"""endorank score."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from endorank.cli.console import fail, note, progress_bar
from endorank.cli.curves import Out, show_curve, stored_pixels_of
from endorank.cli.options import Json, connect

if TYPE_CHECKING:
    from endorank.frames.decoding import Pixels
    from endorank.studies.study import Capture, Curve, FrameResult

app = Typer()


@app.command()
def score(
    paths: Annotated[list[Path], Argument(help="Image files, and folders of them.")],
    model: Annotated[Path | None, Option(help="Score here with this model folder.")] = None,
    server: Annotated[str | None, Option(metavar="HOST:PORT", help="Stream to this gateway.")] = None,
    as_json: Json = False,
    out: Out = None,
    study_id: Annotated[str | None, Option(help="With --server. [default: a new one]")] = None,
    patient_id: Annotated[str | None, Option(help="With --server: a pseudonym.")] = None,
) -> None:
    """Score a study's frames and show its severity curve."""
    from endorank.errors import InvalidInput
    from endorank.frames.files import picture_files, read_image
    from endorank.studies.study import Capture

    if bool(model) == bool(server):
        fail("give either --model or --server")
    files, unreadable = picture_files(paths), {}
    if not files:
        fail("there are no images in " + ", ".join(map(str, paths)))

    def captures() -> Iterator[Capture]:
        for index, file in enumerate(files):
            try:
                yield Capture(index=index, image=read_image(file))
            except InvalidInput as error:
                unreadable[index] = str(error)
                yield Capture(index=index, image=b"")

    with progress_bar() as bar:
        task = bar.add_task("Scoring", total=len(files))
        more = {}
        if model:
            curve, pixels_of = _score_here(
                model, captures(), lambda _: bar.advance(task), lambda index: read_image(files[index])
            )
        else:
            client, more["study_id"] = connect(server), study_id or uuid.uuid4().hex
            curve = client.stream_study(
                more["study_id"], captures(), patient_id=patient_id, on_frame=lambda _: bar.advance(task)
            ).curve
            pixels_of = stored_pixels_of(client, more["study_id"])
    frames = [
        frame.model_copy(update={"error": unreadable.get(frame.index, frame.error)}) for frame in curve.frames
    ]
    show_curve(
        curve.model_copy(update={"frames": frames}),
        dict(enumerate(map(str, files))),
        pixels_of,
        as_json,
        out,
        **more,
    )
    for frame in frames:
        if frame.error:
            note(f"error: {files[frame.index]}: {frame.error}")
    raise Exit(1 if curve.summary.frames_rejected else 0)


def _score_here(
    folder: Path,
    captures: Iterable["Capture"],
    on_frame: Callable[["FrameResult"], object],
    image_at: Callable[[int], bytes],
) -> tuple["Curve", Callable[["FrameResult"], "Pixels"]]:
    from functools import partial

    from endorank.frames.cleaning import clean
    from endorank.ranker.model import Model
    from endorank.settings import Settings
    from endorank.studies.curve import build_curve
    from endorank.studies.rows import score_captures

    model = Model.read(folder)
    from endorank.ranker.weights import unpack  # torch, once the folder is known to be sound
    from endorank.scoring.scorer import Scorer

    cleaner, rows = partial(clean, plain=model.card.preprocessing.plain_images, masks=Settings().masks), []
    for row in score_captures(captures, lambda capture: cleaner(capture.image or b""), Scorer(unpack(model))):
        rows.append(row)
        on_frame(row)
    return build_curve(
        model.id, rows, model.card.calibration
    ), lambda frame: cleaner(image_at(frame.index)).pixels
