"""endorank and its peers in turn, on the same real frames, on the CPU.

benchmarks/run speed FOLDER_OF_STILLS [models] [serving] [transport] [latency] [training]
"""

import base64
import json
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import grpc
import numpy as np
import psutil
import timm
import torch
from baal import ModelWrapper
from baal.bayesian.caching_utils import MCCachingModule
from baal.bayesian.dropout import Dropout
from baal.modelwrapper import TrainingArgs
from torch.utils.flop_counter import FlopCounterMode

from endorank.client import Capture, Client
from endorank.frames.cleaning import clean
from endorank.frames.files import picture_files
from endorank.ranker.card import Card, Network, Preprocessing
from endorank.ranker.hardware import mixed_precision
from endorank.ranker.ranker import Ranker
from endorank.ranker.weights import pack, pretrained
from endorank.scoring.scorer import Scorer
from endorank.studies.rows import score_captures
from endorank.training.loop import Training
from endorank.training.pairs import LabelledPair
from endorank.training.recipe import Preset
from endorank.v1 import campaign_pb2, campaign_pb2_grpc
from support.pictures import encoded
from support.servers import eventually, free_port
from support.service import kill_all, serving
from timing import ratio, seconds, spread

REPEATS, WINDOW = 3, 16  # a peer's stream keeps as many frames in flight as ours may
SCRATCH = tempfile.TemporaryDirectory()
STILLS = cycle(file.read_bytes() for file in picture_files([Path(sys.argv[1])]))
mixed = partial(mixed_precision, torch.device("cpu"))
rates = {}


def stills(count):
    return list(islice(STILLS, count))


def frames(count):
    return [clean(data).pixels for data in stills(count)]


def measure(name, work, inputs, count, repeats=REPEATS):
    """Frames a second, on new frames each time."""
    rates[name] = [count / seconds(partial(work, inputs(count))) for _ in range(repeats)]
    print(f"{name}: {spread(rates[name])} a second")


def compare(ours, *theirs):
    best = max(theirs, key=lambda name: median(rates[name]))
    print(f"=> {ours} / {best}: {ratio(rates[ours], rates[best])}")


def with_head(ranker):
    torch.nn.init.normal_(ranker.head.weight, std=0.05)
    return ranker.eval()


def folder_of(ranker):
    pack(ranker).write(folder := Path(SCRATCH.name, uuid.uuid4().hex))
    return folder


FAST = with_head(pretrained(Card()))
PAPER = with_head(Ranker(Card(network=Preset.PAPER.recipe.network)))  # random weights time the same


def plain_densenet():
    """The paper's network as a user of baal would write it, with our weights."""
    cnn = timm.create_model("densenet169", num_classes=0)
    cnn.load_state_dict(PAPER.backbone.cnn.state_dict())
    for parent in list(cnn.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, torch.nn.Conv2d):
                setattr(parent, name, torch.nn.Sequential(Dropout(0.2), layer))
    return torch.nn.Sequential(cnn, Dropout(0.2), PAPER.head).eval()


@torch.inference_mode()
def paper_loop(pixels, network):
    images = PAPER.inputs(pixels)
    return [network(images) for _ in range(30)]


def models():
    def baal(network, stacked, precision, pixels):
        with precision():
            ModelWrapper(network, TrainingArgs(use_cuda=False, replicate_in_memory=stacked)).predict_on_batch(
                PAPER.inputs(pixels), 30
            )

    modes = {"stacked": (plain_densenet(), True), "looped": (plain_densenet(), False)}
    modes["cached"] = (MCCachingModule(plain_densenet()).eval(), False)
    tried = {
        f"baal {mode}, batch {batch}": (*modes[mode], batch)
        for mode in modes
        for batch in ((1,) if mode == "stacked" else (1, 4))
    }
    for name, (network, stacked, batch) in tried.items():
        measure(name, partial(baal, network, stacked, nullcontext), frames, batch, repeats=1)
    network, stacked, batch = tried[max(tried, key=rates.get)]
    measure("baal's best", partial(baal, network, stacked, nullcontext), frames, batch, repeats=2)
    measure("baal's best, our precision", partial(baal, network, stacked, mixed), frames, batch, repeats=2)
    for name, ranker, count in [("paper", PAPER, 2), ("fast", FAST, 96)]:
        (scorer := Scorer(ranker))(frames(1))
        measure(name, scorer, frames, count)
        compare(name, "baal's best")
        compare(name, "baal's best, our precision")

    published = timm.create_model(FAST.card.network.timm_name, img_size=224).eval()
    for name, precision in [("timm eager fp32", nullcontext), ("timm eager, our precision", mixed)]:
        for batch in (1, 4, 16):
            with torch.inference_mode(), precision():
                published(FAST.inputs(frames(batch)))
                measure(
                    f"{name}, batch {batch}",
                    lambda some, n=batch: [published(x) for x in FAST.inputs(some).split(n)],
                    frames,
                    16,
                )
        compare("fast", *(f"{name}, batch {batch}" for batch in (1, 4, 16)))
    measure("fast, T = 2", Scorer(with_head(pretrained(Card(network=Network(passes=2))))), frames, 96)
    compare("fast, T = 2", "fast")

    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        FAST.passes(FAST.inputs(frames(1)))
    with mixed():
        square = torch.randn(4096, 4096).to(
            torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
        )
    limit = 2 * 4096**3 / min(seconds(lambda: square @ square) for _ in range(4))
    print(
        f"=> fast uses {median(rates['fast']) * counter.get_total_flops() / limit:.0%} of {limit / 1e9:.0f} GFLOP/s"
    )


