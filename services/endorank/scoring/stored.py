"""Scores of stored frames, computed behind live streams and cached for each model."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress

import numpy as np

from endorank.batches import batched, in_threads
from endorank.callers import stop_if_abandoned
from endorank.errors import Full, NotFound
from endorank.ranker.model import ModelStore
from endorank.scoring.scores import FRAMES_PER_CALL, Scores, ScoringBackend
from endorank.store.frames import FrameStore
from endorank.store.objects import LAYOUT, Objects, sealed, unsealed

CACHE = f"{LAYOUT}/scores/"
FRAMES_PER_OBJECT = 256


class StoredScores:
    """Scores frames by their keys."""

    def __init__(self, scoring: ScoringBackend, objects: Objects) -> None:
        self._scoring = scoring
        self._objects = objects
        self._frames = FrameStore(objects)
        self._models = ModelStore(objects)

    def fresh(self, model_id: str, keys: Iterable[str]) -> Iterator[Scores]:
        """Score the frames, a few at a time, for as long as the caller waits."""
        card = self._models.card(model_id)

        def score(some: list[str]) -> Scores:
            squares = [card.square(self._frames.pixels(key)) for key in some]
            return self._scoring(model_id, squares, live=False)

        with closing(in_threads(score, batched(keys, FRAMES_PER_CALL))) as results:
            for scores in results:
                stop_if_abandoned()
                yield scores

    def cached(self, model_id: str, keys: Sequence[str]) -> Scores:
        """Scores from the cache where it has them.

        The cache holds runs of keys, so it serves any list that has only grown at its end.
        """
        return Scores.join(self._cached_run(model_id, run) for run in batched(keys, FRAMES_PER_OBJECT))

    def _cached_run(self, model_id: str, keys: list[str]) -> Scores:
        """The scores in one object of the cache, which is made if it is absent or damaged."""
        # A calibration changes a model's id but not its scores.
        network = self._models.card(model_id).model_dump_json(exclude={"calibration", "provenance"})
        name = CACHE + hashlib.sha256("".join([network, *keys]).encode()).hexdigest() + ".npz"
        with suppress(NotFound):
            if arrays := unsealed(self._objects.get(name)):
                return Scores(**np.load(io.BytesIO(arrays)))
        scores = Scores.join(self.fresh(model_id, keys))
        encoded = io.BytesIO()
        np.savez(encoded, **vars(scores))
        with suppress(Full):
            self._objects.put(name, sealed(encoded.getvalue()))
        return scores
