import io

import numpy as np
import pytest
import torch
from PIL import Image

from endorank import errors
from endorank.client import Capture
from endorank.experiments import synthetic
from endorank.frames.cleaning import clean, clean_pixels
from endorank.ranker.card import Card
from endorank.ranker.ranker import Ranker
from endorank.ranker.weights import unpack
from endorank.scoring.loaded import LoadedModel
from endorank.studies.heat import heat_over, heat_png
from support.pictures import captures, encoded
from support.rankers import FRAMES, SMALL_DENSENET
from support.service import endorank


def half_diseased(seed, on_the_left):
    healthy, severe = synthetic.mucosa(0, seed), synthetic.mucosa(3, seed)
    left, right = (severe, healthy) if on_the_left else (healthy, severe)
    middle = healthy.shape[1] // 2
    return np.hstack([left[:, :middle], right[:, middle:]])


@pytest.mark.parametrize("on_the_left", [True, False])
def test_the_diseased_half_is_the_hotter(model, on_the_left):
    scorer = LoadedModel(unpack(model))
    for seed in range(4):
        frame = clean_pixels(half_diseased(seed, on_the_left)).pixels
        left, right = (half.mean() for half in np.array_split(heat_over(frame, scorer.heat_map(frame)), 2, 1))
        assert (left > right) == on_the_left


def test_densenets_map_adds_up_to_its_score():
    ranker = Ranker(Card(network=SMALL_DENSENET)).eval()
    torch.nn.init.normal_(ranker.head.weight)
    with torch.no_grad():
        image = ranker.inputs(FRAMES[:1])
        score = ranker.passes(image).features @ ranker.head.weight[0]
        assert ranker.heat_map(image).mean().item() == pytest.approx(score.item(), rel=1e-3)


def test_the_picture_is_red_where_it_is_hot_and_black_where_the_frame_is():
    frame = np.full((60, 90, 3), 150, np.uint8)
    frame[50:] = 0
    heat = np.zeros((8, 8), np.float32)
    heat[:3, :3] = 1
    picture = np.asarray(Image.open(io.BytesIO(heat_png(frame, heat))))
    assert picture.shape == frame.shape
    assert (picture[8, 12].argmax(), picture[40, 80].argmax()) == (0, 2)
    assert not picture[50:].any()
    assert not np.asarray(Image.open(io.BytesIO(heat_png(np.zeros_like(frame), heat)))).any()


def test_the_api_gives_any_stored_frames_map_and_audits_it(service, model):
    sent = [*captures(2), Capture(index=2, image=b"junk")]
    service.admin.stream_study("study", sent)
    found = service.client("viewer", "viewer").heat_map("study", 1)
    frame = clean(sent[1].image).pixels
    expected = LoadedModel(unpack(model)).heat_map(frame)
    assert np.reshape(found.values, (-1, found.columns)) == pytest.approx(expected, abs=0.01)
    assert Image.open(io.BytesIO(found.png)).size == frame.shape[1::-1]
    assert ("viewer", "viewed frame") in [
        (event.user, event.action) for event in service.admin.audit_events()
    ]
    with pytest.raises(errors.NotFound, match="no stored frame"):
        service.admin.heat_map("study", 2)
    with pytest.raises(errors.NotFound):
        service.admin.heat_map("study", 1, "0" * 16)


def test_score_writes_the_worst_frames_maps_and_leaves_none_of_an_earlier_curve(
    service, model_folder, tmp_path
):
    (tmp_path / "one.png").write_bytes(encoded(half_diseased(0, True)))
    (tmp_path / "here").mkdir()
    (tmp_path / "here" / "heat-2.png").write_bytes(b"of an earlier curve")
    endorank("score", tmp_path / "one.png", "--model", model_folder, "--out", tmp_path / "here")
    service.run("score", tmp_path / "one.png", "--out", tmp_path / "served")
    (here,), (served,) = (list((tmp_path / name).glob("heat-*")) for name in ("here", "served"))
    assert np.abs(np.asarray(Image.open(here), int) - np.asarray(Image.open(served), int)).mean() < 1
