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
    entries = list_entries(data)
    assert {entry.patient_id for entry in entries} == {None}
    return {entry.path.stem: (entry.grade, entry.unusable, entry.fold) for entry in entries}


@pytest.mark.parametrize("name", [".", "image-labels.csv", "5_fold_split.csv"])
def test_the_folder_and_either_csv_give_the_classes_with_the_official_folds(published, name):
    with_files(published, "segmented-images/masks/c.jpg")
    assert described(published / name) == {
        "a": ((0, 1), None, 4),
        "b": ((2, 2), None, 0),
        "c": (None, None, 1),
        "d": (None, "upper gi", 2),
    }


@pytest.mark.parametrize("name", [".", "image-labels.csv"])
def test_the_folds_need_not_be_there(published, name):
    (published / "5_fold_split.csv").unlink()
    assert [fold for _, _, fold in described(published / name).values()] == [None] * 4


def test_a_link_keeps_the_fold_of_its_own_name(published, tmp_path_factory):
    link = published / FINDINGS / "ulcerative-colitis-grade-2/b.jpg"
    link.symlink_to(link.rename(tmp_path_factory.mktemp("cache") / "blob"))
    assert described(published)["blob"] == ((2, 2), None, 0)


def test_all_23_classes_have_their_meaning_and_the_other_parts_are_left_out(tmp_path):
    colitis = [f"ulcerative-colitis-grade-{grade}" for grade in ("0-1", "1", "1-2", "2", "2-3", "3")]
    classes = {
        "lower-gi-tract/anatomical-landmarks": ["cecum", "ileum", "retroflex-rectum"],
        "lower-gi-tract/pathological-findings": ["hemorrhoids", "polyps", *colitis],
        "lower-gi-tract/quality-of-mucosal-views": ["bbps-0-1", "bbps-2-3", "impacted-stool"],
        "lower-gi-tract/therapeutic-interventions": ["dyed-lifted-polyps", "dyed-resection-margins"],
        "upper-gi-tract/anatomical-landmarks": ["pylorus", "retroflex-stomach", "z-line"],
        "upper-gi-tract/pathological-findings": [
            "barretts",
            "barretts-short-segment",
            "esophagitis-a",
            "esophagitis-b-d",
        ],
    }
    images = [f"labeled-images/{place}/{name}/{name}.jpg" for place in classes for name in classes[place]]
    others = [
        "unlabeled-images/images/a.jpg",
        "segmented-images/masks/b.jpg",
        f"labeled-videos/{FINDINGS}/polyps/c.avi",
    ]
    found = described(with_files(tmp_path, *images, *others))

    def named(grade, reason):
        return {name for name, meaning in found.items() if meaning == (grade, reason, None)}

    assert len(found) == 23
    assert named((0, 0), None) == {"cecum", "ileum", "retroflex-rectum", "bbps-2-3"}
    assert named(None, None) == {"hemorrhoids", "polyps"}
    assert named(None, "poor preparation") == {"bbps-0-1", "impacted-stool"}
    assert named(None, "dye") == {"dyed-lifted-polyps", "dyed-resection-margins"}
    assert len(named(None, "upper gi")) == 7
    assert [found[name][0] for name in colitis] == [(0, 1), (1, 1), (1, 2), (2, 2), (2, 3), (3, 3)]


def test_a_class_is_hyperkvasirs_only_among_its_others_and_keeps_its_owners_split(tmp_path):
    expected = {
        "7/cecum/a.jpg": (None, "7", None),
        "test/ulcerative-colitis-grade-1-2/b.jpg": ((1, 2), None, "test"),
        "test/normal-cecum/c.jpg": ((0, 0), None, "test"),
    }
    entries = list_entries(with_files(tmp_path, *expected))
    assert {str(e.path.relative_to(tmp_path)): (e.grade, e.patient_id, e.split) for e in entries} == expected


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
