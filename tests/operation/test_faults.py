"""Faults under load, on a cluster of two nodes with MinIO and PostgreSQL. `-m long` runs the slow ones."""

import json
import queue
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest

from endorank.access.roles import User
from endorank.campaign.messages import Stage
from endorank.campaign.plan import Plan
from endorank.platform import Platform
from endorank.ranker.hub import pretrained_file
from endorank.registry import promotions
from endorank.settings import Settings
from endorank.v1 import studies_pb2 as pb
from endorank.v1.studies_pb2_grpc import StudyServiceStub
from support.cluster import TwoNodes
from support.disks import small_disk
from support.load import patiently, under_load
from support.pictures import TINY, picture
from support.raters import fill_pool, trained
from support.servers import Minio, Postgres, eventually
from support.service import Service

PLAN = Plan(
    r=2500, s=10, k=9, unit="pairs", recipe=TINY.changed(min_steps=400), test_pairs=0, validation_grades=0
)
long = pytest.mark.long


@pytest.fixture(scope="module")
def site(model, drawn_data):
    minio = Minio()
    with (
        small_disk(minio.folder, 1000) as fill,
        minio,
        Postgres() as postgres,
        tempfile.TemporaryDirectory() as folder,
    ):
        storage = (
            minio.new_bucket() | postgres.new_database() | {"weights": pretrained_file(TINY.network).parent}
        )
        platform = Platform.in_process(Settings(**storage))
        promotions.push(platform.database, platform.models.put(model), "admin")
        roles = {"admin": "admin", "scope": "system", "rater-1": "rater", "rater-2": "rater"}
        tokens = {
            name: platform.users.add(User(name=name, role=role), "admin") for name, role in roles.items()
        }
        tuning = {
            "idle_seconds": 20,
            "checkpoint_seconds": 4,
            "training_resources": json.dumps({"training": 1}),
        }
        with TwoNodes(Path(folder), storage | tuning) as cluster:
            admin, systems = (
                cluster.client(0, tokens["admin"]),
                [cluster.client(n, tokens["scope"]) for n in range(2)],
            )
            raters = {f"rater-{n + 1}": cluster.client(n, tokens[f"rater-{n + 1}"]) for n in range(2)}
            for client in systems:
                patiently(lambda client=client: list(client.studies()))
            grades = fill_pool(admin, drawn_data)
            admin.start_campaign(PLAN)
            yield SimpleNamespace(**locals(), load=lambda: under_load(systems, raters, admin, grades))


def kill_a_scoring_replica(site):
    eventually(lambda: len(site.cluster.processes(":scoring")) == 2)
    site.cluster.processes(":scoring")[0].kill()


def kill_a_gateway(site):
    _, second = site.cluster.processes(":gateway")
    second.kill()


def restart_minio(site):
    site.minio.stop()
    time.sleep(4)
    site.minio.start()


def restart_postgres(site):
    site.postgres.stop()
    time.sleep(2)
    site.postgres.start()


def fill_the_disk(site):
    site.fill(6)


def kill_a_training_worker(site):
    eventually(lambda: any(pair.label != 0.5 for pair in site.platform.answers.training_pairs()))
    site.admin.next_round(force=True)
    eventually(lambda: any("checkpoint" in name for name in site.platform.objects.names("v1/jobs/")), 240)
    (worker,) = site.cluster.processes("RayTrainWorker")
    worker.kill()
    assert trained(site.admin).stage is Stage.DONE


def kill_a_node(site):
    site.cluster.kill_node(1)
    site.cluster.start_node(1)


def kill_everything(site):
    site.cluster.__exit__()
    site.cluster.start()


def raw_stream(site, requests):
    channel = grpc.insecure_channel(
        site.admin.server, [("grpc.use_local_subchannel_pool", 1), ("grpc.http2.bdp_probe", 0)]
    )
    return StudyServiceStub(channel).StreamStudy(
        requests, metadata=[("authorization", f"Bearer {site.tokens['scope']}")]
    )


def cancel_a_thousand_streams(site):
    for number in range(1000):
        requests = queue.Queue()
        requests.put(pb.StreamStudyRequest(start=pb.Start(study_id=f"cancelled-{number}")))
        requests.put(pb.StreamStudyRequest(frame=pb.Frame(index=0, image=picture(0))))
        call = raw_stream(site, iter(requests.get, None))
        with suppress(grpc.RpcError):
            for _ in range(number % 3):  # at once, after the start, or after the frame
                next(call)
        call.cancel()
        requests.put(None)
    cancelled = list(site.admin.studies("cancelled-"))
    assert len(cancelled) > 600
    assert not any(info.complete for info in cancelled)


def never_read(site):
    frames = (pb.StreamStudyRequest(frame=pb.Frame(index=index, image=b"junk")) for index in range(200_000))
    start = pb.StreamStudyRequest(start=pb.Start(study_id="never-reads"))
    call = raw_stream(site, (request for part in ([start], frames) for request in part))
    eventually(lambda: "CANCELLED" in site.cluster.metrics(), 400)
    (info,) = site.admin.studies("never-reads")
    assert (info.complete, info.frames_received < 200_000) == (False, True)
    call.cancel()


QUICK = [kill_a_scoring_replica, kill_a_gateway, restart_minio, restart_postgres, fill_the_disk]
SLOW = [never_read, cancel_a_thousand_streams, kill_a_training_worker, kill_a_node, kill_everything]


@pytest.mark.parametrize("fault", [*QUICK, *(pytest.param(fault, marks=long) for fault in SLOW)])
def test_nothing_is_lost_or_doubled(site, fault):
    with site.load():
        fault(site)
        time.sleep(1)


def test_prometheus_sees_the_work(site, model):
    with site.load():
        wanted = [
            "frames_total",
            "frame_seconds_bucket",
            "batch_size_bucket",
            "queued_frames",
            "calls_total",
            "served_model",
            "storage_full",
        ]
        eventually(lambda: all(f"ray_endorank_{name}{{" in site.cluster.metrics() for name in wanted))
    assert f'model="{model.id}"' in site.cluster.metrics()


def test_a_full_disk_under_the_default_storage(settings, model, drawn_data):
    settings.home.mkdir()
    with (
        small_disk(settings.home, 100) as fill,
        Service(settings.model_copy(update={"min_free_megabytes": 20}), model) as service,
    ):
        grades = fill_pool(service.admin, drawn_data)
        service.admin.start_campaign(PLAN)
        raters = {name: service.client(name, "rater") for name in ("rater-1", "rater-2")}
        with under_load([service.admin], raters, service.admin, grades):
            fill(3)
