"""What is clearly not endoscopy, and above all what must never be taken for it."""

import csv

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.cbook import get_sample_data
from PIL import Image

from endorank.experiments import synthetic
from endorank.frames.cleaning import clean_pixels
from endorank.frames.masks import Mask, blank
from endorank.frames.scene import is_not_endoscopy
from endorank.media.sources import identify
from support.dicom import NAME, mucosa, paperwork, written
from support.pictures import real_data

NAME_MASKS = tuple(Mask(left=0.3, top=top, right=0.8, bottom=top + 0.015) for top in (0.2, 0.3, 0.4, 0.5))
FLAWS = {
    "none": lambda pixels: pixels,
    "dim": lambda pixels: pixels // 2,
    "dark": lambda pixels: pixels // 6,
    "blown out": lambda pixels: tinted(pixels, 3.5),
    "blurred": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 6),
    "bleeding": lambda pixels: tinted(pixels, (1.2, 0.45, 0.35)),
    "obscured": lambda pixels: tinted(pixels, (0.8, 1.1, 0.4)),
    "small": lambda pixels: cv2.resize(pixels, (128, 128), interpolation=cv2.INTER_AREA),
    "masked": lambda pixels: blank(pixels, NAME_MASKS),
}


def rejected(pixels):
    return not clean_pixels(pixels).is_endoscopy


def tinted(pixels, gain):
    return (pixels * np.float32(gain)).clip(0, 255).astype(np.uint8)


def opened(file):
    return np.asarray(Image.open(file).convert("RGB"))


def portrait():
    return opened(get_sample_data("grace_hopper.jpg", asfileobj=False))


def through_a_scope(pixels):
    """Round, soft and warm."""
    soft = cv2.GaussianBlur(cv2.resize(pixels, (480, 480)), (0, 0), 1.5)
    field = cv2.circle(np.zeros((480, 480), np.uint8), (240, 240), 240, 1, cv2.FILLED)
    return tinted(soft, (1.05, 0.95, 0.85)) * field[..., None]


def test_a_portrait_is_not_endoscopy():
    assert is_not_endoscopy(clean_pixels(portrait()).pixels) is True
    assert rejected(through_a_scope(portrait()))


def test_a_grey_picture_is_not_endoscopy():
    assert rejected(cv2.transform(mucosa(1), np.full((3, 3), 1 / 3)))


def test_colour_bars_are_not_endoscopy():
    colours = [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1)]
    assert rejected(191 * np.array([colours], np.uint8).repeat(480, axis=0).repeat(90, axis=1))


@pytest.mark.parametrize("paper", [(250, 250, 245), (240, 190, 180), (250, 220, 150), (30, 60, 170)])
@pytest.mark.parametrize("darkest", [1, 0.6])
def test_paperwork_is_not_endoscopy(paper, darkest):
    assert is_not_endoscopy(paperwork(paper, darkest))
    frame = clean_pixels(paperwork(paper, darkest)).pixels
    assert is_not_endoscopy(frame) or not frame.any()  # cleaning takes flat blue for a margin, and blanks it


@pytest.mark.parametrize("colour", [(90, 40, 40), (130, 20, 80), (130, 130, 20), (35, 35, 50), (20, 20, 140)])
@pytest.mark.parametrize("lines", [2, 12])
def test_a_menu_of_any_colour_is_not_endoscopy(colour, lines):
    ground = np.full((576, 720, 3), colour) * np.linspace(0.6, 1.4, 576)[:, None, None]
    menu = written(ground.astype(np.uint8), f"{NAME} 1960-01-01\n" * lines, (40, 150), "white", 20)
    assert not clean_pixels(menu).is_endoscopy


