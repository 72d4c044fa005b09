"""Reading DICOM and video: each known trap, with the right pixel value or count."""

import cv2
import numpy as np
import pytest
from pydicom import uid

from endorank.frames.cleaning import clean, clean_pixels
from endorank.frames.files import picture_files
from endorank.media.examinations import find_examinations
from endorank.media.mucosa import shows_mucosa
from support.dicom import NAME, filmed, instance, mucosa, paperwork, saved, written
from support.media import FLAT, RAMP
from support.pictures import encoded, real_data

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")  # as the product does; pytest resets filters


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
    skipped = []
    studies = find_examinations(picture_files([tmp_path]), lambda what, _: skipped.append(what[-1]), None)
    shots = [
        [shot.name[-1] for shot in s.shots(5, (), lambda what, _: skipped.append(what[-1]))] for s in studies
    ]
    assert (shots, skipped) == ([["0"], ["2"]], list("13456"))


def test_videos_of_one_study_do_not_overlap(tmp_path):
    (study,) = find_examinations([filmed(RAMP, tmp_path / "a.mp4")] * 2, None, None)
    assert [shot.time_seconds for shot in study.shots(1, (), None)] == [0, 1, 4, 5]


@pytest.mark.parametrize("paper", [(250, 250, 245), (240, 190, 180), (250, 220, 150), (30, 60, 170)])
@pytest.mark.parametrize("darkest", [1, 0.6])
def test_paperwork_is_not_mucosa(paper, darkest):
    assert not shows_mucosa(clean_pixels(paperwork(paper, darkest)).pixels)


def test_a_menu_a_full_page_and_a_form_on_a_desk_are_not_mucosa():
    down = np.linspace(0, 1, 576)[:, None, None] * np.ones((1, 720, 1))
    menu = written(((10, 20, 90) + down * (30, 100, 130)).astype(np.uint8), NAME, (60, 80), "white", 22)
    page = written(paperwork((180, 210, 250), 0.5), f"{NAME * 5}\n" * 50, (10, 10), "black", 16)
    desk = np.full((760, 660, 3), (60, 70, 90), np.uint8)
    desk[60:, 120:620] = paperwork()
    lamp = 1 - 0.4 * np.add.outer(np.linspace(-1, 1, 760) ** 2, np.linspace(-1, 1, 660) ** 2)
    for pixels in (menu, page, (desk * lamp[..., None]).astype(np.uint8)):
        assert not shows_mucosa(clean_pixels(pixels).pixels)


def test_real_colitis_is_mucosa_in_any_light_but_not_in_grey():
    files = picture_files([real_data("hyperkvasir-uc/images/ulcerative-colitis-grade-3")])
    stills = [clean(file.read_bytes()).pixels for file in files]
    assert len(stills) > 100 and all(map(shows_mucosa, stills))
    narrow_band, dye = [[0, 0.9, 0], [0, 0.2, 1.1], [0, 0.1, 1]], np.diag([0.35, 0.8, 1.4])
    for mixture, share in ((narrow_band, 1), (dye, 1), (np.full((3, 3), 1 / 3), 0)):
        passed = [shows_mucosa(cv2.transform(still, np.array(mixture))) for still in stills[::2]]
        assert np.mean(passed) == pytest.approx(share, abs=0.05)
