"""Kadota et al.'s figures 4 to 7, as PNG, for the arms that share one r and one s."""

import io
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from endorank.experiments.findings import Point
from endorank.experiments.statistics import Floats
from endorank.selection.settings import Strategy

Arms = Sequence[Sequence[Point]]  # each arm's points, from round 0 on

# A colour and a marker.
_STYLES: dict[str, tuple[str, str]] = {
    Strategy.RANDOM: ("#5f6368", "o"),
    Strategy.UNCERTAINTY: ("#009e73", "s"),
    Strategy.FISHER: ("#e69f00", "D"),
    Strategy.TRACE: ("#b3261e", "^"),
    Strategy.RANDOM_PAIRS: ("#0072b2", "v"),
}
_OWN_STYLES = [("#7b3294", "P"), ("#56b4e9", "X"), ("#8c510a", "*"), ("#cc79a7", "p"), ("#000000", "<")]


def learning_curves(arms: Arms) -> bytes:
    """Figure 4: overall and neighbouring accuracy against the number of pairs, with 95% intervals."""
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, measure in zip(panels, ("overall", "neighbouring"), strict=True):
        own_styles = cycle(_OWN_STYLES)
        for points in arms:
            strategy = str(points[0].arm.strategy)
            colour, marker = _STYLES.get(strategy) or next(own_styles)
            percents = [point.percent for point in points]
            estimates = [getattr(point, measure) for point in points]
            values, lows, highs = np.array(estimates).T
            axes.plot(percents, values, marker=marker, color=colour, label=strategy)
            axes.fill_between(percents, lows, highs, color=colour, alpha=0.1, linewidth=0)
        axes.set(xlabel="Pairs per 100 frames", ylabel=f"{measure.capitalize()} accuracy")
    panels[-1].legend(frameon=False)
    return _png(figure)


def scores_by_grade(arms: Arms) -> bytes:
    """Figure 5: the test frames' scores, by grade."""
    return _box_plots(arms, "Score", lambda passes: passes.mean(axis=1))


def uncertainty_by_grade(arms: Arms) -> bytes:
    """Figure 7: the test frames' uncertainty, by grade."""
    return _box_plots(arms, "Uncertainty", lambda passes: passes.std(axis=1))


def chosen_grades(arms: Arms) -> bytes:
    """Figure 6: each grade's share of the frames chosen so far, as stacked bars with a panel for each arm."""
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    (panels,) = figure.subplots(1, len(arms), sharey=True, squeeze=False)
    for axes, points in zip(panels, arms, strict=True):
        labels = [f"{point.percent:g}" for point in points]
        shares = _cumulative_shares(points)
        all_grades = shares[-1]
        bottom = np.zeros(len(points))
        for grade in all_grades:
            heights = [share.get(grade, 0) for share in shares]
            axes.bar(labels, heights, bottom=bottom, label=grade)
            bottom += heights
        axes.set(title=str(points[0].arm.strategy), xlabel="Pairs per 100 frames")
    figure.supylabel("Chosen frames (%)", fontsize="medium")
    panels[-1].legend(title="Grade", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return _png(figure)


def _cumulative_shares(points: Sequence[Point]) -> list[dict[str, float]]:
    """For each round, each grade's percentage of the frames chosen up to then, over all runs."""
    so_far: Counter[str] = Counter()
    shares = []
    for point in points:
        for run in point.runs:
            so_far.update(run.result.chosen_grades)
        shares.append({grade: 100 * count / so_far.total() for grade, count in so_far.items()})
    return shares


def _box_plots(arms: Arms, label: str, measure: Callable[[Floats], Floats]) -> bytes:
    """Box plots by grade: one panel for round 0, which the arms share, and one for each arm's last round.

    `measure` turns the test frames' passes [frames, T] into the values to plot [frames].
    """
    shown = {"round 0": arms[0][0]}
    for points in arms:
        last = points[-1]
        shown[str(last.arm.strategy)] = last

    figure = Figure(figsize=(10, 2.8), layout="constrained")
    panels = figure.subplots(1, len(shown), sharey=True)
    for axes, (title, point) in zip(panels, shown.items(), strict=True):
        values = np.concatenate([measure(run.passes) for run in point.runs])
        levels = np.concatenate([run.held_out.levels for run in point.runs])
        axes.boxplot(
            [values[levels == grade.value] for grade in point.grades],
            tick_labels=[str(grade) for grade in point.grades],
            showfliers=False,
        )
        axes.set(title=title, xlabel="Grade")
    figure.supylabel(label, fontsize="medium")
    return _png(figure)


def _png(figure: Figure) -> bytes:
    out = io.BytesIO()
    figure.savefig(out, format="png", dpi=120)
    return out.getvalue()
