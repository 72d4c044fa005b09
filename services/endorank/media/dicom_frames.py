"""One frame of DICOM pixel data to 8-bit sRGB pixels."""

import io
from typing import cast

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_color_lut, as_pixel_options, convert_color_space, get_decoder

from endorank.frames.decoding import Pixels, check_size, rgb_pixels
from endorank.frames.profiles import to_srgb

NATIVE_SYNTAXES = {
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
}
_LOSSY_JPEG_SYNTAXES = {uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit}
# Named, so that pixels do not depend on what else is installed.
_PLUGINS = {
    uid.RLELossless: "pydicom",
    uid.JPEGLossless: "gdcm",
    uid.JPEGLosslessSV1: "gdcm",
    uid.JPEGLSLossless: "pyjpegls",
    uid.JPEGLSNearLossless: "pyjpegls",
    uid.JPEG2000Lossless: "pillow",
    uid.JPEG2000: "pillow",
}
STILL_SYNTAXES = {*NATIVE_SYNTAXES, *_LOSSY_JPEG_SYNTAXES, *_PLUGINS}

# Both limits lie in a wide gap, as measured on 2,017 endoscopy stills.
_CLEARLY_SMOOTHER = 0.9  # the right order of samples has at most 0.72 of a wrong one's roughness
_CHROMA_DETAIL = 0.5  # Cb and Cr have at most 0.40 of the detail of Y; G and B at least 0.77 of that of R


def decode_frame(data: bytes, tags: Dataset, syntax: uid.UID, pixel_vr: str) -> Pixels:
    """Decode one frame to 8-bit sRGB. `pixel_vr` is OB or OW, which orders a big-endian file's bytes."""
    embedded_profile = None
    if syntax in _LOSSY_JPEG_SYNTAXES:
        jpeg = cast(JpegImageFile, Image.open(io.BytesIO(data), formats=["JPEG"]))
        check_size(*jpeg.size)
        embedded_profile = jpeg.info.get("icc_profile")
        samples = _jpeg_samples(jpeg, data, tags)
        bits = 8
    else:
        samples = _samples(data, tags, syntax, pixel_vr)
        bits = tags.BitsStored

    if tags.PhotometricInterpretation == "PALETTE COLOR":
        samples = apply_color_lut(samples, tags)[..., :3]  # without alpha
        bits = 8 * samples.itemsize
    if samples.dtype != np.uint8 or bits != 8:
        white = 2**bits - 1
        samples = np.rint(samples * (255 / white)).clip(0, 255).astype(np.uint8)
    if tags.PhotometricInterpretation == "MONOCHROME1":
        samples = 255 - samples
    return in_srgb(samples, tags.get("ICCProfile") or embedded_profile)


def in_srgb(samples: Pixels, profile: bytes | None) -> Pixels:
    return rgb_pixels(to_srgb(Image.fromarray(samples), profile or b""))


def _jpeg_samples(jpeg: JpegImageFile, data: bytes, tags: Dataset) -> np.ndarray:
    """A JPEG's own markers decide its colours, since the tags are often wrong.

    With no marker, the decoder assumes YCbCr. A tag that says RGB overrules it, unless the picture disagrees.
    """
    if tags.PhotometricInterpretation == "RGB" and _may_hold_unmarked_rgb(jpeg):
        unconverted = Image.open(io.BytesIO(data), formats=["JPEG"])
        unconverted.draft("YCbCr", None)
        components = np.asarray(unconverted)
        if not _looks_like_ycbcr(components):
            return components
    return rgb_pixels(jpeg)


def _may_hold_unmarked_rgb(jpeg: JpegImageFile) -> bool:
    names = bytes(name for name, _, _, _ in jpeg.layer)
    samplings = {(across, down) for _, across, down, _ in jpeg.layer}
    is_marked = "jfif" in jpeg.info or "adobe_transform" in jpeg.info or names == b"RGB"
    is_subsampled = len(samplings) > 1
    return jpeg.mode == "RGB" and not is_marked and not is_subsampled


def _looks_like_ycbcr(components: np.ndarray) -> bool:
    """Whether the detail lies mostly in the first component, as in luma. Red, green and blue share it."""
    first = _roughness(components[..., 0]).sum()
    others = _roughness(components[..., 1:]).sum() / 2
    return bool(others < _CHROMA_DETAIL * first)


def _samples(data: bytes, tags: Dataset, syntax: uid.UID, pixel_vr: str) -> np.ndarray:
    """[rows, columns] of grey or palette values, or [rows, columns, 3] of RGB, at the stored depth."""
    options = as_pixel_options(tags, pixel_keyword="PixelData", pixel_vr=pixel_vr)
    if syntax not in NATIVE_SYNTAXES:
        data = encapsulate([data])
        options["planar_configuration"] = 0  # the codec decides, whatever the tag says: PS3.5, 8.2
    samples, properties = get_decoder(syntax).as_array(
        data, raw=True, decoding_plugin=_PLUGINS.get(syntax, ""), **options
    )
    if properties["samples_per_pixel"] == 3:
        samples = _unscrambled(samples)
    if properties["photometric_interpretation"] in ("YBR_FULL", "YBR_FULL_422"):
        samples = convert_color_space(samples, "YBR_FULL", "RGB")
    return samples


def _unscrambled(samples: np.ndarray) -> np.ndarray:
    """Undoes a wrong PlanarConfiguration, which makes a picture rougher both across and down."""
    rows, columns, _ = samples.shape
    if_it_held_planes = samples.reshape(3, rows, columns).transpose(1, 2, 0)
    if_it_held_pixels = samples.transpose(2, 0, 1).reshape(rows, columns, 3)
    limits = _CLEARLY_SMOOTHER * _roughness(samples)
    for candidate in (if_it_held_planes, if_it_held_pixels):
        if (_roughness(candidate) < limits).all():
            return candidate
    return samples


def _roughness(samples: np.ndarray) -> np.ndarray:
    """The summed differences between neighbouring pixels, across and down."""
    step = 5  # a sparse grid is enough
    here = samples[:-1:step, :-1:step].astype(np.float32)
    right = samples[:-1:step, 1::step]
    below = samples[1::step, :-1:step]
    return np.array([np.abs(right - here).sum(), np.abs(below - here).sum()])
