"""endorank score."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from endorank.cli.console import fail, note, progress_bar
from endorank.cli.curves import Out, show_curve
from endorank.cli.options import Config, Fps, Json, Server, connect
from endorank.errors import InvalidInput

if TYPE_CHECKING:
    from endorank.ingest.scoring import Progress, Result
    from endorank.ingest.scoring_here import WithModel
    from endorank.media.examinations import Examination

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
    day: Annotated[
        int | None, Option(help="Days from any fixed day of the patient's, to store with it.")
    ] = None,
    one_study: Annotated[
        bool, Option("--one-study", help="Images and videos of several folders are one examination.")
    ] = False,
    config: Config = None,
) -> None:
    """Score an examination and show its severity curve. Each folder, and each DICOM study, gives one."""
    from endorank.frames.files import picture_files
    from endorank.ingest.scoring import ThroughGateway
    from endorank.media.examinations import find_examinations

    is_named = study_id or patient_id or day is not None
    if model and (server or is_named):
        fail(
            "--model scores here and stores nothing, so it takes no --server, --study-id, --patient-id or --day"
        )
    if model and not model.exists():
        fail(f"there is no folder {model}; to score with the served model, leave out --model")
    for path in paths:
        if not path.exists():
            fail(f"there is no file or folder {path}")

    found = find_examinations(picture_files(paths), by_folder=not one_study)
    for file, why in found.skipped:
        _note_skipped(file, why)
    for problem in found.errors:
        note(f"error: {problem}")
    count = len(found.examinations)
    if count == 0:
        fail("there are no images to score in " + ", ".join(map(str, paths)))
    if count > 1 and is_named:
        fail(
            f"the files hold {count} studies, and --study-id, --patient-id and --day are for one; "
            "if several folders are one examination, add --one-study"
        )

    scorer: Callable[[Examination, Progress], Result]
    if model:
        scorer = _scorer_here(model, fps, config).score
    else:
        gateway = ThroughGateway(connect(server), fps, config)
        scorer = partial(gateway.score, study_id=study_id, patient_id=patient_id, day=day)
    all_were_read = not found.errors
    for number, examination in enumerate(found.examinations, start=1):
        shown_number = number if count > 1 else None
        try:
            was_read = _score_and_show(scorer, examination, shown_number, fps, as_json, out)
        except InvalidInput as error:
            note(f"error: {error}")
            was_read = False
        all_were_read = all_were_read and was_read
    raise Exit(0 if all_were_read else 1)


def _scorer_here(folder: Path, fps: float, config: Path | None) -> "WithModel":
    from endorank.ranker.model import Model

    model = Model.read(folder)
    # These import torch, so they wait until the folder is known to be sound.
    from endorank.ingest.scoring_here import WithModel
    from endorank.ranker.weights import unpack
    from endorank.scoring.loaded import LoadedModel

    return WithModel(model, LoadedModel(unpack(model)), fps, config)


def _score_and_show(
    scorer: Callable[["Examination", "Progress"], "Result"],
    examination: "Examination",
    number: int | None,
    fps: float,
    as_json: bool,
    out: Path | None,
) -> bool:
    """Score an examination, and show its curve. Returns whether every file could be read.

    One of several examinations has a `number`.
    """
    from endorank.ingest.scoring import Progress

    with progress_bar() as bar:
        task = bar.add_task("Scoring", total=examination.expected_count(fps))
        progress = Progress(partial(bar.advance, task), _note_skipped, _note_error)
        result = scorer(examination, progress)
    has_video = any(row.time_seconds is not None for row in result.curve.frames)
    facts = {
        "study": number,
        "folder": str(examination.folder) if number and examination.folder else None,
        "study_id": result.study_id,
        "ordered_by": examination.ordered_by,
        "fps": fps if has_video else None,
    }
    known_facts = {name: value for name, value in facts.items() if value is not None}
    sources = {index: str(origin) for index, origin in enumerate(progress.origins)}
    if out and number:
        out = out / str(number)
    show_curve(result, sources, as_json, out, "Severity", **known_facts)
    return result.curve.summary.frames_rejected == 0


def _note_skipped(what: object, why: str) -> None:
    note(f"skipped {what}: {why}")


def _note_error(what: object, why: str) -> None:
    note(f"error: {what}: {why}")
