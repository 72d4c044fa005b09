"""endorank evaluate and endorank calibrate, on drawn frames."""

import csv
import json

import pytest

import endorank
from endorank.adaptation.distances import with_max_distance
from endorank.errors import InvalidInput, NotReady
from endorank.experiments import synthetic
from endorank.frames.cleaning import clean
from endorank.ranker.model import Model
from endorank.ranker.weights import pack, unpack
from endorank.training.gate import fit_gate
from support.cohorts import stills
from support.commands import run_here
from support.pictures import picture


def printed(*arguments):
    return json.loads(run_here(*arguments, "--json").stdout)


@pytest.fixture(scope="module")
def foreign(model, tmp_path_factory):
    """A model that reads drawn frames too high, and finds most of them unfamiliar."""
    ranker = unpack(model)
    frames = {str(seed): clean(picture(seed, seed % 4)).pixels for seed in range(40)}
    ranker.set_gate(fit_gate(ranker, frames, {}, frames.get, max_views=80, seed=0))
    ranker.gate.max_doubt.fill_(1)
    cuts = model.card.calibration.cuts
    too_high = model.card.calibration.changed(cuts=[cut - (cuts[-1] - cuts[0]) for cut in cuts])
    gated = with_max_distance(pack(ranker), 1.0).amended(calibration=too_high)
    gated.write(folder := tmp_path_factory.mktemp("foreign"))
    return folder


@pytest.fixture
def sheet(drawn_data, tmp_path):
    """Writes some of the drawn frames' rows, and returns the file."""

    def with_rows(count, columns=("path", "grade", "patient_id"), more=""):
        rows = list(csv.DictReader(drawn_data.read_text().splitlines()))[:count]
        rows = [row | {"path": str(drawn_data.parent / row["path"])} for row in rows]
        lines = [",".join(columns), *(",".join(row.get(name, "") for name in columns) for row in rows)]
        (file := tmp_path / "site.csv").write_text("\n".join([*lines, more]))
        return file

    return with_rows


def test_evaluate_gives_the_figures_that_training_gave(model, model_folder, drawn_data):
    result = printed("evaluate", model_folder, drawn_data)
    recorded = model.card.provenance["metrics"]["test"]
    for name in ("overall", "neighbouring", "kappa", "calibration_error"):
        assert result[name] == pytest.approx(recorded[name], abs=0.02)
    assert (result["rows"], result["graded"], result["patients"]) == ("test", 24, 6)
    assert sum(sum(row.values()) for row in result["confusion"].values()) == 24
    assert "fewer than 10 patients" in result["cautions"][0]


def test_evaluate_says_what_is_withheld_rightly_and_wrongly(model, sheet, tmp_path):
    model.amended(calibration=None).write(tmp_path / "bare")
    for seed in (0, 1):
        (tmp_path / f"{seed}.jpg").write_bytes(synthetic.jpeg(synthetic.red_out(seed)))
    data = sheet(12, ("path", "grade", "unusable"), more="0.jpg,2-3,\n1.jpg,,wall")
    result = printed("evaluate", tmp_path / "bare", data)
    assert result["withheld_by_grade"]["2-3"]["reasons"] == {"red_out": 1}
    assert (result["withheld"]["withheld"], result["withheld_unusable"]["wall"]["share"]) == (1, 1)
    assert (result["kappa"], result["confusion"]) == (None, {})
    text = run_here("evaluate", tmp_path / "bare", data).stdout
    assert all(part in text for part in ("unusable: wall", "no patient_id", "gives no grades"))


def test_calibrate_mends_the_grades_and_the_limit_but_changes_no_score(foreign, sheet, tmp_path):
    result = printed("calibrate", foreign, sheet(60), "--out", tmp_path / "new")
    before, after = result["before"], result["after"]
    assert (result["grades_used"], result["cross_validated"], after["graded"]) == (60, True, 60)
    assert before["kappa"] < 0.5 < 0.7 < after["kappa"]
    assert after["withheld"]["share"] < 0.2 < 0.9 < before["withheld"]["share"]
    assert Model.read(tmp_path / "new").id == result["model_id"]
    assert "fitted to 60 graded frames" in (tmp_path / "new" / "README.md").read_text("utf-8")

    unseen = [synthetic.mucosa(severity, seed=900) for severity in (0, 3)]
    old, new = (endorank.load(folder).score(unseen) for folder in (foreign, tmp_path / "new"))
    assert new.score == pytest.approx(old.score)
    assert old.reason.tolist() == ["unfamiliar"] * 2
    assert new.grade[0] <= 1 < new.grade[1]
    assert (
        "holds a model"
        in run_here("calibrate", foreign, sheet(1), "--out", tmp_path / "new", status=1).stderr
    )


