"""endorank simulate, and endorank sweep."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from endorank.cli.console import note, say, table
from endorank.cli.options import (
    Changes,
    Cluster,
    Data,
    Fold,
    K,
    PlainImages,
    PresetName,
    R,
    S,
    Seed,
    changes_of,
)
from endorank.cli.train import prepare

if TYPE_CHECKING:
    from endorank.experiments.sweep import Grid

app = Typer()

Noise = Annotated[
    float | None, Option(min=0, help="The simulated rater's error per frame, as an SD in grades.")
]
Values = Annotated[str | None, Option(metavar="A,B,...")]


@app.command()
def simulate(
    data: Data,
    out: Annotated[
        Path,
        Option(metavar="DIR", file_okay=False, help="For rounds.csv, the model, and work to resume from."),
    ],
    strategy: Annotated[
        str, Option(help="trace, fisher, uncertainty, random, random-pairs, or your own module:function.")
    ] = "trace",
    r: R = 20,
    s: S = 5,
    k: K = 6,
    seed: Seed = 0,
    fold: Fold = None,
    noise: Noise = None,
    plain_images: PlainImages = False,
    preset: PresetName = "fast",
    changes: Changes = None,
) -> None:
    """Run one campaign with a simulated rater who answers from the grades."""
    from endorank.campaign.plan import Plan
    from endorank.datasets.listing import list_entries
    from endorank.datasets.splits import held_out_folds
    from endorank.experiments.findings import rounds_csv
    from endorank.experiments.own_strategy import strategy_named
    from endorank.experiments.sweep import work_settings
    from endorank.experiments.trial import Trial
    from endorank.training.recipe import Preset

    options = {"r": r, "s": s, "k": k, "strategy": strategy, "seed": seed} | changes_of(changes)
    chosen = strategy_named(options.pop("strategy"))
    plan = Plan(recipe=Preset(preset).recipe_for(plain_images)).changed(**options)
    if fold is None:
        fold = held_out_folds(list_entries(data))[0]
        if fold is not None:
            note(f"Testing on fold {fold}; --fold chooses another.")
    settings = work_settings(str(out))
    dataset = prepare(data, settings, fold, plain_images)
    trial = Trial(dataset, fold, plan, noise or 0.0).by(chosen)
    results = []
    for result, model in trial.run(settings):
        results.append(result)
        note(trial.describe(result))
        model.write(out / "model")
        (out / "rounds.csv").write_text(rounds_csv((trial, one) for one in results), newline="")
    rows = []
    for result in results:
        test = result.test
        rows.append(
            [result.round, result.comparisons, test.overall, test.neighbouring, test.spearman, test.kappa]
        )
    table(["round", "comparisons", "overall", "neighbouring", "spearman", "kappa"], rows)
    say(f"Wrote rounds.csv and model to {out}")


@app.command()
def sweep(
    data: Data,
    out: Annotated[
        str | None, Option(metavar="DIR", help="A folder, or s3://BUCKET on the configured server.")
    ] = None,
    r: Values = None,
    s: Values = None,
    k: Annotated[str | None, Option("--K", "--k", metavar="A,B,...")] = None,
    strategy: Annotated[
        str | None, Option(metavar="A,B,...", help="Names, or your own module:function.")
    ] = None,
    seeds: Annotated[int | None, Option(help="Runs per fold. [default: 3]")] = None,
    fold: Annotated[
        str | None, Option(metavar="A,B,...", help="[default: the test rows, else all folds]")
    ] = None,
    noise: Noise = None,
    target: Annotated[float | None, Option(help="Find the cheapest way to this overall accuracy.")] = None,
    plain_images: PlainImages = False,
    preset: Annotated[str | None, Option(metavar="fast|paper")] = None,
    changes: Changes = None,
    config: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="These options as YAML; the command line wins.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only estimate the cost.")] = False,
    cluster: Cluster = None,
) -> None:
    """Simulate a grid of campaigns on Ray Tune, and write a report. The same command resumes it."""
    from endorank.cluster.start import ray_cluster
    from endorank.datasets.listing import list_entries
    from endorank.datasets.splits import held_out_folds
    from endorank.experiments.findings import gather, rounds_csv
    from endorank.experiments.report import conclusion, report_html
    from endorank.experiments.sweep import Grid, read_grid_file, seconds_for, work_left, work_settings
    from endorank.store.objects import Folder, open_objects

    axes = {"r": r, "s": s, "k": k, "strategy": strategy, "seeds": seeds, "fold": fold}
    others = {
        "noise": noise,
        "target": target,
        "plain_images": plain_images or None,
        "preset": preset,
        "out": out,
    }
    given = {name: value for name, value in (axes | others).items() if value is not None}
    from_file = read_grid_file(config) if config else {}
    grid = Grid.model_validate(from_file | given).with_changes(changes_of(changes))
    out = grid.out
    settings = work_settings(out)
    grid.plans()  # refuses a wrong one before any work
    note(_spelt_out(grid))
    objects = open_objects(settings)
    folds = grid.fold or held_out_folds(list_entries(data))
    trials = grid.trials({each: prepare(data, settings, each, grid.plain_images) for each in folds})

    work = work_left(trials, objects)
    if work.models:
        minutes = seconds_for(work, trials[0], settings) / 60
        say(
            f"To do: {work.models} models, {work.steps} training steps and {work.frames_scored} frames to score."
        )
        say(f"That is about {minutes:.0f} minutes on this machine alone.")
    if dry_run:
        return
    if work.models:
        with ray_cluster(settings, cluster):
            from endorank.experiments.launcher import run_trials

            run_trials(trials, settings, note)

    findings = gather(trials, objects)
    destination = objects if settings.s3_url else Folder(Path(out))
    rounds = ((trial, result) for trial in trials for result in trial.results(objects))
    destination.put("results.csv", rounds_csv(rounds).encode())
    data_name = "/".join(data.resolve().parts[-2:])  # with its folder's
    destination.put("report.html", report_html(data_name, grid, findings).encode())
    say(f"{conclusion(grid, findings)}\nWrote report.html and results.csv to {out}")


def _spelt_out(grid: "Grid") -> str:
    """The grid's axes in words, so that one who meant 2.5 sees that 2,5 is two values."""
    axes: dict[str, Sequence[float]] = {"r": grid.r, "s": grid.s, "K": grid.k}
    values = (f"{name} = " + " and ".join(f"{value:g}" for value in axis) for name, axis in axes.items())
    return f"Sweeping {'; '.join(values)}; strategy {' and '.join(map(str, grid.strategy))}; seeds: {grid.seeds}."
