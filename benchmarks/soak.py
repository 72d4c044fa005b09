"""Eight streams send as fast as they can. Prints each minute's rate and memory.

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
from endorank.client.upload import Upload
from endorank.ranker.card import Card
from endorank.ranker.weights import pack, pretrained
from endorank.studies.messages import Start
from support.pictures import TINY, picture
from support.servers import free_port
from support.service import serving, titled
from timing import seconds

STREAMS, STUDY_FRAMES = 8, 1000
MINUTES = int(sys.argv[1]) if sys.argv[1:] else 20
IMAGES = [picture(seed) + bytes(100_000) for seed in range(50)]


def offered(until):
    for index, image in zip(range(STUDY_FRAMES), itertools.cycle(IMAGES)):
        if time.monotonic() < until:
            yield Capture(index=index, image=image)


def stream(until):
    while time.monotonic() < until:
        client.stream_study(uuid.uuid4().hex, offered(until), on_frame=lambda _: next(scored))


unslowed = seconds(lambda: list(Upload(Start(study_id="unsent"), offered(float("inf"))).requests()))
print(f"unless slowed, the client offers {STUDY_FRAMES / unslowed:.0f} frames a second")
with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(STREAMS) as threads:
    pack(pretrained(Card(network=TINY.network))).write(model := Path(home, "model"))
    with serving(Path(home, "log"), "--model", model, home=home, port=(port := free_port())) as serve:
        client, scored = Client(f"127.0.0.1:{port}", Path(home, "admin.token").read_text()), itertools.count()
        streams, before = [threads.submit(stream, time.monotonic() + 60 * MINUTES) for _ in range(STREAMS)], 0
        for minute in range(1, MINUTES + 1):
            time.sleep(60)
            parts = {name: titled(serve, f":{name}") for name in ("gateway", "scoring")}
            memory = {
                name: sum(process.memory_info().rss for process in some) // 2**20
                for name, some in parts.items()
            }
            print(f"minute {minute}: {((total := next(scored)) - before) / 60:.0f} a second; MB {memory}")
            before = total
        for future in streams:
            future.result()
