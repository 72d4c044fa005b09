import pytest
from hypothesis import given
from hypothesis import strategies as st

from endorank.errors import InvalidInput
from endorank.studies.mark_sheets import Named, read_marks, read_marks_by_examination
from endorank.studies.messages import Mark
from endorank.studies.wording import time_in_words

HEADER = "kind,start,end,segment,reason\n"
COHORT = "study_id,path,kind,start\na,,withdrawal,1\nb,,withdrawal,2\n,c.mp4,withdrawal,3\n"


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    def write(text):
        (file := tmp_path_factory.getbasetemp() / "marks.csv").write_text(text)
        return file

    return write


def test_a_sheet_as_people_write_it(sheet):
    text = "Kind;From;To;Segment;Reason;Note\nWithdrawal;5:12\nSegment;312;0:07:40;Sigmoid colon;;x\n"
    text += "exclude;8,5;9.25;;biopsy, second\n" * 2
    assert read_marks(sheet(text)) == [
        Mark(kind="withdrawal", start_seconds=312),
        Mark(kind="segment", start_seconds=312, end_seconds=460, segment="sigmoid"),
        Mark(kind="exclude", start_seconds=8.5, end_seconds=9.25, reason="biopsy, second"),
    ]


@given(st.integers(0, 400_000))
def test_a_time_reads_as_it_is_shown(sheet, tenths):
    (mark,) = read_marks(sheet(f"{HEADER}withdrawal,{time_in_words(tenths / 10)}"))
    assert mark.start_seconds == tenths / 10


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("exclude,1,2", "line 2: a stretch that is left out needs a reason"),
        ("exclude,1,,,biopsy", "needs an end"),
        ("exclude,2,1,,biopsy", "must end after it starts"),
        ("segment,1,2", "needs a segment"),
        ("segment,1,2,liver", "'rectum'"),
        ("biopsy,1,2", "'exclude'"),
        ("withdrawal", "needs a start"),
        ("withdrawal,1:75", "neither seconds"),
        ('withdrawal,"1,265"', "thousands or decimals"),
        ("withdrawal,-3", "neither seconds"),
        ("withdrawal,00:10:00", "write them as seconds"),
        ("withdrawal,1\nwithdrawal,2", "contradicts"),
        ("segment,0,90,rectum\nsegment,5,9,rectum\nsegment,80,99,sigmoid", "overlaps"),
    ],
)
def test_a_slip_is_named(sheet, rows, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_marks(sheet(HEADER + rows))


def test_a_cohorts_rows_name_their_examinations(sheet):
    assert list(read_marks_by_examination(sheet(COHORT))) == [("a", None), ("b", None), Named(None, "c.mp4")]
    with pytest.raises(InvalidInput, match="needs a study_id or a path"):
        read_marks_by_examination(sheet(COHORT + ",,withdrawal,4"))
    with pytest.raises(InvalidInput, match="3 examinations"):
        read_marks(sheet(COHORT))


def test_one_study_takes_only_its_own_rows(sheet):
    file = sheet(COHORT.rpartition(",c.mp4")[0])
    assert [mark.start_seconds for mark in read_marks(file, "b")] == [2]
    with pytest.raises(InvalidInput, match="no row with the study_id c"):
        read_marks(file, "c")
