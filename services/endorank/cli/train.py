"""endorank train, and endorank download."""

import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from endorank.cli.console import fail, note, progress_bar, say, table
from endorank.cli.options import Changes, Fold, PlainImages, PresetName, Seed, Weights, changes_of

if TYPE_CHECKING:
    from endorank.datasets.dataset import Dataset
    from endorank.fitting.assessment import Assessment
    from endorank.ranker.model import Model
    from endorank.settings import Settings
    from endorank.training.jobs import Job

app = Typer()

DataSets = Annotated[
    list[Path],
    Argument(
        exists=True, help="CSVs or workbooks, folders of images, or HyperKvasir's and LIMUC's zip files."
    ),
]
NewModel = Annotated[Path, Option(metavar="MODEL", file_okay=False, help="The folder to write the model to.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a model that is already in --out.")]


@app.command()
def train(
    data: DataSets,
    out: NewModel,
    percent: Annotated[
        float | None,
        Option(min=0.001, max=10_000, help="Pairs per 100 frames. [default: 100, or all of --pairs]"),
    ] = None,
    seed: Seed = 0,
    fold: Fold = None,
    preset: Annotated[
        Literal["fast", "paper"] | None,
        Option(help="The network and its training recipe. [default: fast, or that of --from]"),
    ] = None,
    from_model: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Fine-tune this folder, or hf://OWNER/NAME.")
    ] = None,
    pairs: Annotated[
        Path | None, Option(metavar="CSV", help="Comparisons to use instead of the grades.")
    ] = None,
    plain_images: PlainImages = False,
    changes: Changes = None,
    weights: Weights = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a model on a data set, calibrate it, and evaluate it on the held-out rows."""
    from endorank.cluster.start import ray_cluster
    from endorank.datasets.downloads import unpacked
    from endorank.fitting.jobs import job_for
    from endorank.fitting.pairs import pairs_from_file, pairs_from_grades
    from endorank.fitting.scratch import scratch_settings
    from endorank.fitting.tuning import forgotten_reasons, tuning_recipe, with_credit
    from endorank.ranker.hub import pretrained_file, read_model
    from endorank.ranker.model import ModelStore
    from endorank.store.objects import open_objects
    from endorank.training.recipe import Preset

    check_is_free(out, overwrite)
    start = read_model(from_model) if from_model else None
    if start:
        recipe = tuning_recipe(start.card, Preset(preset) if preset else None, changes_of(changes))
        if plain_images and not start.card.preprocessing.plain_images:
            fail(f"{from_model} is a model for endoscopy, so it takes no --plain-images")
        plain_images = start.card.preprocessing.plain_images
    else:
        recipe = Preset(preset or "fast").recipe_for(plain_images).changed(**changes_of(changes))
    with scratch_settings(weights) as settings:
        with unpacked(data, note) as sources:
            dataset = prepare(sources, settings, fold, plain_images)
        if pairs:
            labelled, unused = pairs_from_file(dataset, pairs, percent, seed)
            note(f"Left out {unused} comparisons: not judged, or of frames that are not for training.")
        else:
            labelled = pairs_from_grades(dataset, percent or 100, seed)
        job = job_for(dataset, labelled, recipe, seed, start.id if start else None)
        if start:
            ModelStore(open_objects(settings)).put(start)
        else:
            pretrained_file(recipe.network, settings.weights)  # any download comes before Ray starts
        out.mkdir(parents=True, exist_ok=True)  # now, so that a bad path does not cost a training run
        with ray_cluster(settings):
            model_id = train_job(job, settings)
        model = report(model_id, dataset, settings).model
    if start:
        model = with_credit(model, start.card)
        if reasons := forgotten_reasons(model.card, start.card):
            note(
                f"warning: unlike {from_model}, the new model does not withhold frames as: {', '.join(reasons)}. "
                "Its gate learns from DATA alone, so add such frames, with an `unusable` column."
            )
    write_model(model, out)


@app.command()
def download(preset: PresetName = "fast", changes: Changes = None) -> None:
    """Fetch a preset's pretrained weights now, so that training needs no network."""
    from endorank.ranker.hub import pretrained_file
    from endorank.settings import Settings
    from endorank.training.recipe import Preset

    recipe = Preset(preset).recipe.changed(**changes_of(changes))
    file = pretrained_file(recipe.network, Settings().weights)
    say(str(file.parent))


