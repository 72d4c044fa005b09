import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endorank.errors import InvalidInput
from endorank.training.jobs import Job
from endorank.training.pairs import LabelledPair, chained
from support.pictures import TINY


@given(st.lists(st.builds(LabelledPair, st.sampled_from("abcdef"), st.sampled_from("uvwxyz"), st.just(1.0))))
def test_an_epoch_visits_each_pair_once(pairs):
    assert sorted(chained(pairs, np.random.default_rng(0))) == sorted(pairs)


def test_ties_alone_teach_nothing():
    with pytest.raises(InvalidInput, match="one frame is worse"):
        Job(pairs=[LabelledPair("a", "b", 0.5)], recipe=TINY, seed=0, plain_images=False)
