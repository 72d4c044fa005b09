import pytest

from endorank.errors import InvalidInput
from endorank.ranker.grades import Grade


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("2", (2, 2)),
        ("2.0", (2, 2)),
        ("1-2", (1, 2)),
        ("1,5", (1, 2)),
        ("10", (10, 10)),
        ("1.500e+00", (1, 2)),
        ("MES-1", (1, 1)),
        ("mes0", (0, 0)),
        ("Mayo 1-2", (1, 2)),
        ("Mayo endoscopic subscore: 3", (3, 3)),
    ],
)
def test_grades(text, ends):
    assert Grade.parse(text) == ends


@pytest.mark.parametrize(
    "text", ["02-Jan", "1. Feb", "Jan-02", "1/2/2026", "2026-01-02", "02.01.2026", "46024"]
)
def test_a_grade_that_a_spreadsheet_made_a_date(text):
    with pytest.raises(InvalidInput, match="looks like a date"):
        Grade.parse(text)


@pytest.mark.parametrize("text", ["-1", "1-3", "Mayo", "UCEIS 4", "severe"])
def test_what_is_no_grade(text):
    with pytest.raises(InvalidInput, match="neither a level"):
        Grade.parse(text)
