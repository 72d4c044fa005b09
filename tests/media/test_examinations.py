"""Sorting files into examinations."""

import pytest
from pydicom import uid

from endorank.frames.files import picture_files
from endorank.media.examinations import find_examinations
from endorank.media.reader import Reader
from support.dicom import filmed, instance, mucosa, paperwork, saved
from support.media import FLAT, RAMP
from support.pictures import encoded

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")  # as the product does; pytest resets filters

READER = Reader(fps=1, masks=lambda _: ())


def test_a_disc_is_sorted_into_its_studies(tmp_path):
    image = instance(mucosa(1))
    others = [
        instance(mucosa(2), StudyInstanceUID="2.25.2"),
        instance(mucosa(3), uid.CTImageStorage),
        instance(mucosa(4), uid.SecondaryCaptureImageStorage, ConversionType="SD"),
        instance(mucosa(5), uid.SecondaryCaptureImageStorage, Modality="US"),
        instance(paperwork()),
    ]
    for at, one in enumerate([image, image, *others]):
        saved(one, tmp_path / "DICOM" / f"IM{at}")
    for name in ("DICOMDIR", "viewer.exe", "logo.png"):
        (tmp_path / name).write_bytes(encoded(FLAT))
    found = find_examinations(picture_files([tmp_path]))
    skipped = [file.name for file, _ in found.skipped]

    def names(examination):
        readings = examination.read(READER, lambda origin, _: skipped.append(origin.source.path.name))
        return [reading.origin.source.path.name for _, _, reading in readings]

    assert list(map(names, found.examinations)) == [["IM0"], ["IM2"]]
    assert skipped == ["IM1", "IM3", "IM4", "IM5", "IM6"]


def test_videos_of_one_study_do_not_overlap(tmp_path):
    (study,) = find_examinations([filmed(RAMP, tmp_path / "a.mp4")] * 2).examinations
    assert [seconds for _, seconds, _ in study.read(READER, None)] == [0, 1, 4, 5]
