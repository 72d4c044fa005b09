"""The commands that start Ray, run whole, with every system call that touches the network recorded."""

import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
import pytest

from endorank.campaign.messages import Stage
from endorank.campaign.plan import Plan
from endorank.client import Client
from endorank.ranker.hub import pretrained_file
from endorank.ranker.model import Model
from support.cluster import TwoNodes
from support.network import traced, violations
from support.pictures import TINY, TINY_OPTIONS, captures
from support.raters import answer_all, fill_pool, trained
from support.servers import eventually
from support.service import ENDORANK, endorank, kill_all, serving, titled

PLANTED = """
import socket
server = socket.create_server(("0.0.0.0", 0))
socket.create_connection(server.getsockname())
"""


@pytest.fixture(autouse=True)
def as_on_a_users_machine(monkeypatch):
    """ONNX Runtime reports nothing from a CI machine anyway, and this process has already told it not to."""
    for name in ("CI", "GITHUB_ACTIONS", "ORT_DISABLE_TELEMETRY"):
        monkeypatch.delenv(name, raising=False)


def test_the_recorder_catches_a_planted_violation(tmp_path):
    in_a_child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {PLANTED!r}], check=True)"
    subprocess.run([*traced(tmp_path / "calls"), sys.executable, "-c", in_a_child], check=True)
    assert violations(tmp_path / "calls") == {("listen", "0.0.0.0"), ("reach", "0.0.0.0")}


def test_train_learns_and_stays_on_loopback(drawn_data, tmp_path):
    command = [ENDORANK, "train", drawn_data, "--percent", "50", "--out", tmp_path / "model", *TINY_OPTIONS]
    subprocess.run([*traced(tmp_path / "calls"), *command], check=True)
    card = Model.read(tmp_path / "model").card
    assert (card.provenance["pairs"], card.calibration.levels) == (48, (0, 1, 2, 3))
    assert card.int8  # so ONNX Runtime ran
    assert card.provenance["metrics"]["test"]["overall"] > 0.85
    assert violations(tmp_path / "calls") == set()
    assert "holds a model already" in endorank(*command[1:], status=1).stderr


def test_a_whole_campaign_over_grpc_stays_on_loopback_and_leaves_no_process(drawn_data, settings, tmp_path):
    log, calls = tmp_path / "log", tmp_path / "calls"
    given = {
        "port": settings.port,
        "web_port": settings.web_port,
        "training_workers": 2,
        "checkpoint_seconds": 2,
    }
    with serving(log, prefix=traced(calls), log_level="info", **given) as tracer:
        admin = Client(settings=settings)
        raters = [
            Client(token=endorank("users", "add", name, "--role", "rater").stdout.strip(), settings=settings)
            for name in "ab"
        ]
        grades = fill_pool(admin, drawn_data)
        admin.start_campaign(
            Plan(r=40, s=20, k=1, recipe=TINY.changed(min_steps=150), test_pairs=30, validation_grades=16)
        )
        answer_all(raters[0], grades)

        # Two workers train. One is killed, and the job goes on from its checkpoint.
        admin.next_round()
        eventually(lambda: list(settings.home.glob("objects/v1/jobs/*/checkpoint.safetensors")), 240)
        _, worker = titled(tracer, "RayTrainWorker")
        worker.kill()
        first = trained(admin).model
        assert not first.served
        admin.promote(first.model_id)

        # A stream is open all through selection, training, promotion and rollback.
        rolled_back, studies = threading.Event(), []

        stream = threading.Thread(
            target=lambda: studies.append(admin.stream_study("live", hold_last(captures(8), rolled_back)))
        )
        stream.start()
        answer_all(raters[1], grades)
        second = admin.calibrate(trained(admin).model.model_id)
        assert (second.training_pairs > first.training_pairs, second.test_accuracy > 0.8) == (True, True)
        admin.promote(second.model_id, force=True)
        assert admin.stream_study("later", captures(2)).info.model_id == second.model_id
        assert not admin.study("live").info.complete
        assert admin.roll_back().model_id == first.model_id
        rolled_back.set()
        stream.join()
        assert (studies[0].info.model_id, studies[0].curve.summary.frames_scored) == (first.model_id, 8)
        assert admin.campaign().rounds[-1].stage is Stage.DONE

        # SIGTERM lets an open stream finish.
        (serve,), started = tracer.children(), tracer.children(recursive=True)
        stop = lambda result: result.index == 0 and serve.send_signal(signal.SIGTERM)  # noqa: E731
        assert admin.stream_study(
            "drained", slowly(captures(10)), patient_id="planted-id", on_frame=stop
        ).info.complete
        assert tracer.wait(60) == 0
    assert still_running(started) == []
    assert violations(calls) == set()
    assert '"request_id"' in log.read_text()
    assert not re.search("planted-id|drained|" + settings.admin_token_file.read_text(), log.read_text())


