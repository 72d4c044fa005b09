import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endorank.cohort.manifest import read_manifest
from endorank.cohort.marks import with_marks_from
from endorank.cohort.order import orders_of
from endorank.cohort.visit import Visit
from endorank.errors import InvalidInput
from endorank.ranker.grades import Grade


def read(tmp_path, text):
    (file := tmp_path / "trial.csv").write_text(text)
    return read_manifest(file)


def test_a_sheet_as_people_keep_it(tmp_path):
    text = "Trial\nFile;Patient ID;Day;Arm;Mayo;Site;Note\na;007;-3;Placebo;1,5;A;\n;007;56.0;;;;\nb;8;;placebo;;B;\n"
    assert read(tmp_path, text) == [
        Visit("007", "a", -3, arm="Placebo", grade=Grade(1, 2), others={"site": "A", "note": None}),
        Visit("007", None, 56, arm="Placebo", others={"site": None, "note": None}),
        Visit("8", "b", arm="Placebo", others={"site": "B", "note": None}),
    ]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["path", "patient_id", "day", "visit"], ["a", 7, 56, 2]):
        book.active.append(row)
    book.save(tmp_path / "trial.xlsx")
    assert read_manifest(tmp_path / "trial.xlsx") == [Visit("7", "a", 56, "2")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path\na", "one named patient_id"),
        ("path,patient_id\na,", "line 2: patient_id is empty"),
        ("patient_id,path\np,a\nTotal: 1,", "line 3: path is empty"),
        ("path,patient_id,day\na,p,2026-01-02", "not a whole number"),
        ("path,patient_id,day\na,p,1.000", "not a whole number"),
        ("path,patient_id,arm\na,p,\x07", "arm must be"),
        ("path,patient_id,arm\na,p,x\nb,p,y", "more than one arm: x, y"),
        ("path,patient_id\na,p1\nb,P1", "differ only in their capitals"),
        ("path,patient_id,study_id\na,p,UC-1\nb,q,UC-1", "study_id UC-1 is in 2 rows"),
        ("path,patient_id\na,p\na,q", "path a is in 2 rows"),
        ("path,patient_id,day\na,p,56\nb,p,\nc,p,0", "order of patient p's visits is unclear"),
        ("path,patient_id,arm\n" + "".join(f"{n},{n},{n}\n" for n in range(21)), "21 arms"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["s,"], None),
        ([",a\\1"], None),
        ([",c"], "c is not"),
        (["s,b"], "s with the path b"),
        (["s,", ",a/1"], "alike"),
    ],
)
def test_each_mark_needs_its_one_examination(tmp_path, names, cause):
    visits = [Visit("p", "a/1", study_id="s"), Visit("p", "b")]
    rows = "".join(f"{name},withdrawal,5\n" for name in names)
    (file := tmp_path / "marks.csv").write_text(f"study_id,path,kind,start\n{rows}")
    if cause:
        with pytest.raises(InvalidInput, match=cause):
            with_marks_from(file, visits)
    else:
        assert [len(visit.marks) for visit in with_marks_from(file, visits)] == [1, 0]


@given(st.permutations(["Screening", "Week -2", "Baseline", "Week 8", "week 52"]))
def test_numbered_visits_have_their_order_however_they_are_listed(labels):
    (order,) = orders_of([Visit("p", label=label) for label in labels])
    assert [labels[row] for row in order.rows] == ["Screening", "Week -2", "Baseline", "Week 8", "week 52"]
    assert order.is_stated


def test_days_go_before_names_and_unlike_names_keep_their_rows():
    assert orders_of([Visit("p", day=100, label="V1"), Visit("p", day=9, label="V2")]) == [([1, 0], True)]
    assert orders_of([Visit("p", label="Week 8"), Visit("p", label="Month 6")]) == [([0, 1], False)]
