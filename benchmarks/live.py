"""A live room offers twice what the service can score. Prints the delay from a frame's moment to its result.

benchmarks/run live IMAGES [MINUTES] [LOAD]
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil

from contest import FAST, video_frames
from endorank.client import Capture, Client, Deferred, stream_live
from endorank.frames.capture import MAX_FRAMES
from endorank.ranker.weights import pack
from support.servers import free_port
from support.service import serving
from timing import seconds

MINUTES = float(sys.argv[2]) if sys.argv[2:] else 10
LOAD = float(sys.argv[3]) if sys.argv[3:] else 2  # times the capacity
PICTURES = [cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR) for jpeg in video_frames(200)]
VIDEO_FPS = 25  # by the frames' own times, since a study may have no more than 60


def capture(index, first_lap=0):
    """A JPEG with a spot whose colour counts the laps of the pictures, so that each frame has to be stored."""
    lap, position = divmod(index, len(PICTURES))
    pixels = PICTURES[position].copy()
    pixels[280:296, 352:368] = np.array(np.unravel_index(first_lap + lap, (16, 16, 16))) * 16
    return Capture(
        index=index, image=cv2.imencode(".jpg", pixels)[1].tobytes(), time_seconds=index / VIDEO_FPS
    )


def capacity_of(client):
    """Frames a second, when none is dropped."""
    client.stream_study("warm", map(partial(capture, first_lap=4000), range(32)))
    return 400 / seconds(
        lambda: client.stream_study("all", map(partial(capture, first_lap=4010), range(400)))
    )


def megabytes(*processes):
    return sum(process.memory_info().rss for process in processes) // 2**20


def describe(delays):
    median, high, most = 1000 * np.quantile(delays, [0.5, 0.95, 1])
    return f"delay: median {median:.0f} ms, 95th percentile {high:.0f} ms, maximum {most:.0f} ms"


class Room:
    """Gives frames on time, whatever becomes of them."""

    def __init__(self, rate, serve):
        self.rate, self.serve = rate, serve
        self.count = min(round(60 * MINUTES * rate), MAX_FRAMES)
        self.delays, self.reported = [], 0
        self.began = self.reported_at = time.monotonic()

    def frames(self):
        for index in range(self.count):
            time.sleep(max(self.began + index / self.rate - time.monotonic(), 0))
            yield Deferred(index, partial(capture, index))

    def note(self, result):
        now = time.monotonic()
        self.delays.append(now - self.began - result.index / self.rate)
        if now - self.reported_at >= 60 or result.index == self.count - 1:
            recent = self.delays[self.reported :]
            service = megabytes(self.serve, *self.serve.children(recursive=True))
            print(
                f"{now - self.began:.0f} s: {len(recent) / (now - self.reported_at):.1f} a second; "
                f"{describe(recent)}; resident MB: this process {megabytes(psutil.Process())}, service {service}"
            )
            self.reported, self.reported_at = len(self.delays), now


with tempfile.TemporaryDirectory() as home:
    pack(FAST).write(model := Path(home, "model"))
    port = free_port()
    with serving(Path(home, "log"), "--model", model, home=home, port=port, web_port=free_port()) as serve:
        client = Client(f"127.0.0.1:{port}", Path(home, "admin.token").read_text())
        capacity = capacity_of(client)
        print(f"capacity {capacity:.1f} a second; offering {LOAD * capacity:.1f}")
        room = Room(LOAD * capacity, serve)
        study = stream_live(client, "live", room.frames(), on_frame=room.note)
        assert study.info.frames_dropped == room.count - len(room.delays)
        print(f"=> {len(room.delays)} of {room.count} frames scored; {describe(room.delays)}")
