"""Shows a curve in the terminal, and writes it to files."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from endorank.batches import batched
from endorank.cli.console import note, say, table

if TYPE_CHECKING:
    from endorank.frames.decoding import Pixels
    from endorank.studies.messages import Curve, FrameResult

Out = Annotated[
    Path | None,
    Option(metavar="DIR", file_okay=False, help="Write curve.csv, curve.json and curve.png here."),
]

_BARS = "▁▂▃▄▅▆▇█"
_GAP = "·"
_WIDTH = 72
_MIN_SPAN = 1.0  # of scores, from the lowest bar to the highest, so that noise stays flat
_LABELS = {"fps": "Frames taken from each second of video"}


def show_curve(
    curve: "Curve",
    sources: Mapping[int, str],
    pixels_of: Callable[["FrameResult"], "Pixels"],
    as_json: bool,
    out: Path | None,
    title: str = "Severity",
    **more: object,
) -> None:
    """Print a curve after the facts in `more`, and write its files if there is a folder for them."""
    from endorank.studies.export import curve_csv, curve_json

    if as_json:
        print(curve_json(curve, sources, **more))
    else:
        _say_curve(curve, sources, more)
    if out:
        from endorank.studies.picture import curve_png

        out.mkdir(parents=True, exist_ok=True)
        (out / "curve.json").write_text(curve_json(curve, sources, **more))
        (out / "curve.csv").write_text(
            curve_csv(curve, sources), "utf-8-sig", errors="backslashreplace", newline=""
        )
        (out / "curve.png").write_bytes(curve_png(curve, pixels_of, title))
        note(f"Wrote curve.csv, curve.json and curve.png to {out}")


def _say_curve(curve: "Curve", sources: Mapping[int, str], facts: Mapping[str, object]) -> None:
    from endorank.studies.export import headline

    for name, value in facts.items():
        label = _LABELS.get(name, name.replace("_", " ").capitalize())
        say(f"{label}: {value}")
    say(f"{_sparkline(curve)}\n{headline(curve.summary)}")
    for summary in curve.segments:
        say(f"  {summary.segment}: {headline(summary)}")

    by_index = {frame.index: frame for frame in curve.frames}
    rows = []
    for index in curve.summary.worst_frames:
        frame = by_index[index]
        rows.append([sources.get(index, index), frame.smoothed, frame.score, frame.uncertainty])
    if rows:
        table(["worst frames", "smoothed", "score", "uncertainty"], rows)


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
