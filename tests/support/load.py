"""Eight streams and two raters that keep working while something breaks, and then check that nothing was lost."""

import itertools
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from endorank.errors import Unavailable
from support.pictures import captures
from support.raters import keys_of, true_answer
from support.servers import eventually

FRAMES = 6


@contextmanager
def under_load(systems, raters, admin, grades):
    """`systems` and `raters` are clients. Leaving the block waits for each to finish by itself."""
    reference = [
        (f.key, pytest.approx(f.score, abs=0.02))
        for f in admin.stream_study(uuid.uuid4().hex, captures(FRAMES)).curve.frames
    ]
    over, acknowledged, answered = threading.Event(), {}, []
    answers_before = Counter((r.rater, r.left, r.right) for r in admin.export_answers())

    def paced():
        for capture in captures(FRAMES):
            yield capture
            time.sleep(0.5)

    def stream(client):
        while not over.is_set():
            results = acknowledged[study_id := uuid.uuid4().hex] = []
            assert client.stream_study(study_id, paced(), on_frame=results.append).info.complete

    def rate(name):
        while not over.wait(0.5):
            for question in patiently(raters[name].lease).questions:
                patiently(
                    lambda question=question: raters[name].answer(question.id, true_answer(question, grades))
                )
                answered.append((name, *keys_of(question)))

    def watch():
        while not over.wait(0.5):
            with suppress(Unavailable):
                for info in itertools.islice(admin.studies(), 30):
                    assert (
                        info.study_id not in acknowledged
                        or not info.complete
                        or info.frames_received == FRAMES
                    )

    with ThreadPoolExecutor(11) as threads:
        work = [threads.submit(stream, client) for client in itertools.islice(itertools.cycle(systems), 8)]
        work += [threads.submit(watch), *(threads.submit(rate, name) for name in raters)]
        try:
            eventually(lambda: sum(map(bool, list(acknowledged.values()))) >= 8 and answered)
            yield
        finally:
            over.set()
    for future in work:
        future.result()

    for study_id, results in acknowledged.items():
        stored = patiently(lambda study_id=study_id: admin.study(study_id)).curve.frames
        assert [(frame.key, frame.score) for frame in stored] == reference
        assert [(frame.index, frame.score) for frame in results] == [
            (frame.index, frame.score) for frame in stored
        ]
    assert admin.rescore(study_id).curve.summary.frames_scored == FRAMES
    assert Counter((r.rater, r.left, r.right) for r in admin.export_answers()) == answers_before + Counter(
        answered
    )


def patiently(call):
    return eventually(lambda: [call()], 300, ignoring=[Unavailable])[0]
