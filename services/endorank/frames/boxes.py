"""Upright rectangles of pixels, and blanking them."""

from typing import NamedTuple

from endorank.frames.decoding import Pixels


class Box(NamedTuple):
    """A rectangle that stops short of `right` and `bottom`. It may reach beyond its picture."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def slices(self) -> tuple[slice, slice]:
        """Its rows and its columns, as an index into a picture."""
        return slice(max(self.top, 0), self.bottom), slice(max(self.left, 0), self.right)

    def scaled(self, factor: int) -> "Box":
        return Box(*(edge * factor for edge in self))

    def grown(self, sideways: int, up_and_down: int) -> "Box":
        return Box(
            self.left - sideways, self.top - up_and_down, self.right + sideways, self.bottom + up_and_down
        )


def blank_boxes(pixels: Pixels, boxes: list[Box]) -> Pixels:
    """A copy of the picture with each box in black."""
    pixels = pixels.copy()
    for box in boxes:
        pixels[box.slices] = 0
    return pixels
