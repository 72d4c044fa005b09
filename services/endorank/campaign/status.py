"""Where a campaign stands, and what to do next."""

import math
from collections import Counter

from endorank.campaign.campaign import Campaign
from endorank.campaign.messages import Round, Stage, Standing
from endorank.campaign.plan import Plan
from endorank.labelling.messages import Kind, PoolSize
from endorank.labelling.questions import tally
from endorank.labelling.statistics import agreement_of, cost_of
from endorank.ranker.calibration import MIN_GRADES
from endorank.registry.registry import SIGNIFICANCE, Registry, Results
from endorank.store.schema import rounds
from endorank.training.metrics import mcnemar

WORTHWHILE_GAIN = 0.03  # in test accuracy over two rounds
_Z_95 = 1.96  # standard errors on either side of a 95% interval


def campaign_status(campaign: Campaign) -> Standing:
    with campaign.database.read() as sql:
        rows = sql.execute(rounds.select().order_by(rounds.c.number)).all()
        groups = tally(sql)
    asked = Counter[int]()  # by round
    still_open = Counter[int]()  # by round
    waiting = Counter[str]()  # by kind, over all rounds: raters still get what an earlier one left open
    for group in groups:
        asked[group.round] += group.size
        if group.open:
            still_open[group.round] += group.size
            waiting[group.kind] += group.size

    models = {model.model_id: model for model in campaign.registry.all()}
    history = []
    for row in rows:
        has_running_job = row.stage == Stage.TRAINING and row.job_id
        history.append(
            Round(
                number=row.number,
                stage=row.stage,
                asked=asked[row.number],
                open=still_open[row.number],
                progress=campaign.jobs.progress(row.job_id) if has_running_job else None,
                error=row.error,
                model=models.get(row.model_id),
            )
        )

    pool = campaign.pool.size()
    answers = campaign.answers.in_force()
    advice = [
        _pool_warning(pool),
        _trend_so_far(history, campaign.registry),
        _next_step(history, pool, waiting),
    ]
    return Standing(
        pool=pool,
        plan=Plan(**rows[-1].plan) if rows else None,
        rounds=history,
        cost=cost_of(answers),
        agreement=agreement_of(answers),
        advice=" ".join(filter(None, advice)),
    )


def _pool_warning(pool: PoolSize) -> str | None:
    """A warning if too few frames are held out, as can happen in a pool of a few patients."""
    impossible = []
    if pool.validation < MIN_GRADES:
        impossible.append("calibrated")
    if pool.test < 2:
        impossible.append("tested")
    if not pool.training or not impossible:
        return None
    return f"Too few frames are held out for a model to be {' or '.join(impossible)}; import more patients."


def _trend_so_far(history: list[Round], registry: Registry) -> str | None:
    """The trend over the last two rounds whose models were tested."""
    results = [registry.last_results(one.model.model_id) for one in history if one.model]
    tested = [right for right in results if len(right)]
    if not tested:
        return None
    if len(tested) < 3:
        return "It takes three tested models to tell whether more answers still help."
    return trend(before=tested[-3], latest=tested[-1])


def trend(before: Results, latest: Results) -> str:
    """Whether more answers still help, from two models' results on the same test pairs."""
    pairs = len(latest)
    gain = latest.mean() - before.mean()
    # Only the pairs on which the two differ say anything. One is added, since none would claim certainty.
    margin = _Z_95 * math.sqrt((latest != before).sum() + 1) / pairs
    if gain > 0 and mcnemar(latest, before) < SIGNIFICANCE:
        verdict = "More answers still seem to help"
    elif gain + margin < WORTHWHILE_GAIN:
        verdict = "More answers no longer seem to help"
    else:
        verdict = "The test pairs cannot tell whether more answers still help"
    return (
        f"{verdict}: test accuracy went from {before.mean():.1%} to {latest.mean():.1%} in two rounds "
        f"(give or take {100 * margin:.0f} points, on {pairs} pairs)."
    )


def _next_step(history: list[Round], pool: PoolSize, waiting: Counter[str]) -> str:
    if not history:
        return "Start the campaign." if pool.training else "Import frames, then start the campaign."
    latest = history[-1]
    if latest.stage is Stage.TRAINING:
        return f"Round {latest.number} is training."
    if latest.stage is Stage.DONE:
        return "All rounds are done: promote a model, or raise K to go on."
    if waiting:
        return f"Waiting for raters: {waiting[Kind.PAIR]} to compare and {waiting[Kind.GRADE]} to grade."
    return "All answers are in: go to the next round."
