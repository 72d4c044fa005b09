"""Kadota et al.'s figures 4 to 7, as PNG, for the arms that share one r and one s."""

import io
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure

from endorank.experiments.findings import Point
from endorank.experiments.statistics import Floats
from endorank.selection.settings import Strategy

Arms = Sequence[Sequence[Point]]

_COLOURS = dict(zip(Strategy, ["#5f6368", "#009e73", "#e69f00", "#b3261e", "#0072b2"], strict=True))
_MARKERS = dict(zip(Strategy, "osD^v", strict=True))


def learning_curves(arms: Arms) -> bytes:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2), ("overall", "neighbouring"), strict=True):
        for points in arms:
            strategy, x = points[0].arm.strategy, [point.percent for point in points]
            value, low, high = np.array([getattr(point, measure) for point in points]).T
            axes.plot(x, value, marker=_MARKERS[strategy], color=_COLOURS[strategy], label=str(strategy))
            axes.fill_between(x, low, high, color=_COLOURS[strategy], alpha=0.1, linewidth=0)
        axes.set(xlabel="Pairs per 100 frames", ylabel=f"{measure.capitalize()} accuracy")
    axes.legend(frameon=False)
    return _png(figure)


def scores_by_grade(arms: Arms) -> bytes:
    return _boxes(arms, "Score", lambda passes: passes.mean(axis=1))


def uncertainty_by_grade(arms: Arms) -> bytes:
    return _boxes(arms, "Uncertainty", lambda passes: passes.std(axis=1))


def chosen_grades(arms: Arms) -> bytes:
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    for axes, points in zip(figure.subplots(1, len(arms), sharey=True, squeeze=False)[0], arms, strict=True):
        so_far, shares = Counter[str](), []
        for point in points:
            for run in point.runs:
                so_far.update(run.result.chosen_grades)
            shares.append({grade: 100 * count / so_far.total() for grade, count in so_far.items()})
        bottom = np.zeros(len(points))
        for grade in so_far:
            heights = [share.get(grade, 0) for share in shares]
            axes.bar([f"{point.percent:g}" for point in points], heights, bottom=bottom, label=grade)
            bottom += heights
        axes.set(title=str(points[0].arm.strategy), xlabel="Pairs per 100 frames")
    figure.supylabel("Chosen frames (%)", fontsize="medium")
    axes.legend(title="Grade", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return _png(figure)


def _boxes(arms: Arms, label: str, measure: Callable[[Floats], Floats]) -> bytes:
    panels = {"round 0": arms[0][0]} | {str(points[-1].arm.strategy): points[-1] for points in arms}
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    for axes, (title, point) in zip(
        figure.subplots(1, len(panels), sharey=True), panels.items(), strict=True
    ):
        values = np.concatenate([measure(run.passes) for run in point.runs])
        levels = np.concatenate([run.held_out.levels for run in point.runs])
        grades = sorted({grade for run in point.runs for grade in run.held_out.grades})
        axes.boxplot(
            [values[levels == grade.value] for grade in grades],
            tick_labels=list(map(str, grades)),
            showfliers=False,
        )
        axes.set(title=title, xlabel="Grade")
    figure.supylabel(label, fontsize="medium")
    return _png(figure)


def _png(figure: Figure) -> bytes:
    figure.savefig(out := io.BytesIO(), format="png", dpi=120)
    return out.getvalue()
