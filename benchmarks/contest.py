"""What the rows of speed.py share: the frames, the networks, and the rates measured so far."""

import sys
from functools import cache, partial
from itertools import count, cycle, islice
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import timm
import torch

from endorank.batches import in_threads
from endorank.frames.capture import Capture
from endorank.frames.cleaning import clean
from endorank.frames.files import picture_files
from endorank.ranker.card import Card, GateCard
from endorank.ranker.gate import Gate
from endorank.ranker.hardware import best_device
from endorank.ranker.ranker import Ranker
from endorank.ranker.weights import pretrained
from endorank.settings import Settings
from endorank.studies.pending import cleaned, score_here
from endorank.training.recipe import Preset, Recipe
from timing import ratio, seconds, spread

cv2.setNumThreads(1)  # as in the commands
DEVICE = best_device()
ON_GPU = DEVICE.type == "cuda"
STILLS = cycle(file.read_bytes() for file in picture_files([Path(sys.argv[1])]))
PEER_SIDE = 224
_frame_numbers = count()
rates = {}


def stills(count):
    return list(islice(STILLS, count))


def video_frames(how_many, size=(720, 576)):
    """The stills as a processor's JPEGs, with its margin for text. A small shift makes each new to the store."""
    width, height = size
    field_width = height * 9 // 8
    screens = []
    for still in stills(how_many):
        field = cv2.resize(
            cv2.imdecode(np.frombuffer(still, np.uint8), cv2.IMREAD_COLOR), (field_width, height)
        )
        screen = np.zeros((height, width, 3), np.uint8)
        screen[:, -field_width:] = np.roll(field, next(_frame_numbers) // 800, axis=0)
        screens.append(cv2.imencode(".jpg", screen, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes())
    return screens


def as_captures(images, is_video=True):
    for index, image in enumerate(images):
        yield Capture(index=index, image=image, time_seconds=index / 25 if is_video else None)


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


def with_gate(ranker):
    """Its weights do not bear on its speed."""
    gate = Gate(GateCard(reasons=list("abcdefgh")), ranker.dinov2.description_width)
    for buffer in gate.buffers():
        buffer.uniform_(0.5, 1)
    ranker.set_gate(gate)
    return ranker


FAST = with_head(with_gate(pretrained(Card(network=Recipe().network, int8=True), Settings().weights)))
PAPER = with_head(Ranker(Card(network=Preset.PAPER.recipe.network)))  # random weights time the same


def plain_densenet():
    """The paper's network as a user of baal would write it, with our weights."""
    from baal.bayesian.dropout import Dropout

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

    def prepared(capture):
        return cleaned(capture, lambda one: clean(one.image, is_video=True), scorer.square)

    return list(score_here(in_threads(prepared, as_captures(images)), scorer))


def timm_alone(precisions):
    """Measure timm's DINOv2 at 224, from ready inputs. Returns the names of the rows, by precision."""
    names = {}
    for dtype in precisions:
        network = timm.create_model(FAST.card.network.timm_name, img_size=PEER_SIDE).eval().to(DEVICE, dtype)
        for batch in (32, 128, 512) if ON_GPU else (1, 4, 16):
            images = torch.randn(batch, 3, PEER_SIDE, PEER_SIDE, dtype=dtype, device=DEVICE)
            name = f"timm {dtype}, batch {batch}"
            with torch.inference_mode():
                network(images)
                measure(name, partial(_repeated, network, images), range, 512 if ON_GPU else 16)
            names.setdefault(dtype, []).append(name)
    return names


def _repeated(network, images, frames):
    return [network(images).cpu() for _ in frames[:: len(images)]]
