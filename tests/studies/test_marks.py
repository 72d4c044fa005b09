"""What marks do to a curve, and how a stored study takes them."""

import csv
import io
import random
from dataclasses import replace

import pytest

from endorank import errors
from endorank.client import Capture, Mark
from endorank.ranker.calibration import Calibration
from endorank.store import schema
from endorank.studies.chart import Chart
from endorank.studies.curve import build_curve
from endorank.studies.export import curve_csv, summary_csv
from endorank.studies.marks import check_marks
from endorank.studies.messages import FrameResult
from endorank.studies.wording import left_out_line
from support.pictures import picture
from support.streams import frame, send, start

MAYO = Calibration(levels=(0, 1, 2, 3), cuts=(0.5, 1.5, 2.5), slope=4.5)  # so a score is about a grade


def segment(name, start, end):
    return Mark(kind="segment", segment=name, start_seconds=start, end_seconds=end)


def exclude(start, end, reason="biopsy"):
    return Mark(kind="exclude", start_seconds=start, end_seconds=end, reason=reason)


def withdrawal(start):
    return Mark(kind="withdrawal", start_seconds=start)


def video(*parts):
    """Five rows a second, from pairs of seconds and a score."""
    scores = [float(score) for seconds, score in parts for _ in range(5 * seconds)]
    return [
        FrameResult(index=at, key=str(at), time_seconds=at * 0.2, score=score, assessable=True)
        for at, score in enumerate(scores)
    ]


def curve_of(rows, *marks):
    return build_curve("model", rows, MAYO, marks=marks)


def test_a_biopsy_that_is_left_out_sets_no_grade():
    rows = video((20, 1), (10, 3), (20, 1))
    curve = curve_of(rows, exclude(20, 30))
    assert (curve_of(rows).summary.worst_grade, curve.summary.worst_grade) == (3, 1)
    assert [row.index for row in curve.frames if row.excluded] == list(range(100, 150))
    assert (curve.frames[120].smoothed, curve.frames[120].grade) == (None, None)
    assert left_out_line(curve.summary.left_out) == "Not assessable. Biopsy: 50."


def test_only_withdrawal_counts_but_disease_on_the_way_in_is_pointed_out():
    summary = curve_of(video((80, 0), (10, 3), (10, 0)), withdrawal(10), withdrawal(90)).summary
    assert (summary.worst_grade, summary.frames_assessable, summary.frames_to_check) == (0, 50, [400])
    assert "(before withdrawal), but scores like grade 3" in summary.cautions[0]


def test_leaving_out_most_of_a_study_leaves_no_grade():
    assert curve_of(video((100, 0)), exclude(0, 90)).summary.no_grade == "too_little_assessable"


def test_the_later_of_two_segments_holds():
    curve = curve_of(video((20, 0), (20, 2)), segment("sigmoid", 0, 99), segment("rectum", 20, 40))
    found = [(part.segment, part.worst_grade, part.frames_received) for part in curve.segments]
    assert found == [("sigmoid", 0, 100), ("rectum", 2, 100)]
    assert [stretch.name for stretch in Chart(curve.frames).segments()] == ["Sigmoid", "Rectum"]


def test_the_segment_with_the_worst_frame_reads_as_badly_as_the_study():
    """Alone, its longer look would smooth the lesion down a grade."""
    curve = curve_of(video((20, 0), (7, 1.7), (1, 1.3), (8, 0)), segment("rectum", 20, 50))
    assert curve.segments[0].worst_score == curve.summary.worst_score == 1.7


def test_a_still_is_marked_by_its_index_and_never_by_a_time():
    rows = video((10, 0))
    rows[0] = replace(rows[0], time_seconds=None, score=3.0)
    assert curve_of(rows, withdrawal(5), exclude(0, 1)).summary.worst_grade == 3
    by_index = Mark(kind="exclude", first_index=0, last_index=0, reason="dye")
    assert curve_of(rows, by_index).summary.worst_grade == 0


def test_marks_follow_the_studys_clock_and_no_line_joins_two_clips():
    clip = video((4, 0))
    rows = clip + [replace(row, index=20 + row.index) for row in clip]
    curve = curve_of(rows, segment("rectum", 5, 20))
    assert [row.index for row in curve.frames if row.segment] == list(range(20, 40))
    assert Chart(curve.frames).breaks() == [20]


