"""Encoded still images to upright 8-bit RGB pixels."""

import io
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from endorank.errors import InvalidInput

Pixels: TypeAlias = NDArray[np.uint8]  # [height, width, 3], RGB

FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
MAX_BYTES = 32 * 2**20
MAX_PIXELS = 40_000_000


def open_image(data: bytes, at_least: int) -> Image.Image:
    """Decode one still. A large JPEG is decoded at a reduced size, no side below `at_least`."""
    if not data:
        raise InvalidInput("the image is empty")
    if len(data) > MAX_BYTES:
        raise InvalidInput(f"the image is larger than {MAX_BYTES // 2**20} MiB")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        check_size(*image.size)
        # A camera's JPEG (MPO) may carry previews; in the other formats more pages are more frames.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise InvalidInput("the file holds several images; save each as a file of its own")
        if _is_deep_colour(image):
            return _decode_deep_colour(data)
        image.draft(None, (at_least, at_least))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
    except InvalidInput:
        raise
    except UnidentifiedImageError:
        raise InvalidInput("not a JPEG, PNG, BMP, TIFF or WebP image") from None
    except Exception as error:  # Pillow's decoders raise many types for a damaged file
        raise InvalidInput(f"the image cannot be decoded: {error}") from None
    return image


def _is_deep_colour(image: Image.Image) -> bool:
    return (
        image.mode == "RGB"
        and any(";16" in str(tile[3]) for tile in getattr(image, "tile", ()))
        and image.format != "BMP"
    )


def _decode_deep_colour(data: bytes) -> Image.Image:
    """Pillow keeps only the high byte, which leaves a 12-bit picture black."""
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR_RGB)
    if samples is None:
        raise InvalidInput("the image cannot be decoded")
    return Image.fromarray(to_eight_bits(samples))


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InvalidInput(f"the image is {width} x {height}; the limit is {MAX_PIXELS:,} pixels")


def rgb_pixels(image: Image.Image) -> Pixels:
    if image.mode.startswith("I") or image.mode == "F":
        image = Image.fromarray(to_eight_bits(np.asarray(image)))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def to_eight_bits(samples: NDArray[np.number]) -> Pixels:
    """Scale by the depth in use, since 10- and 12-bit pictures are saved in 16-bit files."""
    samples = np.nan_to_num(samples.astype(np.float32), posinf=0).clip(0, None)
    peak = samples.max()
    white = next((2**bits - 1 for bits in (1, 8, 10, 12, 16) if peak < 2**bits), peak)
    return np.rint(samples * (255 / white)).clip(0, 255).astype(np.uint8)
