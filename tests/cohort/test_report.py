"""The tables and the report, from outcomes with known grades."""

import base64
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from endorank.cohort.outcome import NoCurve, Outcome
from endorank.cohort.report import Report
from endorank.cohort.visit import Visit
from endorank.frames.capture import Segment
from endorank.ranker.calibration import Calibration
from endorank.ranker.grades import Grade
from endorank.studies.messages import Summary
from support.cohorts import outcome, rows_of


def course(patient_id, arm, *scores):
    return [outcome(patient_id, score, arm=arm, day=56 * at) for at, score in enumerate(scores)]


def report_of(outcomes):
    return Report("trial.csv", outcomes, fps=5)


def graded(*pairs, **options):
    outcomes = [
        outcome(f"p{at // 2}", model, grade=Grade.parse(str(doctor)), **options)
        for at, (doctor, model) in enumerate(pairs)
    ]
    return report_of(outcomes).agreement


def test_only_an_evaluable_last_examination_makes_a_responder():
    missed = Outcome(Visit("missed", day=112, arm="Drug"), "model", no_curve=NoCurve.MISSED)
    report = report_of(
        [
            *reversed(course("better", "Drug", 3, 1)),
            *course("relapsed", "Drug", 3, 0, 2),
            *course("unseen", "Drug", 3, 0, None),
            *course("missed", "Drug", 1, 0),
            missed,
            *course("same", "Placebo", 2, 2),
            *course("no baseline", "Placebo", None, 0),
            *course("no arm", None, 0),
        ]
    )
    found = [(arm.name, arm.responders, arm.not_evaluable, arm.observed_responders) for arm in report.arms]
    assert found == [
        ("Placebo", (1, 2), 0, (1, 2)),
        ("Drug", (1, 4), 2, (1, 2)),
        ("No arm", (1, 1), 0, (1, 1)),
    ]
    assert [arm.changes("worst_grade") for arm in report.arms] == [[0], [-2, -1], []]
    assert [(arm.name, control.name) for arm, control in report.comparisons] == [("Drug", "Placebo")]
    assert [caution.partition(": ")[2] for caution in report.cautions] == ["1 patient (no arm)."]


def test_changes_are_from_the_first_day_and_from_no_other():
    outcomes = [*reversed(course("a", None, 3, None, 1)), *course("b", None, None, 3, 1)]
    rows = json.loads(report_of(outcomes).table.json())
    assert [row["worst_grade_change"] for row in rows] == [-2, None, 0, None, None, None]
    assert rows[0]["burden_change"] == pytest.approx(rows[0]["burden"] - rows[2]["burden"])
    assert (rows[1]["evaluable"], rows[1]["no_grade"]) == (False, "nothing_assessable")
    assert set(Summary.model_fields) < set(rows[0])


def test_cautions_name_copies_early_ends_and_unstated_orders():
    labels = {"a": "Week 52", "b": "Week 52", "c": "Week 8", "d": "End"}
    outcomes = [
        outcome(name, 2, label=label) for name, last in labels.items() for label in ("Baseline", last)
    ]
    outcomes[:2] = [replace(one, files_hash="same") for one in outcomes[:2]]
    assert [caution.partition(": ")[2] for caution in report_of(outcomes).cautions] == [
        "2 examinations (a Baseline, a Week 52).",
        "1 patient (d).",
        "2 patients (c, d).",
    ]


def test_a_patient_who_left_early_is_named():
    outcomes = [*course("left", None, 3, 0), *course("a", None, *[3] * 4), *course("b", None, *[3] * 4)]
    (caution,) = report_of(outcomes).cautions
    assert re.fullmatch(r"Followed for under half .* \(left\)\.", caution)


def test_agreement_counts_what_it_leaves_out():
    found = graded((0, 0), (1, 1), (2, 3), (3, 3), (3, 1), ("1-2", 2), (2, None), (9, 3))
    assert (found.compared, found.patients, found.not_evaluable, found.off_scale, found.between) == (
        6,
        3,
        1,
        1,
        1,
    )
    assert [count for count, _ in found.measures.values()] == [4, 5, 5]
    doctor, model = [0, 1, 2, 3, 3, 2], [0, 1, 3, 3, 1, 2]
    by_chance = sum((one - other) ** 2 for one in doctor for other in model) / 6
    assert found.kappa.value == pytest.approx(1 - 5 / by_chance)
    assert found.bias.value == pytest.approx(-1 / 6)


def test_perfect_agreement_is_not_certain_and_one_grade_has_no_kappa():
    no_zero = Calibration(levels=(1, 2, 3), cuts=(1.5, 2.5), slope=4)
    found = graded((0, 0), (1, 0), (0, 1), (1, 1), calibration=no_zero)
    assert found.kappa is None
    assert found.measures["Same grade"] == (4, pytest.approx((1, 0.342, 1), abs=0.001))


def test_users_text_stays_text(tmp_path):
    text = '=<script>$\\x{$&"'
    fields = {"arm": text, "label": text, "grade": Grade(1, 2), "others": {"=a": text, "burden": "theirs"}}
    Report(text, [outcome(text, 2, **fields), outcome("q", 1, arm="Placebo")], fps=5).write(tmp_path)

    html = (tmp_path / "report.html").read_text()
    assert "<script" not in html
    pictures = re.findall(r'src="([^"]*)"', html)
    svgs = [base64.b64decode(picture.removeprefix("data:image/svg+xml;base64,")) for picture in pictures]
    assert set(svgs) == {file.read_bytes() for file in tmp_path.glob("figures/*.svg")}
    assert text in "".join(ElementTree.fromstring(svgs[0]).itertext())
    assert [file.read_bytes()[:5] for file in tmp_path.glob("figures/*.pdf")] == [b"%PDF-"] * 3
    row, _ = rows_of((tmp_path / "studies.csv").read_text())
    assert row["patient_id"] == row["'=a"] == f"'{text}"
    assert (row["manifest_burden"], row["grade"]) == ("theirs", "1.5")


def test_a_model_with_no_grades_counts_no_responders_and_old_figures_go(tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures" / "responders.pdf").touch()
    report_of([outcome("p", 0, calibration=None, grade=Grade(0, 0))]).write(tmp_path)
    assert "Responders cannot be counted" in (tmp_path / "report.html").read_text()
    assert rows_of((tmp_path / "patients.csv").read_text())[0]["responder"] == ""
    assert {file.stem for file in tmp_path.glob("figures/*")} == {"courses"}


def test_a_cohort_in_which_all_failed_has_a_report_that_says_why(tmp_path):
    visit = Visit("p", "a.mp4", grade=Grade(2, 2))
    report_of([Outcome(visit, "model", no_curve=NoCurve.FAILED, error="it is truncated")]).write(tmp_path)
    html = (tmp_path / "report.html").read_text()
    assert all(
        text in html for text in ["Could not be scored", "it is truncated", "0 of 1, 0.0% (0.0 to 79.3)"]
    )


def test_a_responder_with_a_segment_that_was_not_seen_is_named():
    before, after = course("p", None, 3, 0)
    unseen = outcome("p", None).curve.summary.model_copy(update={"segment": Segment.RECTUM})
    after = replace(after, curve=after.curve.model_copy(update={"segments": [unseen]}))
    (caution,) = report_of([before, after]).cautions
    assert "a segment with no grade" in caution


def test_days_that_put_the_baseline_last_get_a_caution():
    def cautions(last_day):
        course = [outcome("p", 0, day=10, label="Baseline"), outcome("p", 3, day=last_day, label="Week 8")]
        return report_of(course).cautions

    assert cautions(66) == []
    assert "another order than their days" in cautions(6)[0]