@pytest.mark.parametrize("seed", range(6))
def test_each_result_can_be_worked_out_from_the_csv(seed):
    rng = random.Random(seed)
    rows = [replace(row, score=rng.gauss(row.score, 0.5)) for row in video((20, 0), (8, 2), (20, 1))]
    rows = [replace(row, key="frozen") if 90 <= row.index < 110 else row for row in rows]
    rows = [replace(row, assessable=rng.random() < 0.8) for row in rows]
    border = rng.uniform(17, 23)
    curve = curve_of(rows, segment("sigmoid", 0, border), segment("rectum", border, 48), exclude(30, 33))
    table = list(csv.DictReader(io.StringIO(curve_csv(curve, {}))))

    for part in [curve.summary, *curve.segments]:
        column = "segment_severity" if part.segment else "severity"
        counted = [row for row in table if row[column] and part.segment in (None, row["segment"])]
        grades = [sum(level * float(row[f"p_grade_{level}"]) for level in range(4)) for row in counted]
        assert max(float(row[column]) for row in counted) == part.worst_score <= curve.summary.worst_score
        assert sum(grades) / len(grades) == pytest.approx(part.burden)


def test_the_csvs_name_their_study_and_keep_a_reason_as_text():
    curve = curve_of(video((2, 0)), exclude(0, 1, "=1+1"))
    for text in (summary_csv(curve, "s-1", False), curve_csv(curve, {}, "s-1", False)):
        row = next(csv.DictReader(io.StringIO(text)))
        assert (row["study_id"], row["model_id"], row["complete"]) == ("s-1", "model", "False")
    assert row["excluded"] == "'=1+1"


def test_a_mark_that_covers_nothing_is_refused():
    with pytest.raises(errors.InvalidInput, match=r"covers no frame; the video runs from 0:00\.0 to 0:09\.8"):
        check_marks([exclude(3000, 4000)], video((10, 0)))
    with pytest.raises(errors.InvalidInput, match="has no video"):
        check_marks([withdrawal(0)], [FrameResult(index=0)])


def stills(*severities):
    return [Capture(index=at, image=picture(at, severity)) for at, severity in enumerate(severities)]


def test_a_stored_study_is_marked_and_unmarked(any_service):
    sender = any_service.client("scope", "system")
    plain = sender.stream_study("study", stills(0, 3))
    biopsy = Mark(kind="exclude", first_index=1, last_index=1, reason="biopsy by Dr Zed")
    marked = sender.add_marks("study", [biopsy])

    assert marked.info.worst_score == plain.curve.frames[0].score < plain.info.worst_score
    assert [(mark.number, mark.author) for mark in marked.curve.marks] == [(1, "scope")]
    assert sender.add_marks("study", [biopsy]) == sender.study("study") == marked
    assert list(sender.studies()) == [marked.info]
    assert sender.rescore("study").curve.summary.worst_frames == [0]
    assert [result.key for result in any_service.admin.import_study("study")] == [plain.curve.frames[0].key]

    assert sender.add_marks("study", undo=[1]) == sender.add_marks("study", undo=[1]) == plain
    events = [(one.action, one.subject) for one in any_service.admin.audit_events() if "mark" in one.action]
    assert events == [("marked study", "study mark 1, exclude"), ("undid mark", "study mark 1")]
    with any_service.platform.database.read() as sql:
        assert len(sql.execute(schema.study_marks.select()).all()) == 2
    sender.delete_study("study")
    with any_service.platform.database.read() as sql:
        assert not sql.execute(schema.study_marks.select()).all()


def test_replacing_takes_back_only_ones_own_marks_and_a_refusal_changes_nothing(service):
    def named(name, last=0):
        return Mark(kind="segment", segment=name, first_index=last, last_index=last)

    sender = service.client("scope", "system")
    sender.stream_study("study", stills(0, 0))
    sender.add_marks("study", [named("ileum")])
    service.admin.add_marks("study", [named("caecum", 1)])
    study = sender.add_marks("study", [named("rectum")], replace=True)
    assert [row.segment for row in study.curve.frames] == ["rectum", "caecum"]
    assert [mark.number for mark in study.curve.marks] == [2, 4]

    with pytest.raises(errors.InvalidInput, match="last frame is 1"):
        sender.add_marks("study", [named("sigmoid"), named("sigmoid", 7)])
    with pytest.raises(errors.NotFound, match="no mark 9"):
        sender.add_marks("study", [named("sigmoid")], undo=[9])
    with pytest.raises(errors.InvalidInput, match="1,000 marks"):
        sender.add_marks("study", [named("sigmoid")] * 1001)
    for role in ("system", "viewer"):
        with pytest.raises(errors.Forbidden):
            service.client(role, role).add_marks("study", [named("sigmoid")])
    assert sender.study("study") == study


def test_a_study_that_is_still_arriving_can_be_marked_ahead(service):
    send(service, start(), frame(0))
    ahead = Mark(kind="segment", segment="rectum", first_index=1, last_index=9)
    assert service.admin.add_marks("study", [ahead]).info.worst_score is None
    study = service.admin.stream_study("study", [Capture(index=1, image=picture(1))])
    assert [row.segment for row in study.curve.frames] == [None, "rectum"]
