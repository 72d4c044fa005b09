"""Absolute grades. The scale is whatever levels the data uses."""

import math
import re
from typing import NamedTuple

from endorank.errors import InvalidInput

# What may come before a grade's number, as in `MES-1`, `Mayo 1` and `mayo_score_1`.
SCALE_NAME = r"(?:(?:mayo|mes|endoscopic|(?:sub)?score|grade)[\s_:-]*)+"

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
