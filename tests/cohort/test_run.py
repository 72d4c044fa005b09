"""`endorank score MANIFEST` and `studies list`, as they are run."""

import json
import os
import re
import shlex
from contextlib import nullcontext
from pathlib import Path

import pytest
from pydicom import Dataset

import endorank
from endorank.cli.reading import shown_progress
from endorank.client import Capture, Client
from endorank.cohort.manifest import read_manifest
from endorank.cohort.paths import ExaminationPaths
from endorank.cohort.run import CohortRun
from endorank.cohort.scorers import OnServer
from endorank.cohort.stored import stored_table
from endorank.errors import InvalidInput, Unavailable
from endorank.ingest.scoring import ThroughGateway
from endorank.registry import promotions
from endorank.studies.messages import Mark, Start
from support.cohorts import command, rows_of, stills
from support.dicom import filmed, instance, mucosa, saved
from support.pictures import captures, picture

GUIDE = (Path(__file__).parents[2] / "docs" / "trial.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch, settings, model_folder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ENDORANK_PORT", str(settings.port))
    Path("model").symlink_to(model_folder)


@pytest.fixture
def no_drawing(monkeypatch):
    """Drawing takes most of a small run's time, and the guide's test covers it."""
    monkeypatch.setattr("endorank.studies.picture.curve_png", lambda *_, **__: b"")
    monkeypatch.setattr("endorank.cohort.report.Report._write_figures", lambda *_: {})


def score(*options, status=0):
    """The table's rows, and how many of them were reused."""
    result = command("score", "trial.csv", "--out", "results", "--json", *options, status=status)
    return json.loads(result.stdout), result.stderr.count("as before")


def test_the_guide(service):
    for name, text in zip(["trial.csv", "marks.csv"], blocks("csv"), strict=True):
        Path(name).write_text(text)
    stills(Path("P01/baseline"), 1, 3)
    filmed([mucosa(seed, 0) for seed in range(8)], Path("P01/week-8.mp4"), rate=4)
    Path("P02/baseline").mkdir(parents=True)
    saved(instance(mucosa(2, 2)), Path("P02/baseline/IM1"))

    tables = []
    for line in "".join(blocks("sh")).splitlines():
        words, _, file = line.partition(" > ")
        printed = command(*shlex.split(words)[1:]).stdout
        tables.append(rows_of(printed if file else Path("results/studies.csv").read_text()))
    unmarked, here, served, stored = tables

    assert [table[1]["frames_assessable"] for table in (unmarked, here)] == ["8", "6"]
    assert here[1]["worst_grade_rectum"] == here[1]["worst_grade"]
    assert "(biopsy)" in Path("results/report.html").read_text()
    assert [row["no_grade"] for row in here] == ["", "", "", "missed"]
    assert int(here[1]["worst_grade_change"]) == int(here[1]["worst_grade"]) - int(here[0]["worst_grade"]) < 0
    for column in ("patient_id", "day", "worst_grade", "worst_grade_change", "marks"):
        assert [row[column] for row in here] == [row[column] for row in served]
        assert [row[column] for row in served[:3]] == [row[column] for row in reversed(stored)]
    assert set(served[0]) ^ set(stored[0]) == {"site", "created_at"}
    assert [row["responder"] for row in rows_of(Path("results/patients.csv").read_text())] == [
        "True",
        "False",
    ]
    for link in re.findall(r'href="([^"]*)"', Path("results/report.html").read_text()):
        assert Path("results", link).read_bytes().startswith(b"\x89PNG")
    named = re.findall(r"`(\w+)`", GUIDE.partition("`studies.csv` has")[2].partition("\n## ")[0])
    assert {name for name in named if "_" in name} <= set(served[0])


def test_a_bad_examination_is_a_row_and_the_rest_go_on(no_drawing):
    for name in ("good", "partly", "two"):
        stills(Path(name), 1, 1)
    Path("partly/2.jpg").write_text("not a picture")
    saved(instance(mucosa(1)), Path("two/IM1"))
    Path("empty").mkdir()
    Path("results").mkdir()
    Path("cut.mp4").write_bytes(b"no video")
    paths = ["absent", "cut.mp4", "empty", "two", "results", "partly", "good"]
    Path("trial.csv").write_text("path,patient_id\n" + "".join(f"{path},../p\n" for path in paths))

    rows, _ = score("--model", "model", status=1)
    causes = ["no file or folder absent", "cut.mp4", "no images", "holds 2 examinations", "another --out"]
    for row, cause in zip(rows, causes, strict=False):
        assert (row["evaluable"], row["no_grade"], cause in row["error"]) == (False, "failed", True)
    assert [(row["evaluable"], row["frames_rejected"]) for row in rows[5:]] == [(True, 1), (True, 0)]
    assert {Path("results", row["curve"]) for row in rows[5:]} == set(Path("results/curves").iterdir())


