"""This machine's precision against float32, on a trained model's held-out fold.

benchmarks/run precision MODEL CSV FOLD
"""

import sys
from pathlib import Path

import numpy as np
import torch

from endorank.batches import batched
from endorank.datasets.listing import list_entries
from endorank.frames.cleaning import clean
from endorank.ranker.model import Model
from endorank.ranker.weights import unpack
from endorank.scoring.loaded import LoadedModel
from endorank.training.metrics import evaluate, spearman

ranker = unpack(Model.read(Path(sys.argv[1])))
entries = [entry for entry in list_entries(Path(sys.argv[2])) if entry.fold == int(sys.argv[3])]
frames, scorer = [clean(entry.path.read_bytes()).pixels for entry in entries], LoadedModel(ranker)
ours = scorer(frames)
with torch.inference_mode():
    exact = torch.cat([ranker.passes(ranker.inputs(some))[0] for some in batched(frames, 8)]).numpy()
score, grades = exact.mean(axis=1), [entry.grade for entry in entries]

print(f"Spearman of scores: {spearman(ours.score, score):.5f}")
print(f"largest difference: {np.abs(ours.score - score).max():.3f}, among scores with SD {score.std():.2f}")
print(
    f"pair accuracy: {evaluate(ours.score, grades).overall:.4f} against {evaluate(score, grades).overall:.4f}"
)
print(f"correlation of uncertainties: {np.corrcoef(ours.uncertainty, exact.std(axis=1))[0, 1]:.5f}")
alone = np.concatenate([scorer([frame]).score for frame in frames[:32]])
print(f"largest difference between a frame alone and in a batch: {np.abs(alone - ours.score[:32]).max():.6f}")
