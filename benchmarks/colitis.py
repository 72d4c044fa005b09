"""Accuracy as a hospital would get it: train on four folds, then score the fifth through the gateway.

benchmarks/run colitis HYPERKVASIR_CSV OUT
"""

import sys
from pathlib import Path
from statistics import fmean, stdev

from endorank.cli.console import table
from endorank.client import Capture, Client
from endorank.datasets.listing import list_entries
from endorank.ranker.model import Model
from endorank.training.metrics import evaluate
from support.servers import Minio, free_port
from support.service import endorank, serving

MEASURES = ["overall", "neighbouring", "spearman", "kappa", "calibration_error"]

data, out = map(Path, sys.argv[1:])
entries, results, assessable = list_entries(data), [], {}
with Minio() as minio:
    bucket = minio.new_bucket()
    for fold in sorted({entry.fold for entry in entries}):
        model, home, port = out / f"fold-{fold}", out / f"home-{fold}", free_port()
        if not (model / "model.json").exists():
            endorank("train", data, "--fold", fold, "--percent", 50, "--out", model)
        held_out = [entry for entry in entries if entry.fold == fold]
        captures = (
            Capture(index=index, image=entry.path.read_bytes()) for index, entry in enumerate(held_out)
        )
        with serving(out / "serve.log", "--model", model, home=home, port=port, **bucket):
            curve = (
                Client(f"127.0.0.1:{port}", (home / "admin.token").read_text())
                .stream_study("fold", captures)
                .curve
            )
        for entry, frame in zip(held_out, curve.frames, strict=True):
            assessable.setdefault(entry.grade, []).append(frame.assessable)
        scores, grades = [frame.score for frame in curve.frames], [entry.grade for entry in held_out]
        metrics = evaluate(scores, grades, Model.read(model).card.calibration)
        results.append([getattr(metrics, name) for name in MEASURES])
        table(["fold", *MEASURES], [[fold, *results[-1]]])

table(
    ["", *MEASURES],
    ([summary.__name__, *map(summary, zip(*results, strict=True))] for summary in (fmean, stdev)),
)
table(["grade", "frames", "assessable"], ([str(g), len(a), fmean(a)] for g, a in sorted(assessable.items())))
