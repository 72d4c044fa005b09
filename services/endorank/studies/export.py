"""A curve in a line of words, as JSON and as CSV."""

import json
from collections.abc import Mapping

from endorank.studies.study import Curve, FrameResult, Summary
from endorank.tables import table_text

NOTICE = "For research only. Not a diagnosis."
_COLUMNS = [name for name in FrameResult.model_fields if name != "grade_probabilities"]


def headline(summary: Summary) -> str:
    counts = f"{summary.frames_assessable} of {summary.frames_received} frames assessable"
    counts += f", {summary.frames_rejected} rejected" if summary.frames_rejected else ""
    if summary.worst_score is None:
        return f"No score: nothing is assessable ({counts})"
    grade = "" if summary.worst_grade is None else f", estimated grade {summary.worst_grade}"
    return f"Worst score {summary.worst_score:.2f}{grade} ({counts})"


def curve_json(curve: Curve, sources: Mapping[int, str], **more: object) -> str:
    """`sources` says where each index came from."""
    document = curve.model_dump(mode="json")
    document["frames"] = [{"source": sources.get(frame["index"]), **frame} for frame in document["frames"]]
    return json.dumps(more | document)


def curve_csv(curve: Curve, sources: Mapping[int, str]) -> str:
    no_grades = [None] * len(curve.grade_levels)
    return table_text(
        ["source", *_COLUMNS, *(f"p_grade_{level}" for level in curve.grade_levels)],
        (
            [
                sources.get(frame.index),
                *(getattr(frame, name) for name in _COLUMNS),
                *(frame.grade_probabilities or no_grades),
            ]
            for frame in curve.frames
        ),
    )
