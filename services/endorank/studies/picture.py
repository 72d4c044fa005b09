"""A curve as a picture, after Kadota et al.'s figure 8, with the worst frames beneath."""

import io
from collections.abc import Callable
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from endorank.frames.decoding import Pixels
from endorank.studies.curve import WORST_FRAMES
from endorank.studies.export import NOTICE, headline, places
from endorank.studies.messages import Curve, FrameResult

_RED = "#b3261e"
_BLUE = "#1f5fa8"
_GREY = "#5f6368"


def curve_png(curve: Curve, pixels_of: Callable[[FrameResult], Pixels], title: str = "Severity") -> bytes:
    """Draw a curve and its worst frames as a PNG. `pixels_of` is asked for those frames only."""
    place, timed = places(curve.frames)
    by_index = {frame.index: frame for frame in curve.frames}

    figure = Figure(figsize=(11, 6.6), dpi=110, layout="constrained")
    grid = figure.add_gridspec(2, WORST_FRAMES, height_ratios=[2, 1])
    axes = figure.add_subplot(grid[0, :])
    axes.set_title(f"{title}\n{headline(curve.summary)}", loc="left", parse_math=False)
    axes.set(xlabel="Time (s)" if timed else "Capture order", ylabel="Score (higher is worse)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.locator_params("x", integer=True)
    _draw_scores(axes, sorted(curve.frames, key=lambda frame: place[frame.index]), place)
    _draw_grades(axes, curve)
    for rank, index in enumerate(curve.summary.worst_frames, start=1):
        frame = by_index[index]
        axes.annotate(
            str(rank),
            (place[index], frame.score or 0),
            (0, 7),
            textcoords="offset points",
            ha="center",
            weight="bold",
        )
        thumbnail = figure.add_subplot(grid[1, rank - 1])
        thumbnail.imshow(pixels_of(frame))
        where = f"{place[index]:.1f} s" if timed else f"frame {index}"
        thumbnail.set_title(f"{rank}. {where}: {frame.score:.2f} ± {frame.uncertainty:.2f}", fontsize=9)
        thumbnail.set_axis_off()
    figure.supxlabel(f"{NOTICE} Scores compare only within model {curve.model_id}.", fontsize=8, color=_GREY)
    out = io.BytesIO()
    figure.savefig(out, format="png")
    return out.getvalue()


def _draw_scores(axes: Axes, frames: list[FrameResult], place: dict[int, float]) -> None:
    if not frames:
        return
    x = np.array([place[frame.index] for frame in frames], float)
    score = _column(frames, "score")
    spread = _column(frames, "uncertainty")
    axes.vlines(x, score - spread, score + spread, color=_RED, alpha=0.25, label="Model uncertainty")
    axes.plot(x, score, ".", color=_RED, markersize=5 if len(x) < 200 else 2, alpha=0.7, label="Frame")
    axes.plot(x, _column(frames, "smoothed"), color=_RED, linewidth=1.8, label="Smoothed")
    gaps = _gaps(frames, x)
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
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, fontsize=8)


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
    grades.set_yticks((edges[1:] + edges[:-1]) / 2, [f"Grade {level}" for level in curve.grade_levels])
    grades.tick_params(length=0, colors=_BLUE)
    grades.spines["right"].set_visible(False)
