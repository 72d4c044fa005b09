"""Absolute grades. The scale is whatever levels the data uses."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from endorank.errors import InvalidInput

# What may come before a grade's number, as in `MES-1`, `Mayo 1` and `mayo_score_1`.
SCALE_NAME = r"(?:(?:mayo|mes|endoscopic|(?:sub)?score|grade)[\s_:-]*)+"

TOP_MAYO_GRADE = 3
IMPROVED_GRADE = 1  # trials call a Mayo endoscopic subscore of at most this an improvement

_SCALE_PREFIX = re.compile(f"^{SCALE_NAME}", re.IGNORECASE)
_RANGE = re.compile(r"(\d{1,3})\s*[-\u2013]\s*(\d{1,3})")
_NUMBER = re.compile(r"\d{1,3}([.,]\d{1,2}0*)?([eE]\+00)?")  # NumPy saves 3 as 3.000e+00
_DATE = re.compile(
    r"""
    \d+[-/.]\d+[-/.]\d*.*       # 2026-01-02, 02.01.2026
    | \d+/\d+                   # 1/2
    | \d+[-. ]+[^\W\d]{3,}\.?   # 02-Jan, 1. Feb
    | [^\W\d]{3}[-. ]+\d\d      # Jan-02
    | \d{5}                     # days since 1900
    """,
    re.VERBOSE,
)


class Grade(NamedTuple):
    """One level, or somewhere between two neighbouring ones."""

    low: int
    high: int

    @classmethod
    def parse(cls, text: str) -> "Grade":
        """Read a grade such as `2`, `1-2`, `1.5` or `Mayo 2`."""
        text = text.strip()
        bare = _SCALE_PREFIX.sub("", text)
        ends = _RANGE.fullmatch(bare)
        if ends and int(ends[2]) == int(ends[1]) + 1:
            return cls(int(ends[1]), int(ends[2]))
        if _NUMBER.fullmatch(bare):
            number = float(bare.replace(",", "."))
            return cls(math.floor(number), math.ceil(number))
        if _DATE.fullmatch(text):
            raise InvalidInput(
                f"grade {text!r} looks like a date: spreadsheets turn 1-2 into one, so write it as 1.5"
            )
        raise InvalidInput(f"grade {text!r} is neither a level, such as 2, nor between two, as 1-2 or 1.5")

    @property
    def value(self) -> float:
        """The grade as a number: 1.5 for 1-2."""
        return (self.low + self.high) / 2

    def __str__(self) -> str:
        return str(self.low) if self.low == self.high else f"{self.low}-{self.high}"


def level_names(levels: Sequence[int], plain_images: bool) -> tuple[str, ...]:
    """What to call each level of a calibration: "2", or "1 or lower" if it also stands for levels that it lacks."""
    missing = _missing_levels(levels, plain_images)
    names = []
    for level in levels:
        low = high = level
        while low - 1 in missing:
            low -= 1
        while high + 1 in missing:
            high += 1
        if low == high:
            names.append(str(level))
        elif low < levels[0]:
            names.append(f"{high} or lower")
        elif high > levels[-1]:
            names.append(f"{low} or higher")
        elif high == low + 1:
            names.append(f"{low} or {high}")
        else:
            names.append(f"{low} to {high}")
    return tuple(names)


def missing_levels_warning(levels: Sequence[int], plain_images: bool) -> str | None:
    """What to tell whoever trains, promotes or reads a model whose calibration lacks a level. Else None."""
    missing = _missing_levels(levels, plain_images)
    if not missing:
        return None
    lacked = " or ".join(map(str, missing))
    names = level_names(levels, plain_images)
    shown = " and ".join(f'"{name}"' for name in names if not name.isdecimal())
    return f"The model was calibrated with no frame of grade {lacked}, and says {shown} instead."


def tells_improvement(levels: Sequence[int], plain_images: bool) -> bool:
    """Whether these are Mayo grades, with a limit between those that count as improved and the rest."""
    is_mayo = not plain_images and max(levels, default=0) <= TOP_MAYO_GRADE
    return is_mayo and {IMPROVED_GRADE, IMPROVED_GRADE + 1} <= set(levels)


def _missing_levels(levels: Sequence[int], plain_images: bool) -> list[int]:
    """The levels of the scale that a calibration lacks. Nothing says where a scale for plain images ends."""
    if not levels:
        return []
    top = levels[-1] if plain_images else max(levels[-1], TOP_MAYO_GRADE)
    return [level for level in range(top + 1) if level not in levels]
