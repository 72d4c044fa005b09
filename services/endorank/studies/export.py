"""A curve in a line of words, as JSON and as CSV."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields

from endorank.studies.clock import elapsed
from endorank.studies.messages import Change, Curve, Direction, FrameResult, Summary
from endorank.tables import table_text

NOTICE = "For research only. Not a diagnosis."
_COLUMNS = [
    field.name for field in fields(FrameResult) if field.name not in ("grade_probabilities", "sketch")
]
_VERDICTS = {
    Direction.WORSE: "Worse",
    Direction.BETTER: "Better",
    Direction.UNCLEAR: "No clear change",
}


def headline(summary: Summary) -> str:
    """A summary in one line: the worst score, its grade, and the counts of frames."""
    counts = f"{summary.frames_assessable} of {summary.frames_received} frames assessable"
    if summary.frames_rejected:
        counts += f", {summary.frames_rejected} rejected"
    if summary.worst_score is None:
        return f"No score: nothing is assessable ({counts})"
    grade = "" if summary.worst_grade is None else f", estimated grade {summary.worst_grade}"
    return f"Worst score {summary.worst_score:.2f}{grade} ({counts})"


def change_in_words(change: Change) -> tuple[str, str]:
    """A headline, and what a reader should know about it."""
    if change.direction is None:
        return "The studies cannot be compared, since one has no assessable frame", ""
    was, now = change.before.curve.summary, change.after.curve.summary
    verdict = _VERDICTS[change.direction]
    if change.direction is Direction.UNCLEAR and not change.alike:
        verdict = "These studies cannot show whether anything changed"
    text = f"{verdict}: the worst score went from {was.worst_score:z.2f} to {now.worst_score:z.2f}"
    if change.alike:
        text += f" ({change.worst_score_change:+z.2f})"
    if was.worst_grade is not None:
        text += f", and the estimated grade from {was.worst_grade} to {now.worst_grade}"

    notes = []
    if not change.alike:
        notes.append(
            "A still counts alone and a video by its two-second median, so these two scores are not alike. "
            f"The change that also shows like for like is {change.worst_score_change:+z.2f}."
        )
    first_day, second_day = change.before.info.day, change.after.info.day
    if first_day is None or second_day is None or first_day == second_day:
        notes.append("Their days do not tell which came first, so the studies are in the order given.")
    else:
        notes.append(f"From day {first_day} to day {second_day}.")
    return text, " ".join(notes)


def places(frames: Sequence[FrameResult]) -> tuple[dict[int, float], bool]:
    """Each frame's position along a chart, by index, and whether the positions are seconds.

    They are if every frame has a time. Otherwise they are the indices themselves.
    """
    times = elapsed([frame.time_seconds for frame in frames])
    timed = {frame.index: time for frame, time in zip(frames, times, strict=True) if time is not None}
    if frames and len(timed) == len(frames):
        return timed, True
    return {frame.index: frame.index for frame in frames}, False


def curve_json(curve: Curve, sources: Mapping[int, str], **more: object) -> str:
    """A curve as JSON, after the fields in `more`. `sources` says where each index came from."""
    document = curve.model_dump(mode="json")
    document["frames"] = [{"source": sources.get(frame["index"]), **frame} for frame in document["frames"]]
    return json.dumps(more | document)


def curve_csv(curve: Curve, sources: Mapping[int, str]) -> str:
    """A curve as CSV, with a row for each frame."""
    header = ["source", *_COLUMNS, *(f"p_grade_{level}" for level in curve.grade_levels)]
    no_grades = [None] * len(curve.grade_levels)

    def cells(frame: FrameResult) -> list[object]:
        values = [getattr(frame, name) for name in _COLUMNS]
        probabilities = frame.grade_probabilities or no_grades
        return [sources.get(frame.index), *values, *probabilities]

    return table_text(header, map(cells, curve.frames))
