"""Hoi et al.'s table 3 on the product's selection code: F1 after one batch of 10, from 10 balanced labels.

The paper gives no kernel, regulariser or positive class. Here, for every set and method: standardised
features, an RBF kernel whose width is the median distance, C = 10 unless given, and the larger class
as positive.

    benchmarks/run uci FOLDER_OF_THE_FIVE_CSVS [C]
"""

import sys
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist, squareform
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from endorank.cli.console import table
from endorank.selection import fisher_greedy, trace_greedy
from endorank.selection.trace import information

KLR_BMAL = {"australian": 78.86, "breast_cancer": 97.67, "heart": 75.33, "ionosphere": 92.39, "sonar": 74.36}
RUNS, INITIAL, BATCH, DIMENSION, DELTA = 50, 10, 10, 128, 0.01
C = float(sys.argv[2]) if sys.argv[2:] else 10.0
METHODS = ["random", "entropy", "svm margin", "fisher", "trace"]


def load(file):
    """The kernel's eigenfeatures, on which linear models are the kernel models, and the labels."""
    header, *rows = (line.split(",") for line in file.read_text().split())
    cells = np.array(rows)[:, int(header[0] == "sample_id") :]
    x = cells[:, :-1].astype(float)
    distances = pdist((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-12))
    values, vectors = np.linalg.eigh(np.exp(-((squareform(distances) / np.median(distances)) ** 2)))
    classes, sizes = np.unique(cells[:, -1], return_counts=True)
    return (vectors * np.sqrt(values.clip(0)))[:, -DIMENSION:], cells[:, -1] == classes[sizes.argmax()]


def f1_after_a_batch(x, y, method, rng):
    known = np.concatenate(
        [rng.choice(np.flatnonzero(y == side), INITIAL // 2, replace=False) for side in (0, 1)]
    )
    rest = np.setdiff1d(np.arange(len(y)), known)
    model = SVC(C=C, kernel="linear") if method == "svm margin" else LogisticRegression(C=C)
    margin = model.fit(x[known], y[known]).decision_function(x)
    weights = (1 - np.tanh(margin / 2) ** 2) / 4
    if method == "random":
        picks = rng.permutation(len(rest))[:BATCH]
    elif method == "fisher":
        picks = fisher_greedy(x[rest] / np.linalg.norm(x[rest], axis=1)[:, None], weights[rest], BATCH, DELTA)
    elif method == "trace":
        x = np.column_stack([x, np.ones(len(x))])  # the intercept is a parameter too
        picks = trace_greedy(
            x[rest], weights[rest], BATCH, information(x[known], weights[known]) + np.eye(x.shape[1]) / C
        )
    else:
        picks = np.argsort(np.abs(margin[rest]))[:BATCH]
    known, rest = np.append(known, rest[picks]), np.delete(rest, picks)
    predicted = model.fit(x[known], y[known]).predict(x[rest])
    return 200 * (predicted & y[rest]).sum() / (predicted.sum() + y[rest].sum())


def cell(x, y, method):
    scores = [f1_after_a_batch(x, y, method, np.random.default_rng(run)) for run in range(RUNS)]
    return f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1) / RUNS**0.5:.1f}"


sets = {name: load(Path(sys.argv[1], f"{name}.csv")) for name in KLR_BMAL}
table(
    ["set", *METHODS, "paper"],
    ([name, *(cell(*sets[name], m) for m in METHODS), str(KLR_BMAL[name])] for name in sets),
)
