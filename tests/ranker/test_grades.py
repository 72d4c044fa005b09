import pytest

from endorank.errors import InvalidInput
from endorank.ranker.grades import Grade, level_names, missing_levels_warning, tells_improvement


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


@pytest.mark.parametrize(
    ("levels", "plain_images", "names", "lacked", "tells"),
    [
        ((0, 1, 2, 3), False, "0, 1, 2, 3", None, True),
        ((1, 2, 3), False, "1 or lower, 2, 3", "0", True),
        ((0, 1, 2), False, "0, 1, 2 or higher", "3", True),
        ((0, 1), False, "0, 1 or higher", "2 or 3", False),
        ((0, 2, 3), False, "0 or 1, 1 or 2, 3", "1", False),
        ((1, 3), False, "2 or lower, 2 or 3", "0 or 2", False),
        ((0, 3), False, "0 to 2, 1 to 3", "1 or 2", False),
        ((0, 1, 2, 3, 4), False, "0, 1, 2, 3, 4", None, False),
        ((0, 1, 2), True, "0, 1, 2", None, False),
        ((1, 2, 4), True, "1 or lower, 2 or 3, 3 or 4", "0 or 3", False),
        ((), False, "", None, False),
    ],
)
def test_a_level_is_named_for_all_that_it_stands_for(levels, plain_images, names, lacked, tells):
    assert ", ".join(level_names(levels, plain_images)) == names
    warning = missing_levels_warning(levels, plain_images)
    assert f"no frame of grade {lacked}," in warning if lacked else warning is None
    assert tells_improvement(levels, plain_images) == tells
