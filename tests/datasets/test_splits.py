import shutil

import pytest

from endorank.datasets.dataset import load_dataset
from endorank.datasets.entry import Split
from endorank.errors import InvalidInput
from endorank.fitting.pairs import pairs_from_file, pairs_from_grades
from support.folders import with_files


def test_splits_keep_patients_whole_and_pairs_within_training(drawn_data, settings):
    dataset = load_dataset(drawn_data, settings)
    patients = [{sample.group for sample in dataset.samples[split]} for split in Split]
    assert list(map(len, patients)) == [20, 4, 6]
    assert len(set.union(*patients)) == 30

    pairs = pairs_from_grades(dataset, 50, seed=1)
    grade = {s.key: g for s, g in dataset.graded(Split.TRAINING)}
    assert len(pairs) == 48
    assert all(
        p.label == 0.5 + (grade[p.left] > grade[p.right]) / 2 - (grade[p.left] < grade[p.right]) / 2
        for p in pairs
    )


def test_without_folds_five_are_made_by_patient(tmp_path, settings):
    with_files(tmp_path, *(f"data/{n // 2}/Mayo {n % 2}/{n}.jpg" for n in range(20)))
    tested = [
        {s.group for s in load_dataset(tmp_path / "data", settings, fold=fold).samples[Split.TEST]}
        for fold in range(5)
    ]
    assert (list(map(len, tested)), len(set.union(*tested))) == ([2] * 5, 10)


def test_a_patient_on_both_sides_is_refused_along_with_unreadable_images(tmp_path, settings):
    with_files(tmp_path, "a.jpg", "b.jpg")
    (tmp_path / "c.jpg").write_text("junk")
    data = tmp_path / "labels.csv"
    data.write_text("path,patient_id,fold\na.jpg,p,0\nb.jpg,p,1\nc.jpg,q,1\n")
    with pytest.raises(
        InvalidInput, match=r"(?s)c\.jpg: the format is unknown.*patient p is in test and training"
    ):
        load_dataset(data, settings, fold=0)


def test_no_copy_or_comparison_of_a_test_frame_is_trained_on(tmp_path, settings):
    with_files(tmp_path, "a.jpg", "b.jpg", "t.jpg")
    shutil.copy(tmp_path / "t.jpg", tmp_path / "copy.jpg")
    data = tmp_path / "labels.csv"
    data.write_text("path,split\na.jpg,\nb.jpg,\ncopy.jpg,train\nt.jpg,TEST\n")
    pairs = tmp_path / "pairs.csv"
    pairs.write_text("Left;Right;Answer\na.jpg;b.jpg;0,5\nb.jpg;a.jpg;Right worse\na.jpg;copy.jpg;left\n")
    usable, unused = pairs_from_file(load_dataset(data, settings), pairs, None, seed=0)
    assert ([pair.label for pair in usable], unused) == ([0.5, 0], 1)