def test_a_menu_a_full_page_and_a_form_on_a_desk_are_not_endoscopy():
    down = np.linspace(0, 1, 576)[:, None, None] * np.ones((1, 720, 1))
    menu = written(((10, 20, 90) + down * (30, 100, 130)).astype(np.uint8), NAME, (60, 80), "white", 22)
    page = written(paperwork((180, 210, 250), 0.5), f"{NAME * 5}\n" * 50, (10, 10), "black", 16)
    desk = np.full((760, 660, 3), (60, 70, 90), np.uint8)
    desk[60:, 120:620] = paperwork()
    lamp = 1 - 0.4 * np.add.outer(np.linspace(-1, 1, 760) ** 2, np.linspace(-1, 1, 660) ** 2)
    assert rejected(menu)
    assert is_not_endoscopy(page)  # cleaning would leave none of it
    assert rejected(tinted(desk, lamp[..., None]))


@pytest.mark.parametrize("flaw", FLAWS)
def test_drawn_mucosa_is_kept_at_any_severity(flaw):
    drawings = [mucosa(seed, severity=seed / 3) for seed in range(13)] + [synthetic.red_out(0)]
    assert not any(rejected(FLAWS[flaw](drawing)) for drawing in drawings)


@pytest.mark.parametrize("ink", ["white", "green", "black"])
def test_a_red_out_with_writing_is_kept_even_without_black_corners(ink):
    middle = synthetic.red_out(0)[50:-50, 150:-60]
    assert not rejected(written(middle, f"{NAME}\n" * 3, (20, 20), ink))


@pytest.mark.parametrize("corners", [0, 128])
def test_a_white_out_with_writing_is_kept(corners):
    white_out = np.maximum(tinted(mucosa(1)[12:-12, 104:-12], 50), corners)
    assert not is_not_endoscopy(written(white_out, NAME, (70, 60), "black"))


@given(st.integers(1, 512), st.integers(1, 512), st.sampled_from([0, 255]))
def test_a_black_or_white_frame_of_any_size_is_kept(height, width, level):
    assert is_not_endoscopy(np.full((height, width, 3), level, np.uint8)) is False


def test_no_real_still_is_rejected_nor_a_flawed_copy():
    table = real_data("colon.csv")
    paths = [row["path"] for row in csv.DictReader(table.read_text().splitlines())]
    flaws = list(FLAWS.values())
    assert len(paths) > 2000
    for number, path in enumerate(paths):
        still = opened(table.parent / path)
        assert not rejected(still), path
        assert not rejected(flaws[number % len(flaws)](still)), path


def test_real_colitis_is_kept_in_any_light_but_not_in_grey():
    files = sorted(real_data("hyperkvasir-uc/images/ulcerative-colitis-grade-3").glob("*.jpg"))
    stills = [opened(file) for file in files]
    narrow_band, dye = np.array([[0, 0.9, 0], [0, 0.2, 1.1], [0, 0.1, 1]]), np.diag([0.35, 0.8, 1.4])
    assert len(stills) > 100
    assert not any(rejected(cv2.transform(still, narrow_band)) for still in stills)
    assert not any(rejected(cv2.transform(still, dye)) for still in stills)
    assert np.mean([rejected(cv2.transform(still, np.full((3, 3), 1 / 3))) for still in stills]) > 0.9


@pytest.mark.parametrize("name", ["video/normal-colon.mp4", "dicom/VL1_UNC.dcm", "dicom/VL2_UNC.dcm"])
def test_real_video_and_dicom_are_kept(name):
    assert {rejected(picture.pixels) for picture in identify(real_data(name)).pictures(5)} == {False}


def test_real_x_rays_are_not_endoscopy():
    files = sorted(real_data("knee-kl").rglob("*.webp"))
    assert {rejected(opened(file)) for file in files[::100]} == {True}


def test_only_the_x_ray_opening_of_a_video_is_rejected():
    pictures = identify(real_data("odd-files/xray-first.mp4")).pictures(5)
    assert [rejected(picture.pixels) for picture in pictures] == [True] * 15 + [False] * 15
