"""A study in the form that the browser draws: a column for each field, and the text around the chart."""

from endorank.studies.chart import Chart
from endorank.studies.messages import Study
from endorank.studies.wording import EXPIRED_FRAME, expiry_note, figures, why_left_out, why_unseen
from endorank.web.rendering import fragment


def plot(study: Study) -> dict[str, object]:
    curve = study.curve
    chart = Chart(curve.frames)
    frames = chart.frames
    expired = [frame.index for frame in frames if frame.expired]
    return {
        "id": study.info.study_id,
        "model": study.curve.model_id,
        "number": study.info.study_number,
        "complete": study.info.complete,
        "timed": chart.is_timed,
        "index": [frame.index for frame in frames],
        "x": chart.x,
        # A flawed frame has a score too, but one that means nothing.
        "score": [frame.score if frame.assessable else None for frame in frames],
        "uncertainty": [frame.uncertainty for frame in frames],
        "smoothed": [frame.smoothed for frame in frames],
        "grade": [frame.grade for frame in frames],
        "gap": [None if frame.assessable else why_left_out(frame) for frame in frames],
        # By index, the frames to which no line leads, and why the time before them went unseen, if it did.
        "breaks": {frames[at].index: why_unseen(frames[at]) for at in chart.breaks()},
        "segments": [stretch._asdict() for stretch in chart.segments()],
        "scale": curve.scale,
        "frozen": [frame.index for frame in frames if frame.freeze_start is not None],
        "unstored": [frame.index for frame in frames if not frame.key],
        "expired": expired,
        "why_expired": EXPIRED_FRAME,
        "errors": {frame.index: frame.error for frame in frames if frame.error},
        "worst": curve.summary.worst_frames,
        "levels": curve.grade_levels,
        "names": curve.grade_names,
        "cuts": curve.grade_cuts,
        "html": {
            "summary": fragment("curve_summary", info=study.info, figures=figures(curve)),
            "cautions": fragment("curve_cautions", cautions=curve.summary.cautions, note=expiry_note(curve)),
            "worst": fragment(
                "curve_worst", info=study.info, peaks=curve.summary.peaks, expired=set(expired)
            ),
            "details": fragment("curve_details", curve=curve),
        },
    }
