import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from endorank.frames.cleaning import clean
from endorank.ranker.card import Card
from endorank.ranker.weights import pretrained, unpack
from endorank.scoring.loaded import LoadedModel
from endorank.training.metrics import accuracy_by_grades, mean_accuracies
from endorank.training.recipe import Recipe
from support.pictures import picture
from support.rankers import FRAMES


@pytest.mark.parametrize("int8", [True, False], ids=["int8", "this machine's floats"])
def test_a_lower_precision_gives_the_answers_of_fp32(int8):
    """The real network at full size, under a head fitted to synthetic frames."""
    ranker = pretrained(Card(network=Recipe().network, int8=int8)).eval()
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


def test_a_cpu_without_bfloat16_scores_a_float_model_in_float32(model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    ranker = unpack(model.amended(int8=False))
    with torch.inference_mode():
        exact = ranker.passes(ranker.inputs(FRAMES))[0].numpy()
    assert LoadedModel(ranker)(FRAMES).passes == pytest.approx(exact, abs=1e-4)


def test_int8_gives_a_frame_the_same_score_beside_any_other(model):
    assert model.card.int8
    scorer = LoadedModel(unpack(model))
    extremes = [np.zeros_like(FRAMES[0]), np.full_like(FRAMES[0], 255)]
    beside = scorer([*extremes, *FRAMES]).passes[2]
    assert beside == pytest.approx(scorer(FRAMES[:1]).passes[0], abs=1e-4)
