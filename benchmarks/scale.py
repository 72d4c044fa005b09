"""Seconds for each call and command, on a small service and on one ten times the usual size.

The records are written straight to the database, and share a few real frames. The model is tiny, so
that the figures show everything but the network, whose speed is in speed.py.

    benchmarks/run scale
"""

import hashlib
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from endorank.campaign.plan import Plan
from endorank.cli.console import table
from endorank.client import Capture, Mark
from endorank.frames.cleaning import clean
from endorank.labelling.answer_tables import answers_csv
from endorank.labelling.messages import Answer, AnswerRecord, Kind, PoolImage
from endorank.ranker.card import Card
from endorank.ranker.weights import pack, pretrained
from endorank.settings import Settings
from endorank.store import schema
from endorank.studies.curve import SUMMARY_VERSION
from support.pictures import TINY, captures, picture
from support.retention import age, expire
from support.servers import free_port
from support.service import Service
from timing import seconds

SIZES = [
    (1_000, 100, 500, 300),
    (100_000, 10_000, 50_000, 54_000),
]  # pool, studies, comparisons, one study's frames
MODEL = pack(pretrained(Card(network=TINY.network)))
rng, times = np.random.default_rng(0), defaultdict(list)


def fill(service, pool, studies, frames):
    keys = [hashlib.sha256(str(number).encode()).hexdigest() for number in range(pool)]
    real = service.platform.frames.put(clean(picture(0)))
    splits = ["training"] * 8 + ["validation", "test"]
    with service.platform.database.write() as sql:
        sql.execute(
            schema.patients.insert(), [{"digest": str(n), "split": splits[n % 10]} for n in range(pool // 50)]
        )
        members = [
            {"key": key, "patient": str(n // 50), "fingerprint": rng.bytes(32), "plain": False}
            for n, key in enumerate(keys)
        ]
        sql.execute(schema.pool.insert(), members)
        sql.execute(
            schema.studies.insert(),
            [
                {
                    "study_id": f"study-{n}",
                    "patient_id": f"p{n}",
                    "model_id": MODEL.id,
                    "complete": True,
                    "frames_received": 20 if n else frames,
                    "summary_version": SUMMARY_VERSION,
                    "sender": "admin",
                }
                for n in range(studies)
            ],
        )
        row = {"key": real, "uncertainty": 0.1}
        for study, count in [(1, frames), *((n, 20) for n in range(2, studies + 1))]:
            sql.execute(
                schema.study_frames.insert(),
                [
                    row | {"study": study, "index": n, "time_seconds": n / 30, "score": rng.normal()}
                    for n in range(count)
                ],
            )
    return keys, real


def measure(service, pool, studies, comparisons, frames):
    admin, home, (keys, real) = service.admin, service.settings.home, fill(service, pool, studies, frames)
    stored_png = service.platform.frames.png
    service.platform.frames.png = lambda _: stored_png(real)
    left, step = rng.integers(pool, size=comparisons), rng.integers(1, pool, size=comparisons)
    verdict = Answer(verdict="left_worse")
    records = [
        AnswerRecord(left=keys[a], right=keys[(a + b) % pool], answer=verdict, rater="simulated")
        for a, b in zip(left, step, strict=True)
    ]
    (home / "answers.csv").write_text(answers_csv(records, Kind.PAIR))
    images, study = [PoolImage(image=picture(seed), patient_id="new") for seed in range(1, 33)], captures(32)
    starts = np.arange(0, frames / 30 - 2, 18)
    marks = [Mark(kind="exclude", start_seconds=at, end_seconds=at + 1, reason="biopsy") for at in starts]
    asked = []
    work = {
        "ImportAnswers, all": lambda: admin.import_answers(records),
        "ExportAnswers, all": admin.export_answers,
        "ImportFrames, 32": lambda: list(admin.import_frames(images)),
        "StartCampaign, r = 20%": lambda: admin.start_campaign(Plan(recipe=TINY)),
        "LeaseQuestions": lambda: asked.extend(admin.lease().questions),
        "SubmitAnswer": lambda: admin.answer(asked[0].id, verdict),
        "UndoAnswer": lambda: admin.undo(asked[0].id),
        "GetCampaign": admin.campaign,
        "StreamStudy, 32": lambda: admin.stream_study("new", study),
        "StreamStudy, resumed": lambda: admin.stream_study(
            "study-0", [Capture(index=frames - 1, key=real, time_seconds=(frames - 1) / 30)]
        ),
        "GetStudy, the long one": lambda: admin.study("study-0"),
        "CompareStudies, the long one": lambda: admin.compare("study-0", "study-0"),
        "GetFrame": lambda: admin.frame_png("study-0", 7),
        "GetHeatMap": lambda: admin.heat_map("study-0", 7),
        "AddMarks, one in 18 s, the long one": lambda: admin.add_marks("study-0", marks),
        "RescoreStudy, 32": lambda: admin.rescore("new"),
        "ListStudies, search": lambda: next(admin.studies("p77")),
        "ListStudies, all": lambda: list(admin.studies()),
        "ImportStudy, the long one": lambda: admin.import_study("study-0"),
        "ListModels": admin.models,
        "PromoteModel": lambda: admin.promote(MODEL.id),
        "ListAuditEvents": lambda: list(admin.audit_events()),
        "DeletePatient": lambda: admin.delete_patient("new"),
    }
    for command in [
        "--help",
        "studies list",
        "studies list --csv",
        "studies mark study-0",
        "studies show study-0 --out out",
        "campaign status",
        "answers import answers.csv",
        "answers export out.csv",
    ]:
        work[f"endorank {command}"] = lambda command=command: service.run(*command.split(), cwd=home)
    # It finds that the pool's made-up frames are missing.
    work["endorank doctor"] = lambda: service.run("doctor", status=1)
    work["Retention, all studies"] = lambda: (age(service, 31), expire(service, 30))
    for name, call in work.items():
        times[name].append(seconds(call))


for size in SIZES:
    with (
        tempfile.TemporaryDirectory() as home,
        Service(Settings(home=Path(home), port=free_port()), MODEL) as service,
    ):
        measure(service, *size)
table(["", "small", "large"], ([name, *found] for name, found in times.items()))