@contextmanager
def ours(model):
    home, port = Path(SCRATCH.name, uuid.uuid4().hex), free_port()
    with serving(Path(SCRATCH.name, "log"), "--model", model, home=home, port=port, web_port=free_port()):
        yield Client(f"127.0.0.1:{port}", (home / "admin.token").read_text())


def as_captures(images):
    return (Capture(index=index, image=image) for index, image in enumerate(images))


@contextmanager
def our_streams(model):
    with ours(model) as client:
        yield lambda images: client.stream_study(uuid.uuid4().hex, as_captures(images))


@contextmanager
def peer_streams(peer, precision, model):
    port = free_port()
    stub = campaign_pb2_grpc.CampaignServiceStub(
        grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.max_reconnect_backoff_ms", 500)])
    )

    def send(image):
        if peer == "ray":
            return (
                stub.ImportFrames(campaign_pb2.ImportFramesRequest(images=[{"image": image}])).results[0].key
            )
        body = json.dumps({"image": base64.b64encode(image).decode()}).encode()
        return urllib.request.urlopen(
            urllib.request.Request(
                f"http://127.0.0.1:{port}/predict", body, {"Content-Type": "application/json"}
            )
        ).read()

    def stream(images):
        with ThreadPoolExecutor(WINDOW) as in_flight:
            list(in_flight.map(send, images))

    command = [sys.executable, Path(__file__).with_name("peers.py"), peer, model, str(port), precision]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=SCRATCH.name)
    try:
        eventually(lambda: send(stills(1)[0]), 180, ignoring=[OSError, grpc.RpcError])
        yield stream
    finally:
        kill_all(process)


def measure_streams(name, server, inputs, count, streams=(1, 8)):
    def at_once(n, images):
        with ThreadPoolExecutor(n) as threads:
            list(threads.map(stream, [images[first::n] for first in range(n)]))

    with server as stream:
        stream(inputs(16))
        for n in streams:
            measure(f"{name}, {n} streams", partial(at_once, n), inputs, count)


def serving_rates():
    model, scorer = folder_of(FAST), Scorer(FAST)
    measure(
        "in process",
        lambda images: list(score_captures(as_captures(images), lambda c: clean(c.image), scorer)),
        stills,
        96,
    )
    measure("paper as a plain loop", partial(paper_loop, network=plain_densenet()), frames, 2, repeats=2)
    measure_streams("endorank", our_streams(model), stills, 128)
    compare("endorank, 1 streams", "paper as a plain loop")
    for n in (1, 8):
        compare(f"endorank, {n} streams", "in process")
    for peer, precision in [
        (peer, precision) for peer in ("ray", "litserve") for precision in ("fp32", "mixed")
    ]:
        measure_streams(f"{peer} {precision}", peer_streams(peer, precision, model), stills, 48)
        for n in (1, 8):
            compare(f"endorank, {n} streams", f"{peer} {precision}, {n} streams")


def transport():
    """100 KB a frame, of which a tiny picture is all that has to be decoded, for a one-block model."""
    card = Card(
        network=Network(depth=1, trained_blocks=1, side=42, passes=2),
        preprocessing=Preprocessing(plain_images=True),
    )
    model, rng = folder_of(with_head(pretrained(card))), np.random.default_rng(0)

    def padded(count):
        return [
            encoded(rng.integers(256, size=(16, 16, 3), dtype=np.uint8), "JPEG") + rng.bytes(100_000)
            for _ in range(count)
        ]

    measure_streams("endorank transport", our_streams(model), padded, 800)
    measure_streams("ray transport", peer_streams("ray", "fp32", model), padded, 400)
    for n in (1, 8):
        compare(f"endorank transport, {n} streams", f"ray transport, {n} streams")


def latency():
    scorer = Scorer(FAST)
    alone = median(seconds(lambda image=image: scorer([clean(image).pixels])) for image in stills(30))
    print(f"one frame in process: {1000 * alone:.0f} ms")
    with ours(folder_of(FAST)) as client, ThreadPoolExecutor(1) as background:
        capacity = 240 / seconds(lambda: client.stream_study("stored", as_captures(stills(240))))
        for name in ("alone", "while stored frames are scored"):
            sent, waits = [], []

            def paced(images, sent=sent):
                began = time.perf_counter() + 0.2
                for capture in as_captures(images):
                    time.sleep(max(began + 2 * capture.index / capacity - time.perf_counter(), 0))
                    sent.append(time.perf_counter())
                    yield capture

            bulk = background.submit(client.rescore, "stored") if name != "alone" else None
            client.stream_study(
                name,
                paced(stills(150)),
                on_frame=lambda r, s=sent, w=waits: w.append(time.perf_counter() - s[r.index]),
            )
            assert bulk is None or not bulk.done()
            middle, high = np.quantile(waits, [0.5, 0.95])
            print(
                f"=> live at {capacity / 2:.0f} a second, {name}: "
                f"median {1000 * middle:.0f} ms, 95th {1000 * high:.0f} ms, {high / alone:.2f}x"
            )


def training():
    pixels = frames(33)
    pairs = [LabelledPair(at, at + 1, at % 2) for at in range(32)]
    for preset, ranker in [(Preset.FAST, FAST), (Preset.PAPER, PAPER)]:
        recipe = preset.recipe.changed(epochs=2, min_steps=0)
        measure(
            f"{preset} training pairs",
            lambda _, r=ranker, x=recipe: list(Training(r, pairs, pixels.__getitem__, x, 0)),
            range,
            64,
        )
    compare("fast training pairs", "paper training pairs")


PARTS = {
    "models": models,
    "serving": serving_rates,
    "transport": transport,
    "latency": latency,
    "training": training,
}
for part in sys.argv[2:] or PARTS:
    print(f"\n# {part}")
    PARTS[part]()
