"""`score`, `import` and the bridge make the same frames of the same files, however odd."""

import json
import shutil
from functools import partial
from itertools import count

import cv2
import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread, uid
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset, write_file_meta_info

from endorank.datasets.entry import Split
from endorank.frames.masks import Mask
from endorank.media.sources import identify
from endorank.pacs.spool import Spool
from support.dicom import H264, compressed, ffmpeg, filmed, instance, mucosa, paperwork, saved, wrapped
from support.media import MPEG2, display_p3_profile, recoded, unmarked_jpeg
from support.pacs import BridgeProcess
from support.pictures import encoded, x_ray
from support.service import Service

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")  # as the product does; pytest resets filters

MULTI_FRAME = uid.MultiFrameTrueColorSecondaryCaptureImageStorage
SEEDS = count(100)


def fresh():
    """A picture like no other, so that the pool thins none."""
    return mucosa(next(SEEDS), 2)


def clip(path, *options, opening=()):
    """At five frames a second, it gives its opening and two fresh pictures."""
    return filmed([picture for picture in [*opening, fresh(), fresh()] for _ in range(5)], path, *options)


def odd_dicom(scratch):
    """Yields the bytes of each file, and how many of its pictures count."""

    def file(image):
        return saved(image, scratch / "image").read_bytes()

    planar = dcmread(recoded(instance(fresh()), "dcmcjpeg +e1", scratch))
    planar.PlanarConfiguration = 1
    yield file(planar), 1
    pixels = fresh()
    yield file(instance(pixels, PixelData=pixels.transpose(2, 0, 1).tobytes())), 1
    yield file(compressed(instance(pixels := fresh()), uid.JPEGBaseline8Bit, [unmarked_jpeg(pixels)])), 1
    yield file(instance(fresh(), ICCProfile=display_p3_profile())), 1
    yield file(instance(fresh().astype(np.uint16) * 16, BitsStored=12, HighBit=11)), 1
    yield file(instance(fresh(), FrameTime="40.000")).replace(b"40.000", b"33,333"), 1
    for tool in ("dcmconv +td", "dcmconv -F +tb"):
        yield recoded(instance(fresh()), tool, scratch).read_bytes(), 1
    understated = dcmread(recoded(instance(np.stack([fresh(), fresh()]), MULTI_FRAME), "dcmcjpls", scratch))
    understated.NumberOfFrames = 1
    yield file(understated), 2

    jpeg = compressed(
        instance(pixels := fresh()), uid.JPEGBaseline8Bit, [encoded(pixels, "JPEG", quality=95)]
    )
    jpeg = dcmread(saved(jpeg, scratch / "image"))
    implicit = DicomBytesIO()
    implicit.write(bytes(128) + b"DICM")
    write_file_meta_info(implicit, jpeg.file_meta)
    implicit.is_implicit_VR = True
    write_dataset(implicit, jpeg)
    yield implicit.getvalue(), 1

    trimmed = ffmpeg("-ss", 0.2, "-i", clip(scratch / "a.mp4"), "-c", "copy", scratch / "b.mp4")
    yield file(wrapped(trimmed, 10)), 1
    yield file(wrapped(clip(scratch / "a.mp4"), 11)), 2
    sei = b"\0\0\0\1\6\5\x10sixteen letters.\x80"
    (bare := scratch / "a.h264").write_bytes(sei + clip(bare).read_bytes())
    yield file(wrapped(bare, 10)), 2
    yield file(wrapped(clip(scratch / "a.mp4", opening=[x_ray()]), 15)), 2
    yield file(instance(paperwork())), 0
    yield file(instance(fresh(), BodyPartExamined="ESOPHAGUS")), 0


def write_other_kinds(folder):
    """Returns how many pictures count."""
    folder.mkdir()
    Image.fromarray(fresh()).save(folder / "p3.png", icc_profile=display_p3_profile())
    cv2.imwrite(str(folder / "deep.png"), fresh()[..., ::-1].astype(np.uint16) * 16)
    (folder / "form.png").write_bytes(encoded(paperwork()))
    clip(folder / "x-ray first.mp4", opening=[x_ray()])
    clip(folder / "hd.avi", "-vf", "scale=960:720:out_color_matrix=bt709", "-c:v", "mpeg4", "-q:v", 2)
    clip(folder / "a.wmv", "-c:v", "wmv2", "-q:v", 2)
    clip(folder / "a.mxf", *MPEG2)
    clip(folder / "a.flv", *H264)
    whole = clip(folder / "part 1.ts").read_bytes()
    (folder / "part 1.ts").write_bytes(whole[: len(whole) // 3])
    (folder / "part 2.ts").write_bytes(whole[len(whole) // 3 :])
    return 2 + 6 * 2


def rows(frames):
    return [(frame["key"], frame["time_seconds"], frame["flaw"]) for frame in frames]


def test_score_import_and_the_bridge_agree_on_every_odd_kind(settings, model, model_folder, tmp_path):
    (folder := tmp_path / "files" / "dicom").mkdir(parents=True)
    expected = write_other_kinds(folder.with_name("other"))
    for number, (data, counted) in enumerate(odd_dicom(tmp_path)):
        (folder / str(number)).write_bytes(data)
        expected += counted

    masks = (Mask(left=0.5, top=0.4, right=0.6, bottom=0.45),)
    with Service(settings.model_copy(update={"masks": masks}), model) as service:
        there = service.run("score", folder.parent, "--json").stdout.splitlines()
        as_json = json.dumps([mask.model_dump() for mask in masks])
        here = service.run(
            "score", folder.parent, "--json", "--model", model_folder, masks=as_json
        ).stdout.splitlines()
        other, dicom = (rows(json.loads(line)["frames"]) for line in there)
        assert [rows(json.loads(line)["frames"]) for line in here] == [other, dicom]
        counted = {key for key, _, flaw in other + dicom if not flaw}
        assert len(counted) == expected

        service.run("import", folder.parent)
        assert {key for split in Split for key in service.platform.pool.members(split).keys} == counted

        bridge = BridgeProcess(tmp_path, settings.port, service.token("bridge", "system"))
        try:
            bridge.start()
            for file in folder.iterdir():  # not through a sender, which would mend or refuse some
                header, copy = identify(file).header, shutil.copy(file, tmp_path / "copy")
                bridge.ledger.arrive(
                    header, 3600, partial(Spool(bridge.state).add, uid=header.uid, file=copy)
                )
            (info,) = service.admin.studies(bridge.score().patient)
        finally:
            bridge.kill()
        assert rows(service.admin.study(info.study_id).model_dump(mode="json")["curve"]["frames"]) == dicom
