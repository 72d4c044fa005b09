"""Encoded still images to upright 8-bit RGB pixels."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from endorank.errors import InvalidInput, Overloaded

Pixels: TypeAlias = NDArray[np.uint8]  # [height, width, 3], RGB

FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
MAX_BYTES = 32 * 2**20
MAX_PIXELS = 40_000_000
_STRIP_PIXELS = 2_100_000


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


def decode(data: bytes, at_least: int) -> Pixels:
    """A still's upright pixels. A large JPEG is decoded at a reduced size, with no side below `at_least`."""
    with open_image(data) as image, _explained():
        if _is_deep_colour(image):
            return _decode_deep_colour(data)
        image.draft(None, (at_least, at_least))
        ImageOps.exif_transpose(image, in_place=True)
        return rgb_pixels(image)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except InvalidInput:
        raise
    except UnidentifiedImageError:
        raise InvalidInput("the format is unknown; a still image is a JPEG, PNG, BMP, TIFF or WebP") from None
    except MemoryError:  # our trouble, not the picture's
        raise Overloaded("there is too little memory to decode the image; try again shortly") from None
    except Exception as error:  # Pillow's decoders raise many types for a damaged file
        raise InvalidInput(f"the image cannot be decoded: {error}") from None


def _is_deep_colour(image: Image.Image) -> bool:
    return (
        image.mode == "RGB"
        and any(";16" in str(tile[3]) for tile in getattr(image, "tile", ()))
        and image.format != "BMP"
    )


def _decode_deep_colour(data: bytes) -> Pixels:
    """Pillow keeps only the high byte, which leaves a 12-bit picture black."""
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB)
    if samples is None:
        raise InvalidInput("the image cannot be decoded")
    return to_eight_bits(samples)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InvalidInput(f"the image is {width} x {height}; the limit is {MAX_PIXELS:,} pixels")


def rgb_pixels(image: Image.Image) -> Pixels:
    """Any of Pillow's modes as RGB. Transparency becomes black."""
    if image.mode.startswith("I") or image.mode == "F":
        image = Image.fromarray(to_eight_bits(np.asarray(image)))
    if image.width * image.height <= _STRIP_PIXELS:
        return _flattened(image)
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for rows in _strips(image.height, image.width):
        pixels[rows] = _flattened(image.crop((0, rows.start, image.width, rows.stop)))
    return pixels


def _flattened(image: Image.Image) -> Pixels:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def to_eight_bits(samples: NDArray[np.number]) -> Pixels:
    """Scale by the depth in use, since 10- and 12-bit pictures are saved in 16-bit files."""
    strips = list(_strips(*samples.shape[:2]))
    peak = max(_finite(samples[rows]).max() for rows in strips)
    white = next((2**bits - 1 for bits in (1, 8, 10, 12, 16) if peak < 2**bits), peak)
    scaled = np.empty(samples.shape, np.uint8)
    for rows in strips:
        scaled[rows] = np.rint(_finite(samples[rows]) * (255 / white)).clip(0, 255)
    return scaled


def _finite(samples: NDArray[np.number]) -> NDArray[np.float32]:
    return np.nan_to_num(samples.astype(np.float32), posinf=0).clip(0, None)


def _strips(height: int, width: int) -> Iterator[slice]:
    """Runs of rows. A large picture is converted strip by strip, since each step makes a copy."""
    rows = max(_STRIP_PIXELS // width, 1)
    return (slice(top, min(top + rows, height)) for top in range(0, height, rows))
