"""Scoring by model id: keeps the models in use loaded, and batches across callers."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch

from endorank.errors import Unavailable
from endorank.frames.decoding import Pixels
from endorank.ranker.hardware import best_device
from endorank.ranker.model import ModelStore
from endorank.ranker.weights import unpack
from endorank.scoring.batcher import Batcher
from endorank.scoring.loaded import LoadedModel
from endorank.scoring.scores import Heat, Scores

LOADED_MODELS = 4

Result = TypeVar("Result")


class ScoringService:
    """The `ScoringBackend` that runs models in this process."""

    def __init__(self, models: ModelStore) -> None:
        self.batcher = Batcher(
            max_batch=256 if best_device().type == "cuda" else max(8, torch.get_num_threads())
        )
        self._models = models
        self._scorers: dict[str, LoadedModel] = {}
        self._loading = threading.Lock()
        self._explaining = threading.Lock()  # one heat map at a time, so that they cannot crowd out a stream

    def __call__(self, model_id: str, frames: list[Pixels], *, live: bool) -> Scores:
        return Scores.join(result.result() for result in self.submit(model_id, frames, live=live))

    def submit(self, model_id: str, frames: list[Pixels], *, live: bool) -> list[Future[Scores]]:
        """Queue frames for a model, and return a future for each.

        This blocks only to load the model, and in the caller's thread, so that other streams go on.
        """
        scorer = self._scorers.get(model_id) or self._load(model_id)
        return self.batcher.submit(scorer, frames, live=live)

    def heat_map(self, model_id: str, frame: Pixels) -> Heat:
        scorer = self._scorers.get(model_id) or self._load(model_id)
        with self._explaining:
            return _in_passing_thread(lambda: scorer.heat_map(frame))

    def prepare(self, model_id: str) -> None:
        if not self.batcher.healthy():
            raise Unavailable("the batcher has stopped")
        if not self.is_loaded(model_id):
            self(model_id, [np.zeros((32, 32, 3), np.uint8)], live=False)  # the first pass is the slow one

    def is_loaded(self, model_id: str) -> bool:
        return model_id in self._scorers

    def _load(self, model_id: str) -> LoadedModel:
        """Load a model, unless another caller just has. If too many are loaded, drop the idlest."""
        with self._loading:
            if model_id not in self._scorers:
                loaded = _in_passing_thread(lambda: LoadedModel(unpack(self._models.get(model_id))))
                self._scorers[model_id] = loaded
                if len(self._scorers) > LOADED_MODELS:
                    idlest = min(self._scorers, key=lambda other: self._scorers[other].last_used)
                    del self._scorers[idlest]
            return self._scorers[model_id]


def _in_passing_thread(work: Callable[[], Result]) -> Result:
    """Do work in a thread that then ends.

    A lasting one would keep its OpenMP team, and with more threads than cores OpenMP sleeps between
    operations, which slows a frame by half.
    """
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()
