import threading

import numpy as np
import pytest

from endorank.scoring.batcher import Batcher
from endorank.scoring.scores import Scores


class Doubler:
    """Holds its first batch until released, so that others queue behind it."""

    def __init__(self):
        self.batches = []
        self.started = threading.Event()
        self.release = threading.Event()

    def __call__(self, numbers):
        self.batches.append(numbers)
        self.started.set()
        self.release.wait()
        if 13 in numbers:
            raise ValueError("unlucky")
        return Scores(
            2.0 * np.array(numbers)[:, None], np.zeros((len(numbers), 1)), np.full(len(numbers), "")
        )


def held(live):
    batcher = Batcher(max_batch=4)
    doubler = Doubler()
    batcher.submit(doubler, [0], live=live)
    doubler.started.wait()
    return batcher, doubler


def test_streams_share_batches_and_go_before_bulk_work(monkeypatch):
    monkeypatch.setattr("endorank.scoring.batcher.LIVE_SECONDS", 600)
    batcher, doubler = held(live=True)
    bulk = batcher.submit(doubler, [7, 8], live=False)
    live = batcher.submit(doubler, [1, 2, 3], live=True) + batcher.submit(doubler, [4, 5], live=True)
    doubler.release.set()
    assert [result.result().score[0] for result in live + bulk] == [2, 4, 6, 8, 10, 14, 16]
    assert doubler.batches == [[0], [1, 2, 3, 4], [5], [7], [8]]


def test_a_failed_or_cancelled_frame_harms_no_other():
    batcher, doubler = held(live=True)
    cancelled, good, bad = batcher.submit(doubler, [1, 2, 13], live=True)
    cancelled.cancel()
    doubler.release.set()
    assert good.result().score[0] == 4
    with pytest.raises(ValueError, match="unlucky"):
        bad.result()
    assert batcher.healthy()


def test_a_stuck_batch_is_unhealthy():
    batcher, doubler = held(live=False)
    assert not batcher.healthy(max_batch_seconds=0)
    doubler.release.set()
