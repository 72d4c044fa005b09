"""endorank evaluate, and endorank calibrate."""

import json
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from endorank.cli.console import fail, note, progress_bar, say, table
from endorank.cli.options import Fold, Fps, Json
from endorank.cli.train import Overwrite, check_is_free, write_model

if TYPE_CHECKING:
    from endorank.adaptation.cases import Case
    from endorank.adaptation.evaluation import Evaluation, Withheld
    from endorank.adaptation.refitting import Refit
    from endorank.ranker.model import Model

app = Typer()

ModelName = Annotated[str, Argument(metavar="MODEL", help="A model's folder, or hf://OWNER/NAME.")]
GradedData = Annotated[
    list[Path],
    Argument(
        exists=True, help="Graded frames, as for train; or a manifest of examinations with a grade column."
    ),
]
AllRows = Annotated[bool, Option("--all-rows", help="Use every row, whatever split DATA gives it.")]
Marks = Annotated[
    Path | None,
    Option(metavar="SHEET", exists=True, dir_okay=False, help="Marks on a manifest's examinations."),
]

_FIGURES = {
    "overall": "pair accuracy, overall",
    "neighbouring": "pair accuracy, neighbouring",
    "kappa": "kappa",
    "same_grade": "same grade",
    "bias": "model's grade minus doctor's",
    "calibration_error": "calibration error",
}


@app.command()
def evaluate(
    name: ModelName,
    data: GradedData,
    fold: Fold = None,
    all_rows: AllRows = False,
    fps: Fps = 5,
    marks: Marks = None,
    as_json: Json = False,
) -> None:
    """Measure a model against doctors' grades: on DATA's test rows if it has any, and else on all."""
    from endorank.adaptation.cases import Tuning
    from endorank.adaptation.evaluation import evaluate_cases
    from endorank.ranker.grades import missing_levels_warning
    from endorank.ranker.hub import read_model

    model = read_model(name)
    calibration = model.card.calibration
    plain_images = model.card.preprocessing.plain_images
    cases = _scored_cases(model, data, fold, all_rows, fps, marks, to_calibrate=False)
    evaluation = evaluate_cases([(case, Tuning(calibration)) for case in cases], plain_images)
    cautions = list(evaluation.cautions)
    if calibration is None:
        cautions.append("The model gives no grades; `endorank calibrate` fits them.")
    elif warning := missing_levels_warning(calibration.levels, plain_images):
        cautions.append(warning)

    rows = "test" if cases[0].is_test else "all"
    if as_json:
        fields = evaluation.model_dump(mode="json") | {"cautions": cautions}
        print(json.dumps({"model_id": model.id, "rows": rows, **fields}))
        return
    say(f"Model {model.id} on {_counted(evaluation)} ({rows} rows).")
    _say_evaluations({"value": evaluation})
    _say_cautions(cautions)


@app.command()
def calibrate(
    name: ModelName,
    data: GradedData,
    out: Annotated[
        Path, Option(metavar="NEW", file_okay=False, help="The folder to write the new model to.")
    ],
    fold: Fold = None,
    all_rows: AllRows = False,
    fps: Fps = 5,
    marks: Marks = None,
    as_json: Json = False,
    overwrite: Overwrite = False,
) -> None:
    """Fit a model's grades, and its limit for unfamiliar frames, to this site. No score changes.

    The fit is shown on DATA's test rows if it has any, and else by cross-validation over patients.
    """
    from endorank.ranker.hub import read_model

    check_is_free(out, overwrite)
    model = read_model(name)
    from endorank.adaptation.refitting import refit  # torch, once the model is known to be sound

    out.mkdir(parents=True, exist_ok=True)  # now, so that a bad path does not cost the scoring
    fit = refit(model, _scored_cases(model, data, fold, all_rows, fps, marks, to_calibrate=True))
    if as_json:
        fit.model.write(out)
        print(json.dumps(_refit_fields(fit)))
    else:
        _say_refit(fit)
        write_model(fit.model, out)


