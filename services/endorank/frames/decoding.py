"""Encoded still images to upright 8-bit sRGB pixels."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from endorank.errors import InvalidInput, Overloaded
from endorank.frames.depth import STRIP_PIXELS, Samples, likely_white, stated_white, strips, to_eight_bits
from endorank.frames.profiles import to_srgb

Pixels: TypeAlias = NDArray[np.uint8]  # [height, width, 3], RGB
GuessWhite: TypeAlias = Callable[[Samples], float]  # for a deep picture that does not state its depth

FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
MAX_BYTES = 32 * 2**20
MAX_PIXELS = 40_000_000


def open_image(data: bytes) -> Image.Image:
    """Read a still's header, and check it against the limits. Nothing is decoded yet."""
    if not data:
        raise InvalidInput("the image is empty")
    if len(data) > MAX_BYTES:
        raise InvalidInput(f"the image is larger than {MAX_BYTES // 2**20} MiB")
    with _explained():
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        check_size(*image.size)
        # A camera's JPEG (MPO) may carry previews; in the other formats more pages are more frames.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise InvalidInput("the file holds several images; save each as a file of its own")
    return image


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InvalidInput(f"the image is {width} x {height}; the limit is {MAX_PIXELS:,} pixels")


def decode(
    data: bytes, at_least: int, guess_white: GuessWhite = likely_white, *, tags: bool = True
) -> Pixels:
    """A still's pixels. A large JPEG is decoded at a reduced size, with no side below `at_least`.

    Without `tags`, its colour profile and its stated depth are ignored.
    """
    with open_image(data) as image, _explained():
        profile = image.info.get("icc_profile") if tags else None
        samples = _deep_samples(image, data)
        if samples is not None:
            white = stated_white(data, samples) if tags else None
            samples = to_eight_bits(samples, white or guess_white(samples))
            return rgb_pixels(Image.fromarray(samples), profile)
        image.draft(None, (at_least, at_least))
        ImageOps.exif_transpose(image, in_place=True)
        return rgb_pixels(image, profile)


def deep_samples(data: bytes) -> Samples | None:
    """The upright samples of a still that has more than 8 bits in each. None, at no cost, for any other."""
    with open_image(data) as image, _explained():
        return _deep_samples(image, data)


def _deep_samples(image: Image.Image, data: bytes) -> Samples | None:
    if image.mode.startswith("I") or image.mode == "F":
        ImageOps.exif_transpose(image, in_place=True)
        return np.asarray(image)
    if not _is_deep_colour(image):
        return None
    # Pillow keeps only the high byte of colours, which leaves a 12-bit picture black.
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB)
    if samples is None:
        raise InvalidInput("the image cannot be decoded")
    return samples


def rgb_pixels(image: Image.Image, profile: bytes | None = None) -> Pixels:
    """An 8-bit image in any of Pillow's modes, as sRGB. Transparency becomes black."""
    if image.width * image.height <= STRIP_PIXELS:
        return _flattened(image, profile)
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for rows in strips(image.height, image.width):
        pixels[rows] = _flattened(image.crop((0, rows.start, image.width, rows.stop)), profile)
    return pixels


def _flattened(image: Image.Image, profile: bytes | None) -> Pixels:
    image = to_srgb(image, profile or b"")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _is_deep_colour(image: Image.Image) -> bool:
    """Whether the file has 16 bits in each colour, which only the raw mode of Pillow's tiles tells."""
    has_deep_tiles = any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))
    # A BMP's 16 bits are those of a whole pixel.
    return image.mode == "RGB" and has_deep_tiles and image.format != "BMP"


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (InvalidInput, Overloaded):
        raise
    except UnidentifiedImageError:
        raise InvalidInput("the format is unknown; a still image is a JPEG, PNG, BMP, TIFF or WebP") from None
    except MemoryError:  # our trouble, not the picture's
        raise Overloaded("there is too little memory to decode the image; try again shortly") from None
    except Exception as error:  # Pillow's decoders raise many types for a damaged file
        raise InvalidInput(f"the image cannot be decoded: {error}") from None
