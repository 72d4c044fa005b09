"""Images as Python code holds them, as cleaned frames."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from endorank.errors import InvalidInput
from endorank.frames.cleaning import Frame, clean_pixels
from endorank.frames.decoding import Pixels, check_size, rgb_pixels
from endorank.frames.depth import to_eight_bits
from endorank.media.reader import Reader
from endorank.media.sources import identify, naming

PathLike: TypeAlias = str | os.PathLike[str]
ImageLike: TypeAlias = NDArray[Any] | Image.Image | PathLike

_CHANNELS = (1, 3, 4)
_ROUNDING = 0.001  # by which a float may lie outside 0 to 1


def each_of(images: ImageLike | Iterable[ImageLike]) -> Iterable[ImageLike]:
    """The images one by one, whether one is given or several."""
    if isinstance(images, str | os.PathLike | Image.Image):
        return [images]
    is_one_array = getattr(images, "ndim", 0) in (2, 3)
    if is_one_array or not isinstance(images, Iterable):
        return [np.asarray(images)]
    return images


def detached(image: ImageLike) -> Path | Pixels:
    """An image as a path, or as a copy of its pixels: a video reader may fill one array again and again."""
    if isinstance(image, str | os.PathLike):
        return existing(image)
    if isinstance(image, Image.Image):
        return _pixels_of_pillow(image)
    return _pixels_of_array(np.array(image))


def existing(path: PathLike) -> Path:
    found = Path(path).expanduser()
    if not found.exists():
        raise InvalidInput(f"there is no file or folder {found}")
    return found


def frame_of(image: Path | Pixels, reader: Reader) -> Frame:
    """Clean an image, as the commands do."""
    if not isinstance(image, Path):
        return clean_pixels(image, plain=reader.plain, masks=reader.masks(None))
    with naming(image):
        if image.is_dir():
            raise InvalidInput("it is a folder; list its images, or use curve() for an examination")
        source = identify(image)
        if source.header and source.header.skipped:
            raise InvalidInput(f"it is not scored: {source.header.skipped}")
        if source.container or source.expected_count(reader.fps) > 1:
            raise InvalidInput("it holds several frames; use curve() for a video")
        (reading,) = reader.read([source])
        if reading.frame is None:
            raise InvalidInput(reading.error)
        return reading.frame


def _pixels_of_pillow(image: Image.Image) -> Pixels:
    check_size(*image.size)
    upright = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # more than 8 bits
        return _pixels_of_array(np.asarray(upright))
    return rgb_pixels(upright, image.info.get("icc_profile"))


def _pixels_of_array(array: NDArray[Any]) -> Pixels:
    is_grey = array.ndim == 2
    has_channels_last = array.ndim == 3 and array.shape[2] in _CHANNELS
    if array.size == 0 or not (is_grey or has_channels_last):
        raise InvalidInput(
            f"an image is a path, a PIL image, or an RGB array of [height, width, 3], not {list(array.shape)}"
        )
    height, width, *_ = array.shape
    check_size(width, height)
    if has_channels_last and array.shape[2] == 1:
        array = array[..., 0]
    return rgb_pixels(Image.fromarray(_eight_bits(array)))


def _eight_bits(array: NDArray[Any]) -> Pixels:
    """The values from 0 to 255. Only two kinds of array say by their type what white is."""
    if array.dtype == np.uint8:
        return array
    advice = "give uint8 from 0 to 255, or floats from 0 to 1"
    if not np.issubdtype(array.dtype, np.floating):
        raise InvalidInput(f"an image is of type {array.dtype}; {advice}")
    low, high = array.min(), array.max()
    if not -_ROUNDING <= low <= high <= 1 + _ROUNDING:
        raise InvalidInput(f"an image has floats from {low:g} to {high:g}; {advice}, not normalised")
    return to_eight_bits(array, white=1)
