"""A sweep's report, as one HTML file."""

import base64
from collections import defaultdict
from itertools import pairwise

import jinja2

from endorank.experiments import figures
from endorank.experiments.findings import Findings, Point, cheapest
from endorank.experiments.sweep import Grid
from endorank.selection.settings import Strategy

NEAR_BEST = 0.01  # without a target, the accuracy to reach is this far below the best

_FIGURES = {
    "Figure 4. Accuracy as answers are added, with 95% intervals.": figures.learning_curves,
    "Figure 5. Scores of test frames by grade, after round 0 and after the last round.": figures.scores_by_grade,
    "Figure 6. Grades of the frames chosen so far.": figures.chosen_grades,
    "Figure 7. Uncertainty of test frames by grade.": figures.uncertainty_by_grade,
}


def conclusion(grid: Grid, findings: Findings) -> str:
    """One sentence that names the cheapest way to the target accuracy."""
    best = max(point.overall.value for points in findings.values() for point in points)
    target = grid.target or best - NEAR_BEST
    goal = f"an overall accuracy of {target:.3f}"
    if not grid.target:
        goal += f" ({NEAR_BEST} below the best)"

    point = cheapest(findings, target)
    if point is None:
        return f"Nothing reaches {goal}; the best is {best:.3f}."
    return (
        f"The cheapest way to {goal} is {point.arm}, K = {point.k}: "
        f"{point.comparisons} comparisons, for {point.overall}."
    )


def report_html(data_name: str, grid: Grid, findings: Findings) -> str:
    """The report, with its figures embedded."""
    arms = list(findings.values())
    any_point = arms[0][0]  # all have the same folds and seeds
    tabulated = [points[k] for k in sorted(set(grid.k)) for points in arms]

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["number"] = lambda value: "" if value is None else f"{value:.3f}"
    return templates.get_template("report.html").render(
        data_name=data_name,
        grid=grid,
        runs=len(any_point.runs),
        conclusion=conclusion(grid, findings),
        neighbours=[f"{low} v {high}" for low, high in pairwise(any_point.grades)],
        rows=[(point, _random_baseline(point, findings)) for point in tabulated],
        last=[points[-1] for points in arms],
        panels=_figures_by_budget(findings),
    )


def _random_baseline(point: Point, findings: Findings) -> Point | None:
    """The random strategy's point at the same cost, if it was run. In round 0 every strategy is random."""
    if point.k == 0 or point.arm.strategy is Strategy.RANDOM:
        return None
    random_points = findings.get(point.arm._replace(strategy=Strategy.RANDOM))
    return random_points[point.k] if random_points else None


def _figures_by_budget(findings: Findings) -> dict[str, dict[str, str]]:
    """For each r and s, under a title, the figures as base64 PNG by their captions."""
    arms_by_title: dict[str, list[list[Point]]] = defaultdict(list)
    for arm, points in findings.items():
        arms_by_title[f"r = {arm.r:g}, s = {arm.s:g}"].append(points)
    return {
        title: {caption: base64.b64encode(draw(arms)).decode() for caption, draw in _FIGURES.items()}
        for title, arms in arms_by_title.items()
    }
