import csv
from collections import defaultdict

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from endorank.errors import InvalidInput
from endorank.experiments import synthetic
from endorank.frames.cleaning import clean
from endorank.frames.cropping import MAX_SIDE
from endorank.frames.likeness import fingerprint, fingerprint_rows, near_duplicates
from endorank.frames.masks import Mask
from support.pictures import encoded, real_data

SCENE = synthetic.mucosa(1, seed=0)
GREY = cv2.cvtColor(SCENE, cv2.COLOR_RGB2GRAY)
NAME_COLOUR = (0, 0, 255)  # found nowhere in mucosa


def has_name(frame):
    red, _, blue = frame.pixels.astype(int).transpose(2, 0, 1)
    return bool((blue > red + 100).any())


@pytest.mark.parametrize(("format", "options"), [("BMP", {}), ("TIFF", {}), ("WEBP", {"lossless": True})])
def test_lossless_formats_give_the_same_frame(format, options):
    assert clean(encoded(SCENE, format, **options)).key == clean(encoded(SCENE)).key


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_grey_is_scaled_not_clipped(format, bits):
    deep = np.rint(GREY / 255 * (2**bits - 1)).astype(np.uint16)
    assert clean(encoded(deep, format), plain=True).key == clean(encoded(GREY), plain=True).key


@pytest.mark.parametrize("extension", [".png", ".tiff"])
@pytest.mark.parametrize("bits", [12, 16])
def test_deep_colour_is_scaled_too(extension, bits):
    deep = np.rint(SCENE[..., ::-1] / 255 * (2**bits - 1)).astype(np.uint16)
    assert clean(cv2.imencode(extension, deep)[1].tobytes()).key == clean(encoded(SCENE)).key


def test_what_is_transparent_is_black():
    alpha = np.full(GREY.shape, 255, np.uint8)
    alpha[:50] = 0
    pixels = clean(encoded(np.dstack([SCENE, alpha])), plain=True).pixels
    assert not pixels[:50].any()
    assert np.array_equal(pixels[50:], SCENE[50:])


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_exif_turns_the_picture_and_is_then_dropped(format):
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "PLANTED^NAME"
    frame = clean(encoded(np.rot90(SCENE), format, exif=exif))
    assert frame.key == clean(encoded(SCENE)).key
    assert b"PLANTED" not in frame.encoded()


@pytest.mark.parametrize("margin", [(0, 0, 0), (16, 16, 16), (30, 40, 70), (128, 128, 128), (255, 255, 255)])
@pytest.mark.parametrize("scale", [1, 4])
def test_margins_text_and_insets_are_cut_away(margin, scale):
    field = SCENE[12:-12, 104:-12]
    screen = np.full((320, 480, 3), margin, np.uint8)
    screen[16:304, 170:458] = np.where(field.any(axis=2, keepdims=True), field, margin)
    screen[240:300, 20:100] = NAME_COLOUR
    for corner in [(8, 40), (8, 58), (130, 26)]:
        cv2.putText(screen, "PLANTED", corner, cv2.FONT_HERSHEY_SIMPLEX, 0.45, NAME_COLOUR, 1)
    frame = clean(encoded(screen.repeat(scale, 0).repeat(scale, 1), "BMP"))
    assert not has_name(frame)
    assert frame.pixels.shape[:2] == pytest.approx((min(288 * scale, MAX_SIDE),) * 2, abs=6)
    assert not frame.pixels[0, 0].any()
    assert frame.flaw is None


def test_a_mask_blanks_what_is_not_found_inside_the_field_once():
    scene = cv2.circle(SCENE.copy(), (240, 156), 10, NAME_COLOUR, cv2.FILLED)
    masks = (Mask(left=0.48, top=0.45, right=0.75, bottom=0.55),)
    assert has_name(clean(encoded(scene)))
    assert not has_name(frame := clean(encoded(scene), masks=masks))
    assert clean(frame.encoded(), masks=masks).key == frame.key


