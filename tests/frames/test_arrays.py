import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from endorank.frames.arrays import coarse_copy, median

pictures = arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(3)))


@given(pictures, st.integers(0, 1), st.integers(1, 4))
def test_the_quick_steps_give_what_numpy_does(pixels, axis, step):
    assert np.array_equal(median(pixels, axis), np.median(pixels, axis))
    assert np.array_equal(coarse_copy(pixels, step), pixels[::step, ::step])
