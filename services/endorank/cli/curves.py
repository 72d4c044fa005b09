"""Shows a curve in the terminal, and writes it to files."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from endorank.batches import batched
from endorank.cli.console import note, say, table

if TYPE_CHECKING:
    from endorank.ingest.scoring import Result
    from endorank.studies.messages import Curve

Out = Annotated[
    Path | None,
    Option(metavar="DIR", file_okay=False, help="Write the curve, its summary and heat maps here."),
]

_BARS = "▁▂▃▄▅▆▇█"
_GAP = "·"
_WIDTH = 72
_MIN_SPAN = 1.0  # of scores, from the lowest bar to the highest, so that noise stays flat
_LABELS = {"fps": "Frames taken from each second of video"}


def show_curve(
    result: "Result",
    sources: Mapping[int, str],
    as_json: bool,
    out: Path | None,
    title: str = "Severity",
    **more: object,
) -> None:
    """Print a curve after the facts in `more`, and write its files if there is a folder for them."""
    from endorank.studies.export import curve_json

    if as_json:
        print(curve_json(result.curve, sources, **more))
    else:
        _say_curve(result.curve, sources, more)
    if out:
        write_curve(result, sources, out, title, **more)
        note(f"Wrote curve.csv, curve.json, curve.png, summary.csv and the worst frames' heat maps to {out}")


def write_curve(
    result: "Result", sources: Mapping[int, str], out: Path, title: str = "Severity", **more: object
) -> None:
    """Write a curve's files into a folder. The JSON gets the facts in `more`; the CSVs, `study_id` and `complete`."""
    from endorank.studies.export import curve_csv, curve_json, summary_csv
    from endorank.studies.picture import curve_png

    curve = result.curve
    study_id = str(more.get("study_id") or result.study_id or "")
    complete = bool(more.get("complete", True))
    tables = {
        "curve.csv": curve_csv(curve, sources, study_id, complete),
        "summary.csv": summary_csv(curve, study_id, complete),
    }
    out.mkdir(parents=True, exist_ok=True)
    (out / "curve.json").write_text(curve_json(curve, sources, **more))
    for name, text in tables.items():
        (out / name).write_text(text, "utf-8-sig", errors="backslashreplace", newline="")
    (out / "curve.png").write_bytes(curve_png(curve, result.pixels_of, title, result.series))
    _write_heat_maps(result, out)


def _write_heat_maps(result: "Result", out: Path) -> None:
    """Write heat-1.png for the worst frame, and so on. Those of an earlier curve go, or they would pass for ours."""
    from endorank.studies.peaks import MAX_PEAKS

    files = [out / f"heat-{rank}.png" for rank in range(1, MAX_PEAKS + 1)]
    for file in files:
        file.unlink(missing_ok=True)
    by_index = {frame.index: frame for frame in result.curve.frames}
    for file, index in zip(files, result.curve.summary.worst_frames, strict=False):
        if not by_index[index].expired:
            file.write_bytes(result.heat_png_of(by_index[index]))


def _say_curve(curve: "Curve", sources: Mapping[int, str], facts: Mapping[str, object]) -> None:
    from endorank.studies.wording import where

    for name, value in facts.items():
        label = _LABELS.get(name, name.replace("_", " ").capitalize())
        say(f"{label}: {value}")
    say_result(curve)
    by_index = {frame.index: frame for frame in curve.frames}
    rows = []
    for peak in curve.summary.peaks:
        frame = by_index[peak.index]
        rows.append(
            [where(peak), peak.score, frame.score, frame.uncertainty, sources.get(peak.index, peak.index)]
        )
    if rows:
        table(["worst frames", "peak score", "own score", "uncertainty", "source"], rows)


def say_result(curve: "Curve") -> None:
    """Print a curve as a line of bars, then its result, its segments and its marks."""
    from endorank.studies.wording import (
        expiry_note,
        grade_figures,
        headline,
        left_out_line,
        mark_in_words,
        own_cautions,
    )

    say(f"{_sparkline(curve)}\n{headline(curve.summary)}")
    for summary in curve.segments:
        say(f"  {summary.segment}: {headline(summary)}")
        for caution in own_cautions(summary, curve.summary):
            say(f"    {caution}")
    for caution in curve.summary.cautions:
        say(caution)
    if curve.summary.worst_grade is not None:
        for figure in grade_figures(curve):
            say(f"{figure.name}: {figure.value} ({figure.note})")
    if curve.summary.left_out:
        say(left_out_line(curve.summary.left_out))
    if expired := expiry_note(curve):
        say(expired)
    for mark in curve.marks:
        name = "Mark" if mark.number is None else f"Mark {mark.number}, by {mark.author}"
        say(f"{name}: {mark_in_words(mark)}")


def _sparkline(curve: "Curve") -> str:
    """The curve as one line of bars. Each shows the highest smoothed score among its frames."""
    frames_per_column = max(math.ceil(len(curve.frames) / _WIDTH), 1)
    peaks = []
    for frames in batched(curve.frames, frames_per_column):
        scores = [frame.smoothed for frame in frames if frame.smoothed is not None]
        peaks.append(max(scores, default=None))
    known = [peak for peak in peaks if peak is not None]
    low = min(known, default=0.0)
    span = max(max(known, default=0.0) - low, _MIN_SPAN)

    def bar(peak: float | None) -> str:
        if peak is None:
            return _GAP
        height = (peak - low) / span
        return _BARS[round(height * (len(_BARS) - 1))]

    return "".join(map(bar, peaks))
