"""Shows a curve in the terminal, and writes it to files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from endorank.cli.console import note, say, table

if TYPE_CHECKING:
    from endorank.frames.decoding import Pixels
    from endorank.studies.messages import Curve, FrameResult

Out = Annotated[
    Path | None,
    Option(metavar="DIR", file_okay=False, help="Write curve.csv, curve.json and curve.png here."),
]

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 72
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
    from endorank.studies.export import curve_csv, curve_json, headline

    if as_json:
        print(curve_json(curve, sources, **more))
    else:
        for name, value in more.items():
            say(f"{_LABELS.get(name, name.replace('_', ' ').capitalize())}: {value}")
        say(f"{_sparkline(curve)}\n{headline(curve.summary)}")
        for summary in curve.segments:
            say(f"  {summary.segment}: {headline(summary)}")
        by_index = {frame.index: frame for frame in curve.frames}
        if worst := [by_index[index] for index in curve.summary.worst_frames]:
            table(
                ["worst frames", "smoothed", "score", "uncertainty"],
                ([sources.get(f.index, f.index), f.smoothed, f.score, f.uncertainty] for f in worst),
            )
    if out:
        from endorank.studies.picture import curve_png

        out.mkdir(parents=True, exist_ok=True)
        (out / "curve.json").write_text(curve_json(curve, sources, **more))
        (out / "curve.csv").write_text(
            curve_csv(curve, sources), "utf-8-sig", errors="backslashreplace", newline=""
        )
        (out / "curve.png").write_bytes(curve_png(curve, pixels_of, title))
        note(f"Wrote curve.csv, curve.json and curve.png to {out}")


def _sparkline(curve: "Curve") -> str:
    line = [frame.smoothed for frame in curve.frames]
    step = -(-len(line) // _WIDTH) or 1
    columns = [
        max((x for x in line[at : at + step] if x is not None), default=None)
        for at in range(0, len(line), step)
    ]
    known = [x for x in columns if x is not None] or [0.0]
    low, span = min(known), max(max(known) - min(known), 1.0)
    return "".join("·" if x is None else _BARS[round((x - low) / span * (len(_BARS) - 1))] for x in columns)
