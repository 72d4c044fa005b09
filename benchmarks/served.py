"""The rows of speed.py that go through a server."""

import base64
import json
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import grpc
import numpy as np
import psutil
import torch

from contest import (
    DEVICE,
    FAST,
    as_captures,
    compare,
    measure,
    score_in_process,
    stills,
    timm_alone,
    video_frames,
    with_head,
)
from endorank.client import Client
from endorank.ranker.card import Card, Network, Preprocessing
from endorank.ranker.hardware import scoring_dtype
from endorank.ranker.weights import pack, pretrained
from endorank.scoring.loaded import LoadedModel
from endorank.v1 import campaign_pb2, campaign_pb2_grpc
from support import service
from support.pictures import encoded
from support.servers import eventually, free_port
from timing import seconds

WINDOW = 16  # a peer's stream keeps as many frames in flight
SCRATCH = tempfile.TemporaryDirectory()


def folder_of(ranker):
    pack(ranker).write(folder := Path(SCRATCH.name, uuid.uuid4().hex))
    return folder


@contextmanager
def ours(model):
    home, port = Path(SCRATCH.name, uuid.uuid4().hex), free_port()
    with service.serving(
        Path(SCRATCH.name, "log"), "--model", model, home=home, port=port, web_port=free_port()
    ):
        yield Client(f"127.0.0.1:{port}", (home / "admin.token").read_text())


@contextmanager
def our_streams(model, is_video=True):
    with ours(model) as client:
        yield lambda images: client.stream_study(uuid.uuid4().hex, as_captures(images, is_video))


@contextmanager
def peer_streams(peer, kind):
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

    command = [sys.executable, Path(__file__).with_name("peers.py"), peer, str(port), kind]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=SCRATCH.name)
    try:
        eventually(lambda: send(stills(1)[0]), 180, ignoring=[OSError, grpc.RpcError])
        yield stream
    finally:
        service.kill_all(process)


def measure_streams(name, server, inputs, count, streams=(1, 8)):
    def at_once(n, images):
        with ThreadPoolExecutor(n) as threads:
            list(threads.map(stream, [images[first::n] for first in range(n)]))

    with server as stream:
        stream(inputs(16))
        for n in streams:
            measure(f"{name}, {n} streams", partial(at_once, n), inputs, count)


def ours_alone():
    """Only endorank's own rates."""
    measure("in process", partial(score_in_process, scorer=LoadedModel(FAST)), video_frames, 192)
    measure_streams("endorank", our_streams(folder_of(FAST)), video_frames, 560)
    for n in (1, 8):
        compare(f"endorank, {n} streams", "in process")


def serving():
    ours_alone()
    compare("endorank, 1 streams", *timm_alone([torch.float32])[torch.float32])
    best = str(scoring_dtype(DEVICE)).removeprefix("torch.")
    for peer in ("ray", "litserve"):
        measure_streams(f"{peer} {best}", peer_streams(peer, best), video_frames, 96)
        for n in (1, 8):
            compare(f"endorank, {n} streams", f"{peer} {best}, {n} streams")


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

    measure_streams("endorank transport", our_streams(model, is_video=False), padded, 800)
    measure_streams("ray transport", peer_streams("ray", "tiny"), padded, 400)
    for n in (1, 8):
        compare(f"endorank transport, {n} streams", f"ray transport, {n} streams")


def latency():
    scorer = LoadedModel(FAST)
    alone = median(seconds(partial(score_in_process, [image], scorer)) for image in video_frames(60))
    print(f"one frame in process: {1000 * alone:.0f} ms")
    with ours(folder_of(FAST)) as client, ThreadPoolExecutor(1) as background:
        stored = video_frames(1500)
        capacity = len(stored) / seconds(lambda: client.stream_study("stored", as_captures(stored)))
        for name in ("alone", "while stored frames are scored"):
            sent, waits = [], []
            images = video_frames(1500 if name == "alone" else 300)

            def paced(images, sent=sent):
                began = time.perf_counter() + 0.2
                for capture in as_captures(images):
                    time.sleep(max(began + 2 * capture.index / capacity - time.perf_counter(), 0))
                    sent.append(time.perf_counter())
                    yield capture

            bulk = background.submit(client.rescore, "stored") if name != "alone" else None
            client.stream_study(
                name,
                paced(images),
                on_frame=lambda r, s=sent, w=waits: w.append(time.perf_counter() - s[r.index]),
            )
            assert bulk is None or not bulk.done()
            middle, high = np.quantile(waits, [0.5, 0.95])
            print(
                f"=> live at {capacity / 2:.0f} a second, {name}: "
                f"median {1000 * middle:.0f} ms, 95th {1000 * high:.0f} ms, {high / alone:.2f}x"
            )
