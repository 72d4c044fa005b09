"""The figures of a cohort's report. Each is drawn within `style`, and saved by `encoded`."""

import io
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from endorank.cohort.agreement import Agreement
from endorank.cohort.arms import Arm
from endorank.cohort.patients import Patient
from endorank.ranker.grades import IMPROVED_GRADE
from endorank.studies.messages import Curve

FORMATS = ("svg", "pdf")

_BLUE = "#0072b2"
_ORANGE = "#d55e00"
_GREY = "#5f6368"
_WIDTH = 7.2  # inches: two columns of a journal
_FAN = 0.18  # of a grade. Lines are set this far apart at most, so that equal courses do not hide each other
_FEW_PATIENTS = 15
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def style() -> AbstractContextManager[None]:
    return matplotlib.rc_context(
        {
            "font.size": 9,
            "axes.titlesize": 9,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "text.parse_math": False,  # an arm's name is a user's text
            "svg.fonttype": "none",  # so that text can be edited, in any script
            "pdf.fonttype": 42,  # journals refuse Type 3 fonts
            "svg.hashsalt": "endorank",  # so that the same results give the same file
        }
    )


def encoded(figure: Figure, suffix: str) -> bytes:
    out = io.BytesIO()
    figure.savefig(out, format=suffix, metadata=_NO_DATE[suffix])
    return out.getvalue()


def courses(arms: Sequence[Arm], scale: Curve, has_responses: bool) -> Figure:
    """A line for each patient, with a row of panels for each arm: worst grade and burden, or else worst score.

    `scale` is any of the cohort's curves.
    """
    measures = ["worst_grade", "burden"] if scale.grade_levels else ["worst_score"]
    patients = [patient for arm in arms for patient in arm.patients]
    is_dated = all(
        one.visit.day is not None for patient in patients for one in patient.course if one.visit.path
    )

    figure = Figure(figsize=(_WIDTH, 0.7 + 2.1 * len(arms)), layout="constrained")
    panels = figure.subplots(len(arms), len(measures), sharex=True, sharey="col", squeeze=False)
    for arm, row in zip(arms, panels, strict=True):
        row[0].set_title(f"{_short(arm.name, 45)} (n = {len(arm.patients)})", loc="left", weight="bold")
        for axes, measure in zip(row, measures, strict=True):
            _draw_courses(axes, arm, measure, is_dated, scale, has_responses)
            axes.set_ylabel(measure.replace("_", " ").capitalize())
        if scale.grade_levels:
            grade_axes, burden_axes = row
            _mark_grades(grade_axes, scale, has_responses)
            burden_axes.set_ylim(scale.grade_levels[0] - 0.1, scale.grade_levels[-1] + 0.1)
    for axes in panels[-1]:
        axes.set_xlabel("Days since the patient's first visit" if is_dated else "Examination")
        axes.locator_params("x", integer=True)
    if has_responses:
        keys = [panels[0, 0].plot([], [], **_line_style(responds))[0] for responds in (True, False)]
        figure.legend(keys, ["Responder", "No response"], loc="outside upper right", ncols=2, frameon=False)
    return figure


def _draw_courses(
    axes: Axes, arm: Arm, measure: str, is_dated: bool, scale: Curve, has_responses: bool
) -> None:
    """One panel. A line breaks where an examination is not evaluable."""
    count = len(arm.patients)
    is_grade = measure == "worst_grade"
    shifts = np.linspace(-_FAN, _FAN, count) if is_grade and count > 1 else np.zeros(count)
    opacity = 0.85 if count <= _FEW_PATIENTS else 0.3

    lines = defaultdict(list)  # by response; each is [examinations, 2]
    unknown: dict[bool | None, list[tuple[float, float]]] = defaultdict(list)  # those not evaluable
    for patient, shift in zip(arm.patients, shifts, strict=True):
        response = patient.is_responder if has_responses else None
        x = _places(patient, is_dated)
        y = np.array([getattr(outcome.result, measure, None) for outcome in patient.course], float)
        lines[response].append(np.column_stack([x, y + shift]))
        if is_grade:
            unknown[response] += [(place, scale.grade_levels[-1] + 1 + shift) for place in x[np.isnan(y)]]
    for response, its_lines in lines.items():
        look = _line_style(response)
        axes.add_collection(LineCollection(its_lines, color=look["color"], linewidth=1, alpha=opacity))
        axes.plot(*np.concatenate(its_lines).T, linestyle="none", alpha=opacity, **look)
        axes.plot(*np.reshape(unknown[response], (-1, 2)).T, "x", color=look["color"], markersize=5)


