"""Colours that an ICC profile describes, converted to sRGB."""

import io
from functools import lru_cache
from itertools import product

import numpy as np
from PIL import Image, ImageCms

# In levels of 255. Vendors' copies of the sRGB profile differ from each other by rounding.
SRGB_TOLERANCE = 2


def to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """An RGB or RGBA image in sRGB.

    Returns `image` itself if it is grey, or if the profile is empty, unusable or sRGB in effect.
    """
    if not profile or image.mode not in ("RGB", "RGBA", "P", "CMYK"):
        return image
    mode = "CMYK" if image.mode == "CMYK" else "RGB"
    transform = _transform_to_srgb(profile, mode)
    if transform is None:
        return image
    if not image.has_transparency_data:
        return transform.apply(image.convert(mode))
    with_alpha = image.convert("RGBA")
    converted = transform.apply(with_alpha.convert("RGB"))
    converted.putalpha(with_alpha.getchannel("A"))
    return converted


@lru_cache(maxsize=4)  # the pictures of one device share a profile
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """The transform from a profile to sRGB. None if the profile is unusable, or sRGB in effect."""
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            # The default, perceptual, would restyle even a picture in the ICC's version 4 of sRGB.
            renderingIntent=ImageCms.Intent.RELATIVE_COLORIMETRIC,
            flags=ImageCms.Flags.BLACKPOINTCOMPENSATION,
        )
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB" and _changes_nothing(transform):
        return None
    return transform


def _changes_nothing(transform: ImageCms.ImageCmsTransform) -> bool:
    """Whether a transform leaves a grid of 16 x 16 x 16 colours as it is, but for rounding."""
    colours = np.array([list(product(range(0, 256, 17), repeat=3))], np.uint8)
    converted = np.asarray(transform.apply(Image.fromarray(colours)))
    return bool(np.abs(converted.astype(int) - colours).max() <= SRGB_TOLERANCE)
