"""Video frames are compressed once, and are the same frames ever after."""

import io

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from endorank.errors import Damaged, InvalidInput, NotFound
from endorank.frames.cleaning import (
    clean,
    clean_pixels,
    former_key,
    former_key_of_pixels,
    key_of,
    stored_pixels,
)
from endorank.frames.jpeg import with_comment
from endorank.store.frames import FrameStore
from endorank.store.objects import Folder
from support.pictures import picture, portrait

VIDEO_FRAME = clean(picture(0, 2), is_video=True)


@pytest.fixture
def store(tmp_path):
    return FrameStore(Folder(tmp_path))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 700), st.integers(1, 700), st.sampled_from([2, 30, 256]), st.booleans())
def test_any_video_frame_fits_40_kb_and_is_not_compressed_twice(height, width, levels, plain):
    noise = np.random.default_rng(0).integers(levels, size=(height, width, 3), dtype=np.uint8)
    once = clean_pixels(noise | np.uint8([160, 64, 64]), plain=plain, is_video=True)
    if once.is_endoscopy:
        twice = clean(once.encoded(), plain=plain, is_video=True)
        assert len(once.encoded()) + 32 <= 40_000
        assert (twice.key, twice.flaw, twice.encoded()) == (once.key, once.flaw, once.encoded())


def test_a_still_stays_lossless_and_gives_a_video_frames_former_key():
    still = clean(picture(0, 2))
    assert np.array_equal(stored_pixels(still.encoded()), still.pixels)
    assert VIDEO_FRAME.key != still.key == former_key(picture(0, 2))
    assert np.abs(VIDEO_FRAME.pixels.astype(int) - still.pixels).mean() < 3


def test_what_is_read_back_is_what_was_hashed(store, tmp_path):
    key = store.put(VIDEO_FRAME)
    (file,) = tmp_path.rglob("*.*g")
    assert Image.open(file).format == "JPEG"
    assert key_of(store.pixels(key)) == key_of(stored_pixels(store.png(key))) == key
    assert clean(store.png(key), is_video=True).key == clean(store.image(key)).key == key


def test_a_damaged_one_is_noticed_and_mended(store, tmp_path):
    key = store.put(VIDEO_FRAME)
    (file,) = tmp_path.rglob("*.jpg")
    damaged = bytearray(file.read_bytes())
    damaged[2000] ^= 1
    file.write_bytes(damaged)
    with pytest.raises(Damaged):
        store.pixels(key)
    store.put(VIDEO_FRAME)
    assert key_of(store.pixels(key)) == key


def test_one_that_was_also_sent_as_a_png_is_deleted_in_both_forms(store):
    key = store.put(VIDEO_FRAME)
    assert store.put(clean(store.png(key))) == key
    store.delete(key)
    with pytest.raises(NotFound):
        store.pixels(key)


def with_exif(jpeg):
    image, saved, exif = Image.open(io.BytesIO(jpeg)), io.BytesIO(), Image.Exif()
    exif[0x010E] = "PLANTED"
    image.save(saved, "JPEG", exif=exif, comment=image.info["comment"])
    return saved.getvalue()


@pytest.mark.parametrize(
    "tampered",
    [
        with_exif,
        lambda jpeg: jpeg + b"PLANTED",
        lambda jpeg: jpeg + b"PLANTED\xff\xd9",
        lambda jpeg: with_comment(jpeg, b"PLANTED"),
        lambda jpeg: with_comment(VIDEO_FRAME.jpeg, b"Software=endorank frame 1\nPLANTED"),
    ],
)
def test_a_stamp_carries_no_metadata_into_the_store(tampered):
    sent = tampered(VIDEO_FRAME.encoded())
    assert b"PLANTED" in sent
    assert b"PLANTED" not in clean(sent, is_video=True).encoded()


def test_a_truncated_one_is_refused():
    with pytest.raises(InvalidInput, match="truncated"):
        clean(VIDEO_FRAME.encoded()[:3000])


def test_a_stamp_does_not_let_a_face_in():
    as_plain = clean_pixels(portrait(), plain=True, is_video=True).encoded()
    edited = io.BytesIO()
    Image.fromarray(portrait()).save(
        edited, "JPEG", comment=b"Software=endorank frame 1\nOverlays=blanked", optimize=True
    )
    assert not clean(as_plain, is_video=True).is_endoscopy
    assert not clean(edited.getvalue(), is_video=True).is_endoscopy


@pytest.mark.parametrize("side", [600, 1080, 2160])
def test_a_large_video_frame_is_shrunk_to_much_the_same_as_a_still(side):
    large = cv2.resize(VIDEO_FRAME.pixels, (side, side))
    still, video = (clean_pixels(large, plain=True, is_video=is_video) for is_video in (False, True))
    assert np.abs(video.pixels.astype(int) - still.pixels).mean() < 2
    assert former_key_of_pixels(large, plain=True, masks=()) == still.key
