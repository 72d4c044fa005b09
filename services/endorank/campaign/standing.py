"""Where a campaign stands, and what to do next."""

import math

import sqlalchemy as sa

from endorank.campaign.campaign import IS_REPEAT, Campaign
from endorank.campaign.values import Plan, Round, Stage, Standing
from endorank.store.schema import questions, rounds

MIN_GAIN = 0.01  # in test accuracy over two rounds


def standing(campaign: Campaign) -> Standing:
    counts = sa.select(questions.c.round, sa.func.count(), sa.func.count().filter(questions.c.open))
    with campaign.database.read() as sql:
        rows = sql.execute(rounds.select().order_by(rounds.c.number)).all()
        asked = {
            number: rest
            for number, *rest in sql.execute(counts.where(~IS_REPEAT).group_by(questions.c.round))
        }
    models = {model.model_id: model for model in campaign.registry.all()}
    history = [
        Round(
            number=row.number,
            stage=row.stage,
            asked=asked.get(row.number, (0, 0))[0],
            open=asked.get(row.number, (0, 0))[1],
            progress=campaign.jobs.progress(row.job_id)
            if row.stage == Stage.TRAINING and row.job_id
            else None,
            error=row.error,
            model=models.get(row.model_id),
        )
        for row in rows
    ]
    pool, (cost, agreement) = campaign.pool.size(), campaign.answers.statistics()
    return Standing(
        pool=pool,
        plan=Plan(**rows[-1].plan) if rows else None,
        rounds=history,
        cost=cost,
        agreement=agreement,
        advice=f"{_trend(history)} {_next_step(history, pool.training)}".strip(),
    )


def _trend(history: list[Round]) -> str:
    tested = [
        (one.model.test_accuracy, one.model.test_pairs)
        for one in history
        if one.model and one.model.test_accuracy is not None
    ]
    if len(tested) < 3:
        return "It takes three tested models to tell whether more answers still help." if tested else ""
    (before, _), _, (latest, pairs) = tested[-3:]
    margin = 1.96 * math.sqrt(latest * (1 - latest) / pairs)
    verdict = (
        "More answers still seem to help"
        if latest - before >= MIN_GAIN
        else "More answers no longer seem to help"
    )
    return (
        f"{verdict}: test accuracy went from {before:.1%} to {latest:.1%} in two rounds "
        f"(give or take {100 * margin:.0f} points, on {pairs} pairs)."
    )


def _next_step(history: list[Round], training_frames: int) -> str:
    if not history:
        return "Start the campaign." if training_frames else "Import frames, then start the campaign."
    latest = history[-1]
    if latest.stage is Stage.TRAINING:
        return f"Round {latest.number} is training."
    if latest.stage is Stage.DONE:
        return "All rounds are done: promote a model, or raise K to go on."
    return (
        f"{latest.open} questions wait for raters."
        if latest.open
        else "All answers are in: go to the next round."
    )
