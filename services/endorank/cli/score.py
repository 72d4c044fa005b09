"""endorank score."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from endorank.cli.console import fail, note, progress_bar
from endorank.cli.curves import Out, show_curve
from endorank.cli.options import Config, Fps, Json, Server, connect
from endorank.cli.reading import note_skipped, shown_progress
from endorank.errors import InvalidInput

if TYPE_CHECKING:
    from endorank.cohort.scorers import Scorer
    from endorank.ingest.scoring import Progress, Result
    from endorank.ingest.scoring_here import WithModel
    from endorank.media.examinations import Examination

app = Typer()


@app.command()
def score(
    paths: Annotated[
        list[Path],
        Argument(help="Image, video and DICOM files, and folders; or a manifest."),
    ],
    model: Annotated[
        str | None,
        Option(
            "--model",
            metavar="MODEL",
            help="Score here, and store nothing. A folder, or hf://OWNER/NAME.",
        ),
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
    marks: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="A sheet of segments and stretches to leave out.",
        ),
    ] = None,
    config: Config = None,
) -> None:
    """Score an examination and show its severity curve. Each folder, and each DICOM study, gives one.

    A manifest is a CSV or workbook with the columns path and patient_id, and if you like day, visit, study_id,
    arm and grade. It gives a table, the curves and a report in --out, and a second run goes on from the first.
    """
    from endorank.cohort.marks import marks_of_one
    from endorank.frames.files import picture_files
    from endorank.ingest.scoring import ThroughGateway
    from endorank.media.examinations import find_examinations
    from endorank.tables import TABLE_SUFFIXES

    is_named = study_id or patient_id or day is not None
    if model and (server or is_named):
        fail(
            "--model scores here and stores nothing, so it takes no --server, --study-id, --patient-id or --day"
        )
    if model and not model.startswith("hf:") and not Path(model).expanduser().exists():
        fail(f"there is no folder {model}; to score with the served model, leave out --model")
    for path in paths:
        if not path.exists():
            fail(f"there is no file or folder {path}")

    manifest = paths[0]
    if len(paths) == 1 and manifest.suffix.lower() in TABLE_SUFFIXES and manifest.is_file():
        from endorank.cli.cohort import score_cohort

        if is_named or one_study:
            fail(
                "a manifest names its studies, so it takes no --study-id, --patient-id, --day or --one-study"
            )
        if out is None:
            fail("a manifest needs --out DIR, for its table, its curves and its report")
        open_scorer = partial(_cohort_scorer, model, server, fps, config)
        was_read = score_cohort(manifest, marks, open_scorer, out, as_json)
        raise Exit(0 if was_read else 1)

    found = find_examinations(picture_files(paths), by_folder=not one_study)
    for file, why in found.skipped:
        note_skipped(file, why)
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
    if count > 1 and marks:
        fail(f"the files hold {count} studies, and --marks is for one; list several in a manifest")
    its_marks = marks_of_one(marks, paths, study_id) if marks else []

    scorer: Callable[[Examination, Progress], Result]
    if model:
        scorer = partial(_scorer_here(model, fps, config).score, marks=its_marks)
    else:
        gateway = ThroughGateway(connect(server), fps, config)
        scorer = partial(
            gateway.score,
            study_id=study_id,
            patient_id=patient_id,
            day=day,
            marks=its_marks,
            replace_marks=marks is not None,
        )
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


def _cohort_scorer(model: str | None, server: str | None, fps: float, config: Path | None) -> "Scorer":
    from endorank.cohort.scorers import Here, OnServer
    from endorank.ingest.scoring import ThroughGateway

    if model:
        return Here(_scorer_here(model, fps, config))
    return OnServer(ThroughGateway(connect(server), fps, config))


def _scorer_here(name: str, fps: float, config: Path | None) -> "WithModel":
    from endorank.ranker.hub import read_model

    model = read_model(name)
    # These import torch, so they wait until the model is known to be sound.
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
    with progress_bar() as bar:
        task = bar.add_task("Scoring", total=examination.expected_count(fps))
        progress = shown_progress(partial(bar.advance, task))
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
    if out and number:
        out = out / str(number)
    show_curve(result, progress.sources, as_json, out, "Severity", **known_facts)
    return result.curve.summary.frames_rejected == 0
