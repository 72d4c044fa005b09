import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from scipy.stats import spearmanr
from torch.utils.flop_counter import FlopCounterMode

from endorank.errors import InvalidInput, NotFound
from endorank.frames.cleaning import clean
from endorank.ranker.card import Card, Network
from endorank.ranker.dropout import SeededDropout
from endorank.ranker.model import Model
from endorank.ranker.ranker import Ranker
from endorank.ranker.weights import pack, pretrained, unpack
from endorank.scoring.cores import one_thread_each
from endorank.scoring.scorer import Scorer
from endorank.training.metrics import accuracy_by_grades, mean_accuracies
from endorank.training.recipe import Preset
from support.pictures import TINY, picture

FRAMES = [clean(picture(seed, seed % 4)).pixels for seed in range(6)]
SMALL_DENSENET = Network(backbone="densenet", depth=121, dropout=0.2, side=64, passes=4)


@pytest.fixture(scope="module", params=[TINY.network, SMALL_DENSENET], ids=["dinov2", "densenet"])
def ranker(request):
    torch.manual_seed(0)
    ranker = Ranker(Card(network=request.param))
    torch.nn.init.normal_(ranker.head.weight, std=0.05)
    return ranker.eval()


def test_a_score_depends_on_neither_batch_nor_day(ranker, tmp_path):
    together = Scorer(ranker)(FRAMES)
    pack(ranker).write(tmp_path)
    torch.manual_seed(1)
    alone = Scorer(unpack(Model.read(tmp_path)))(FRAMES[4:5])
    assert alone.passes[0] == pytest.approx(together.passes[4], abs=0.02)
    assert together.uncertainty.min() > 0


def test_training_draws_fresh_masks_and_cannot_score(ranker):
    ranker = unpack(pack(ranker)).train()
    images = ranker.inputs(FRAMES)
    assert not torch.equal(ranker(images), ranker(images))
    with pytest.raises(RuntimeError, match="eval"):
        ranker.passes(images)


def test_the_stored_masks_never_change():
    masks = SeededDropout(0.2, passes=30, seed=(0, 0)).eval()(torch.ones(60, 384))
    assert torch.equal(masks[:30], masks[30:])
    assert set(masks.unique().tolist()) == {0, 1.25}
    assert (masks == 0).float().mean() == pytest.approx(0.2, abs=0.01)
    assert hashlib.sha256((masks > 0).numpy().tobytes()).hexdigest()[:12] == "f8e548bc3bba"


def test_the_paper_preset_is_as_published():
    recipe = Preset.PAPER.recipe
    with torch.device("meta"):
        kinds = [type(layer) for layer in Ranker(Card(network=recipe.network)).modules()]
    assert kinds.count(SeededDropout) == kinds.count(torch.nn.Conv2d) + 1 == 169
    assert (recipe.network.dropout, recipe.network.passes, recipe.network.side) == (0.2, 30, 224)
    assert (recipe.learning_rate, recipe.weight_decay, recipe.decoupled_decay) == (1e-5, 1e-4, False)


def test_without_dropout_the_features_are_dinov2s_own():
    ranker = pretrained(Card(network=Network(dropout=0, patch_dropout=0))).eval()
    published = timm.create_model(ranker.card.network.timm_name, img_size=224).eval()
    published.load_state_dict(ranker.backbone.vit.state_dict())
    with torch.inference_mode():
        images = ranker.inputs(FRAMES[:1])
        torch.testing.assert_close(ranker.passes(images)[1], published(images), atol=1e-3, rtol=1e-3)


def test_thirty_passes_add_little_arithmetic_to_one():
    backbone = Ranker(Card()).backbone

    def operations(passes):
        with FlopCounterMode(display=False) as counter:
            backbone.stochastic(backbone.trunk(torch.zeros(1, 3, 224, 224), 1.0), passes)
        return counter.get_total_flops()

    assert 1 < operations(30) / operations(1) < 1.02


def test_this_machines_precision_gives_the_answers_of_fp32():
    """The real network at full size, under a head fitted to synthetic frames."""
    ranker, severities = pretrained(Card()).eval(), np.arange(48) % 4
    frames = [clean(picture(seed, severity)).pixels for seed, severity in enumerate(severities)]
    features = Scorer(ranker)(frames[:16]).features
    head = np.linalg.lstsq(features - features.mean(axis=0), 2.0 * severities[:16] - 3, rcond=0.1)[0]
    ranker.head.weight.data[0] = torch.from_numpy(head)
    with torch.inference_mode():
        exact = ranker.passes(ranker.inputs(frames))[0].numpy()
    fast = Scorer(ranker)(frames).passes
    exact, fast = exact - exact.mean(axis=0), fast - exact.mean(axis=0)

    assert spearmanr(fast.mean(axis=1), exact.mean(axis=1)).statistic >= 0.995
    assert np.corrcoef(fast.std(axis=1), exact.std(axis=1))[0, 1] >= 0.98
    accuracies = [
        mean_accuracies(accuracy_by_grades(passes.mean(axis=1), severities))[0] for passes in (fast, exact)
    ]
    assert accuracies[0] == pytest.approx(accuracies[1], abs=0.003)


def test_weights_come_from_a_named_folder(tmp_path):
    card = Card(network=SMALL_DENSENET)
    with pytest.raises(NotFound, match="densenet121"):
        pretrained(card, tmp_path)
    weights = timm.create_model("densenet121").state_dict()
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    assert torch.equal(
        pretrained(card, tmp_path).backbone.cnn.features.conv0.weight, weights["features.conv0.weight"]
    )
    with pytest.raises(InvalidInput, match="does not hold the weights"):
        pretrained(Card(), tmp_path)


def test_a_damaged_or_later_model_is_refused(model, tmp_path):
    with pytest.raises(NotFound, match="not a model folder"):
        Model.read(tmp_path)
    with pytest.raises(InvalidInput, match="damaged"):
        Model(model.encoded_card, model.weights[:-1])
    with pytest.raises(InvalidInput, match="format version 2"):
        Model(json.dumps(json.loads(model.encoded_card) | {"format_version": 2}).encode(), model.weights)
    torch.save({"a": 1}, pickled := tmp_path / "pickled")
    card = model.card.changed(weights_sha256=hashlib.sha256(pickled.read_bytes()).hexdigest())
    with pytest.raises(InvalidInput, match="do not fit"):
        unpack(Model(card.encode(), pickled.read_bytes()))


def test_a_cpu_without_bfloat16_scores_in_float32(model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    ranker = unpack(model)
    with torch.inference_mode():
        exact = ranker.passes(ranker.inputs(FRAMES))[0].numpy()
    assert Scorer(ranker)(FRAMES).passes == pytest.approx(exact, abs=1e-4)


def test_sharing_a_batch_among_cores_keeps_its_order_and_the_number_of_threads(model):
    scorer, before = Scorer(unpack(model)), torch.get_num_threads()
    torch.set_num_threads(4)  # six frames are then four parts, and two left over
    try:
        together = scorer(FRAMES).score
        with ThreadPoolExecutor(1) as later:
            assert later.submit(torch.get_num_threads).result() == 4
        assert one_thread_each(4).submit(torch.get_num_threads).result() == 1
    finally:
        torch.set_num_threads(before)
    assert together == pytest.approx([scorer([frame]).score[0] for frame in FRAMES], abs=0.02)
