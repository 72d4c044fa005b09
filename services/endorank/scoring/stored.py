"""Scores of stored frames, computed behind live streams and cached for each model."""

import hashlib
from collections.abc import Iterable, Sequence

import safetensors.numpy

from endorank.batches import batched, in_threads
from endorank.errors import NotFound
from endorank.frames.cleaning import squared
from endorank.ranker.model import ModelStore
from endorank.scoring.scores import Scores, Scoring
from endorank.store.frames import FrameStore
from endorank.store.objects import LAYOUT, Objects

CACHE = f"{LAYOUT}/scores/"
FRAMES_PER_CALL = 8
FRAMES_PER_OBJECT = 256


class StoredScores:
    def __init__(self, scoring: Scoring, objects: Objects) -> None:
        self._scoring, self._objects = scoring, objects
        self._frames, self._models = FrameStore(objects), ModelStore(objects)

    def fresh(self, model_id: str, keys: Iterable[str]) -> Scores:
        side = self._models.card(model_id).network.side

        def score(some: list[str]) -> Scores:
            squares = [squared(self._frames.pixels(key), side) for key in some]
            return self._scoring(model_id, squares, live=False)

        return Scores.join(in_threads(score, batched(keys, FRAMES_PER_CALL)))

    def cached(self, model_id: str, keys: Sequence[str]) -> Scores:
        """The cache holds runs of keys, so it serves any list that has only grown at its end."""
        return Scores.join(self._run(model_id, run) for run in batched(keys, FRAMES_PER_OBJECT))

    def _run(self, model_id: str, keys: list[str]) -> Scores:
        # A calibration changes a model's id but not its scores.
        card = self._models.card(model_id)
        scorer = card.model_dump_json(exclude={"calibration", "provenance"})
        name = CACHE + hashlib.sha256("".join([scorer, *keys]).encode()).hexdigest()
        try:
            return Scores(**safetensors.numpy.load(self._objects.get(name)))
        except NotFound:
            scores = self.fresh(model_id, keys)
            self._objects.put(name, safetensors.numpy.save(vars(scores)))
            return scores
