import pytest

from endorank.datasets.dataset import load_dataset
from endorank.datasets.entry import Split
from endorank.datasets.listing import list_entries
from endorank.errors import InvalidInput
from support.folders import with_files

TRAINING, VALIDATION, TEST = Split

# Each file of a layout, with its grade, patient and split.
LAYOUTS = {
    "patients": {
        "a.jpg": (None, None, None),
        "7/May/b.jpg": (None, "7", None),
        "Mayo Clinic/c.jpg": (None, "Mayo Clinic", None),
    },
    "grades": {
        "Mayo 0/a.jpg": ("0", None, None),
        "MES-1/b.jpg": ("1", None, None),
        "mayo_score_2/c.jpg": ("2", None, None),
        "Grade 2-3/d.jpg": ("2-3", None, None),
    },
    "patients within grades": {
        "Mayo 0/7/a.jpg": ("0", "7", None),
        "Mayo 3/7/b.jpg": ("3", "7", None),
    },
    "partly graded": {
        "site/7/Mayo 2/a.jpg": ("2", "7", None),
        "site/7/b.jpg": (None, "7", None),
        "site/7/polyps/c.jpg": (None, "7", None),
        "site/8/d.mp4": (None, "8", None),
    },
    "splits of grades, in a folder of their own": {
        "colitis/train/Mayo 0/1.jpg": ("0", None, TRAINING),
        "colitis/test/Mayo 0/1.jpg": ("0", None, TEST),
    },
    "splits within grades": {
        "Mayo 1/train/a.jpg": ("1", None, TRAINING),
        "Mayo 1/test/b.jpg": ("1", None, TEST),
    },
    "splits of patients": {
        "trainval/train/7/Mayo 1/a.jpg": ("1", "7", TRAINING),
        "trainval/val/8/b.jpg": (None, "8", VALIDATION),
        "test/9/c.jpg": (None, "9", TEST),
    },
    "a patient's own folder called test": {
        "7/test/a.jpg": (None, "7", TEST),
    },
    "part of LIMUC": {
        "12/Mayo 0/UC_patient_12_1.bmp": ("0", "12", None),
        "test_set/Mayo 3/UC_patient_4_2.bmp": ("3", "4", TEST),
    },
}


def described(folder):
    return {
        str(entry.path.relative_to(folder)): (entry.grade and str(entry.grade), entry.patient_id, entry.split)
        for entry in list_entries(folder)
    }


@pytest.mark.parametrize("name", LAYOUTS)
def test_what_the_folders_say_of_each_file(tmp_path, name):
    assert described(with_files(tmp_path, *LAYOUTS[name])) == LAYOUTS[name]


@pytest.mark.parametrize(
    "names",
    [
        ("train", "val", "test"),
        ("Training", "Validation", "Testing"),
        ("train_set", "valid_set", "test_set"),
        ("TRAIN DATA", "val-images", "TestSet"),
    ],
)
def test_split_folders_in_their_usual_spellings_are_kept_apart(tmp_path, settings, names):
    files = [f"{name}/Mayo {grade}/{grade}.jpg" for name in names for grade in (0, 2)]
    data = with_files(tmp_path / "data", *files)
    dataset = load_dataset(data, settings)
    for split, name in zip(Split, names, strict=True):
        in_its_folder = {dataset.keys[file] for file in (data / name).rglob("*.jpg")}
        assert {sample.key for sample in dataset.samples[split]} == in_its_folder


def test_a_folder_given_alone_is_a_split_only_beside_another(tmp_path):
    with_files(tmp_path, "test/7/a.jpg")
    assert described(tmp_path / "test") == {"7/a.jpg": (None, "7", None)}
    with_files(tmp_path, "train/8/b.jpg")
    assert described(tmp_path / "test") == {"7/a.jpg": (None, "7", TEST)}


def test_a_file_in_folders_for_both_test_and_training_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="folders for test and for training"):
        list_entries(with_files(tmp_path, "test/train/a.jpg"))


def test_limucs_three_folders_together_give_each_image_once(tmp_path):
    expected = {
        "train_and_validation_sets/Mayo 0/UC_patient_1_1.bmp": ("0", "1", TRAINING),
        "train_and_validation_sets/Mayo 2/UC_patient_1_1.bmp": ("2", "1", TRAINING),
        "test_set/Mayo 3/UC_patient_4_1.bmp": ("3", "4", TEST),
        "patient_based_classified_images/5/Mayo 1/UC_patient_5_1.bmp": ("1", "5", None),
    }
    copies = [
        "patient_based_classified_images/1/Mayo 0/UC_patient_1_1.bmp",
        "patient_based_classified_images/1/Mayo 2/UC_patient_1_1.bmp",
        "patient_based_classified_images/4/Mayo 3/UC_patient_4_1.bmp",
    ]
    litter = ["test_set/Mayo 3/._UC_patient_4_1.bmp", "test_set/Mayo 3/Thumbs.db", ".DS_Store"]
    assert described(with_files(tmp_path, *expected, *copies, *litter)) == expected


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="holds no images"):
        list_entries(with_files(tmp_path, "Mayo 1/Thumbs.db"))