@given(st.integers(0, 2**32), st.integers(1, 700), st.integers(1, 700), st.booleans())
def test_cleaning_twice_changes_nothing(seed, width, height, plain):
    rng = np.random.default_rng(seed)
    pixels = np.full((height, width, 3), rng.integers(256, size=3) * rng.integers(2), np.uint8)
    for _ in range(rng.integers(5)):
        centre, axes = rng.integers([width, height], size=(2, 2)).tolist()
        cv2.ellipse(pixels, centre, axes, 0, 0, 360, rng.integers(256, size=3).tolist(), -1)
    once = clean(encoded(pixels, "BMP"), plain=plain)
    twice = clean(once.encoded(), plain=plain)
    assert (twice.key, twice.flaw) == (once.key, once.flaw)


@pytest.mark.parametrize(
    ("pixels", "flaw"),
    [
        (SCENE, None),
        (synthetic.mucosa(3.3, 0) * np.array([1.2, 0.45, 0.35]), None),  # bleeding
        (SCENE // 6, "dark"),
        (SCENE * 0, "dark"),
        (SCENE * 3.5, "blown_out"),
        (np.full_like(SCENE, 255), "blown_out"),
        (cv2.GaussianBlur(SCENE, (0, 0), 6), "blurred"),
        (synthetic.red_out(0), "red_out"),
        (SCENE * np.array([0.8, 1.1, 0.4]), "obscured"),
    ],
)
def test_flaws_have_their_reasons(pixels, flaw):
    data = synthetic.jpeg(pixels.clip(0, 255).astype(np.uint8))
    assert (clean(data).flaw, clean(data, plain=True).flaw) == (flaw, None)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (encoded(SCENE, "GIF"), "format is unknown"),
        (encoded(SCENE, "JPEG")[:-900], "truncated"),
        (encoded(SCENE, "TIFF", save_all=True, append_images=[Image.fromarray(SCENE)]), "several images"),
        (encoded(Image.new("1", (8000, 8000))), "limit is 40,000,000 pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_refused_with_its_cause(data, cause):
    with pytest.raises(InvalidInput, match=cause):
        clean(data)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "TIFF", "WEBP"])
@given(
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 255)), max_size=6),
    st.none() | st.integers(0, 3000),
)
def test_a_damaged_image_gives_a_frame_or_a_clear_error(format, damage, length):
    data = bytearray(encoded(SCENE[100:164, 200:264], format))
    for position, value in damage:
        data[position % len(data)] = value
    try:
        assert clean(bytes(data[:length])).pixels.shape[2] == 3
    except InvalidInput as error:
        assert "image" in str(error)


def test_near_duplicates_survive_compression_but_other_frames_differ():
    pictures = [encoded(SCENE), encoded(SCENE, "JPEG", quality=40), encoded(synthetic.mucosa(1, seed=1))]
    rows = fingerprint_rows([fingerprint(clean(data).pixels) for data in pictures])
    assert near_duplicates(rows[0], rows).tolist() == [True, True, False]


def test_real_stills_are_assessable_in_every_grade():
    folder, assessable = real_data("hyperkvasir-uc"), defaultdict(list)
    for row in csv.DictReader((folder / "labels.csv").read_text().splitlines()):
        assessable[row["grade"]].append(clean((folder / row["path"]).read_bytes()).flaw is None)
    assert len(assessable) == 4
    assert min(map(np.mean, assessable.values())) >= 0.97


@pytest.mark.parametrize(
    ("flaw", "numbers"),  # model-labelled
    [
        ("red_out", [300, 380, 460, 480, 500]),
        ("blurred", [280, 700, 760]),
        ("obscured", [1755, 1770]),
        (None, [40, 180, 900, 1300, 1620]),
    ],
)
def test_real_video_frames(flaw, numbers):
    video = cv2.VideoCapture(str(real_data("video/normal-colon.mp4")))
    for number in numbers:
        video.set(cv2.CAP_PROP_POS_FRAMES, number)
        assert clean(encoded(video.read()[1][..., ::-1])).flaw == flaw, number
