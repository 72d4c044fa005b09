"""Turn a picture into a frame: only what this returns is hashed, stored, shown and scored."""

import hashlib
import io
import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from endorank.frames.decoding import Pixels, decode, open_image
from endorank.frames.field import field_of_view
from endorank.frames.masks import Mask, blank
from endorank.frames.memory import in_turn
from endorank.frames.quality import Flaw, find_flaw

MAX_SIDE = 512
# The only metadata in a stored frame. It says that the masks, which are placed on the uncropped
# picture, have had their turn.
_STAMP = ("Software", "endorank frame 1")
_PNG_HEADER_BYTES = 33


@dataclass(frozen=True, eq=False)
class Frame:
    pixels: Pixels
    flaw: Flaw | None

    @cached_property
    def key(self) -> str:
        return key_of(self.pixels)

    def png(self) -> bytes:
        """By OpenCV, which takes half as long as Pillow but writes no text, so the stamp is spliced in."""
        plain, stamp = unstamped_png(self.pixels), io.BytesIO()
        PngImagePlugin.putchunk(stamp, b"tEXt", "\0".join(_STAMP).encode())
        return plain[:_PNG_HEADER_BYTES] + stamp.getvalue() + plain[_PNG_HEADER_BYTES:]


def key_of(pixels: Pixels) -> str:
    """A frame's key: a hash of its pixels, so that it outlives any one PNG encoder."""
    digest = hashlib.sha256("{}x{} ".format(*pixels.shape).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()


def clean(data: bytes, *, plain: bool = False, masks: tuple[Mask, ...] = ()) -> Frame:
    """Clean an encoded image. Cleaning the result's `png()` gives the same frame again."""
    with open_image(data) as header:
        pixel_count = header.width * header.height
        is_stamped = header.info.get(_STAMP[0]) == _STAMP[1]
    masks = () if is_stamped else masks
    return in_turn(
        pixel_count, lambda: clean_pixels(decode(data, at_least=MAX_SIDE), plain=plain, masks=masks)
    )


def clean_pixels(pixels: Pixels, *, plain: bool = False, masks: tuple[Mask, ...] = ()) -> Frame:
    """`plain` leaves out what is particular to endoscopy: the crop and the search for flaws."""
    pixels = blank(pixels, masks)
    if plain:
        return Frame(_shrink(pixels), flaw=None)
    if max(pixels.shape) > MAX_SIDE:
        pixels = _shrink(_rough_crop(pixels))
    # A step can only remove light, so this ends (as a rule at once), and ends on a fixed point.
    while not np.array_equal(cropped := _crop(pixels), pixels):
        pixels = cropped
    return Frame(pixels, find_flaw(pixels))


def unstamped_png(pixels: Pixels) -> bytes:
    """Pixels and nothing else, so a server that gets them still applies its masks."""
    return cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()


def stored_pixels(png: bytes) -> Pixels:
    """The pixels of a frame that was cleaned before."""
    return np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))


def squared(pixels: Pixels, side: int) -> Pixels:
    """As a model sees a frame. Doing it twice changes nothing, so callers can do it in their own threads."""
    return np.asarray(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA))


def _shrink(pixels: Pixels) -> Pixels:
    height, width, _ = pixels.shape
    scale = MAX_SIDE / max(height, width)
    if scale >= 1:
        return pixels
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def _rough_crop(pixels: Pixels) -> Pixels:
    """Locate the field on a small copy, where text is thin, and cut it out at full resolution."""
    step = math.ceil(max(pixels.shape) / MAX_SIDE)
    field = field_of_view(np.ascontiguousarray(pixels[::step, ::step]))
    if field is None:
        return np.zeros_like(pixels)
    return _keep(pixels, field, step)


def _crop(pixels: Pixels) -> Pixels:
    field = field_of_view(pixels)
    return np.zeros_like(pixels) if field is None else _keep(pixels, field, 1)


def _keep(pixels: Pixels, field: Pixels, step: int) -> Pixels:
    """Cut out the field's bounding box and blank the rest of it. `field` is `step` times coarser."""
    x, y, width, height = cv2.boundingRect(field)
    box = pixels[y * step : (y + height) * step, x * step : (x + width) * step]
    inside = cv2.resize(
        field[y : y + height, x : x + width], box.shape[1::-1], interpolation=cv2.INTER_NEAREST
    )
    return np.asarray(cv2.bitwise_and(box, box, mask=inside))
