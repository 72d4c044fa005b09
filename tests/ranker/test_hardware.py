import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from endorank.frames.cleaning import clean
from endorank.ranker.card import Card
from endorank.ranker.weights import pretrained, unpack
from endorank.scoring.loaded import LoadedModel
from endorank.training.metrics import accuracy_by_grades, mean_accuracies
from support.pictures import picture
from support.rankers import FRAMES


def test_this_machines_precision_gives_the_answers_of_fp32():
    """The real network at full size, under a head fitted to synthetic frames."""
    ranker = pretrained(Card()).eval()
    severities = np.arange(48) % 4
    frames = [clean(picture(seed, severity)).pixels for seed, severity in enumerate(severities)]
    features = LoadedModel(ranker)(frames[:16]).features
    head = np.linalg.lstsq(features - features.mean(axis=0), 2.0 * severities[:16] - 3, rcond=0.1)[0]
    ranker.head.weight.data[0] = torch.from_numpy(head)
    with torch.inference_mode():
        exact = ranker.passes(ranker.inputs(frames))[0].numpy()
    fast = LoadedModel(ranker)(frames).passes
    centres = exact.mean(axis=0)
    exact = exact - centres
    fast = fast - centres

    assert spearmanr(fast.mean(axis=1), exact.mean(axis=1)).statistic >= 0.995
    assert np.corrcoef(fast.std(axis=1), exact.std(axis=1))[0, 1] >= 0.98
    accuracies = [
        mean_accuracies(accuracy_by_grades(passes.mean(axis=1), severities))[0] for passes in (fast, exact)
    ]
    assert accuracies[0] == pytest.approx(accuracies[1], abs=0.003)


def test_a_cpu_without_bfloat16_scores_in_float32(model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    ranker = unpack(model)
    with torch.inference_mode():
        exact = ranker.passes(ranker.inputs(FRAMES))[0].numpy()
    assert LoadedModel(ranker)(FRAMES).passes == pytest.approx(exact, abs=1e-4)
