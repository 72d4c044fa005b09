"""A study in the form that the browser draws: a column for each field, and the text around the chart."""

from collections import Counter

from endorank.frames.quality import Flaw
from endorank.studies.export import places
from endorank.studies.messages import FrameResult, Study
from endorank.web.rendering import fragment

_REASONS = {
    Flaw.DARK: "Too dark",
    Flaw.BLOWN_OUT: "Glare",
    Flaw.BLURRED: "Blurred",
    Flaw.RED_OUT: "Red-out",
    Flaw.OBSCURED: "Obscured",
    Flaw.NOT_ENDOSCOPY: "Not endoscopy",
}


def plot(study: Study) -> dict[str, object]:
    curve = study.curve
    place, timed = places(curve.frames)
    frames = sorted(curve.frames, key=lambda frame: place[frame.index])
    gaps = [_gap(frame) for frame in frames]
    gap_counts = Counter(filter(None, gaps)).most_common()
    by_index = {frame.index: frame for frame in frames}
    worst = [by_index[index] for index in curve.summary.worst_frames]
    return {
        "id": study.info.study_id,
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
        "gap": gaps,
        "unstored": [frame.index for frame in frames if not frame.key],
        "errors": {frame.index: frame.error for frame in frames if frame.error},
        "worst": curve.summary.worst_frames,
        "levels": curve.grade_levels,
        "cuts": curve.grade_cuts,
        "html": {
            "summary": fragment("curve_summary", info=study.info, curve=curve, timed=timed),
            "worst": fragment("curve_worst", info=study.info, frames=worst),
            "details": fragment("curve_details", curve=curve, gaps=gap_counts),
        },
    }


def _gap(frame: FrameResult) -> str | None:
    """Why the frame is a gap in the curve, in a word or two. None if it is not one."""
    if frame.assessable:
        return None
    return _REASONS[frame.flaw] if frame.flaw else frame.unusable or "Unreadable"
