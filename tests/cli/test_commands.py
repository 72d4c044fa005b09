import json

import pytest
from PIL import Image

from endorank.datasets.entry import Split
from endorank.experiments import synthetic
from endorank.frames.cleaning import clean
from endorank.frames.masks import Mask
from endorank.ranker.model import Model
from support.pictures import TINY_OPTIONS, picture
from support.raters import answer_all, fill_pool
from support.service import Service, endorank


@pytest.fixture
def study(tmp_path):
    (folder := tmp_path / "étude 1").mkdir()
    files = {"10.JPG": picture(1, 3), "2.jpg": picture(2, 0), "3.jpg": synthetic.jpeg(synthetic.red_out(0))}
    for name, data in (files | {"Thumbs.db": b"x", "._2.jpg": b"x", ".DS_Store": b"x"}).items():
        (folder / name).write_bytes(data)
    return folder


def test_scoring_here_and_through_the_gateway_agree(service, study, model_folder, tmp_path):
    (study / "4.png").write_text("not a picture")
    here = endorank("score", study, "--model", model_folder, "--json", "--out", tmp_path / "out", status=1)
    there = service.run("score", study, "--json", status=1)

    frames, served = (json.loads(result.stdout)["frames"] for result in (here, there))
    assert [frame["source"] for frame in frames] == [
        str(study / name) for name in ("2.jpg", "3.jpg", "4.png", "10.JPG")
    ]
    assert [(frame["assessable"], frame["score"] is None) for frame in frames] == [
        (True, False),
        (False, False),
        (False, True),
        (True, False),
    ]
    assert [frame["score"] for frame in served] == pytest.approx(
        [frame["score"] for frame in frames], abs=0.02
    )
    assert json.loads(here.stdout)["summary"]["worst_frames"][0] == 3
    assert (tmp_path / "out" / "summary.csv").read_text().splitlines()[1].startswith(",True,")
    assert all("4.png: the format is unknown" in result.stderr for result in (here, there))
    assert len((tmp_path / "out" / "curve.csv").read_text().splitlines()) == 5
    assert Image.open(tmp_path / "out" / "curve.png").format == "PNG"

    study_id = json.loads(there.stdout)["study_id"]
    assert study_id in service.run("studies", "list").stdout
    assert "2 of 4 frames assessable, 1 rejected" in service.run("studies", "show", study_id).stdout
    assert "Change: +0.00" in service.run("studies", "compare", study_id, study_id).stdout


def test_a_campaign_from_the_command_line(service, drawn_data, tmp_path):
    assert "120" in service.run("import", drawn_data).stdout
    assert "already there" in service.run("import", drawn_data).stdout
    service.run("campaign", "start", "--r", 40, "--K", 1, "--set", "test_pairs=10", *TINY_OPTIONS)
    plan = service.admin.campaign().plan
    service.run("campaign", "start", "--K", 2)
    assert service.admin.campaign().plan == plan.changed(k=2)
    assert "still open" in service.run("campaign", "next", status=1).stderr
    service.run("answers", "import", "--grades", drawn_data)
    answer_all(service.admin, fill_pool(service.admin, drawn_data))
    service.run("campaign", "next")

    model = json.loads(service.run("campaign", "status", "--json").stdout)["rounds"][0]["model"]
    assert model["grade_levels"] == [0, 1, 2, 3]
    assert model["model_id"] in service.run("models", "promote", model["model_id"], "--force").stdout
    assert model["model_id"] not in service.run("models", "rollback").stdout
    service.run("answers", "export", tmp_path / "answers.csv")
    assert "Added 0 answers" in service.run("answers", "import", tmp_path / "answers.csv").stdout
    assert "admin,rolled back to" in service.run("audit").stdout


def test_unusable_rows_reach_neither_the_pool_nor_the_grades(service, study):
    data = study / "labels.csv"
    data.write_text("path,grade,unusable\n2.jpg,0,\n10.JPG,3,dye\n")
    assert "1       skipped: marked unusable" in service.run("import", data).stdout
    assert sum(len(service.platform.pool.members(split).keys) for split in Split) == 1

    service.run("import", study)  # the folder does not say that one is unusable
    result = service.run("answers", "import", "--grades", data)
    assert "Added 1 answers" in result.stdout
    assert "Left out 1 rows that are marked unusable" in result.stderr


def test_doctor_says_what_to_fix(service, model):
    assert f"serves model {model.id}" in service.run("doctor").stdout
    report = service.run("doctor", status=1, host="0.0.0.0", s3_buckt="x", token="wrong").stdout
    assert all(
        cause in report for cause in ("did you mean ENDORANK_S3_BUCKET", "needs TLS", "token is unknown")
    )


def test_a_model_folder_joins_the_registry_unpromoted_and_leaves_unchanged(service, model, tmp_path):
    (other := model.amended(calibration=None)).write(tmp_path)
    service.run("models", "add", tmp_path)
    assert {info.model_id: info.served for info in service.admin.models()} == {
        model.id: True,
        other.id: False,
    }
    assert "not calibrated" in service.run("models", "promote", other.id).stderr
    service.run("models", "export", other.id, tmp_path / "copy")
    assert Model.read(tmp_path / "copy") == other


def test_an_import_from_a_folder_applies_the_services_masks(settings, study):
    mask = Mask(left=0.4, top=0.4, right=0.6, bottom=0.6)
    with Service(settings.model_copy(update={"masks": (mask,)})) as service:
        assert "of 2 patients" in service.run("import", study).stdout
        pooled = {key for split in Split for key in service.platform.pool.members(split).keys}
    assert pooled == {clean((study / name).read_bytes(), masks=(mask,)).key for name in ("2.jpg", "10.JPG")}


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["score", ".", "--model", "."], {}, "no images"),
        (["score", ".", "--model", "74a43166e2bf9602"], {}, "leave out --model"),
        (["studies", "list"], {}, "no token"),
        (["studies", "list", "--server", "127.0.0.1:1"], {"token": "t"}, "127.0.0.1:1 is not available"),
        (["studies", "list", "--server", "localhost"], {}, "not HOST:PORT"),
        (["train", ".", "--out", "m", "--set", "dropot=1"], {}, "dropot: there is no such setting"),
        (["migrate"], {"masks": "[1"}, "must be JSON"),
        (["migrate"], {"database_url": "mysql://user:secret@host"}, "postgresql://"),
    ],
)
def test_a_mistake_gets_one_clear_line(arguments, settings, cause, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    error = endorank(*arguments, cwd=empty, status=1, **settings).stderr
    assert (cause in error, "secret" in error) == (True, False)


def test_a_port_in_use_is_named_before_ray_starts(service):
    assert f"port {service.settings.port}" in service.run("serve", status=1).stderr