def _mark_grades(axes: Axes, scale: Curve, has_responses: bool) -> None:
    """Name the grades up a panel's side, with a place above them for examinations that have none."""
    levels = scale.grade_levels
    axes.set_yticks([*levels, levels[-1] + 1], [*scale.grade_names, "Not\nevaluable"])
    axes.set_ylim(levels[0] - 0.4, levels[-1] + 1.4)
    if has_responses:
        axes.axhline(IMPROVED_GRADE + 0.5, color=_GREY, linewidth=0.6, linestyle=":")


def _places(patient: Patient, is_dated: bool) -> np.ndarray:
    """Where each examination lies along the chart. A missed one that has no day is nowhere."""
    if not is_dated:
        return np.arange(len(patient.course)) + 1
    days = [outcome.visit.day for outcome in patient.course]
    first_day = next((day for day in days if day is not None), 0)
    return np.array(days, float) - first_day


def _line_style(is_responder: bool | None) -> dict[str, Any]:
    colours = {True: _BLUE, False: _ORANGE, None: _GREY}
    return {
        "color": colours[is_responder],
        "marker": "o" if is_responder else "s",
        "markersize": 3.5,
        "linewidth": 1,
    }


def responders(arms: Sequence[Arm]) -> Figure:
    """Each arm's share of responders, with its interval."""
    figure = Figure(figsize=(_WIDTH, 0.8 + 0.45 * len(arms)), layout="constrained")
    axes = figure.subplots()
    for row, arm in enumerate(arms):
        value, low, high = 100 * np.array(arm.responders.estimate())
        axes.plot([low, high], [row, row], "|-", color=_BLUE, clip_on=False)
        axes.plot(value, row, "o", color=_BLUE, clip_on=False)
    rows = range(len(arms))
    axes.set_yticks(rows, [_short(arm.name, 30) for arm in arms])
    axes.set(xlim=(0, 100), ylim=(len(arms) - 0.5, -0.5), xlabel="Responders (%), with 95% interval")
    axes.grid(axis="x", linewidth=0.4)
    counts = axes.secondary_yaxis("right")
    counts.set_yticks(rows, [f"{arm.responders.some} of {arm.responders.total}" for arm in arms])
    counts.tick_params(length=0, pad=8)
    counts.spines["right"].set_visible(False)
    return figure


def agreement(found: Agreement) -> Figure:
    """The count of examinations for each doctor's grade and each of the model's."""
    levels = [*found.names, None]
    grades = found.doctors_grades
    counts = np.array([[found.counts[grade, level] for level in levels] for grade in grades])

    figure = Figure(figsize=(1.2 + 0.75 * len(levels), 0.9 + 0.5 * len(grades)), layout="constrained")
    axes = figure.subplots()
    darkest = 1.3 * counts.max()
    axes.pcolormesh(counts, cmap="Blues", vmin=0, vmax=darkest, edgecolors="white")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > darkest / 2 else "black"
        axes.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", color=colour)
    axes.set_xticks(np.arange(len(levels)) + 0.5, [*found.names.values(), "Not\nevaluable"])
    axes.set_yticks(np.arange(len(grades)) + 0.5, map(str, grades))
    axes.set(xlabel="Model's worst grade", ylabel="Doctor's grade")
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def _short(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"{text[: letters - 1]}…"
