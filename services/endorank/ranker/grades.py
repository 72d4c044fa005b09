"""Absolute grades. The scale is whatever levels the data uses."""

import math
import re
from typing import NamedTuple

from endorank.errors import InvalidInput

_RANGE = re.compile(r"(\d{1,3})\s*[-\u2013]\s*(\d{1,3})")
_NUMBER = re.compile(r"\d{1,3}([.,]\d{1,2}0*)?")
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d*.*|\d+/\d+|\d+[-. ]+[^\W\d]{3,}\.?|[^\W\d]{3}[-. ]+\d\d|\d{5}")


class Grade(NamedTuple):
    """One level, or somewhere between two neighbouring ones."""

    low: int
    high: int

    @classmethod
    def parse(cls, text: str) -> "Grade":
        text = text.strip()
        if (ends := _RANGE.fullmatch(text)) and int(ends[2]) == int(ends[1]) + 1:
            return cls(int(ends[1]), int(ends[2]))
        if _NUMBER.fullmatch(text):
            number = float(text.replace(",", "."))
            return cls(math.floor(number), math.ceil(number))
        if _DATE.fullmatch(text):
            raise InvalidInput(
                f"grade {text!r} looks like a date: spreadsheets turn 1-2 into one, so write it as 1.5"
            )
        raise InvalidInput(f"grade {text!r} is neither a level, such as 2, nor between two, as 1-2 or 1.5")

    @property
    def value(self) -> float:
        return (self.low + self.high) / 2

    def __str__(self) -> str:
        return str(self.low) if self.low == self.high else f"{self.low}-{self.high}"
