"""A curve as JSON and as CSV."""

import json
from collections.abc import Iterable, Mapping

from endorank.studies.clock import elapsed
from endorank.studies.messages import Curve, FrameResult, Summary
from endorank.studies.wording import left_out_line
from endorank.tables import table_text

_COLUMNS = [
    "index",
    "key",
    "time_seconds",
    "segment",
    "score",
    "uncertainty",
    "assessable",
    "flaw",
    "error",
    "smoothed",
    "grade",
]
# These come last, so that no column of release 0.1.0 moves.
_LATER_COLUMNS = [
    "unusable",
    "freeze_start",
    "dropped_before",
    "source_was_lost",
    "unseen_seconds",
    "excluded",
    "severity",
    "segment_severity",
    "expired",
]
_STUDY_COLUMNS = ["study_id", "model_id", "complete"]  # in every row, so that they survive joining files
_SUMMARY_COLUMNS = [
    "segment",
    "evaluable",
    "no_grade",
    "worst_score",
    "worst_grade",
    "worst_grade_name",
    "improved_probability",
    "burden",
    "frames_received",
    "frames_assessable",
    "frames_dropped",
    "seconds_unseen",
]


def curve_json(curve: Curve, sources: Mapping[int, str], **more: object) -> str:
    """A curve as JSON, after the fields in `more`. `sources` says where each index came from."""
    document = curve.model_dump(mode="json")
    document["frames"] = [{"source": sources.get(frame["index"]), **frame} for frame in document["frames"]]
    return json.dumps(more | document)


def curve_csv(
    curve: Curve, sources: Mapping[int, str], study_id: str | None = None, complete: bool = True
) -> str:
    """A curve as CSV, with a row for each frame."""
    header = [
        "source",
        *_COLUMNS,
        *_probability_columns(curve),
        "grade_name",
        *_LATER_COLUMNS,
        "study_seconds",
    ]
    no_grades = [None] * len(curve.grade_levels)
    names: dict[int | None, str] = dict(zip(curve.grade_levels, curve.grade_names, strict=True))

    def cells(frame: FrameResult, seconds: float | None) -> list[object]:
        values = [getattr(frame, name) for name in _COLUMNS]
        probabilities = frame.grade_probabilities or no_grades
        later_values = [getattr(frame, name) for name in _LATER_COLUMNS]
        return [
            sources.get(frame.index),
            *values,
            *probabilities,
            names.get(frame.grade),
            *later_values,
            seconds,
        ]

    rows = map(cells, curve.frames, elapsed([frame.time_seconds for frame in curve.frames]))
    return _naming_the_study(header, rows, [study_id, curve.model_id, complete])


def summary_csv(curve: Curve, study_id: str | None = None, complete: bool = True) -> str:
    """A curve's result as CSV, with a row for the whole study and then one for each segment."""
    header = [*_SUMMARY_COLUMNS, *_probability_columns(curve), "left_out", "cautions"]
    no_grades = [None] * len(curve.grade_levels)

    def cells(summary: Summary) -> list[object]:
        values = [getattr(summary, name) for name in _SUMMARY_COLUMNS]
        probabilities = summary.worst_grade_probabilities or no_grades
        return [*values, *probabilities, left_out_line(summary.left_out), " ".join(summary.cautions)]

    rows = map(cells, [curve.summary, *curve.segments])
    return _naming_the_study(header, rows, [study_id, curve.model_id, complete])


def _naming_the_study(header: list[str], rows: Iterable[list[object]], study: list[object]) -> str:
    return table_text([*header, *_STUDY_COLUMNS], ([*row, *study] for row in rows))


def _probability_columns(curve: Curve) -> list[str]:
    return [f"p_grade_{level}" for level in curve.grade_levels]
