"""A sweep's trials in a pool of processes that share one GPU, on a machine without Ray.

    benchmarks/run trials DATA SWEEP_YAML OUT PROCESSES

`endorank sweep DATA --config SWEEP_YAML --out OUT` then finds its work done, and writes the report.
Allow 4 GB of the GPU's memory for each process, and 10 GB with the paper preset.
"""

import os
import sys
from multiprocessing import get_context
from pathlib import Path

from endorank.datasets.dataset import load_dataset
from endorank.datasets.listing import list_entries
from endorank.datasets.splits import held_out_folds
from endorank.experiments.sweep import Grid, first_rounds, read_grid_file
from endorank.settings import Settings

data, config, out = map(Path, sys.argv[1:4])
settings = Settings(s3_url=None, objects_folder=out / "work")


def run(trial):
    rounds = sum(1 for _ in trial.run(settings))
    print(f"fold {trial.fold}, seed {trial.plan.seed}, {trial.plan.selection.strategy}: {rounds} rounds")


if __name__ == "__main__":
    grid = Grid.model_validate(read_grid_file(config))
    folds = grid.fold or held_out_folds(list_entries(data))
    trials = grid.trials({f: load_dataset(data, settings, fold=f, plain=grid.plain_images) for f in folds})
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with get_context("spawn").Pool(int(sys.argv[4])) as pool:
        for stage in (first_rounds(trials), trials):
            pool.map(run, stage, chunksize=1)
