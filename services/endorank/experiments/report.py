"""A sweep's report, as one HTML file."""

import base64
from collections import defaultdict
from itertools import pairwise

import jinja2

from endorank.experiments import figures
from endorank.experiments.findings import Findings, Point, cheapest
from endorank.experiments.sweep import Grid
from endorank.selection.settings import Strategy

NEAR_BEST = 0.01

_FIGURES = {
    "Figure 4. Accuracy as answers are added, with 95% intervals.": figures.learning_curves,
    "Figure 5. Scores of test frames by grade, after round 0 and after the last round.": figures.scores_by_grade,
    "Figure 6. Grades of the frames chosen so far.": figures.chosen_grades,
    "Figure 7. Uncertainty of test frames by grade.": figures.uncertainty_by_grade,
}


def conclusion(grid: Grid, findings: Findings) -> str:
    best = max(point.overall.value for points in findings.values() for point in points)
    target = grid.target or best - NEAR_BEST
    goal = f"an overall accuracy of {target:.3f}" + ("" if grid.target else f" ({NEAR_BEST} below the best)")
    if (point := cheapest(findings, target)) is None:
        return f"Nothing reaches {goal}; the best is {best:.3f}."
    return (
        f"The cheapest way to {goal} is {point.arm}, K = {point.k}: "
        f"{point.comparisons} comparisons, for {point.overall}."
    )


def report_html(data_name: str, grid: Grid, findings: Findings) -> str:
    some = next(iter(findings.values()))[0]
    grades = sorted({grade for run in some.runs for grade in run.held_out.grades})
    panels: dict[str, list[list[Point]]] = defaultdict(list)
    for arm, points in findings.items():
        panels[f"r = {arm.r:g}, s = {arm.s:g}"].append(points)

    def random_twin(point: Point) -> Point | None:
        twins = findings.get(point.arm._replace(strategy=Strategy.RANDOM))
        return twins[point.k] if twins and point.k and point.arm.strategy is not Strategy.RANDOM else None

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["number"] = lambda value: "" if value is None else f"{value:.3f}"
    return templates.get_template("report.html").render(
        data_name=data_name,
        grid=grid,
        runs=len(some.runs),
        conclusion=conclusion(grid, findings),
        neighbours=[f"{low} v {high}" for low, high in pairwise(grades)],
        rows=[
            (points[k], random_twin(points[k])) for k in sorted(set(grid.k)) for points in findings.values()
        ],
        last=[points[-1] for points in findings.values()],
        panels={
            title: {caption: base64.b64encode(draw(arms)).decode() for caption, draw in _FIGURES.items()}
            for title, arms in panels.items()
        },
    )
