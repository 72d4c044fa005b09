import csv
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from endorank.datasets.dataset import load_dataset
from endorank.datasets.listing import Split, list_entries
from endorank.errors import InvalidInput
from endorank.experiments.labels import pairs_from_file, pairs_from_grades
from endorank.tables import read_table, table_text
from support.pictures import picture, real_data

CLEAN = "path,grade,patient_id\nimages/é 1.JPG,1.5,007\nimages/2.jpg,3,7\n"


def with_files(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture(seed))
    return folder


def listed(folder, text, encoding="utf-8"):
    (file := with_files(folder, "images/é 1.JPG", "images/2.jpg") / "labels.csv").write_bytes(
        text.encode(encoding)
    )
    return [(entry.path.name, str(entry.grade), entry.patient_id) for entry in list_entries(file)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("path,grade,patient_id", "Path, GRADE ,Patient ID,Notes"),
        "Colitis study, spring\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("/", "\\").replace("1.5", "1-2"),
        CLEAN.replace("\n", ",,\n"),
        unicodedata.normalize("NFD", CLEAN),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("path,grade,patient_id", "File name,Mayo,Patient"),
        CLEAN.replace("patient_id", "patient_id,file,patient"),
        CLEAN.replace("images/", "C:\\Users\\Jörg\\images\\"),
        CLEAN.replace("images/", "\\\\server\\share\\images\\"),
        CLEAN.upper(),
    ],
)
def test_a_csv_as_spreadsheets_save_it(tmp_path, text):
    assert listed(tmp_path, text) == [("é 1.JPG", "1-2", "007"), ("2.jpg", "3", "7")]


@pytest.mark.parametrize("encoding", ["cp1252", "cp1250", "utf-16"])
def test_another_encoding_is_not_guessed_at(tmp_path, encoding):
    with pytest.raises(InvalidInput, match="save it as CSV UTF-8"):
        listed(tmp_path, CLEAN, encoding)


def test_two_windows_paths_cannot_end_on_one_file(tmp_path):
    with pytest.raises(InvalidInput, match=r"line 3: .* would both be"):
        listed(tmp_path, "path\nC:\\a\\images\\2.jpg\nC:\\b\\images\\2.jpg\n")


def test_a_path_that_could_mean_two_files_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="there is no file"):
        listed(with_files(tmp_path, "images/2.JPG"), "path\nimages/2.Jpg\n")


def test_all_bad_rows_are_listed_at_once(tmp_path):
    with pytest.raises(InvalidInput) as refusal:
        listed(tmp_path, CLEAN + "absent.jpg,1,a\nimages/2.jpg,02-Jan,b\n,1,c\nimages/2.jpg,1,5,d\n")
    for line, cause in enumerate(
        [
            "there is no file absent.jpg",
            "grade '02-Jan' looks like a date",
            "path is empty",
            "it has more cells",
        ],
        4,
    ):
        assert f"line {line}: {cause}" in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("picture,grade\n", "header row"),
        ("PK\3\4\0", "workbook"),
        ("path,path\n", "two columns"),
        ("path\n", "no rows"),
        ('path\n"a\n', "quotes"),
    ],
)
def test_a_table_that_cannot_be_read(tmp_path, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        listed(tmp_path, text)


@given(st.text("=+-@'\",; \nxé", min_size=1).map(str.strip).filter(bool))
def test_text_survives_a_round_trip_and_is_never_a_formula(tmp_path_factory, text):
    (file := tmp_path_factory.getbasetemp() / "text.csv").write_text(
        written := table_text(["a", "b"], [[text, 1]]), newline=""
    )
    assert list(csv.reader(io.StringIO(written)))[1][0][0] not in "=+-@"
    assert read_table(file, ["a", "b"], lambda cells: cells["a"]) == [text]


def test_the_public_layouts(tmp_path):
    limuc = with_files(
        tmp_path / "limuc", "12/Mayo 0/UC_patient_12_1.bmp", "test_set/Mayo 3/UC_patient_4_2.bmp"
    )
    with_files(limuc, "12/Mayo 0/._UC_patient_12_1.bmp", "12/Mayo 0/Thumbs.db", ".DS_Store")
    assert [(str(e.grade), e.patient_id, e.split) for e in list_entries(limuc)] == [
        ("0", "12", None),
        ("3", "4", "test"),
    ]
    kvasir = with_files(tmp_path / "kvasir", "lower/polyps/a.jpg", "lower/ulcerative-colitis-grade-1-2/b.jpg")
    assert [(str(e.grade), e.patient_id) for e in list_entries(kvasir)] == [("1-2", None)]


def test_the_real_hyperkvasir_folder_lists_as_its_csv():
    folder = real_data("hyperkvasir-uc")
    from_folder, from_csv = (
        {(e.path, e.grade, e.patient_id) for e in list_entries(d)} for d in (folder, folder / "labels.csv")
    )
    assert from_folder == from_csv


def test_splits_keep_patients_whole_and_pairs_within_training(drawn_data, settings):
    dataset = load_dataset(drawn_data, settings)
    patients = [{sample.group for sample in dataset.samples[split]} for split in Split]
    assert list(map(len, patients)) == [20, 4, 6]
    assert len(set.union(*patients)) == 30

    pairs, grade = (
        pairs_from_grades(dataset, 50, seed=1),
        {s.key: g for s, g in dataset.graded(Split.TRAINING)},
    )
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
    (with_files(tmp_path, "a.jpg", "b.jpg") / "c.jpg").write_text("junk")
    (data := tmp_path / "labels.csv").write_text("path,patient_id,fold\na.jpg,p,0\nb.jpg,p,1\nc.jpg,q,1\n")
    with pytest.raises(InvalidInput, match=r"(?s)c\.jpg: not a JPEG.*patient p is in test and training"):
        load_dataset(data, settings, fold=0)


def test_no_copy_or_comparison_of_a_test_frame_is_trained_on(tmp_path, settings):
    (with_files(tmp_path, "a.jpg", "b.jpg", "t.jpg") / "copy.jpg").write_bytes(
        (tmp_path / "t.jpg").read_bytes()
    )
    (data := tmp_path / "labels.csv").write_text("path,split\na.jpg,\nb.jpg,\ncopy.jpg,train\nt.jpg,TEST\n")
    (pairs := tmp_path / "pairs.csv").write_text(
        "Left;Right;Answer\na.jpg;b.jpg;0,5\nb.jpg;a.jpg;Right worse\na.jpg;copy.jpg;left\n"
    )
    usable, unused = pairs_from_file(load_dataset(data, settings), pairs, None, seed=0)
    assert ([pair.label for pair in usable], unused) == ([0.5, 0], 1)
