import shutil
from collections import Counter
from zipfile import ZipFile

import pytest

from endorank.datasets.dataset import load_dataset
from endorank.datasets.downloads import unpacked
from endorank.datasets.entry import Split
from endorank.datasets.listing import list_together
from endorank.errors import InvalidInput
from support.folders import with_files

COLITIS = "labeled-images/lower-gi-tract/pathological-findings/ulcerative-colitis-grade-2"
DYE = "labeled-images/lower-gi-tract/therapeutic-interventions/dyed-lifted-polyps"
ZIPS = {
    "hyper-kvasir-labeled-images.zip": [f"{COLITIS}/a.jpg", f"{COLITIS}/b.jpg", f"{DYE}/c.jpg"],
    "hyper-kvasir-unlabeled-images.zip": ["unlabeled-images/images/d.jpg"],
    "train_and_validation_sets.zip": [
        f"train_and_validation_sets/Mayo 0/UC_patient_{n}_1.bmp" for n in range(5)
    ],
    "test_set.zip": ["test_set/Mayo 3/UC_patient_7_1.bmp"],
    "patient_based_classified_images.zip": ["patient_based_classified_images/7/Mayo 3/UC_patient_7_1.bmp"],
}
FOLDS = """file-name;class-name;split-index
a.jpg;ulcerative-colitis-grade-2;0
b.jpg;ulcerative-colitis-grade-2;1
c.jpg;dyed-lifted-polyps;0
"""


@pytest.fixture
def folders(tmp_path):
    folder = with_files(tmp_path / "folders", *(name for names in ZIPS.values() for name in names))
    (folder / "5_fold_split.csv").write_text(FOLDS)
    return folder


@pytest.fixture
def zips(folders, tmp_path):
    (folder := tmp_path / "zips").mkdir()
    for zip_name, names in ZIPS.items():
        with ZipFile(folder / zip_name, "w") as archive:
            for name in names:
                archive.write(folders / name, name)
    shutil.copy(folders / "5_fold_split.csv", folder)
    return folder


@pytest.mark.parametrize("pattern", ["zips", "zips/*", "folders", "folders/*", "."])
def test_both_sets_give_each_image_once_however_they_are_named(zips, tmp_path, settings, pattern):
    data = [tmp_path] if pattern == "." else sorted(tmp_path.glob(pattern))
    with unpacked(data, print) as sources:
        dataset = load_dataset(sources, settings, fold=0)

    def grades(*splits):
        return Counter(str(sample.grade) for split in splits for sample in dataset.samples[split])

    assert grades(Split.TEST) == {"2": 1, "3": 1}  # HyperKvasir's fold, and only LIMUC's own test set
    assert grades(Split.TRAINING, Split.VALIDATION) == {"0": 5, "2": 1}
    assert [sample.unusable for sample in dataset.unusable[Split.TEST]] == ["dye"]
    assert [public.name for public in dataset.public_sets] == ["HyperKvasir", "LIMUC"]
    assert not dataset.left_out


def test_only_labelled_images_are_unpacked_and_only_for_a_while(folders, tmp_path):
    whole = shutil.make_archive(tmp_path / "hyper-kvasir", "zip", folders)
    with unpacked([tmp_path / whole], print) as (scratch,):
        assert sorted(file.name for file in scratch.rglob("*.jpg")) == ["a.jpg", "b.jpg", "c.jpg"]
    assert not scratch.exists()


def test_a_download_that_was_cut_short_is_named(zips):
    download = zips / "test_set.zip"
    download.write_bytes(download.read_bytes()[:-100])
    with (
        pytest.raises(InvalidInput, match=r"test_set\.zip is damaged or incomplete"),
        unpacked([zips], print),
    ):
        pass


def test_limuc_with_its_own_test_set_has_no_fold_to_hold_out(folders, settings):
    with pytest.raises(InvalidInput, match="leave out --fold"):
        load_dataset([folders / "train_and_validation_sets", folders / "test_set"], settings, fold=0)


def test_limuc_without_its_test_set_gets_folds_beside_hyperkvasirs(folders, settings):
    shutil.rmtree(folders / "test_set")
    shutil.rmtree(folders / "patient_based_classified_images")
    tested = load_dataset(folders, settings, fold=0).samples[Split.TEST]
    assert sorted(str(sample.grade) for sample in tested) == ["0", "2"]


def test_limucs_patient_is_not_the_users_of_the_same_number(folders, tmp_path):
    own = with_files(tmp_path / "own", "7/Mayo 1/a.jpg")
    assert [entry.patient_id for entry in list_together([folders / "test_set"])] == ["7"]
    assert [entry.patient_id for entry in list_together([own, folders / "test_set"])] == ["7", "7 of LIMUC"]
