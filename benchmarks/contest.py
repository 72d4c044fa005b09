"""What the rows of speed.py share: the frames, the networks, and the rates measured so far."""

import sys
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import timm
import torch
from baal.bayesian.dropout import Dropout

from endorank.batches import in_threads
from endorank.frames.capture import Capture
from endorank.frames.cleaning import clean
from endorank.frames.files import picture_files
from endorank.ranker.card import Card
from endorank.ranker.hardware import best_device
from endorank.ranker.ranker import Ranker
from endorank.ranker.weights import pretrained
from endorank.settings import Settings
from endorank.studies.pending import cleaned, score_here
from endorank.training.recipe import Preset
from timing import ratio, seconds, spread

DEVICE = best_device()
ON_GPU = DEVICE.type == "cuda"
STILLS = cycle(file.read_bytes() for file in picture_files([Path(sys.argv[1])]))
rates = {}


def stills(count):
    return list(islice(STILLS, count))


@cache
def _cleaned(still):
    return clean(still).pixels


def frames(count):
    return [_cleaned(still) for still in stills(count)]


def measure(name, work, inputs, count, repeats=3):
    """Frames a second, on the next frames each time. `work` must wait for its results."""
    if ON_GPU:
        work(inputs(count))  # its libraries choose their kernels on first use
    rates[name] = [count / seconds(partial(work, inputs(count))) for _ in range(repeats)]
    print(f"{name}: {spread(rates[name])} a second")


def compare(ours, *theirs):
    best = max(theirs, key=lambda name: median(rates[name]))
    print(f"=> {ours} / {best}: {ratio(rates[ours], rates[best])}")


def with_head(ranker):
    torch.nn.init.normal_(ranker.head.weight, std=0.05)
    return ranker.eval().to(DEVICE)


FAST = with_head(pretrained(Card(), Settings().weights))
PAPER = with_head(Ranker(Card(network=Preset.PAPER.recipe.network)))  # random weights time the same


def plain_densenet():
    """The paper's network as a user of baal would write it, with our weights."""
    cnn = timm.create_model("densenet169", num_classes=0)
    cnn.load_state_dict(PAPER.backbone.cnn.state_dict())
    for parent in list(cnn.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, torch.nn.Conv2d):
                setattr(parent, name, torch.nn.Sequential(Dropout(0.2), layer))
    return torch.nn.Sequential(cnn, Dropout(0.2), PAPER.head).eval().to(DEVICE)


@torch.inference_mode()
def paper_loop(pixels, network):
    images = PAPER.inputs(pixels)
    return [network(images) for _ in range(30)]


def score_in_process(images, scorer):
    """Encoded images to rows, with no server and no store. Cleaning runs a few frames ahead of the model."""
    captures = (Capture(index=index, image=image) for index, image in enumerate(images))
    pending = in_threads(lambda one: cleaned(one, lambda one: clean(one.image), scorer.side), captures)
    return list(score_here(pending, scorer))
