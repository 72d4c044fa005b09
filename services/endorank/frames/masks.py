"""Rectangles that are blanked in every picture, for text inside the field of view."""

import math
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from endorank.values import Value

if TYPE_CHECKING:
    from endorank.frames.decoding import Pixels

Fraction = Annotated[float, Field(ge=0, le=1)]


class Mask(Value):
    """A rectangle to blank, in fractions of the upright, uncropped picture."""

    left: Fraction
    top: Fraction
    right: Fraction
    bottom: Fraction

    @model_validator(mode="after")
    def _has_area(self) -> Self:
        if self.left >= self.right or self.top >= self.bottom:
            raise ValueError("a mask needs left < right and top < bottom")
        return self


def blank(pixels: "Pixels", masks: tuple[Mask, ...]) -> "Pixels":
    """The picture with each mask in black. The array that is given stays as it is."""
    height, width, _ = pixels.shape
    if masks:
        pixels = pixels.copy()
    for mask in masks:
        rows = slice(math.floor(mask.top * height), math.ceil(mask.bottom * height))
        columns = slice(math.floor(mask.left * width), math.ceil(mask.right * width))
        pixels[rows, columns] = 0
    return pixels
