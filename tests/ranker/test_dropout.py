import hashlib

import pytest
import torch

from endorank.ranker.dropout import SeededDropout


def test_the_stored_masks_never_change():
    masks = SeededDropout(0.2, passes=30, seed=(0, 0)).eval()(torch.ones(60, 384))
    assert torch.equal(masks[:30], masks[30:])
    assert set(masks.unique().tolist()) == {0, 1.25}
    assert (masks == 0).float().mean() == pytest.approx(0.2, abs=0.01)
    assert hashlib.sha256((masks > 0).numpy().tobytes()).hexdigest()[:12] == "f8e548bc3bba"
