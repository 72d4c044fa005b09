"""Eight streams offer five times what the service can score. Prints each minute's rate and memory.

benchmarks/run soak [MINUTES]
"""

import itertools
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from endorank.client import Capture, Client
from endorank.ranker.card import Card
from endorank.ranker.weights import pack, pretrained
from support.pictures import TINY, picture
from support.servers import free_port
from support.service import serving, titled
from timing import seconds

STREAMS, OVERLOAD, STUDY_FRAMES = 8, 5, 500
MINUTES = int(sys.argv[1]) if sys.argv[1:] else 20
IMAGES = [picture(seed) + bytes(100_000) for seed in range(50)]


def offered(per_second, until):
    began = time.monotonic()
    for index, image in zip(range(STUDY_FRAMES), itertools.cycle(IMAGES)):
        if time.monotonic() < until:
            time.sleep(max(began + index / per_second - time.monotonic(), 0))
            yield Capture(index=index, image=image)


def stream(per_second, until):
    while time.monotonic() < until:
        client.stream_study(uuid.uuid4().hex, offered(per_second, until), on_frame=lambda _: next(scored))


with tempfile.TemporaryDirectory() as home:
    pack(pretrained(Card(network=TINY.network))).write(Path(home, "model"))
    with serving(
        Path(home, "log"),
        "--model",
        Path(home, "model"),
        home=home,
        port=(port := free_port()),
        web_port=free_port(),
    ) as serve:
        client, scored = Client(f"127.0.0.1:{port}", Path(home, "admin.token").read_text()), itertools.count()
        capacity = STUDY_FRAMES / seconds(lambda: client.stream_study("capacity", offered(1e9, 1e99)))
        print(f"capacity {capacity:.0f} frames a second; offering {OVERLOAD * capacity:.0f}")
        with ThreadPoolExecutor(STREAMS) as threads:
            until, before = time.monotonic() + 60 * MINUTES, 0
            streams = [threads.submit(stream, OVERLOAD * capacity / STREAMS, until) for _ in range(STREAMS)]
            for minute in range(1, MINUTES + 1):
                time.sleep(60)
                parts = {name: titled(serve, f":{name}") for name in ("gateway", "scoring")} | {
                    "all": serve.children(recursive=True)
                }
                memory = {
                    name: sum(p.memory_full_info().pss for p in some) // 2**20 for name, some in parts.items()
                }
                print(f"minute {minute}: {((total := next(scored)) - before) / 60:.0f} a second; MB {memory}")
                before = total
        for future in streams:
            future.result()
