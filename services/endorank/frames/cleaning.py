"""Turn a picture into a frame: only what this returns is hashed, stored, shown and scored."""

import hashlib
import io
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from endorank.frames.boxes import blank_boxes
from endorank.frames.cropping import MAX_SIDE, cropped, shrunk
from endorank.frames.decoding import GuessWhite, Pixels, decode, deep_samples, open_image
from endorank.frames.depth import likely_white
from endorank.frames.insets import find_insets
from endorank.frames.jpeg import compress, decompress, is_compact, without_comment
from endorank.frames.masks import Mask, blank
from endorank.frames.memory import in_turn
from endorank.frames.quality import Flaw, find_flaw, find_flaw_in_endoscopy
from endorank.frames.scene import is_not_endoscopy
from endorank.frames.stamps import Stamp, stamp_in, stamped_jpeg, stamped_png
from endorank.frames.writing import find_writing


@dataclass(frozen=True, eq=False)
class Frame:
    """A cleaned picture, and why a doctor could not assess it, if so."""

    pixels: Pixels = field(repr=False)
    flaw: Flaw | None
    stamp: Stamp = field(default_factory=Stamp)
    jpeg: bytes | None = field(default=None, repr=False)  # of a video frame: the source of its pixels
    with_overlays: Pixels | None = field(default=None, repr=False)  # of a still that has just been blanked

    @cached_property
    def key(self) -> str:
        return key_of(self.pixels)

    @cached_property
    def former_key(self) -> str | None:
        """A blanked still's key in release 0.1.0, which kept overlays."""
        return None if self.with_overlays is None else key_of(self.with_overlays)

    @property
    def is_endoscopy(self) -> bool:
        """Whether it may be sent and stored. Any other picture may show a face or a name."""
        return self.flaw is not Flaw.NOT_ENDOSCOPY

    def encoded(self, former_key: str | None = None) -> bytes:
        """The frame as it is sent and stored, with its stamp: a JPEG if it is of a video, else a PNG.

        Only an offer to the pool has a `former_key`.
        """
        stamp = self.stamp._replace(former_key=former_key)
        if self.jpeg:
            return stamped_jpeg(self.jpeg, stamp)
        return png_of(self.pixels, stamp)


def png_of(pixels: Pixels, stamp: Stamp) -> bytes:
    # OpenCV takes half as long as Pillow.
    _, encoded = cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
    return stamped_png(encoded.tobytes(), stamp)


def key_of(pixels: Pixels) -> str:
    """A frame's key: a hash of its pixels, so that it outlives any one PNG encoder."""
    height, width = pixels.shape[:2]
    digest = hashlib.sha256(f"{height}x{width} ".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()


def clean(
    data: bytes,
    *,
    plain: bool = False,
    masks: tuple[Mask, ...] = (),
    is_video: bool = False,
    guess_white: GuessWhite = likely_white,
    tags: bool = True,
) -> Frame:
    """Decode and clean an image, once there is memory for it.

    Cleaning the result's `encoded()` gives the same frame again. Without `tags`, the image's colour profile
    and stated depth are ignored.
    """
    header = open_image(data)
    stamp = stamp_in(header.info)
    if stamp and header.format == "JPEG":
        if jpeg := _compact_jpeg(data, header):
            frame = _clean_again(decompress(jpeg), stamp._replace(is_compressed=True), plain)
            return replace(frame, jpeg=jpeg)
        stamp = None  # an editor has saved it, and kept the comment

    def decode_and_clean() -> Frame:
        pixels = decode(data, MAX_SIDE, guess_white, tags=tags)
        if stamp:
            return _clean_again(pixels, stamp, plain)
        return clean_pixels(pixels, plain=plain, masks=masks, is_video=is_video)

    return in_turn(header.width * header.height, decode_and_clean)


def clean_pixels(
    pixels: Pixels, *, plain: bool = False, masks: tuple[Mask, ...] = (), is_video: bool = False
) -> Frame:
    """Mask, crop and shrink a picture, blank its overlays, compress it if it is of a video, and judge it.

    A `plain` one is not endoscopy, so it is not cropped, blanked or judged.
    """
    framed = _framed(pixels, plain, masks, quickly=is_video)
    pixels = framed
    overlays = []
    if not plain:
        if is_not_endoscopy(pixels):  # asked before blanking, since a page or a menu is known by its writing
            return Frame(pixels, Flaw.NOT_ENDOSCOPY)
        overlays = find_insets(pixels) + find_writing(pixels)
    if overlays:
        pixels = blank_boxes(pixels, overlays)
    jpeg = None
    if is_video:  # what is hashed and scored is what can be read back
        jpeg = compress(pixels)
        pixels = decompress(jpeg)
    return Frame(
        pixels,
        flaw=None if plain else find_flaw_in_endoscopy(pixels),
        stamp=Stamp(is_blanked=bool(overlays), is_compressed=is_video),
        jpeg=jpeg,
        with_overlays=framed if overlays and not is_video else None,
    )


def _framed(pixels: Pixels, plain: bool, masks: tuple[Mask, ...], quickly: bool = False) -> Pixels:
    """A picture masked, cropped and shrunk."""
    masked = blank(pixels, masks)
    return shrunk(masked, quickly=quickly) if plain else cropped(masked, quickly=quickly)


def _clean_again(pixels: Pixels, stamp: Stamp, plain: bool) -> Frame:
    """Judge a frame that was cleaned before. It is not masked, blanked or compressed again, so it keeps its key."""
    stamp = stamp._replace(former_key=None)
    if plain:
        return Frame(shrunk(pixels), None, stamp)
    if stamp.is_blanked:  # its black bars could cut the field in two, or pass for the edges of objects
        pixels = shrunk(pixels)
        return Frame(pixels, find_flaw_in_endoscopy(pixels), stamp)
    # JPEG leaves specks in the margins, which another crop would remove.
    pixels = shrunk(pixels) if stamp.is_compressed else cropped(pixels)
    return Frame(pixels, find_flaw(pixels), stamp)


def _compact_jpeg(data: bytes, header: Image.Image) -> bytes | None:
    """A stamped JPEG without its stamp, if it can be stored as it is."""
    if max(header.size) > MAX_SIDE:
        return None
    jpeg = without_comment(data, header.info["comment"])
    return jpeg if is_compact(jpeg) else None


def former_key(data: bytes, *, plain: bool = False, masks: tuple[Mask, ...] = ()) -> str:
    """The key under which release 0.1.0 stored an image. It ignored profiles and stated depths, and kept overlays."""
    frame = clean(data, plain=plain, masks=masks, tags=False)
    return frame.former_key or frame.key


def former_key_of_pixels(pixels: Pixels, *, plain: bool, masks: tuple[Mask, ...]) -> str:
    """The same for a decoded picture of a video, which that release did not compress."""
    return key_of(_framed(pixels, plain, masks))


def other_former_key(frame: Frame, data: bytes, *, plain: bool, masks: tuple[Mask, ...]) -> str | None:
    """The former key of the image that gave this frame, if it may be another. Quick for most images."""
    info = open_image(data).info
    if stamp := stamp_in(info):
        return stamp.former_key
    was_read_differently = "icc_profile" in info or deep_samples(data) is not None
    if was_read_differently:
        return former_key(data, plain=plain, masks=masks)
    return frame.former_key


def stored_pixels(png: bytes) -> Pixels:
    """The pixels of a frame that was cleaned before."""
    return np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))


def squared(pixels: Pixels, side: int) -> Pixels:
    """A frame resized to a square."""
    return np.asarray(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA))
