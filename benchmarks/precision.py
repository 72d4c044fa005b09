"""What speed and compact storage cost in answers, on the held-out folds of trained models.

benchmarks/run precision CSV MODEL_OF_FOLD_0 [MODEL_OF_FOLD_1 ...]

A CSV with no folds is held out by its test split, and takes one model.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from endorank.batches import batched
from endorank.cli.console import table
from endorank.datasets.entry import Split
from endorank.datasets.listing import list_entries
from endorank.frames.cleaning import clean
from endorank.ranker.model import Model
from endorank.ranker.weights import unpack
from endorank.scoring.loaded import LoadedModel
from endorank.training.metrics import evaluate, spearman

MEASURES = ["Spearman", "uncertainties", "largest difference", "SD of scores", "accuracy", "float32's"]


def agreement(passes, exact, grades):
    """The MEASURES of these passes [frames, T] against those in float32."""
    scores, exact_scores = passes.mean(axis=1), exact.mean(axis=1)
    return [
        spearman(scores, exact_scores),
        np.corrcoef(passes.std(axis=1), exact.std(axis=1))[0, 1],
        float(np.abs(scores - exact_scores).max()),
        float(exact_scores.std()),
        evaluate(scores, grades).overall,
        evaluate(exact_scores, grades).overall,
    ]


data, *folders = map(Path, sys.argv[1:])
entries = list_entries(data)
rows = {"as scored": [], "as video frames": []}
for fold, folder in enumerate(folders):
    ranker = unpack(Model.read(folder))
    scorer = LoadedModel(ranker)
    plain = ranker.card.preprocessing.plain_images
    held_out = [one for one in entries if one.grade and (one.fold == fold or one.split is Split.TEST)]
    images = [entry.path.read_bytes() for entry in held_out]
    stills = [clean(image, plain=plain).pixels for image in images]
    compressed = [clean(image, plain=plain, is_video=True).pixels for image in images]
    with torch.inference_mode():
        exact = torch.cat([ranker.passes(ranker.inputs(some)).scores for some in batched(stills, 8)]).numpy()
    grades = [entry.grade for entry in held_out]
    scored = scorer(stills)
    rows["as scored"].append(agreement(scored.passes, exact, grades))
    rows["as video frames"].append(agreement(scorer(compressed).passes, exact, grades))
    alone = np.concatenate([scorer([frame]).score for frame in stills[:16]])
    print(f"fold {fold}, alone against in a batch: {np.abs(alone - scored.score[:16]).max():.6f}")

for name, found in rows.items():
    by_fold = [[fold, *(f"{value:.4f}" for value in row)] for fold, row in enumerate(found)]
    table([name, *MEASURES], [*by_fold, ["mean", *(f"{value:.4f}" for value in np.mean(found, axis=0))]])