def _scored_cases(
    model: "Model",
    data: Sequence[Path],
    fold: int | None,
    all_rows: bool,
    fps: float,
    marks: Path | None,
    *,
    to_calibrate: bool,
) -> list["Case"]:
    from endorank.adaptation.data import CaseScorer, lists_examinations
    from endorank.adaptation.distances import MeasuringModel
    from endorank.datasets.downloads import unpacked

    if all_rows and fold is not None:
        fail("--all-rows holds nothing out, so it takes no --fold")
    is_manifest = any(map(lists_examinations, data))
    if is_manifest and (len(data) > 1 or fold is not None):
        fail("a manifest of examinations takes no other DATA, and no --fold")
    if marks and not is_manifest:
        fail("--marks is for a manifest of examinations, and DATA has single frames")
    loaded = MeasuringModel(model, measures=to_calibrate)
    with unpacked(data, note) as sources, progress_bar() as bar:
        scorer = CaseScorer(
            model,
            loaded,
            partial(bar.track, description="Scoring"),
            lambda what, why: note(f"left out {what}: {why}"),
        )
        if is_manifest:
            return scorer.examinations(data[0], marks, fps, all_rows=all_rows, only_test=not to_calibrate)
        return scorer.frames(sources, fold, all_rows=all_rows, only_test=not to_calibrate)


def _refit_fields(fit: "Refit") -> dict[str, object]:
    return {
        "model_id": fit.model.id,
        **fit.record.model_dump(exclude={"before", "after"}),
        "cross_validated": fit.is_cross_validated,
        "before": fit.before.model_dump(mode="json"),
        "after": fit.after.model_dump(mode="json"),
        "cautions": fit.cautions,
    }


def _say_refit(fit: "Refit") -> None:
    record = fit.record
    say(f"Fitted the grades to {record.grades_used} of the {record.grades_given} graded {record.unit}.")
    if fit.model.card.gate:
        say(f"The limit for unfamiliar {'was raised' if record.raised_limit else 'stays as it was'}.")
    how = "each under a fit that left its patient out" if fit.is_cross_validated else "the test rows"
    say(f"Checked on {_counted(fit.after)}: {how}.")
    _say_evaluations({"before": fit.before, "after": fit.after})
    _say_cautions(fit.cautions)


def _counted(evaluation: "Evaluation") -> str:
    return f"{evaluation.graded} graded {evaluation.unit} of {evaluation.patients} patients"


def _say_evaluations(columns: dict[str, "Evaluation"]) -> None:
    """Print evaluations of the same cases side by side."""
    evaluations = list(columns.values())
    first = evaluations[0]
    counted = "frames scored, withheld or not" if first.unit == "frames" else "evaluable examinations"
    rows: list[list[object]] = [[counted, *(one.scored for one in evaluations)]]
    for name, label in _FIGURES.items():
        rows.append([label, *(_figure(one, name) for one in evaluations)])
    _say_table(["figure (95% interval, by patient)", *columns], rows)

    for title, evaluation in columns.items():
        _say_confusion(evaluation, f" ({title})" if len(columns) > 1 else "")

    rows = []
    for grade in first.withheld_by_grade:
        rows.append(_withheld_row(f"grade {grade}", [one.withheld_by_grade[grade] for one in evaluations]))
    rows.append(_withheld_row("all graded", [one.withheld for one in evaluations]))
    for reason in first.withheld_unusable:
        rows.append(
            _withheld_row(f"unusable: {reason}", [one.withheld_unusable[reason] for one in evaluations])
        )
    _say_table(["withheld", first.unit, *columns, "mostly as"], rows)


def _say_confusion(evaluation: "Evaluation", remark: str) -> None:
    if evaluation.confusion:
        names = next(iter(evaluation.confusion.values()))
        rows = ([f"doctor {grade}", *counts.values()] for grade, counts in evaluation.confusion.items())
        _say_table([f"grades{remark}", *(f"model {name}" for name in names)], rows)


def _figure(evaluation: "Evaluation", name: str) -> str:
    value = getattr(evaluation, name)
    if value is None:
        return "none"
    if name not in evaluation.intervals:
        return f"{value:z.3f}"
    low, high = evaluation.intervals[name]
    return f"{value:z.3f} ({low:z.3f} to {high:z.3f})"


def _withheld_row(label: str, columns: Sequence["Withheld"]) -> list[object]:
    """A row with each column's share, and the commonest reason in the last."""
    shares = [f"{one.share:.1%} ({one.interval[0]:.1%} to {one.interval[1]:.1%})" for one in columns]
    last = columns[-1]
    return [label, last.cases, *shares, next(iter(last.reasons), None)]


def _say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    say("")
    table(header, rows)


def _say_cautions(cautions: Sequence[str]) -> None:
    if cautions:
        say("\n" + "\n".join(cautions))
