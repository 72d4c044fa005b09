"""endorank campaign."""

import time
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Option, Typer

from endorank.cli.console import fail, progress_bar, say, table
from endorank.cli.options import (
    Changes,
    Json,
    K,
    PresetName,
    R,
    S,
    Seed,
    Server,
    StrategyName,
    changes_of,
    connect,
)

if TYPE_CHECKING:
    from endorank.campaign.messages import Round, Standing
    from endorank.labelling.messages import PoolSize

app = Typer(name="campaign", help="Run rounds of select, compare and retrain.", no_args_is_help=True)


@app.command()
def start(
    context: Context,
    r: R = 20,
    s: S = 5,
    k: K = 6,
    unit: Annotated[Literal["percent", "pairs"], Option(help="Of r and s.")] = "percent",
    strategy: StrategyName = "trace",
    preset: PresetName = "fast",
    changes: Changes = None,
    seed: Seed = 0,
    server: Server = None,
) -> None:
    """Queue round 0. Once begun, change what is given for the rounds to come, and keep the rest."""
    from endorank.campaign.plan import Plan
    from endorank.training.recipe import Preset

    def is_given(name: str) -> bool:
        return getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"

    client = connect(server)
    standing = client.campaign()
    plan = standing.plan or Plan()
    if is_given("preset") or standing.plan is None:
        plan = plan.changed(recipe=Preset(preset).recipe_for(standing.pool.plain_images))
    options = {"r": r, "s": s, "k": k, "unit": unit, "strategy": strategy, "seed": seed}
    given = {name: value for name, value in options.items() if is_given(name)}
    plan = plan.changed(**(given | changes_of(changes)))
    _show(client.start_campaign(plan))


@app.command()
def status(as_json: Json = False, server: Server = None) -> None:
    """Answers so far, accuracy per round, and whether more answers still help."""
    standing = connect(server).campaign()
    if as_json:
        print(standing.model_dump_json())
    else:
        _show(standing)


@app.command("next")
def next_round(
    force: Annotated[bool, Option("--force", help="Go on although questions are open.")] = False,
    wait: Annotated[bool, Option(help="Follow the training. It goes on without you either way.")] = True,
    server: Server = None,
) -> None:
    """Train on the answers so far, and queue the next round."""
    from endorank.campaign.messages import Stage

    client = connect(server)
    standing = client.next_round(force=force)
    number = standing.rounds[-1].number
    with progress_bar() as bar:
        task = bar.add_task(f"Training round {number}", total=None)
        while wait and standing.rounds[number].stage is Stage.TRAINING:
            progress = standing.rounds[number].progress
            if progress and progress.steps:
                bar.update(task, completed=progress.step, total=progress.steps)
            time.sleep(1)
            standing = client.campaign()
    _show(standing)
    if error := standing.rounds[number].error:
        fail(error)


@app.command()
def cancel(server: Server = None) -> None:
    """Stop training. No answer is lost."""
    _show(connect(server).cancel_training())


def show_pool(pool: "PoolSize") -> None:
    say(
        f"Pool: {pool.training} training, {pool.validation} validation "
        f"and {pool.test} test frames of {pool.patients} patients"
    )


def _show(standing: "Standing") -> None:
    cost = standing.cost
    agreement = standing.agreement
    show_pool(standing.pool)
    if plan := standing.plan:
        say(
            f"Plan: r = {plan.r:g}, s = {plan.s:g} ({plan.unit}), K = {plan.k}, strategy {plan.selection.strategy}"
        )
        say(
            f"Answers: {cost.answers} in {cost.seconds / 60:.0f} minutes: {cost.training_pairs} training pairs, "
            f"{cost.test_pairs} test pairs, {cost.grades} grades"
        )
        say(
            f"Agreement: between raters {agreement.between_raters}; "
            f"with self {agreement.with_self}; left worse {agreement.left_worse}"
        )
        header = ["round", "stage", "asked", "open", "model", "test accuracy", "calibrated"]
        table(header, map(_cells, standing.rounds))
    say(standing.advice)


def _cells(one: "Round") -> list[object]:
    """A round's row in the table."""
    stage = one.error or one.stage
    if one.progress:
        stage = f"step {one.progress.step} of {one.progress.steps}"
    model = one.model
    outcome = [model.model_id, model.test_accuracy, bool(model.grade_levels)] if model else [None] * 3
    return [one.number, stage, one.asked, one.open, *outcome]
