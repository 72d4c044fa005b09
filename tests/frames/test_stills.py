"""Stills whose numbers do not mean what they seem to: deep ones, and those with a colour profile."""

import struct
import zlib

import cv2
import numpy as np
import pytest

from endorank.errors import InvalidInput
from endorank.frames.cleaning import clean
from endorank.frames.stills import clean_file
from support.media import FLAT, RED_FROM_P3, display_p3_profile
from support.pictures import encoded


def deep_png(peak, bits=None):
    """Its left half is at 512 and its right half at the peak. With `bits`, it has an sBIT chunk."""
    samples = np.full((8, 8, 3), 512, np.uint16)
    samples[:, 4:] = peak
    png = cv2.imencode(".png", samples)[1].tobytes()
    if bits is None:
        return png
    chunk = b"sBIT" + bytes([bits] * 3)
    return png[:33] + struct.pack(">I", 3) + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:]


def test_the_pictures_of_a_folder_share_one_depth(tmp_path):
    for peak in (1023, 1024, 4095):
        (tmp_path / f"{peak}.png").write_bytes(deep_png(peak))
    (tmp_path / "ordinary.png").write_bytes(encoded(FLAT))
    (tmp_path / "junk.png").write_bytes(b"junk")
    frames = [clean_file(tmp_path / f"{peak}.png", plain=True, masks=()) for peak in (1023, 1024, 4095)]
    assert [frame.pixels[0, [0, 7], 0].tolist() for frame in frames] == [[32, 64], [32, 64], [32, 255]]


@pytest.mark.parametrize(
    ("peak", "bits", "grey"), [(1023, 12, 64), (1023, 10, 255), (4000, 10, 16), (1024, 12, 4)]
)
def test_a_stated_depth_holds_whether_or_not_the_samples_were_scaled_up(peak, bits, grey):
    assert clean(deep_png(peak, bits), plain=True).pixels[0, 7, 0] == grey


@pytest.mark.parametrize("format", ["PNG", "JPEG", "TIFF", "WEBP"])
def test_a_colour_profile_is_converted_to_srgb(format):
    frame = clean(encoded(FLAT, format, icc_profile=display_p3_profile()), plain=True)
    assert frame.pixels[20, 20].tolist() == pytest.approx(RED_FROM_P3, abs=3)
    assert clean(frame.encoded(), plain=True).key == frame.key


def test_one_far_deeper_picture_does_not_darken_the_others_unsaid(tmp_path):
    for name, peak in enumerate([1000, 1010, 1020, 4095]):
        (tmp_path / f"{name}.png").write_bytes(deep_png(peak))
    with pytest.raises(InvalidInput, match="under 1024, and one reaches 4095"):
        clean_file(tmp_path / "0.png", plain=True, masks=())
