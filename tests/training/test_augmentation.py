import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from endorank.frames.cleaning import squared
from endorank.training.augmentation import random_view, roomy_side
from endorank.training.corruptions import CORRUPTIONS
from endorank.training.scopes import with_any_corner
from support.rankers import FRAMES

seeds = st.integers(0, 2**32)


@given(seeds)
def test_no_view_tells_whether_its_frame_had_an_inset(seed):
    frame = squared(FRAMES[0], 128)
    blanked = frame.copy()
    blanked[82:, :46] = 0
    views = [with_any_corner(one, np.random.default_rng(seed)) for one in (frame, blanked)]
    assert np.array_equal(*views)
    assert np.array_equal(views[0][:60], frame[:60])


@given(seeds, st.sampled_from([42, 56, 224]), st.sampled_from(list(CORRUPTIONS.values())))
def test_a_view_stays_red_and_a_corruption_keeps_its_shape_and_border(seed, side, corruption):
    rng = np.random.default_rng(seed)
    view = random_view(squared(FRAMES[1], roomy_side(side)), side, plain=False, rng=rng)
    red, green, blue = view.mean(axis=(0, 1))
    assert red > max(green, blue)
    spoilt = corruption(view, rng)
    assert (spoilt.shape, spoilt.dtype) == ((side, side, 3), np.uint8)
    assert not spoilt[~view.any(axis=2)].any()
    assert not np.array_equal(spoilt, view)


@given(seeds)
def test_a_plain_image_gets_no_colour(seed):
    grey = np.repeat(squared(FRAMES[0], 64)[..., :1], 3, axis=2)
    view = random_view(grey, 56, plain=True, rng=np.random.default_rng(seed))
    assert not np.ptp(view, axis=2).any()