def test_calibrate_never_fits_to_test_rows(model_folder, sheet, tmp_path):
    text = run_here("calibrate", model_folder, sheet(40), "--fold=1", "--out", tmp_path / "new").stdout
    assert "32 of the 40 graded frames" in text
    assert "8 graded frames of 2 patients: the test rows" in text
    assert all("kappa" not in one for one in Model.read(tmp_path / "new").card.provenance["metrics"].values())


def test_calibrate_fits_to_no_copy_of_a_test_frame_and_no_flawed_frame(model_folder, sheet, tmp_path):
    def calibration(name, more=""):
        data = sheet(20, ("path", "grade", "patient_id", "unused"), f"test.jpg,3,held,test\n{more}")
        data.write_text(data.read_text().replace("unused", "split"))
        assert printed("calibrate", model_folder, data, "--out", tmp_path / name)["grades_used"] == 20
        return Model.read(tmp_path / name).card.calibration

    for name in ("test.jpg", "copy.jpg"):
        (tmp_path / name).write_bytes(picture(900, 3))
    (tmp_path / "wall.jpg").write_bytes(synthetic.jpeg(synthetic.red_out(0)))
    with_both = calibration("both", "copy.jpg,3,other,\nwall.jpg,0,other,")
    assert with_both.cuts == pytest.approx(calibration("neither").cuts, abs=0.01)


def test_the_other_rows_never_stand_in_for_test_rows_or_those_for_them(model_folder, sheet, tmp_path):
    data = sheet(4)  # of one patient, so most folds are empty
    with pytest.raises(InvalidInput, match="no test row"):
        run_here("evaluate", model_folder, data, "--fold=3")
    with pytest.raises(NotReady, match="only test rows have a grade"):
        run_here("calibrate", model_folder, data, "--fold=0", "--out", tmp_path / "new")


def test_a_manifests_test_rows_are_held_out(model_folder, tmp_path):
    rows = ["path,patient_id,grade,split"]
    for number in range(10):
        stills(tmp_path / f"v{number}", number, number % 4)
        rows.append(f"v{number},p{number},{number % 4},{'test' if number < 2 else 'train'}")
    (manifest := tmp_path / "manifest.csv").write_text("\n".join(rows))
    result = printed("calibrate", model_folder, manifest, "--out", tmp_path / "new")
    assert (result["grades_used"], result["cross_validated"], result["after"]["graded"]) == (8, False, 2)
    assert printed("evaluate", model_folder, manifest)["graded"] == 2
    manifest.write_text("\n".join(rows).replace("p9", "p0"))
    with pytest.raises(InvalidInput, match="patient p0 is in test rows and in others"):
        run_here("evaluate", model_folder, manifest)


def test_calibrate_takes_graded_examinations(foreign, tmp_path):
    rows = ["path,patient_id,grade,day", "absent,p0,1,9", ",p1,,9"]
    for number in range(16):
        (folder := tmp_path / f"visit-{number}").mkdir()
        for frame, severity in enumerate([3, *[number % 4] * 3]):
            (folder / f"{frame}.jpg").write_bytes(picture(100 * number + frame, severity))
        rows.append(f"{folder.name},p{number},{number % 4},0")
    (manifest := tmp_path / "manifest.csv").write_text("\n".join(rows))

    biopsies = [f"visit-{number},exclude,0,0,biopsy" for number in range(16)]
    (marks := tmp_path / "marks.csv").write_text(
        "\n".join(["path,kind,first_index,last_index,reason", *biopsies])
    )

    run = run_here("calibrate", foreign, manifest, "--marks", marks, "--out", tmp_path / "new", "--json")
    result = json.loads(run.stdout)
    assert "p0 day 9: there is no file or folder absent" in run.stderr
    assert (result["unit"], result["before"]["withheld"]["reasons"]) == (
        "examinations",
        {"model_does_not_fit": 16},
    )
    assert result["after"]["kappa"] > 0.7
    marks.write_text("kind,first_index,last_index,reason\nexclude,0,0,biopsy")
    assert endorank.load(tmp_path / "new").curve(tmp_path / "visit-4", marks=marks).summary.worst_grade <= 1


@pytest.mark.parametrize(
    ("rows", "error", "cause"),
    [
        ({"count": 4}, NotReady, "needs 8 graded frames"),
        ({"count": 8}, NotReady, "grade more patients"),
        ({"count": 4, "columns": ["path"]}, InvalidInput, "gives no frame a grade"),
        ({"count": 4, "more": "site.csv,1,p"}, InvalidInput, "site.csv: the format is unknown"),
    ],
)
def test_data_that_cannot_calibrate_writes_no_model(model_folder, sheet, tmp_path, rows, error, cause):
    with pytest.raises(error, match=cause):
        run_here("calibrate", model_folder, sheet(**rows), "--out", tmp_path / "new")
    assert not list(tmp_path.glob("new/*"))
