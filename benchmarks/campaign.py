"""A live campaign from no model, over gRPC alone, with a simulated rater who answers from the grades.

benchmarks/run campaign DATA
"""

import sys
import tempfile
import time
from pathlib import Path

from endorank.campaign.messages import Stage
from endorank.campaign.plan import Plan
from endorank.client import Client
from support.pictures import captures
from support.raters import answer_all, fill_pool
from support.servers import free_port
from support.service import endorank, serving

PLAN = Plan(r=5, s=10, k=2, test_pairs=400)

with (
    tempfile.TemporaryDirectory() as home,
    serving(Path(home, "log"), home=home, port=(port := free_port()), web_port=free_port()),
):
    admin = Client(f"127.0.0.1:{port}", Path(home, "admin.token").read_text())
    grades = fill_pool(admin, Path(sys.argv[1]))
    admin.start_campaign(PLAN)
    for number in range(PLAN.k + 1):
        answer_all(admin, grades)
        admin.next_round()
        while (done := admin.campaign().rounds[number]).stage is Stage.TRAINING:
            time.sleep(3)
        admin.promote(done.model.model_id)
        assert admin.stream_study(f"after round {number}", captures(2)).curve.grade_levels
    admin.roll_back()
    print(endorank("campaign", "status", home=home, port=port).stdout)
