from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from endorank.ranker.weights import unpack
from endorank.scoring.cores import one_thread_each
from endorank.scoring.loaded import LoadedModel
from support.rankers import FRAMES


@pytest.mark.parametrize("int8", [True, False])
def test_sharing_a_batch_among_cores_keeps_its_order_and_the_number_of_threads(model, int8):
    scorer = LoadedModel(unpack(model.amended(int8=int8)))
    before = torch.get_num_threads()
    torch.set_num_threads(4)  # in floats, six frames are then four parts, and two left over
    try:
        together = scorer(FRAMES).score
        with ThreadPoolExecutor(1) as later:
            assert later.submit(torch.get_num_threads).result() == 4
        assert one_thread_each(4).submit(torch.get_num_threads).result() == 1
    finally:
        torch.set_num_threads(before)
    assert together == pytest.approx([scorer([frame]).score[0] for frame in FRAMES], abs=0.02)
