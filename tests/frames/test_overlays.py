"""Writing, insets and banners on the mucosa, and what must not be taken for them."""

import subprocess

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endorank.frames.boxes import Box
from endorank.frames.cleaning import Frame, clean, clean_pixels, former_key
from endorank.frames.cropping import cropped
from endorank.frames.decoding import open_image
from endorank.frames.insets import find_insets
from endorank.frames.stamps import Stamp, stamp_in
from endorank.frames.writing import find_writing
from support.dicom import mucosa, paperwork, written
from support.pictures import encoded, real_data
from support.servers import program

FIELD = cropped(mucosa(0))
NAME = "Plantedname, Zed"
INSET_GREEN = (20, 170, 140)


def panelled(box, colour):
    pixels = FIELD.copy()
    pixels[box.slices] = colour
    return pixels


@pytest.mark.parametrize("size", [14, 20, 28])
@pytest.mark.parametrize("colour", ["white", "black", "yellow", "lime", "cyan", "blue"])
def test_a_name_is_blanked_and_little_else(colour, size):
    ink = written(np.zeros_like(FIELD), NAME, (30, 130), "white", size)[..., 0] > 128
    frame = clean(encoded(written(FIELD, NAME, (30, 130), colour, size), "JPEG", quality=85))
    assert frame.pixels[ink].any(axis=1).mean() < 0.04  # less than a letter
    assert frame.pixels[20:110, 80:200].any(axis=2).all()
    assert frame.pixels[180:270, 80:200].any(axis=2).all()
    assert frame.flaw is None


def test_tesseract_reads_a_large_picture_before_cleaning_and_not_after():
    def read(pixels):
        ink = cv2.inRange(cv2.resize(pixels[200:330, :, 2], None, fx=2, fy=2), 0, 200)
        command = [program("tesseract"), "stdin", "stdout", "--psm", "6"]
        return subprocess.run(command, input=encoded(ink), capture_output=True, check=True).stdout.decode()

    picture = written(cv2.resize(FIELD, (1080, 1080)), f"{NAME}\nID 5550123", (200, 480), "white", 48)
    for word in ("Plantedname", "5550123"):
        assert word in read(cropped(picture))
        assert word not in read(clean_pixels(picture).pixels)


@pytest.mark.parametrize(
    ("box", "colour"),
    [
        (Box(0, 200, 96, 288), INSET_GREEN),
        (Box(170, 60, 250, 140), INSET_GREEN),
        (Box(20, 180, 200, 204), (0, 0, 170)),
        (Box(0, 130, 288, 160), (110, 110, 110)),  # cuts the field in two
    ],
)
def test_a_panel_is_blanked_and_the_rest_stays(box, colour):
    data = encoded(panelled(box, colour), "JPEG", quality=85)
    frame = clean(data)
    assert frame.pixels.shape == FIELD.shape
    assert not frame.pixels[box.slices].any()
    is_mucosa = cv2.erode(FIELD[..., 0], np.ones((9, 9), np.uint8)) > 0
    is_mucosa[box.grown(8, 8).slices] = False
    assert frame.pixels[is_mucosa].any(axis=1).all()
    assert clean(frame.encoded()).key == frame.key


def test_an_inset_that_the_crop_cuts_is_blanked():
    pixels = panelled(Box(0, 190, 98, 288), 0)
    pixels[198:280, 8:90] = INSET_GREEN
    assert (cropped(pixels) == INSET_GREEN).all(axis=2).any()
    assert not (clean_pixels(pixels).pixels == INSET_GREEN).all(axis=2).any()


def test_ulcers_glints_and_dye_are_left():
    drawings = [mucosa(seed, severity=seed / 6) for seed in range(21)]
    drawings.append(cv2.ellipse(FIELD.copy(), (140, 140), (70, 40), 0, 0, 360, (30, 90, 170), cv2.FILLED))
    for drawing in drawings:
        assert np.array_equal(clean_pixels(drawing).pixels, cropped(drawing))


def test_a_page_is_known_by_its_writing_before_that_is_blanked():
    assert find_writing(cropped(paperwork()))
    assert not clean_pixels(paperwork()).is_endoscopy


def test_a_plain_image_keeps_its_writing():
    picture = written(FIELD, NAME, (30, 130), "white")
    assert np.array_equal(clean(encoded(picture), plain=True).pixels, picture)


def test_a_blanked_frame_is_cleaned_to_itself_and_stores_no_hash_of_the_name():
    picture = written(FIELD, f"{NAME}\n" * 12, (4, 30), "white", 16)
    once = clean(encoded(picture))
    twice = clean(once.encoded(once.former_key))
    assert (twice.key, twice.flaw, twice.encoded()) == (once.key, once.flaw, once.encoded())
    assert stamp_in(open_image(twice.encoded()).info) == Stamp(is_blanked=True)


def test_a_frame_that_was_stored_with_its_writing_keeps_its_key():
    picture = written(FIELD, NAME, (30, 130), "white")
    stored = Frame(cropped(picture), flaw=None)
    assert clean(stored.encoded()).key == stored.key == former_key(encoded(picture))
    assert clean(encoded(picture)).key != stored.key


@given(st.integers(1, 130), st.integers(1, 40), st.integers(0, 2**32))
def test_boxes_start_inside_a_frame_of_any_size(width, height, seed):
    pixels = np.zeros((height, width, 3), np.uint8)
    rng = np.random.default_rng(seed)
    top = rng.integers(height)
    pixels[top : top + rng.integers(12)] = rng.integers(2, size=(width, 1)) * rng.integers(256, size=3)
    for box in find_writing(pixels) + find_insets(pixels):
        assert pixels[box.slices].size > 0


def test_every_cpu_blanks_the_same_pixels():
    """From a picture that needs no font and no decoder, since those differ between machines."""
    y, x = np.mgrid[:200, :300]
    pixels = np.dstack([150 + x // 4, 60 + (x + y) // 6, 50 + y // 8]).astype(np.uint8)
    pixels[60:70, 40:200][:, np.arange(160) % 7 < 2] = 255
    pixels[150:, :80] = INSET_GREEN
    assert find_writing(pixels) + find_insets(pixels) == [(20, 56, 212, 74), (-6, 144, 86, 206)]


def test_the_real_inset_is_blanked():
    def green_share(pixels):
        return np.mean(pixels[..., 1] > pixels[..., 0] + np.int16(50))

    data = real_data("odd-files/scopeguide-inset.jpg").read_bytes()
    assert green_share(clean(data, plain=True).pixels) > 0.03
    assert green_share(clean(data).pixels) == 0
