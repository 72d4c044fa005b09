"""Turn a picture into a frame: only what this returns is hashed, stored, shown and scored."""

import hashlib
import io
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np
from PIL import Image

from endorank.frames.boxes import blank_boxes
from endorank.frames.decoding import GuessWhite, Pixels, decode, deep_samples, open_image
from endorank.frames.depth import likely_white
from endorank.frames.field import field_of_view
from endorank.frames.insets import find_insets
from endorank.frames.masks import Mask, blank
from endorank.frames.memory import in_turn
from endorank.frames.quality import Flaw, find_flaw, find_flaw_in_endoscopy
from endorank.frames.scene import is_not_endoscopy
from endorank.frames.stamps import Stamp, stamp_of, stamped
from endorank.frames.writing import find_writing

MAX_SIDE = 512


@dataclass(frozen=True, eq=False)
class Frame:
    """A cleaned picture, and why a doctor could not assess it, if so."""

    pixels: Pixels
    flaw: Flaw | None
    is_blanked: bool = False  # whether it had overlays
    key_with_overlays: str | None = None  # release 0.1.0 left them in; known only when they are first blanked

    @cached_property
    def key(self) -> str:
        return key_of(self.pixels)

    @property
    def is_endoscopy(self) -> bool:
        """Whether it may be sent and stored. Any other picture may show a face or a name."""
        return self.flaw is not Flaw.NOT_ENDOSCOPY

    def png(self, former_key: str | None = None) -> bytes:
        """The frame as it is stored: its pixels and the stamp. Only an offer to the pool has a `former_key`."""
        # OpenCV takes half as long as Pillow.
        _, encoded = cv2.imencode(".png", cv2.cvtColor(self.pixels, cv2.COLOR_RGB2BGR))
        return stamped(encoded.tobytes(), Stamp(self.is_blanked, former_key))


def key_of(pixels: Pixels) -> str:
    """A frame's key: a hash of its pixels, so that it outlives any one PNG encoder."""
    height, width = pixels.shape[:2]
    digest = hashlib.sha256(f"{height}x{width} ".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()


def clean(
    data: bytes, *, plain: bool = False, masks: tuple[Mask, ...] = (), guess_white: GuessWhite = likely_white
) -> Frame:
    """Clean an encoded image. Cleaning the result's `png()` gives the same frame again."""
    return _clean_decoded(data, partial(decode, data, MAX_SIDE, guess_white), plain, masks)


def former_key(data: bytes, *, plain: bool = False, masks: tuple[Mask, ...] = ()) -> str:
    """The key under which release 0.1.0 stored an image. It ignored profiles and stated depths, and kept overlays."""
    frame = _clean_decoded(data, partial(decode, data, MAX_SIDE, tags=False), plain, masks)
    return frame.key_with_overlays or frame.key


def other_former_key(frame: Frame, data: bytes, *, plain: bool, masks: tuple[Mask, ...]) -> str | None:
    """The former key of the image that gave this frame, if it may be another. Quick for most images."""
    if stamp := stamp_of(data):
        return stamp.former_key
    was_read_differently = "icc_profile" in open_image(data).info or deep_samples(data) is not None
    if was_read_differently:
        return former_key(data, plain=plain, masks=masks)
    return frame.key_with_overlays


def _clean_decoded(data: bytes, decoded: Callable[[], Pixels], plain: bool, masks: tuple[Mask, ...]) -> Frame:
    """Decode and clean an image, once there is memory for it."""
    with open_image(data) as header:
        pixel_count = header.width * header.height
    if stamp := stamp_of(data):
        return in_turn(pixel_count, lambda: _clean_again(decoded(), stamp, plain))
    return in_turn(pixel_count, lambda: clean_pixels(decoded(), plain=plain, masks=masks))


def clean_pixels(pixels: Pixels, *, plain: bool = False, masks: tuple[Mask, ...] = ()) -> Frame:
    """Mask, crop and shrink a picture, blank its overlays, and judge it.

    A `plain` one is not endoscopy, and is only masked and shrunk.
    """
    pixels = blank(pixels, masks)
    if plain:
        return Frame(_shrink(pixels), flaw=None)
    pixels = cropped(pixels)
    if is_not_endoscopy(pixels):  # asked before blanking, since a page or a menu is known by its writing
        return Frame(pixels, Flaw.NOT_ENDOSCOPY)
    overlays = find_insets(pixels) + find_writing(pixels)
    if not overlays:
        return Frame(pixels, find_flaw_in_endoscopy(pixels))
    blanked = blank_boxes(pixels, overlays)
    return Frame(blanked, find_flaw_in_endoscopy(blanked), is_blanked=True, key_with_overlays=key_of(pixels))


def _clean_again(pixels: Pixels, stamp: Stamp, plain: bool) -> Frame:
    """Judge a frame that was cleaned before. It is not masked or blanked again, so it keeps its key."""
    if plain:
        return Frame(_shrink(pixels), flaw=None, is_blanked=stamp.is_blanked)
    if stamp.is_blanked:  # its black bars could cut the field in two, or pass for the edges of objects
        pixels = _shrink(pixels)
        return Frame(pixels, find_flaw_in_endoscopy(pixels), is_blanked=True)
    pixels = cropped(pixels)
    return Frame(pixels, find_flaw(pixels))


def cropped(pixels: Pixels) -> Pixels:
    """A picture's field of view, shrunk to the size of a frame. Its overlays are still there."""
    if max(pixels.shape) > MAX_SIDE:
        pixels = _shrink(_rough_crop(pixels))
    return _crop_until_stable(pixels)


def stored_pixels(png: bytes) -> Pixels:
    """The pixels of a frame that was cleaned before."""
    return np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))


def squared(pixels: Pixels, side: int) -> Pixels:
    """A frame resized to a model's input.

    Doing it twice changes nothing, so callers can do it in their own threads.
    """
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


def _crop_until_stable(pixels: Pixels) -> Pixels:
    """Crop until that changes nothing, so that cleaning a frame again gives the same frame.

    A crop can only remove light, so this ends, and as a rule at once.
    """
    while True:
        smaller = _crop(pixels)
        if np.array_equal(smaller, pixels):
            return pixels
        pixels = smaller


def _crop(pixels: Pixels) -> Pixels:
    field = field_of_view(pixels)
    if field is None:
        return np.zeros_like(pixels)
    return _keep(pixels, field, step=1)


def _keep(pixels: Pixels, field: Pixels, step: int) -> Pixels:
    """Cut out the field's bounding box and blank the rest of it. `field` is `step` times coarser."""
    x, y, width, height = cv2.boundingRect(field)
    box = pixels[y * step : (y + height) * step, x * step : (x + width) * step]
    box_height, box_width = box.shape[:2]
    field_in_box = field[y : y + height, x : x + width]
    inside = cv2.resize(field_in_box, (box_width, box_height), interpolation=cv2.INTER_NEAREST)
    return np.asarray(cv2.bitwise_and(box, box, mask=inside))
