"""endorank score."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from endorank.cli.console import fail, note, progress_bar
from endorank.cli.curves import Out, show_curve
from endorank.cli.options import Fps, Json, Server
from endorank.cli.pacs import Config

app = Typer()


@app.command()
def score(
    paths: Annotated[list[Path], Argument(help="Image, video and DICOM files, and folders of them.")],
    model: Annotated[
        Path | None, Option(metavar="DIR", help="Score here with this model folder, and store nothing.")
    ] = None,
    server: Server = None,
    fps: Fps = 5,
    as_json: Json = False,
    out: Out = None,
    study_id: Annotated[str | None, Option(help="To store it under. [default: a new one]")] = None,
    patient_id: Annotated[str | None, Option(help="A pseudonym to store with it.")] = None,
    config: Config = None,
) -> None:
    """Score a study's frames and show its severity curve. Several DICOM studies give one curve each."""
    from endorank.cli.reading import Reading, note_skipped
    from endorank.cli.scorers import FolderScorer, GatewayScorer
    from endorank.errors import InvalidInput
    from endorank.frames.files import picture_files
    from endorank.media.examinations import find_examinations

    if model and (server or study_id or patient_id):
        fail("--model scores here and stores nothing, so it takes no --server, --study-id or --patient-id")
    if model and not model.exists():
        fail(f"there is no folder {model}; to score with the served model, leave out --model")
    unplaced: list[str] = []
    studies = find_examinations(picture_files(paths), note_skipped, unplaced.append)
    for problem in unplaced:
        note(f"error: {problem}")
    if not studies:
        fail("there are no images in " + ", ".join(map(str, paths)))
    if (several := len(studies) > 1) and (study_id or patient_id):
        fail(f"the files hold {len(studies)} studies; --study-id and --patient-id are for one")

    scorer = FolderScorer(model) if model else GatewayScorer(server, study_id, patient_id)
    faults = len(unplaced)
    for number, study in enumerate(studies, start=1):
        reading = Reading(study, fps, paths, config)
        try:
            with progress_bar() as bar:
                advance = partial(bar.advance, bar.add_task("Scoring", total=study.expected_count(fps)))
                curve, pixels_of, stored_as = scorer(reading, advance)
        except InvalidInput as error:
            note(f"error: {error}")
            faults += 1
            continue
        frames = [replace(f, error=reading.errors.get(f.index, f.error)) for f in curve.frames]
        facts = {
            "study": number if several else None,
            "study_id": stored_as,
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