def test_a_curve_is_reused_only_if_nothing_that_it_rests_on_has_changed(no_drawing, model, monkeypatch):
    stills(Path("a"), 1, 3)
    Path("trial.csv").write_text("path,patient_id\na,p\n")
    options = ["--model", "model"]

    def is_scored_once_more():
        return [score(*options)[1] for _ in range(2)] == [0, 1]

    assert is_scored_once_more()
    Path("trial.csv").write_text("path,patient_id,arm,grade\na,p,Drug,3\n")
    (row,), reused = score(*options)
    assert (row["arm"], reused) == ("Drug", 1)

    still = Path("a/1.jpg")
    before = still.stat()
    still.write_bytes(picture(2, 0).ljust(before.st_size))
    os.utime(still, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert still.stat().st_size == before.st_size
    assert is_scored_once_more()
    options += ["--fps", 2]
    assert is_scored_once_more()
    monkeypatch.setenv("ENDORANK_MASKS", '[{"left": 0, "top": 0, "right": 0.1, "bottom": 0.1}]')
    assert is_scored_once_more()
    Path("marks.csv").write_text("path,kind,first_index,last_index,segment\n./a/,segment,0,0,rectum\n")
    options += ["--marks", "marks.csv"]
    assert is_scored_once_more()
    model.amended(mask_seed=7).write(Path("other"))
    options[1] = "other"
    assert is_scored_once_more()
    Path("results/curves/p/scored.json").write_text('{"basis"')
    assert is_scored_once_more()
    Path("results/curves/p/curve.csv").unlink()
    assert is_scored_once_more()

    still.write_text("not a picture")
    score(*options, status=1)
    assert [file.name for file in Path("results/curves/p").iterdir()] == ["scored.json"]


def test_a_folder_that_holds_a_later_visit_gets_no_grade_from_it(no_drawing):
    stills(Path("p"), 1, 0)
    stills(Path("p/week-8"), 2, 3)
    Path("trial.csv").write_text("path,patient_id,day\np,p,0\np/week-8,p,56\n")
    (outer, inner), _ = score("--model", "model", status=1)
    assert "holds another row's examination, p/week-8" in outer["error"]
    assert (outer["worst_grade"], inner["evaluable"]) == (None, True)


def test_a_run_that_breaks_off_leaves_no_old_table_and_no_old_marks(no_drawing, service, monkeypatch):
    stills(Path("a"), 1, 3)
    Path("trial.csv").write_text("path,patient_id\na,p\n")
    Path("marks.csv").write_text("path,kind,first_index,last_index,reason\na,exclude,0,0,biopsy\n")
    score("--marks", "marks.csv")

    def lost(*_):
        raise Unavailable("the service is out of reach")

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(ThroughGateway, "score", lost)
        score()
    assert [file.name for file in Path("results").iterdir()] == ["curves"]
    (row,), _ = score()
    assert (row["evaluable"], row["marks"]) == (True, "")


def test_one_examination_takes_only_its_own_rows_of_a_cohorts_marks():
    for folder in ("p1/week-8", "p2/week-8"):
        stills(Path("exams", folder), 1, 3)
    sheet = "path,kind,first_index,last_index,segment\nP1\\week-8,segment,0,0,rectum\n"
    Path("marks.csv").write_text(sheet)
    model = endorank.load("model")
    with pytest.raises(InvalidInput, match="none of those would be exams/p2/week-8"):
        model.curve("exams/p2/week-8", marks="marks.csv")
    with pytest.raises(InvalidInput, match="none of those"):
        command("score", "exams/p2/week-8", "--model", "model", "--marks", "marks.csv")

    Path("marks.csv").write_text(sheet + "p2/week-8,segment,0,0,sigmoid\n")
    assert model.curve("exams/p1/week-8", marks="marks.csv").frames[0].segment == "rectum"
    assert model.curve("exams/p2/week-8", marks="marks.csv").frames[0].segment == "sigmoid"


def test_through_a_service_nothing_is_stored_twice_and_all_have_one_model(no_drawing, service, model):
    stills(Path("a"), 1, 3)
    stills(Path("b"), 2, 0)
    Path("trial.csv").write_text("path,patient_id,day,study_id\na,p,0,\nb,p,56,theirs\n")
    assert [score()[1] for _ in range(2)] == [0, 2]
    service.admin.delete_study("theirs")
    assert score()[1] == 1

    newer = service.platform.models.put(model.amended(mask_seed=7))
    promotions.push(service.platform.database, newer, "admin")
    rows, reused = score()
    curves = [json.loads(Path("results", row["curve"], "curve.json").read_text()) for row in rows]
    assert ([one["model_id"] for one in rows + curves], reused) == ([newer] * 4, 0)
    assert len(list(service.admin.studies())) == 2

    stills(Path("a"), 3, 0)
    stills(Path("b"), 4, 3)
    (renewed, refused), _ = score(status=1)
    assert renewed["worst_grade"] < rows[0]["worst_grade"]
    assert "studies delete" in refused["error"]


def test_a_stored_studys_marks_count_until_the_sheet_changes(no_drawing, service):
    stills(Path("a"), 1, 3)
    Path("trial.csv").write_text("path,patient_id,study_id\na,p,s\n")
    Path("marks.csv").write_text("study_id,kind,first_index,last_index,segment\ns,segment,0,0,rectum\n")
    score("--marks", "marks.csv")
    service.admin.add_marks("s", [Mark(kind="exclude", first_index=0, last_index=0, reason="biopsy")])
    (row,), _ = score("--marks", "marks.csv")
    assert (row["evaluable"], row["marks"].count("from frame")) == (False, 2)
    (row,), _ = score()
    assert (row["evaluable"], row["marks"]) == (True, "")


@pytest.mark.parametrize("how", [["--model", "model"], ["--study-id", "s"]])
def test_one_examination_has_its_dicom_regions_and_then_its_sheets_marks(service, how):
    Path("a").mkdir()
    region = Dataset()
    region.CodeValue, region.CodingSchemeDesignator, region.CodeMeaning = "34402009", "SCT", "Rectum"
    for number in (1, 2):
        saved(
            instance(mucosa(number), InstanceNumber=number, AnatomicRegionSequence=[region]),
            Path(f"a/{number}"),
        )

    def segments(*options):
        frames = json.loads(command("score", "a", "--json", *how, *options).stdout)["frames"]
        return [frame["segment"] for frame in frames]

    assert segments() == ["rectum", "rectum"]
    Path("marks.csv").write_text("kind,first_index,last_index,segment\nsegment,0,0,sigmoid\n")
    assert segments("--marks", "marks.csv") == ["sigmoid", "rectum"]
    Path("marks.csv").write_text("kind,start\nwithdrawal,60\n")
    assert "covers no frame" in command("score", "a", *how, "--marks", "marks.csv", status=1).stderr


def test_a_service_that_is_lost_makes_no_patient_fail(service):
    stills(Path("a"), 1, 3)
    (manifest := Path("trial.csv")).write_text("path,patient_id\na,p\n")
    scorer = OnServer(ThroughGateway(Client(patience_seconds=0), 5, None))
    following = nullcontext(shown_progress(lambda: None))
    visits = read_manifest(manifest)
    run = CohortRun(
        scorer, ExaminationPaths(manifest, visits), Path("results"), print, lambda _: following, print
    )
    service.stop()
    with pytest.raises(Unavailable):
        list(run.outcomes(visits))
    service.start()


def test_stored_changes_need_days_one_model_and_a_whole_study(service, model):
    def send(study_id, severity, **fields):
        service.admin.stream_study(
            study_id, [Capture(index=0, image=picture(1, severity))], patient_id="p", **fields
        )

    send("later", 0, day=56)
    send("first", 3, day=0)
    send("undated", 0)
    service.platform.studies.open(Start(study_id="cut", patient_id="p", day=9), "admin").add(captures(1))
    newer = service.platform.models.put(model.amended(mask_seed=7))
    promotions.push(service.platform.database, newer, "admin")
    send("other model", 0, day=99)

    rows = {row["study_id"]: row for row in stored_table(service.admin).rows}
    changes = {name: row["worst_grade_change"] for name, row in rows.items()}
    assert changes.pop("later") < changes.pop("first") == 0
    assert set(changes.values()) == {None}
    assert (rows["cut"]["no_grade"], rows["cut"]["worst_grade"]) == ("incomplete", None)
    assert json.loads(command("studies", "list", "later", "--json").stdout) == [rows["later"]]
    assert len(rows_of(command("studies", "list", "--csv", "--limit", 2).stdout)) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "needs --out"),
        (["--out", "results", "--day", 0], "takes no --study-id"),
        (["--out", "."], "would replace studies.csv"),
        (["--out", "results"], "names nothing to score"),
    ],
)
def test_a_run_that_cannot_work_is_refused_at_once(options, cause):
    Path("studies.csv").write_text("path,patient_id\nabsent,p\n")
    assert cause in command("score", "studies.csv", *options, status=1).stderr
    assert not Path("results").exists()