def check_is_free(out: Path, overwrite: bool) -> None:
    """Stop if writing a model to this folder would replace one unasked."""
    from endorank.ranker.model import CARD_FILE

    if (out / CARD_FILE).exists() and not overwrite:
        fail(f"{out} holds a model already; choose another folder, or add --overwrite")


def write_model(model: "Model", out: Path) -> None:
    from endorank.ranker.readme import readme_file

    model.write(out)
    say(f"Wrote model {model.id} to {out}")
    if text_file := readme_file(out):
        note(f"{text_file} gives its data, levels, figures and limits.")


def prepare(data: Path | Sequence[Path], settings: "Settings", fold: int | None, plain: bool) -> "Dataset":
    """Load a data set, and say what it holds and what was left out."""
    from endorank.datasets.dataset import load_dataset
    from endorank.fitting.record import data_record

    with progress_bar() as bar:
        track = partial(bar.track, description="Cleaning")
        dataset = load_dataset(data, settings, fold=fold, plain=plain, track=track)
    for public in dataset.public_sets:
        note(f"Found {public.name}: {public.credit}. {public.terms}.")
    counts = ", ".join(f"{len(samples)} {split}" for split, samples in dataset.samples.items())
    note(f"Frames: {counts}.")
    if any(dataset.unusable.values()):
        counts = ", ".join(f"{len(samples)} {split}" for split, samples in dataset.unusable.items())
        note(f"Unusable frames: {counts}.")
    unnamed = data_record(dataset).without_patient
    if unnamed:
        note(
            f"{unnamed} frames have no patient_id, so a patient may be in two splits, and figures optimistic."
        )
    for reason, count in dataset.left_out.items():
        hint = " If these are not endoscopy images, use --plain-images." if reason == "not assessable" else ""
        note(f"Left out {count}: {reason}.{hint}")
    return dataset


def train_job(job: "Job", settings: "Settings") -> str:
    """Train on the Ray cluster that is running, with a progress bar. Returns the model's id."""
    from endorank.store.objects import open_objects
    from endorank.training.jobs import Jobs
    from endorank.training.launcher import launch

    jobs = Jobs(open_objects(settings))
    done = threading.Event()
    job_id = jobs.submit(job)
    steps = job.recipe.steps(len(job.pairs), warm=bool(job.start_model_id))
    with progress_bar() as bar:
        task = bar.add_task(f"Training on {len(job.pairs)} pairs", total=steps)

        def follow() -> None:
            while not done.wait(0.5):
                step = jobs.progress(job_id).step
                bar.update(task, completed=step)
                if step == steps and job.wants_gate:
                    bar.update(task, description="Fitting the gate")

        threading.Thread(target=follow, daemon=True).start()
        try:
            return launch(job_id, settings)
        finally:
            done.set()
            bar.update(task, completed=jobs.progress(job_id).step)


def report(model_id: str, dataset: "Dataset", settings: "Settings") -> "Assessment":
    """Calibrate and evaluate a model, and print its figures."""
    from endorank.fitting.assessment import assess
    from endorank.platform import Platform
    from endorank.ranker.grades import missing_levels_warning

    assessment = assess(Platform.in_process(settings), model_id, dataset)
    if assessment.metrics:
        table(
            ["split", "frames", "overall", "neighbouring", "spearman", "kappa", "calibration error"],
            (
                [split, m.frames, m.overall, m.neighbouring, m.spearman, m.kappa, m.calibration_error]
                for split, m in assessment.metrics.items()
            ),
        )
    if assessment.gate_metrics:
        _show_gate(assessment)
    calibration = assessment.model.card.calibration
    if calibration is None:
        note("The model is not calibrated: there are too few grades among the validation frames.")
    elif warning := missing_levels_warning(calibration.levels, dataset.plain):
        note(warning)
    return assessment


def _show_gate(assessment: "Assessment") -> None:
    """Print the share that the gate withholds: rightly of each reason, and wrongly of each grade."""
    rows = []
    for split, figures in assessment.gate_metrics.items():
        for reason, count in figures.by_reason.items():
            rows.append([split, f"unusable: {reason}", count.frames, count.share])
        for grade, count in figures.by_grade.items():
            rows.append([split, f"grade {grade}", count.frames, count.share])
    say("")
    table(["split", "kind", "frames", "withheld"], rows)
