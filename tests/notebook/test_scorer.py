import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import endorank
from endorank.errors import InvalidInput
from endorank.experiments import synthetic
from support.commands import run_here
from support.dicom import instance, saved
from support.pictures import encoded, x_ray

MUCOSA = synthetic.mucosa(2, seed=1)


@pytest.fixture(scope="module")
def scorer(model_folder):
    return endorank.load(str(model_folder))


@pytest.fixture
def files(tmp_path):
    """Healthy, a red-out, no endoscopy, and severe."""
    (folder := tmp_path / "visit").mkdir()
    for number, pixels in enumerate(
        [synthetic.mucosa(0, 1), synthetic.red_out(0), x_ray(), synthetic.mucosa(3, 2)]
    ):
        (folder / f"{number}.png").write_bytes(encoded(pixels))
    return sorted(folder.iterdir())


def test_importing_endorank_imports_nothing_heavy():
    code = "import sys, endorank; print('load' in dir(endorank), {'numpy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True set()\n"


def test_frames_and_curves_agree_with_the_command(scorer, model_folder, files):
    printed = json.loads(run_here("score", *files, "--model", model_folder, "--json").stdout)
    result = scorer.score(map(str, files))
    for name in ("score", "uncertainty", "assessable", "grade"):
        expected = np.array([frame[name] for frame in printed["frames"]], float)
        np.testing.assert_allclose(getattr(result, name), expected, atol=1e-4)
    assert result.reason.tolist() == ["", "red_out", "not_endoscopy", ""]
    assert np.isnan(result.features).any(axis=1).tolist() == [False, False, True, False]
    assert result.grade_probabilities[[0, 3]].sum(axis=1) == pytest.approx(1)

    curve = scorer.curve(str(files[0].parent))
    assert curve.summary.worst_score == pytest.approx(printed["summary"]["worst_score"], abs=1e-4)
    assert curve._repr_png_().startswith(b"\x89PNG")
    assert str(files[3]) in curve.csv()
    assert all(len(repr(one)) < 400 for one in (scorer, curve, result, scorer.explain(files[0])))


def test_every_form_of_an_image_scores_alike(scorer, tmp_path):
    (file := tmp_path / "frame.png").write_bytes(encoded(MUCOSA))
    turned = Image.fromarray(np.rot90(MUCOSA))
    turned.getexif()[0x0112] = 6  # its orientation
    opaque = np.dstack([MUCOSA, np.full_like(MUCOSA[..., 0], 255)])
    dicom = saved(instance(MUCOSA), tmp_path / "frame.dcm")
    forms = [
        file,
        str(file),
        Image.open(file),
        turned,
        opaque,
        MUCOSA / 255,
        (MUCOSA / 255).astype(np.float16),
        dicom,
    ]
    expected = scorer.score(MUCOSA).score[0]
    for form in [*forms, MUCOSA[None], (MUCOSA,)]:
        assert scorer.score(form).score == pytest.approx([expected], abs=0.02)
    assert scorer.score([]).features.shape == (0, scorer.score(MUCOSA).features.shape[1])


def test_an_array_that_is_filled_again_keeps_each_frames_score(scorer):
    frames = [synthetic.mucosa(severity, seed=3) for severity in (0, 1, 2, 3)]

    def in_one_buffer():
        buffer = np.empty_like(MUCOSA)
        for frame in frames:
            buffer[:] = frame
            yield buffer

    assert scorer.score(in_one_buffer()).score == pytest.approx(scorer.score(frames).score)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (MUCOSA.astype(float), "floats from 0 to 255"),
        (MUCOSA / 128 - 1, "not normalised"),
        (np.full((9, 9, 3), np.nan), "nan"),
        (MUCOSA.astype(np.uint16), "of type uint16"),
        (MUCOSA.transpose(2, 0, 1), r"\[height, width, 3\], not \[3, "),
        (np.zeros((0, 9, 3), np.uint8), "RGB array"),
        (None, "a path, a PIL image"),
        ("absent.jpg", "no file or folder absent.jpg"),
        (".", "it is a folder"),
        (__file__, "test_scorer.py: the format is unknown"),
    ],
)
def test_an_image_that_could_be_misread_is_refused(scorer, image, cause):
    with pytest.raises(InvalidInput, match=cause):
        scorer.score(image)


def test_a_curve_is_of_one_examination_and_warns_of_what_it_leaves_out(scorer, files, tmp_path):
    (tmp_path / "other.png").write_bytes(encoded(MUCOSA))
    with pytest.raises(InvalidInput, match="2 examinations"):
        scorer.curve(tmp_path)
    with pytest.raises(InvalidInput, match="takes paths"):
        scorer.curve([MUCOSA])
    files[1].write_text("not a picture")
    with pytest.warns(UserWarning, match="1.png"):
        assert scorer.curve(files).summary.frames_rejected == 1


def test_a_heat_map_lies_over_the_cleaned_frame(scorer):
    explanation = scorer.explain(MUCOSA)
    assert explanation.heat.shape == explanation.frame.shape[:2] != MUCOSA.shape[:2]
    assert (explanation.heat.min(), explanation.heat.max()) == pytest.approx((0, 1))
    with pytest.raises(InvalidInput, match="does not look like endoscopy"):
        scorer.explain(x_ray())


def test_an_uncalibrated_model_gives_no_grades(model, tmp_path):
    model.amended(calibration=None).write(tmp_path)
    result = endorank.load(tmp_path).score(MUCOSA)
    assert (result.assessable[0], np.isnan(result.grade[0]), result.grade_probabilities.shape) == (
        True,
        True,
        (1, 0),
    )
