"""Whether a heat map shows what a score rests on: hide a frame's hottest fifth, or a random fifth.

benchmarks/run heat DATA MODEL_OF_FOLD_0 [MODEL_OF_FOLD_1 ...]

The frames are each fold's held-out stills of grade 3. A random fifth is the hottest of a map of noise, so it
lies in patches of about the same size. What is hidden is made black, as cleaning does.
"""

import sys
from pathlib import Path

import numpy as np

from endorank.cli.console import table
from endorank.datasets.listing import list_entries
from endorank.frames.stills import clean_file
from endorank.ranker.grades import Grade
from endorank.ranker.model import Model
from endorank.ranker.weights import unpack
from endorank.scoring.loaded import LoadedModel
from endorank.studies.heat import BLACK, heat_over

RANDOM_DRAWS = 2


def without_hottest_fifth(frame, heat):
    over_frame = heat_over(frame, heat)
    limit = np.quantile(over_frame[frame.max(axis=2) > BLACK], 0.8)
    return np.where(over_frame[..., None] > limit, np.uint8(0), frame)


data, *models = map(Path, sys.argv[1:])
severe = [entry for entry in list_entries(data) if entry.grade == Grade(3, 3)]
random = np.random.default_rng(0)
drops = []
for fold, folder in enumerate(models):
    scorer = LoadedModel(unpack(Model.read(folder)))
    for path in (entry.path for entry in severe if entry.fold == fold):
        frame = clean_file(path, plain=False, masks=()).pixels
        heat = scorer.heat_map(frame)
        maps = [heat, *random.standard_normal((RANDOM_DRAWS, *heat.shape), np.float32)]
        whole, hottest, *others = scorer([frame, *(without_hottest_fifth(frame, one) for one in maps)]).score
        drops.append([whole - hottest, whole - np.mean(others)])

by_heat, by_chance = np.array(drops, float).T
table(
    ["frames", "drop, hottest fifth", "drop, random fifth", "ratio", "frames where the hottest drops more"],
    [
        [
            len(drops),
            by_heat.mean(),
            by_chance.mean(),
            by_heat.mean() / by_chance.mean(),
            np.mean(by_heat > by_chance),
        ]
    ],
)
