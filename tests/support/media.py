"""Known pictures, and checks that they come back from a file."""

import struct
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageCms

from endorank.media.sources import identify
from support.dicom import mucosa, saved
from support.pictures import encoded
from support.servers import program

RED = (200, 60, 50)
RED_FROM_P3 = (217, 42, 39)  # RED, taken as Display P3, in sRGB
FLAT = np.full((48, 64, 3), RED, np.uint8)
SMALL = np.ascontiguousarray(mucosa(1)[100:164, 150:230])
HEVC = ("-c:v", "libx265", "-preset", "ultrafast", "-pix_fmt", "yuv420p", "-x265-params", "log-level=none")
MPEG2 = ("-c:v", "mpeg2video", "-q:v", 2, "-bf", 2)
# Frame n has the grey level 4 n.
RAMP = [np.full((48, 64, 3), 4 * at, np.uint8) for at in range(50)]


def read(file, fps=5):
    return list(identify(file).pictures(fps))


def assert_red(file, tolerance=3):
    assert np.abs(read(file)[0].pixels[20, 20].astype(int) - RED).max() <= tolerance


def assert_ramp(pictures, numbers, first=0):
    assert [picture.number for picture in pictures] == [at + 1 for at in numbers]
    assert [picture.seconds for picture in pictures] == pytest.approx([at / 25 for at in numbers])
    assert [picture.pixels.mean() / 4 for picture in pictures] == pytest.approx(
        [first + at for at in numbers], abs=0.7
    )


def recoded(image, tool, tmp_path):
    name, *options = tool.split()
    subprocess.run([program(name), *options, saved(image, tmp_path / "in"), tmp_path / "out"], check=True)
    return tmp_path / "out"


def display_p3_profile():
    """sRGB's own profile, with the primaries of Display P3."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for name, xyz in primaries.items():
        (start,) = struct.unpack_from(">I", profile, profile.index(name) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(value * 2**16) for value in xyz))
    return bytes(profile)


def unmarked_jpeg(components):
    """Codes three components as they are, with no marker to say what they mean."""
    image = Image.frombytes("YCbCr", Image.fromarray(components).size, components.tobytes())
    jpeg = encoded(image, "JPEG", quality=98, subsampling=0)
    return jpeg[:2] + jpeg[jpeg.index(b"\xff\xdb") :]
