import csv
import io
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from endorank.errors import InvalidInput, NotFound
from endorank.labelling.answer_tables import read_answers
from endorank.labelling.messages import Kind, Verdict
from endorank.tables import read_table, table_text
from support.folders import workbook


def rows_of(file):
    return read_table(file, ["path"], dict)


def from_text(folder, text, encoding="utf-8"):
    file = folder / "labels.csv"
    file.write_bytes(text.encode(encoding))
    return rows_of(file)


def from_workbook(folder, book):
    book.save(folder / "labels.xlsx")
    return rows_of(folder / "labels.xlsx")


@pytest.mark.parametrize("encoding", ["cp1252", "cp1250", "utf-16-le", "utf-32"])
def test_another_encoding_is_not_guessed_at(tmp_path, encoding):
    with pytest.raises(InvalidInput, match="CSV UTF-8"):
        from_text(tmp_path, "path,patient\n1.jpg,Jörg\n", encoding)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("picture,grade\n", "header row"),
        ("PK\3\4\0", "save it as .xlsx"),
        ("path,path\n", "two columns"),
        ("path\n", "no rows"),
        ('path\n"a\n', "quotes"),
    ],
)
def test_a_table_that_cannot_be_read(tmp_path, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        from_text(tmp_path, text)


@pytest.mark.parametrize("name", ["labels.csv", "labels.xlsx"])
def test_a_table_that_is_not_there(tmp_path, name):
    with pytest.raises(NotFound, match="No such file"):
        rows_of(tmp_path / name)


@pytest.mark.parametrize("word", ["n/a", "N/A", "#N/A", "NaN", "nan", "NA", "NULL"])
def test_a_word_for_no_value_is_an_empty_cell(tmp_path, word):
    expected = [{"path": "1.jpg"}]
    assert from_text(tmp_path, f"path,grade,fold\n1.jpg,{word},{word}\n") == expected
    assert from_workbook(tmp_path, workbook(labels=[["path", "grade"], ["1.jpg", word]])) == expected


def test_a_patient_can_have_the_initials_na(tmp_path):
    rows = from_text(tmp_path, "path,patient\n1.jpg,NA\n2.jpg,n/a\n")
    assert [row.get("patient_id") for row in rows] == ["NA", None]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (7, "7"),
        (7.0, "7"),
        ("007", "007"),
        (1.5, "1.5"),
        (0, "0"),
        (123456789012345, "123456789012345"),
        (datetime(2026, 1, 31, 9, 30), "2026-01-31 09:30:00"),
        ("#REF!", "#REF!"),
    ],
)
def test_a_workbooks_cell_as_text(tmp_path, value, text):
    (row,) = from_workbook(tmp_path, workbook(labels=[["path", "value"], ["1.jpg", value]]))
    assert row["value"] == text


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    book = workbook(
        labels=[[], [None, "patient", "path"], [None, 7, "a"], [None, None, "b"], [None, None, "c"]]
    )
    book["labels"].merge_cells("B3:B4")
    book["labels"].merge_cells("H3:H9")  # empty, and beyond the table
    assert [row.get("patient_id") for row in from_workbook(tmp_path, book)] == ["7", "7", None]


def test_the_table_is_on_the_one_visible_sheet_that_has_its_columns(tmp_path):
    book = workbook(notes=[["Graded in May"]], empty=[], old=[["path"], ["a"]], new=[["path"], ["b"]])
    with pytest.raises(InvalidInput, match="sheets 'old' and 'new'"):
        from_workbook(tmp_path, book)
    book["old"].sheet_state = "hidden"
    assert from_workbook(tmp_path, book) == [{"path": "b"}]


def test_a_damaged_workbook_is_refused(tmp_path):
    file = tmp_path / "labels.xlsx"
    workbook(labels=[["path"], ["a"]]).save(file)
    file.write_bytes(file.read_bytes()[:1000])
    with pytest.raises(InvalidInput, match="cannot be read as a workbook"):
        rows_of(file)


def test_answers_are_read_alike_from_csv_unicode_text_and_a_workbook(tmp_path):
    left, right = "a" * 64, "b" * 64
    rows = [
        ["left", "right", "answer", "rater", "seconds", "answered_at"],
        [left, right, 1, "Jörg", 2.5, datetime(2026, 1, 31, 9, 30)],
        [right, left, 0.5, 7, "n/a", datetime(2026, 2, 1)],
    ]
    text = table_text(rows[0], rows[1:])
    (tmp_path / "answers.csv").write_bytes(text.encode())
    (tmp_path / "answers.txt").write_bytes(text.replace(",", "\t").encode("utf-16"))
    workbook(answers=rows).save(tmp_path / "answers.xlsx")

    from_csv, *others = (
        read_answers(tmp_path / f"answers.{suffix}", Kind.PAIR, key_of=None)
        for suffix in ("csv", "txt", "xlsx")
    )
    assert [(one.answer.verdict, one.rater, one.answer.seconds) for one in from_csv] == [
        (Verdict.LEFT_WORSE, "Jörg", 2.5),
        (Verdict.SAME, "7", None),
    ]
    assert others == [from_csv, from_csv]


@given(st.text("=+-@'\",; \nxé", min_size=1).map(str.strip).filter(bool))
def test_text_survives_a_round_trip_and_is_never_a_formula(tmp_path_factory, text):
    written = table_text(["a", "b"], [[text, 1]])
    _, (cell, _) = csv.reader(io.StringIO(written))
    assert cell[0] not in "=+-@"

    file = tmp_path_factory.getbasetemp() / "text.csv"
    file.write_text(written, newline="")
    assert read_table(file, ["a", "b"], lambda cells: cells["a"]) == [text]
