"""A curve as a picture, after Kadota et al.'s figure 8, with the worst frames beneath."""

import io
import textwrap
from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from endorank.frames.decoding import Pixels
from endorank.studies.export import places
from endorank.studies.messages import Curve, FrameResult
from endorank.studies.peaks import MAX_PEAKS
from endorank.studies.unseen import follows_a_pause
from endorank.studies.wording import NOTICE, figures, left_out_line, where

_RED = "#b3261e"
_BLUE = "#1f5fa8"
_GREY = "#5f6368"
_AMBER = "#7a4b00"
_LINE_POINTS = 14  # from one line of text to the next
_LINE_LETTERS = 150


def curve_png(curve: Curve, pixels_of: Callable[[FrameResult], Pixels], title: str = "Severity") -> bytes:
    """Draw a curve, its result and its worst frames as a PNG. `pixels_of` is asked for those frames only."""
    place, timed = places(curve.frames)
    by_index = {frame.index: frame for frame in curve.frames}

    figure = Figure(figsize=(11, 8), dpi=110, layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", parse_math=False)
    result_height = 0.55 + 0.13 * len(curve.summary.cautions)  # a line for each
    grid = figure.add_gridspec(3, MAX_PEAKS, height_ratios=[result_height, 2, 1])
    _write_result(figure.add_subplot(grid[0, :]), curve)
    axes = figure.add_subplot(grid[1, :])
    axes.set(xlabel="Time (min:s)" if timed else "Capture order", ylabel="Score (higher is worse)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.locator_params("x", integer=True, steps=[1, 2, 3, 6, 10] if timed else None)
    if timed:
        axes.xaxis.set_major_formatter(lambda seconds, _: f"{seconds // 60:.0f}:{seconds % 60:02.0f}")
    _draw_scores(axes, sorted(curve.frames, key=lambda frame: place[frame.index]), place)
    _draw_grades(axes, curve)
    for rank, peak in enumerate(curve.summary.peaks, start=1):
        frame = by_index[peak.index]
        axes.annotate(
            str(rank),
            (place[peak.index], frame.score or 0),
            (0, 7),
            textcoords="offset points",
            ha="center",
            weight="bold",
        )
        thumbnail = figure.add_subplot(grid[2, rank - 1])
        thumbnail.imshow(pixels_of(frame))
        thumbnail.set_title(f"{rank}. {where(peak)}\nPeak score {peak.score:z.2f}", fontsize=9)
        thumbnail.set_axis_off()
    figure.supxlabel(f"{NOTICE} Scores compare only within model {curve.model_id}.", fontsize=8, color=_GREY)
    out = io.BytesIO()
    figure.savefig(out, format="png")
    return out.getvalue()


def _write_result(axes: Axes, curve: Curve) -> None:
    """The figures side by side, and beneath them the cautions and what was left out."""

    def write(text: str, left: float, line: float, **style: Any) -> None:
        offset = (0, -line * _LINE_POINTS)
        style |= {"va": "top", "parse_math": False, "in_layout": False}
        axes.annotate(text, (left, 1), offset, "axes fraction", "offset points", **style)

    axes.set_axis_off()
    found = figures(curve)
    for column, one in enumerate(found):
        left = column / len(found)
        write(one.name, left, 0, color=_GREY, size=9)
        write(one.value, left, 0.9, size=15, weight="bold")
        write(textwrap.fill(one.note, _LINE_LETTERS // len(found)), left, 2.3, color=_GREY, size=8)
    first_line = 4.2
    for line, caution in enumerate(curve.summary.cautions):
        write(caution, 0, first_line + line, color=_AMBER, size=9, weight="bold")
    left_out = textwrap.shorten(left_out_line(curve.summary.left_out), _LINE_LETTERS, placeholder=" …")
    write(left_out, 0, first_line + len(curve.summary.cautions), color=_GREY, size=8)


def _draw_scores(axes: Axes, frames: list[FrameResult], place: dict[int, float]) -> None:
    if not frames:
        return
    x = np.array([place[frame.index] for frame in frames], float)
    score = _column(frames, "score")
    spread = _column(frames, "uncertainty")
    axes.vlines(x, score - spread, score + spread, color=_RED, alpha=0.25, label="Model uncertainty")
    axes.plot(x, score, ".", color=_RED, markersize=5 if len(x) < 200 else 2, alpha=0.7, label="Frame")
    pauses = [at for at, frame in enumerate(frames) if at > 0 and follows_a_pause(frame)]
    line = [np.insert(values, pauses, np.nan) for values in (x, _column(frames, "smoothed"))]
    axes.plot(*line, color=_RED, linewidth=1.8, label="Smoothed")
    gaps = _gaps(frames, x) + [(x[at - 1], x[at] - x[at - 1]) for at in pauses]
    if gaps:
        axes.broken_barh(
            gaps,
            (0, 1),
            transform=axes.get_xaxis_transform(),
            facecolor=_GREY,
            alpha=0.15,
            label="Not assessable",
        )
    axes.margins(x=0.01, y=0.12)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, fontsize=8)


def _column(frames: list[FrameResult], name: str) -> np.ndarray:
    """One field of each frame. It is NaN, and so is not drawn, where the frame is not assessable."""
    return np.array([getattr(frame, name) if frame.assessable else None for frame in frames], float)


def _gaps(frames: list[FrameResult], x: np.ndarray) -> list[tuple[float, float]]:
    """The start and the width of each run of frames that are not assessable."""
    midpoints = (x[1:] + x[:-1]) / 2
    edges = [x[0], *midpoints, x[-1]]  # frame i lies between edges i and i + 1
    gaps = []
    first = 0
    for assessable, run in groupby(frames, lambda frame: frame.assessable):
        stop = first + len(list(run))
        if not assessable:
            gaps.append((edges[first], edges[stop] - edges[first]))
        first = stop
    return gaps


def _draw_grades(axes: Axes, curve: Curve) -> None:
    if not curve.grade_cuts or curve.summary.worst_score is None:
        return
    for cut in curve.grade_cuts:
        axes.axhline(cut, color=_BLUE, linewidth=0.8, linestyle="--")
    low, high = axes.get_ylim()
    low = min(low, curve.grade_cuts[0] - 0.5)  # so that the lowest and the highest grade have room
    high = max(high, curve.grade_cuts[-1] + 0.5)
    axes.set_ylim(low, high)
    edges = np.array([low, *curve.grade_cuts, high])
    grades = axes.secondary_yaxis("right")
    grades.set_yticks((edges[1:] + edges[:-1]) / 2, [f"Grade {name}" for name in curve.grade_names])
    grades.tick_params(length=0, colors=_BLUE)
    grades.spines["right"].set_visible(False)
