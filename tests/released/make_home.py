"""Made 0.1.0.tar.xz: a small home that release 0.1.0 wrote, from synthetic frames.

It runs against that release only, in a checkout of commit 491c8b5:

    PYTHONPATH=services:tests tests/offline python make_home.py 0.1.0.tar.xz

The archive has `home`, the `inputs` that were sent, and in `facts.json` what that release read back.
"""

import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import cv2
import numpy as np
import safetensors.torch
import torch
from endorank.campaign.values import Plan
from endorank.labelling.values import Kind, PoolImage
from endorank.studies.study import Start
from PIL import Image, ImageCms
from pydicom import uid
from pynetdicom import AE, evt

from endorank.client import Capture
from endorank.experiments import synthetic
from endorank.ranker.grades import Grade
from endorank.ranker.hub import pretrained_file
from endorank.settings import Settings
from support.dicom import instance, saved, written
from support.pacs import BridgeProcess
from support.pictures import TINY, encoded
from support.raters import answer_all, trained
from support.servers import free_port
from support.service import Service

RECIPE = TINY.changed(depth=1, trained_blocks=0, epochs=30)
SPLITS = ["training"] * 8 + ["validation"] * 8 + ["test"] * 4


def drawn(seed, severity):
    """The middle of a drawing, which keeps the archive small."""
    return np.pad(synthetic.mucosa(severity, seed)[96:216, 188:308], ((4, 4), (16, 4), (0, 0)))


def write_weights(folder):
    """Random ones that repeat, so that they compress to almost nothing."""
    torch.manual_seed(0)
    pattern = 0.05 * torch.randn(997)
    weights = {}
    for name, real in safetensors.torch.load_file(pretrained_file(RECIPE.network)).items():
        repeated = pattern.repeat(real.numel() // len(pattern) + 1)[: real.numel()].reshape(real.shape)
        is_scale = name.endswith("gamma") or ("norm" in name and name.endswith("weight"))
        weights[name] = repeated + is_scale
    folder.mkdir()
    safetensors.torch.save_file(weights, folder / "model.safetensors")


def write_inputs(folder):
    """Ordinary pictures, and three of kinds that cleaning might one day treat differently."""
    folder.mkdir()
    for number in range(24):
        (folder / f"{number}.jpg").write_bytes(synthetic.jpeg(drawn(number, number % 4)))
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"gXYZ", b"?XYZ").replace(b"bXYZ", b"gXYZ").replace(b"?XYZ", b"bXYZ")
    Image.fromarray(drawn(30, 1)).save(folder / "profile.png", icc_profile=swapped)
    cv2.imwrite(str(folder / "deep.png"), drawn(31, 2)[..., ::-1].astype(np.uint16) * 4)
    (folder / "writing.png").write_bytes(encoded(written(drawn(32, 1), "SYNTHETIC", (30, 50), "white")))
    (folder / "answers.csv").write_text(
        "left,right,answer\n0.jpg,profile.png,right_worse\ndeep.png,writing.png,left_worse\n"
    )


def run_campaign(service, inputs):
    names = [f"{number}.jpg" for number in range(len(SPLITS))]
    images = [
        PoolImage(image=(inputs / name).read_bytes(), patient_id=f"P-{number // 2}", split=SPLITS[number])
        for number, name in enumerate(names)
    ]
    results = service.admin.import_frames(images)
    grades = {result.key: Grade.parse(str(number % 4)) for number, result in enumerate(results)}
    plan = Plan(r=12, s=4, k=2, unit="pairs", recipe=RECIPE, test_pairs=4, validation_grades=8)
    service.admin.start_campaign(plan)
    token = service.token("rater-1", "rater")
    answer_all(type(service.admin)(token=token, settings=service.settings), grades)
    service.admin.promote(trained(service.admin).model.model_id)

    for name in ("profile.png", "deep.png", "writing.png"):
        image = PoolImage(image=(inputs / name).read_bytes(), patient_id="42", split="training")
        assert next(service.admin.import_frames([image])).outcome == "added"
    service.run("answers", "import", inputs / "answers.csv")
    return token