def test_serve_ends_even_if_another_of_its_threads_gets_the_signal(settings, tmp_path):
    with serving(tmp_path / "log", port=settings.port, web_port=settings.web_port) as serve:
        eventually(lambda: "Sign in" in (tmp_path / "log").read_text())
        time.sleep(1)
        blocked = {thread.id: blocked_signals(serve.pid, thread.id) for thread in serve.threads()}
        thread = next(id for id in blocked if id != serve.pid and not blocked[id] & 1 << signal.SIGTERM - 1)
        assert ctypes.CDLL(None).tgkill(serve.pid, thread, signal.SIGTERM) == 0
        assert serve.wait(120) == 0


def blocked_signals(process, thread):
    status = Path(f"/proc/{process}/task/{thread}/status").read_text()
    return int(re.search(r"SigBlk:\s*(\w+)", status)[1], 16)


def still_running(processes):
    return [one for one in processes if one.is_running() and one.status() != psutil.STATUS_ZOMBIE]


def hold_last(captures, until):
    yield from captures
    until.wait()


def slowly(captures):
    for capture in captures:
        yield capture
        threading.Event().wait(0.3)


def test_training_that_cannot_get_resources_says_so(drawn_data, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S", "2")
    wanted = {"training_resources": json.dumps({"CPU": 4096}), "training_placement_retries": 0}
    result = endorank("train", drawn_data, "--out", tmp_path / "model", *TINY_OPTIONS, status=1, **wanted)
    assert "could not get 1 workers with {'CPU': 4096" in result.stderr


def test_the_demo_ends_with_a_curve_and_says_that_it_is_synthetic(tmp_path):
    result = endorank("demo", *TINY_OPTIONS, cwd=tmp_path)
    assert "synthetic" in result.stdout
    frames = json.loads((tmp_path / "endorank-demo" / "curve.json").read_text())["frames"]
    assert frames[94]["smoothed"] > frames[10]["smoothed"]
    assert frames[38]["flaw"] == "red_out"


def test_ctrl_c_during_training_is_no_success_and_leaves_no_process(drawn_data, tmp_path):
    command = [ENDORANK, "train", drawn_data, "--out", tmp_path / "model", *TINY_OPTIONS, "--set=epochs=9999"]
    train = psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    try:
        eventually(lambda: titled(train, "RayTrainWorker"), 240)
        started = train.children(recursive=True)
        os.killpg(train.pid, signal.SIGINT)  # as a terminal does
        assert "Traceback" not in train.communicate(timeout=120)[1]
    finally:
        kill_all(train)
    assert train.returncode not in (0, None)
    assert (still_running(started), list((tmp_path / "model").iterdir())) == ([], [])


@pytest.mark.long
def test_serve_and_sweep_join_a_running_cluster(drawn_data, model_folder, settings, tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        cluster = TwoNodes(Path(folder), {"weights": pretrained_file(TINY.network).parent})
        for name in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN"):
            monkeypatch.setenv(name, cluster.environment[name])
        try:
            cluster.start_node(0)
            port = cluster.ports[0]["port"]
            with serving(
                tmp_path / "log", "--model", model_folder, "--cluster", cluster.gcs, port=port
            ) as serve:
                assert (
                    Client(f"127.0.0.1:{port}", settings=settings)
                    .stream_study("s", captures(2))
                    .info.complete
                )
                assert cluster.processes(":gateway")
                serve.terminate()
                assert serve.wait(60) == 0
            grid = ["--K", 0, "--seeds", 1, "--strategy", "random", *TINY_OPTIONS]
            endorank("sweep", drawn_data, *grid, "--out", tmp_path / "sweep", "--cluster", cluster.gcs)
            assert (tmp_path / "sweep" / "report.html").exists()
        finally:
            cluster.__exit__()
