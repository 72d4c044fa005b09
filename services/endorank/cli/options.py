"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, BadParameter, Option

if TYPE_CHECKING:
    from endorank.client import Client

MAX_FPS = 1000


def _checked_fps(fps: float) -> float:
    if not 0 < fps <= MAX_FPS:
        raise BadParameter(f"it must be above 0, and at most {MAX_FPS}")
    return fps


Data = Annotated[
    Path, Argument(exists=True, help="A CSV or workbook with a path column, or a folder of images.")
]
Server = Annotated[str | None, Option(metavar="HOST:PORT", help="The gateway. [default: this machine's]")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1)]
Fps = Annotated[
    float, Option(callback=_checked_fps, help="The most frames to take from each second of video.")
]
Fold = Annotated[int | None, Option(help="Hold this fold out for testing.")]
PlainImages = Annotated[
    bool, Option("--plain-images", help="Not endoscopy: no crop, and no search for flaws.")
]
PresetName = Annotated[
    Literal["fast", "paper"], Option("--preset", help="The network and its training recipe.")
]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Change the recipe, as in epochs=8 or depth=121."),
]
Weights = Annotated[
    Path | None, Option(exists=True, file_okay=False, help="A folder with pretrained weights.")
]
StrategyName = Annotated[
    Literal["trace", "fisher", "uncertainty", "random", "random-pairs"],
    Option("--strategy", help="How pairs are chosen."),
]
R = Annotated[float, Option("--r", help="The pairs of round 0, in percent of the frames.")]
S = Annotated[float, Option("--s", help="The pairs of each later round.")]
K = Annotated[int, Option("--K", "--k", help="The number of later rounds.")]
Config = Annotated[
    Path | None,
    Option(metavar="FILE", help="The bridge's settings, in YAML. [default: $ENDORANK_PACS_CONFIG]"),
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Join this Ray cluster instead of starting one.")
]


def connect(server: str | None) -> "Client":
    from endorank.client import Client

    return Client(server)


def changes_of(changes: list[str] | None) -> dict[str, str]:
    """The values of --set, by name."""
    from endorank.values import setting_name

    parts = (change.partition("=") for change in changes or ())
    return {setting_name(name): value for name, _, value in parts}
