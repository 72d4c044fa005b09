import shutil
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from endorank.datasets.dataset import load_dataset
from endorank.datasets.entry import Entry, Split
from endorank.datasets.listing import list_entries
from endorank.datasets.splits import assign_splits
from endorank.errors import InvalidInput
from endorank.experiments import synthetic
from endorank.ranker.grades import Grade
from support.folders import with_files


def listed(folder, *cells):
    with_files(folder, "a.jpg")
    (folder / "labels.csv").write_text(
        "\n".join(["path;grade;Unusable", *(f"a.jpg;2;{cell}" for cell in cells)])
    )
    return [(entry.grade, entry.unusable) for entry in list_entries(folder / "labels.csv")]


def test_the_usual_ways_to_say_no_leave_a_row_usable(tmp_path):
    cells = ["", "n/a", "N.A.", "No", "n", "FALSE", "FALSCH", "0", "0.0", "-", "None", "ok"]
    assert set(listed(tmp_path, *cells)) == {((2, 2), None)}


def test_a_tick_gives_a_generic_reason_which_outweighs_the_grade(tmp_path):
    assert set(listed(tmp_path, "yes", "Y", "TRUE", "VRAI", "1", "1,0", "x", "✓")) == {(None, "unusable")}


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("stool " * 11, "over 60 characters"),
        ("dye\x1b[2J", "control"),
        ("?", "not yes"),
        ("#REF!", "not yes"),
    ],
)
def test_a_cell_that_is_no_reason_is_refused(tmp_path, cell, cause):
    with pytest.raises(InvalidInput, match=f"line 2: unusable .*{cause}"):
        listed(tmp_path, cell)


def test_unusable_frames_are_kept_apart_under_one_spelling(tmp_path, settings):
    with_files(tmp_path, "a.jpg", "b.jpg", "c.jpg", "d.jpg")
    shutil.copy(tmp_path / "c.jpg", tmp_path / "copy.jpg")
    (tmp_path / "flagged.jpg").write_bytes(synthetic.jpeg(synthetic.red_out(0)))
    Image.open(tmp_path / "a.jpg").convert("L").save(tmp_path / "grey.jpg")
    rows = [
        "path,grade,unusable,split",
        "a.jpg,0,,train",
        "b.jpg,1,no,val",
        "copy.jpg,2,,train",
        "c.jpg,,Red-out,train",
        "flagged.jpg,, RED  out,train",
        "d.jpg,3,redout,test",
        "grey.jpg,,x-ray,train",
    ]
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    dataset = load_dataset(tmp_path / "labels.csv", settings)

    assert [[sample.grade for sample in dataset.samples[split]] for split in Split] == [
        [(0, 0)],
        [(1, 1)],
        [],
    ]
    reasons = [[sample.unusable for sample in dataset.unusable[split]] for split in Split]
    assert reasons == [["red-out", "red-out"], [], ["red-out"]]
    assert dataset.pair_count(100) == 2
    assert dataset.left_out == {"the same frame as another row": 1, "not assessable": 1}


def in_validation(labels_by_patient):
    """How many rows of each label are held out, of patients who each have a list of levels and reasons."""
    rows = [(label, f"p{patient}") for patient, labels in enumerate(labels_by_patient) for label in labels]
    entries = [
        Entry(Path(), unusable=label, patient_id=patient)
        if isinstance(label, str)
        else Entry(Path(), grade=Grade(label, label), patient_id=patient)
        for label, patient in rows
    ]
    splits = assign_splits(entries, [""] * len(entries), fold=None)
    return Counter(label for (label, _), split in zip(rows, splits, strict=True) if split is Split.VALIDATION)


def test_validation_gets_its_share_of_each_reason_in_whole_groups():
    patients = [[1]] * 40 + [["dye"]] * 20 + [["instrument"] * 5] * 2 + [["smoke"] * 5]
    assert in_validation(patients) == {1: 6, "dye": 3, "instrument": 5}


@pytest.mark.parametrize("common", range(20, 30))
def test_validation_gets_a_rare_level_if_training_keeps_it_too(common):
    assert in_validation([[1]] * common + [[0] * 10] * 2)[0] == 10
