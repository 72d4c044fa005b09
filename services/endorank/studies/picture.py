"""A curve as a picture, after Kadota et al.'s figure 8, with the worst frames beneath."""

import io
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from endorank.frames.decoding import Pixels
from endorank.studies.chart import Chart, Stretch
from endorank.studies.messages import Curve, FrameResult
from endorank.studies.peaks import MAX_PEAKS
from endorank.studies.wording import (
    EXPIRED_FRAME,
    NOTICE,
    figures,
    left_out_line,
    short_result,
    where,
    why_left_out,
    why_unseen,
)

_RED = "#b3261e"
_BLUE = "#1f5fa8"
_GREY = "#5f6368"
_PALE = "#b8bcc2"
_SHADE = "#e7e8e8"  # opaque, so that gaps that overlap look like one
_AMBER = "#7a4b00"
_LINE_POINTS = 14  # from one line of text to the next
_LINE_LETTERS = 150
_CHART_LETTERS = 135  # that fit side by side across the chart
_REASON_LETTERS = 40  # that fit its height
_STRIP_HEIGHT = 0.08  # of the segments' strip, in heights of the chart


def curve_png(
    curve: Curve,
    pixels_of: Callable[[FrameResult], Pixels],
    title: str = "Severity",
    series: Mapping[int, str] | None = None,
) -> bytes:
    """Draw a curve, its result and its worst frames as a PNG. `pixels_of` is asked for those frames only.

    `series` says, by index, where frames that came as DICOM are in their study.
    """
    figure = Figure(figsize=(11, 8), dpi=110, layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", parse_math=False)
    result_height = 0.55 + 0.13 * len(curve.summary.cautions)  # a line for each
    grid = figure.add_gridspec(3, MAX_PEAKS, height_ratios=[result_height, 2, 1])
    _write_result(figure.add_subplot(grid[0, :]), curve)
    _draw_chart(figure.add_subplot(grid[1, :]), curve)
    by_index = {frame.index: frame for frame in curve.frames}
    for rank, peak in enumerate(curve.summary.peaks, start=1):
        frame = by_index[peak.index]
        thumbnail = figure.add_subplot(grid[2, rank - 1])
        if frame.expired:
            thumbnail.text(
                0.5, 0.5, textwrap.fill(EXPIRED_FRAME, 24), ha="center", va="center", color=_GREY, size=9
            )
        else:
            thumbnail.imshow(pixels_of(frame))
        lines = [f"{rank}. {where(peak)}", (series or {}).get(peak.index), f"Peak score {peak.score:z.2f}"]
        thumbnail.set_title("\n".join(filter(None, lines)), fontsize=9)
        thumbnail.set_axis_off()
    figure.supxlabel(f"{NOTICE} Scores compare only within model {curve.model_id}.", fontsize=8, color=_GREY)
    out = io.BytesIO()
    figure.savefig(out, format="png")
    return out.getvalue()


def _draw_chart(axes: Axes, curve: Curve) -> None:
    """Scores, gaps, segments, grades, and the ranks of the worst frames."""
    chart = Chart(curve.frames)
    axes.set(xlabel="Time (min:s)" if chart.is_timed else "Capture order", ylabel="Score (higher is worse)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.locator_params("x", integer=True, steps=[1, 2, 3, 6, 10] if chart.is_timed else None)
    if chart.is_timed:
        axes.xaxis.set_major_formatter(lambda seconds, _: f"{seconds // 60:.0f}:{seconds % 60:02.0f}")
    if not curve.frames:
        return
    _draw_scores(axes, chart)
    _draw_gaps(axes, chart)
    _draw_segments(axes, chart, curve)
    _draw_grades(axes, curve)
    scores = {frame.index: frame.score or 0 for frame in curve.frames}
    for rank, index in enumerate(curve.summary.worst_frames, start=1):
        point = chart.place[index], scores[index]
        axes.annotate(str(rank), point, (0, 7), textcoords="offset points", ha="center", weight="bold")
    legend_bottom = 1 + _STRIP_HEIGHT * bool(curve.segments)
    axes.legend(loc="lower right", bbox_to_anchor=(1, legend_bottom), ncols=5, frameon=False, fontsize=8)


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


def _draw_scores(axes: Axes, chart: Chart) -> None:
    x = np.array(chart.x, float)
    score = _column(chart.frames, "score")
    spread = _column(chart.frames, "uncertainty")
    axes.vlines(x, score - spread, score + spread, color=_RED, alpha=0.25, label="Model uncertainty")
    axes.plot(x, score, ".", color=_RED, markersize=5 if len(x) < 200 else 2, alpha=0.7, label="Frame")
    breaks = chart.breaks()
    line = [np.insert(values, breaks, np.nan) for values in (x, _column(chart.frames, "smoothed"))]
    axes.plot(*line, color=_RED, linewidth=1.8, label="Smoothed")
    axes.margins(x=0.01, y=0.12)


def _column(frames: list[FrameResult], name: str) -> np.ndarray:
    """One field of each frame. It is NaN, and so is not drawn, where the frame is not assessable."""
    return np.array([getattr(frame, name) if frame.assessable else None for frame in frames], float)


def _draw_gaps(axes: Axes, chart: Chart) -> None:
    """Shade what is not assessable or went unseen, and hatch what marks leave out."""
    gaps = chart.stretches(lambda frame: None if frame.assessable or frame.excluded else "gap")
    pauses = [Stretch(chart.x[at - 1], chart.x[at], why_unseen(chart.frames[at])) for at in chart.breaks()]
    pauses = [pause for pause in pauses if pause.name]
    excluded = chart.stretches(lambda frame: frame.excluded and why_left_out(frame))
    _fill(axes, gaps + pauses, (0, 1), facecolor=_SHADE, zorder=0, label="Not assessable")
    _fill(axes, excluded, (0, 1), facecolor="none", edgecolor=_PALE, hatch="//", label="Left out by a mark")
    for stretch in excluded + pauses:
        if _letters_across(chart, stretch) >= 2:
            name = textwrap.fill(stretch.name, _REASON_LETTERS, max_lines=1, placeholder="…")
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            _label(axes, stretch, 0.98, name, rotation=90, va="top", bbox=backing)


def _draw_segments(axes: Axes, chart: Chart, curve: Curve) -> None:
    """A strip above the chart, which names each segment and gives its result, as far as there is room."""
    segments = chart.segments()
    results = {part.segment.capitalize(): short_result(part) for part in curve.segments if part.segment}
    style = {"facecolor": _BLUE, "edgecolor": "white", "linewidth": 2, "alpha": 0.18, "clip_on": False}
    _fill(axes, segments, (1, _STRIP_HEIGHT), **style)
    for stretch in segments:
        texts = [f"{stretch.name}: {results[stretch.name]}", stretch.name, stretch.name[:3], stretch.name[0]]
        if fitting := [text for text in texts if len(text) <= _letters_across(chart, stretch)]:
            _label(axes, stretch, 1 + _STRIP_HEIGHT / 2, fitting[0], va="center")


def _fill(axes: Axes, stretches: list[Stretch], heights: tuple[float, float], **style: Any) -> None:
    """A bar for each stretch. `heights` are its bottom and its height, in heights of the axes."""
    if stretches:
        bars = [(stretch.start, stretch.end - stretch.start) for stretch in stretches]
        axes.broken_barh(bars, heights, transform=axes.get_xaxis_transform(), **style)


def _label(axes: Axes, stretch: Stretch, height: float, text: str, **style: Any) -> None:
    style |= {"ha": "center", "size": 8, "parse_math": False, "in_layout": False}
    axes.text((stretch.start + stretch.end) / 2, height, text, transform=axes.get_xaxis_transform(), **style)


def _letters_across(chart: Chart, stretch: Stretch) -> float:
    whole = chart.x[-1] - chart.x[0]
    return _CHART_LETTERS * (stretch.end - stretch.start) / whole if whole else _CHART_LETTERS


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
    grades.set_ylabel(curve.scale or "", color=_BLUE)
    grades.tick_params(length=0, colors=_BLUE)
    grades.spines["right"].set_visible(False)
