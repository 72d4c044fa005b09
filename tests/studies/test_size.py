"""Long studies and large pictures, which must not stop everyone else."""

import subprocess
import sys
import tracemalloc

from PIL import Image

from endorank.store import schema
from endorank.studies import operations
from endorank.studies.messages import Start
from endorank.v1 import studies_pb2
from endorank.wire import encode
from support.pictures import captures, encoded

CLEAN_UNDER_A_CAP = """
import resource, sys
from concurrent.futures import ThreadPoolExecutor
import psutil
from endorank.frames.cleaning import clean

data = sys.stdin.buffer.read()
cap = psutil.Process().memory_info().data + 1200 * 2**20
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
with ThreadPoolExecutor(8) as streams:
    print(len(list(streams.map(clean, [data] * 8))))
"""


def test_others_can_write_while_a_curve_is_built(service, monkeypatch):
    build, written = operations.build_curve, []

    def build_after_a_write(*arguments):
        written.append(service.token(f"user {len(written)}", "viewer"))  # would wait for ever under the lock
        return build(*arguments)

    monkeypatch.setattr(operations, "build_curve", build_after_a_write)
    assert service.admin.stream_study("study", captures(2)).info.complete and written


def test_a_long_curve_takes_about_a_kilobyte_a_frame(service):
    count = 20_000
    service.platform.studies.open(Start(study_id="long"), "admin")
    rows = [
        {
            "study": 1,
            "index": at,
            "key": f"{at:064x}",
            "time_seconds": at / 25,
            "score": at % 7,
            "uncertainty": 0.1,
        }
        for at in range(count)
    ]
    with service.platform.database.write() as sql:
        sql.execute(schema.study_frames.insert(), rows)
    tracemalloc.start()
    try:
        encode(studies_pb2.GetStudyResponse, study=service.platform.studies.get("long", None))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak / count < 1400


def test_eight_streams_of_the_largest_pictures_fit_under_a_cap():
    data = encoded(Image.new("RGBA", (6320, 6320), (200, 90, 80, 255)))
    assert len(data) < 600_000
    result = subprocess.run([sys.executable, "-c", CLEAN_UNDER_A_CAP], input=data, capture_output=True)
    assert result.stdout == b"8\n", result.stderr.decode()[-300:]
