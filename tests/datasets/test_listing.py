import unicodedata
from datetime import date

import pytest

from endorank.datasets.listing import list_entries
from endorank.errors import InvalidInput
from support.folders import with_files, workbook

CSV = "path,grade,patient_id\nimages/é 1.JPG,1.5,007\nimages/2.jpg,3,7\nimages/3.jpg,,8\n"
TABS = CSV.replace(",", "\t").replace("\n", "\r\n")
HEADER = ["path", "grade", "patient_id"]
NUMBERS = [["images/é 1.JPG", 1.5, "007"], ["images/2.jpg", 3, 7], ["images/3.jpg", None, 8.0]]
WORDS = [["images/é 1.JPG", "1-2", "007"], ["images/2.jpg", "Mayo 3", "7"], ["images/3.jpg", "#N/A", "8"]]

# Text is saved as UTF-8, bytes as they are, and a workbook as .xlsx.
USUAL_WAYS = {
    "plain": CSV,
    "Excel's CSV UTF-8": "\ufeff" + CSV.replace("\n", "\r\n"),
    "Excel's Unicode text": ("\ufeff" + TABS).encode("utf-16-le"),
    "big-endian UTF-16": ("\ufeff" + CSV).encode("utf-16-be"),
    "workbook of numbers": workbook(labels=[HEADER, *NUMBERS]),
    "workbook of text": workbook(labels=[HEADER, *WORDS]),
    "workbook with notes": workbook(notes=[["Draft"]], labels=[["Colitis study"], [], HEADER, [], *NUMBERS]),
    "semicolons": "sep=;\n" + CSV.replace(",", ";").replace("1.5", "1,5"),
    "tabs": TABS,
    "old Mac line ends": CSV.replace("\n", "\r"),
    "decomposed accents": unicodedata.normalize("NFD", CSV),
    "capitals": CSV.upper(),
    "untidy header": CSV.replace("path,grade,patient_id", "Path, GRADE ,Patient ID,Notes"),
    "synonyms": CSV.replace("path,grade,patient_id", "File name,Mayo,Patient"),
    "synonyms as well": CSV.replace("patient_id", "patient_id,file,patient"),
    "title and blank rows": "Colitis study, spring\n\n" + CSV.replace("\n", "\n,,\n\n"),
    "empty columns": CSV.replace("\n", ",,\n"),
    "two files joined": CSV.replace(",7\n", ",7\npath,grade,patient_id\n"),
    "MES prefix": CSV.replace("1.5", "MES-1-2").replace(",3,", ",MES-3,"),
    "n/a": CSV.replace(",,", ",n/a,"),
    "pandas": CSV.replace(",3,", ",3.0,").replace(",,", ",NaN,"),
    "backslashes": CSV.replace("/", "\\").replace("1.5", "1-2"),
    "Windows drive": CSV.replace("images/", "C:\\Users\\Jörg\\images\\"),
    "Windows share": CSV.replace("images/", "\\\\server\\share\\images\\"),
}


def listed(folder, labels):
    with_files(folder, "images/é 1.JPG", "images/2.jpg", "images/3.jpg")
    if isinstance(labels, str):
        labels = labels.encode()
    if isinstance(labels, bytes):
        file = folder / "labels.csv"
        file.write_bytes(labels)
    else:
        file = folder / "labels.xlsx"
        labels.save(file)
    return list_entries(file)


@pytest.mark.parametrize("way", USUAL_WAYS)
def test_labels_saved_in_each_of_the_usual_ways_give_the_same_result(tmp_path, way):
    entries = listed(tmp_path, USUAL_WAYS[way])
    assert [(entry.path.name, entry.grade, entry.patient_id) for entry in entries] == [
        ("é 1.JPG", (1, 2), "007"),
        ("2.jpg", (3, 3), "7"),
        ("3.jpg", None, "8"),
    ]


def test_splits_and_folds_in_their_usual_spellings(tmp_path):
    entries = listed(
        tmp_path, "path,split,fold\nimages/é 1.JPG,Train,0\nimages/2.jpg,val,1.0\nimages/3.jpg,Testing set,\n"
    )
    assert [(entry.split, entry.fold) for entry in entries] == [
        ("training", 0),
        ("validation", 1),
        ("test", None),
    ]


def test_all_bad_rows_are_listed_at_once(tmp_path):
    causes = {
        "absent.jpg,1": "there is no file absent.jpg",
        "images/2.jpg,02-Jan": "grade '02-Jan' looks like a date",
        ",1": "path is empty",
        "images/2.jpg,1,a,test,0,more": "it has more cells",
        "images/2.jpg,1,1.23457E+11": "id '1.23457E+11' was rounded",
        "images/2.jpg,1,a,spare": "split 'spare' is not",
        "images/2.jpg,1,a,test,1.5": "fold '1.5' is not",
    }
    with pytest.raises(InvalidInput) as refusal:
        listed(tmp_path, "\n".join(["path,grade,patient_id,split,fold", *causes]))
    for line, cause in enumerate(causes.values(), start=2):
        assert f"line {line}: {cause}" in str(refusal.value)


def test_cells_that_a_spreadsheet_has_spoilt_are_refused_by_row(tmp_path):
    rows = [[], HEADER, ["images/2.jpg", date(2026, 1, 2), 7], ["images/3.jpg", 1, 123456789012345678]]
    with pytest.raises(InvalidInput) as refusal:
        listed(tmp_path, workbook(labels=rows))
    assert "row 3: grade '2026-01-02' looks like a date" in str(refusal.value)
    assert "row 4: id '1.234568E+17' was rounded" in str(refusal.value)