def send_studies(service, inputs):
    def captures(*names):
        return [Capture(index=at, image=(inputs / name).read_bytes()) for at, name in enumerate(names)]

    admin, studies = service.admin, service.platform.studies
    admin.stream_study("stills", captures("0.jpg", "3.jpg", "2.jpg"), patient_id="P-0", day=0)
    admin.stream_study("padded ", captures("1.jpg"), patient_id="P-0 ", day=30)
    admin.stream_study("42", captures("23.jpg"))
    assert admin.import_study("42")[0].outcome == "added"
    admin.stream_study("gone", captures("21.jpg"), patient_id="5550123")
    admin.delete_patient("5550123")

    healthy, severe = captures("0.jpg", "3.jpg")
    red_out = Capture(index=0, image=synthetic.jpeg(cv2.resize(synthetic.red_out(0), (162, 125))))
    patchy = [healthy] * 15 + [red_out] * 10 + [severe, red_out, red_out, severe, red_out, red_out] * 5
    video = [capture.changed(index=at, time_seconds=at / 5) for at, capture in enumerate(patchy)]
    admin.stream_study("patchy", video, patient_id="P-1")

    unfinished = studies.open(Start(study_id="unfinished", patient_id="P-2"), "admin")
    unfinished.add(captures("4.jpg", "profile.png", "deep.png", "writing.png"))


def run_bridge(service, folder):
    """One study is delivered, and another waits in the spool."""
    archive, port = AE("ARCHIVE"), free_port()
    for sop_class in (uid.SecondaryCaptureImageStorage, uid.ComprehensiveSRStorage):
        archive.add_supported_context(sop_class)
    server = archive.start_server(("127.0.0.1", port), False, evt_handlers=[(evt.EVT_C_STORE, lambda _: 0)])
    token = service.token("bridge", "system")
    bridge = BridgeProcess(folder, service.settings.port, token)
    bridge.start(destination={"ae_title": "ARCHIVE", "host": "127.0.0.1", "port": port})
    bridge.send(saved(instance(drawn(40, 2)), folder / "inputs" / "delivered.dcm"))
    assert bridge.score().why == "revision 1 sent"
    later = instance(drawn(22, 2), StudyInstanceUID="2.25.2", AccessionNumber="LATER", StudyDate="20240616")
    bridge.send(saved(later, folder / "inputs" / "waiting.dcm"))
    bridge.kill()
    server.shutdown()
    shutil.copytree(bridge.state, service.settings.home / "pacs")
    return token, [entry.model_dump(mode="json") for entry in bridge.ledger.entries()]


def main(archive):
    folder = Path(tempfile.mkdtemp())
    os.environ["ENDORANK_HOME"] = str(folder / "home")
    write_weights(folder / "weights")
    write_inputs(folder / "inputs")
    with Service(Settings(port=free_port(), weights=folder / "weights", drain_seconds=0)) as service:
        admin = service.admin
        rater_token = run_campaign(service, folder / "inputs")
        send_studies(service, folder / "inputs")
        bridge_token, ledger = run_bridge(service, folder)
        values = {
            "studies": [admin.study(info.study_id) for info in admin.studies()],
            "answers": [record for kind in Kind for record in admin.export_answers(kind)],
            "models": admin.models(),
            "campaign": [admin.campaign()],
            "audit": list(admin.audit_events()),
        }
        facts = {name: [one.model_dump(mode="json") for one in some] for name, some in values.items()}
        facts |= {"ledger": ledger, "tokens": {"rater-1": rater_token, "bridge": bridge_token}}
        (folder / "facts.json").write_text(json.dumps(facts, indent=1))
        # The Upload page took any number for a day, and no listing worked from then on.
        service.platform.studies.open(Start(study_id="far", day=2**31 + 5), "admin")
        service.platform.database.scrub()
    with tarfile.open(archive, "w:xz") as tar:
        for name in ("home", "inputs", "facts.json"):
            tar.add(folder / name, name)


if __name__ == "__main__":
    main(sys.argv[1])
