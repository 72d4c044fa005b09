"""ICC profiles."""

from importlib.resources import files

import numpy as np
import pytest
from PIL import Image, ImageCms

from endorank.frames.profiles import to_srgb
from support.dicom import mucosa
from support.media import FLAT, RED, RED_FROM_P3, SMALL, display_p3_profile

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
LAB = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_display_p3_is_converted(mode):
    image = Image.fromarray(FLAT).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert to_srgb(image, display_p3_profile()).getpixel((0, 0))[:3] == pytest.approx(RED_FROM_P3, abs=1)


def test_transparency_is_kept():
    image = Image.new("RGBA", (4, 4), (*RED, 100))
    assert to_srgb(image, display_p3_profile()).getpixel((0, 0))[3] == 100


@pytest.mark.parametrize(
    "profile",
    [SRGB, b"", b"nonsense", LAB, display_p3_profile()[:300]],
    ids=["sRGB", "empty", "nonsense", "of another space", "truncated"],
)
def test_srgb_and_unusable_profiles_change_nothing(profile):
    assert np.array_equal(to_srgb(Image.fromarray(SMALL), profile), SMALL)


def test_another_copy_of_srgb_changes_nothing_despite_its_rounding():
    profile = bytearray(SRGB)
    entry = profile.index(b"rXYZ")
    start = int.from_bytes(profile[entry + 4 : entry + 8])
    profile[start + 11] += 8  # the lowest byte of red's X
    assert np.array_equal(to_srgb(Image.fromarray(mucosa(1)), bytes(profile)), mucosa(1))


def test_version_4_of_srgb_changes_nothing():
    profile = files("highdicom").joinpath("_icc_profiles/sRGB_v4_ICC_preference.icc").read_bytes()
    assert np.array_equal(to_srgb(Image.fromarray(mucosa(1)), profile), mucosa(1))


@pytest.mark.parametrize("mode", ["L", "I;16", "CMYK"])
def test_an_rgb_profile_leaves_other_modes_alone(mode):
    image = Image.new(mode, (4, 4), 100)
    assert to_srgb(image, display_p3_profile()) is image
