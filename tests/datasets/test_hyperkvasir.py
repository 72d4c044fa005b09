import pytest

from endorank.datasets.listing import list_entries
from endorank.errors import InvalidInput
from support.folders import with_files
from support.pictures import real_data

FINDINGS = "lower-gi-tract/pathological-findings"
LABELS = """Video file,Organ,Finding,Classification
a,Lower GI,ulcerative-colitis-grade-0-1,pathological-findings
b,Lower GI,ulcerative-colitis-grade-2,pathological-findings
c,Lower GI,polyps,pathological-findings
d,Upper GI,z-line,anatomical-landmarks
"""
FOLDS = """file-name;class-name;split-index
a.jpg;ulcerative-colitis-0-1;4
b.jpg;ulcerative-colitis-grade-2;0
c.jpg;polyp;1
d.jpg;normal-z-line;2
"""


@pytest.fixture
def published(tmp_path):
    with_files(
        tmp_path,
        f"{FINDINGS}/ulcerative-colitis-grade-0-1/a.jpg",
        f"{FINDINGS}/ulcerative-colitis-grade-2/b.jpg",
        f"{FINDINGS}/polyps/c.jpg",
        "upper-gi-tract/anatomical-landmarks/z-line/d.jpg",
    )
    (tmp_path / "image-labels.csv").write_text(LABELS)
    (tmp_path / "5_fold_split.csv").write_text(FOLDS)
    return tmp_path


def described(data):
    return [(entry.path.name, entry.grade, entry.patient_id, entry.fold) for entry in list_entries(data)]


@pytest.mark.parametrize("name", [".", "image-labels.csv", "5_fold_split.csv"])
def test_the_folder_and_either_csv_give_the_colitis_grades_with_the_official_folds(published, name):
    assert described(published / name) == [("a.jpg", (0, 1), None, 4), ("b.jpg", (2, 2), None, 0)]


@pytest.mark.parametrize("name", [".", "image-labels.csv"])
def test_the_folds_need_not_be_there(published, name):
    (published / "5_fold_split.csv").unlink()
    assert described(published / name) == [("a.jpg", (0, 1), None, None), ("b.jpg", (2, 2), None, None)]


def test_a_link_keeps_the_fold_of_its_own_name(published, tmp_path_factory):
    link = published / FINDINGS / "ulcerative-colitis-grade-2/b.jpg"
    link.symlink_to(link.rename(tmp_path_factory.mktemp("cache") / "blob"))
    assert [entry.fold for entry in list_entries(published)] == [4, 0]


def test_only_hyperkvasirs_own_other_findings_are_left_out(tmp_path):
    kept = ["7/polyps/a.jpg", "flat/8/b.jpg", "flat/ulcerative-colitis-grade-1-2/c.jpg"]
    with_files(tmp_path, *kept, "flat/polyps/d.jpg", "flat/normal-cecum/e.jpg")
    assert [entry.path for entry in list_entries(tmp_path)] == [tmp_path / name for name in kept]


def test_an_image_that_is_absent_or_there_twice_is_refused(published):
    (published / FINDINGS / "ulcerative-colitis-grade-0-1/a.jpg").unlink()
    with_files(published, "copy/b.jpg")
    with pytest.raises(InvalidInput, match=r"(?s)line 2: there is no image a;.*line 3: b could be"):
        list_entries(published / "image-labels.csv")


def test_the_real_folder_lists_as_its_csv():
    folder = real_data("hyperkvasir-uc")
    from_folder, from_csv = (
        {(entry.path, entry.grade, entry.patient_id) for entry in list_entries(data)}
        for data in (folder, folder / "labels.csv")
    )
    assert from_folder == from_csv
