"""A study in the form that the browser draws: a column for each field, and the text around the chart."""

from endorank.studies.export import places
from endorank.studies.messages import Study
from endorank.studies.unseen import follows_a_pause
from endorank.studies.wording import figures, why_left_out, why_unseen
from endorank.web.rendering import fragment


def plot(study: Study) -> dict[str, object]:
    curve = study.curve
    place, timed = places(curve.frames)
    frames = sorted(curve.frames, key=lambda frame: place[frame.index])
    return {
        "id": study.info.study_id,
        "model": study.curve.model_id,
        "number": study.info.study_number,
        "complete": study.info.complete,
        "timed": timed,
        "index": [frame.index for frame in frames],
        "x": [place[frame.index] for frame in frames],
        # A flawed frame has a score too, but one that means nothing.
        "score": [frame.score if frame.assessable else None for frame in frames],
        "uncertainty": [frame.uncertainty for frame in frames],
        "smoothed": [frame.smoothed for frame in frames],
        "grade": [frame.grade for frame in frames],
        "gap": [None if frame.assessable else why_left_out(frame) for frame in frames],
        "pauses": {frame.index: why_unseen(frame) for frame in filter(follows_a_pause, frames)},
        "frozen": [frame.index for frame in frames if frame.freeze_start is not None],
        "unstored": [frame.index for frame in frames if not frame.key],
        "errors": {frame.index: frame.error for frame in frames if frame.error},
        "worst": curve.summary.worst_frames,
        "levels": curve.grade_levels,
        "names": curve.grade_names,
        "cuts": curve.grade_cuts,
        "html": {
            "summary": fragment("curve_summary", info=study.info, figures=figures(curve)),
            "cautions": fragment("curve_cautions", cautions=curve.summary.cautions),
            "worst": fragment("curve_worst", info=study.info, peaks=curve.summary.peaks),
            "details": fragment("curve_details", curve=curve),
        },
    }
