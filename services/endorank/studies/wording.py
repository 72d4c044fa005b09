"""The words for a study's result. The terminal, the pages, the picture and the report only lay them out."""

from collections.abc import Sequence
from typing import NamedTuple

from endorank.frames.quality import Flaw
from endorank.ranker.grades import IMPROVED_GRADE, TOP_MAYO_GRADE
from endorank.studies.messages import (
    Change,
    Curve,
    Direction,
    FrameResult,
    LeftOut,
    Mark,
    MarkKind,
    NoGrade,
    Peak,
    Summary,
)

NOTICE = "For research only. Not a diagnosis."
WHY_NO_GRADE = {
    NoGrade.NOTHING_ASSESSABLE: "No grade: nothing is assessable.",
    NoGrade.TOO_LITTLE_ASSESSABLE: "No grade: too little is assessable. Disease is not ruled out.",
    NoGrade.MODEL_DOES_NOT_FIT: "No grade: this model does not fit these pictures. Too many are unfamiliar to it.",
}
PARTLY_UNSEEN = "Much of the study is not assessable, so the disease may be worse than this."
BRIEF_VIDEO = "The video has very few different views, so it says little about the rest of the bowel."
PARTLY_UNFAMILIAR = "Many frames are unfamiliar to this model and do not count. They may show disease."
EXPIRED_FRAME = "This frame was deleted when the study's retention time ran out."

_FLAWS = {
    Flaw.DARK: "Too dark",
    Flaw.BLOWN_OUT: "Glare",
    Flaw.BLURRED: "Blurred",
    Flaw.RED_OUT: "Red-out",
    Flaw.OBSCURED: "Obscured",
    Flaw.NOT_ENDOSCOPY: "Not endoscopy",
}
_VERDICTS = {
    Direction.WORSE: "Worse",
    Direction.BETTER: "Better",
    Direction.UNCLEAR: "No clear change",
}
_SURE = 0.995  # a probability that would round to 100%


class Figure(NamedTuple):
    """One number of a result, ready to show."""

    name: str
    value: str
    note: str


def headline(summary: Summary) -> str:
    """A summary in one line: the worst score, its grade, and the counts of frames."""
    counts = f"{summary.frames_assessable} of {summary.frames_received} frames assessable"
    if summary.frames_rejected:
        counts += f", {summary.frames_rejected} rejected"
    if summary.frames_dropped:
        counts += f", {summary.frames_dropped} more dropped"
    if summary.seconds_unseen:
        counts += f", {duration(summary.seconds_unseen)} unseen"
    if not summary.evaluable:
        return f"Not evaluable ({counts})"
    grade = "" if summary.worst_grade is None else f", estimated grade {summary.worst_grade_name}"
    return f"Worst score {summary.worst_score:z.2f}{grade} ({counts})"


def short_result(summary: Summary) -> str:
    """A summary in a word or two: "grade 2", "not evaluable", or with no calibration "score 0.31"."""
    if not summary.evaluable:
        return "not evaluable"
    if summary.worst_grade_name is None:
        return f"score {summary.worst_score:z.2f}"
    return f"grade {summary.worst_grade_name}"


def figures(curve: Curve) -> list[Figure]:
    """All the numbers of a study's result."""
    summary = curve.summary
    counts = f"{summary.frames_assessable:,} of {summary.frames_received:,} frames"
    assessable = Figure("Assessable", f"{summary.percent_assessable:.0f}%", counts)
    found = [_score_figure(summary), *grade_figures(curve), assessable]
    if summary.frames_dropped or summary.seconds_unseen:
        found.append(_unseen_figure(curve))
    return found


def _unseen_figure(curve: Curve) -> Figure:
    causes = []
    if curve.summary.frames_dropped:
        causes.append(f"Frames dropped: {curve.summary.frames_dropped:,}")
    if any(frame.source_was_lost for frame in curve.frames):
        causes.append("Source lost")
    return Figure("Unseen", duration(curve.summary.seconds_unseen), ". ".join(causes))


def _score_figure(summary: Summary) -> Figure:
    if summary.worst_score is None:
        return Figure("Worst score", "none", "Nothing is assessable")
    note = "Higher is worse"
    if not summary.evaluable:
        note = "Of the little that is assessable"
    elif summary.worst_score < summary.peaks[0].score:
        note += ". Of a longer look than the peak's"
    return Figure("Worst score", f"{summary.worst_score:z.2f}", note)


def grade_figures(curve: Curve) -> list[Figure]:
    """The numbers that rest on grades: the worst grade, the chance of improvement, and the burden."""
    summary = curve.summary
    if summary.worst_grade_name is None:
        why = "The model is not calibrated" if summary.evaluable else "The study is not evaluable"
        return [Figure("Estimated grade", "none", why)]
    chances = sorted(zip(summary.worst_grade_probabilities, curve.grade_names, strict=True), reverse=True)
    likely = [f"{chance(probability)} for {name}" for probability, name in chances if probability > 1 - _SURE]
    spread = ", ".join(likely)
    found = [Figure("Estimated grade", summary.worst_grade_name, spread)]
    if summary.improved_probability is not None:
        meaning = f"Chance that the worst grade is {IMPROVED_GRADE} or lower"
        found.append(Figure("Improved", chance(summary.improved_probability), meaning))
    meaning = "Mean grade of all that is assessable"
    if curve.grade_levels[0] > 0:
        meaning += f", and never under {curve.grade_levels[0]}"
    return [*found, Figure("Burden", f"{summary.burden:.2f}", meaning)]


def chance(probability: float) -> str:
    """A probability in percent, which never claims to be certain."""
    if probability >= _SURE:
        return ">99%"
    return "<1%" if probability <= 1 - _SURE else f"{probability:.0%}"


def duration(seconds: float) -> str:
    """A length of time: "2.4 s", or "3 min 5 s"."""
    if seconds < 60:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s"


def unseen_time(summary: Summary) -> str:
    """The caution about the time that a live study missed."""
    return (
        f"{duration(summary.seconds_unseen)} of the video went unseen, since frames were dropped "
        "or the source was lost. Disease there is not ruled out."
    )


def why_unseen(frame: FrameResult) -> str:
    """Why the time just before a frame went unseen. Empty if none did."""
    if not frame.unseen_seconds:
        return ""
    return "Source lost" if frame.source_was_lost else "Dropped"


def why_left_out(frames: FrameResult | LeftOut) -> str:
    """Why frames are not assessable, in a word or two. A mark's or a gate's reason is a user's own text."""
    if frames.flaw and not frames.excluded:
        return _FLAWS[frames.flaw]
    reason = " ".join((frames.excluded or frames.unusable or "unreadable").split())
    return reason[:1].upper() + reason[1:]


def left_out_line(left_out: Sequence[LeftOut]) -> str:
    """The counts of frames that are not assessable, by reason. Empty if there are none."""
    counts = "; ".join(f"{why_left_out(some)}: {some.frames:,}" for some in left_out)
    return counts and f"Not assessable. {counts}."


def expiry_note(curve: Curve) -> str:
    """What retention has taken from a study. Empty if nothing."""
    count = sum(frame.expired for frame in curve.frames)
    if not count:
        return ""
    return f"The retention time has run out. Pictures deleted: {count:,}. Their scores still count."


def own_cautions(summary: Summary, other: Summary) -> list[str]:
    """The cautions that another summary does not share, such as a segment's beside its study's."""
    return [caution for caution in summary.cautions if caution not in other.cautions]


def where(peak: Peak) -> str:
    """A peak's place in its study: "Still 4", "Freeze at 1:05.0" or "Video at 1:05.0"."""
    if peak.seconds is None:
        return f"Still {peak.index}"
    return f"{peak.evidence.capitalize()} at {time_in_words(peak.seconds)}"


def time_in_words(seconds: float) -> str:
    """A moment on a study's clock: "1:05.0"."""
    minutes, rest = divmod(round(seconds, 1), 60)
    return f"{minutes:.0f}:{rest:04.1f}"


def mark_in_words(mark: Mark) -> str:
    """What a mark says, and where: "Sigmoid from 1:05.0 to 2:00.0", or "Left out from frame 3 to 5 (biopsy)"."""
    if mark.start_seconds is None:
        start, end = f"frame {mark.first_index}", str(mark.last_index)
    else:
        start, end = time_in_words(mark.start_seconds), time_in_words(mark.end_seconds or 0)
    if mark.kind is MarkKind.WITHDRAWAL:
        text = f"Withdrawal from {start}"
    else:
        text = f"{(mark.segment or 'left out').capitalize()} from {start} to {end}"
    return f"{text} ({mark.reason})" if mark.reason else text


def scale_name(levels: Sequence[int], plain_images: bool) -> str | None:
    """What the grades of a model with these levels measure. None if it has none."""
    if not levels:
        return None
    is_mayo = not plain_images and levels[-1] <= TOP_MAYO_GRADE
    return "Mayo endoscopic subscore" if is_mayo else "Grade on the model's own scale"


def brief_view(peak: Peak, grade_name: str) -> str:
    """The caution about a view that looks worse than the study's grade."""
    return f"{where(peak)} (frame {peak.index}) looks like grade {grade_name}, but too briefly to count. Look at it."


def withheld_view(peak: Peak, grade_name: str, row: FrameResult) -> str:
    """The caution about a view that is withheld by the gate or a mark, and that scores worse than the study's grade."""
    reason = why_left_out(row).lower()
    return f"{where(peak)} (frame {peak.index}) is withheld ({reason}), but scores like grade {grade_name}. Look at it."


def change_in_words(change: Change) -> tuple[str, str]:
    """A headline, and what a reader should know about it."""
    was, now = change.before.curve.summary, change.after.curve.summary
    if change.direction is None:
        return "The studies cannot be compared, since one or both are not evaluable", _cautions(was, now)
    verdict = _VERDICTS[change.direction]
    if change.direction is Direction.UNCLEAR and not change.alike:
        verdict = "These studies cannot show whether anything changed"
    text = f"{verdict}: the worst score went from {was.worst_score:z.2f} to {now.worst_score:z.2f}"
    if change.alike:
        text += f" ({change.worst_score_change:+z.2f})"
    if was.worst_grade is not None:
        text += f", and the estimated grade from {was.worst_grade_name} to {now.worst_grade_name}"
    notes = [_likeness(change), _other_changes(was, now), _order(change), _cautions(was, now)]
    return text, " ".join(filter(None, notes))


def _likeness(change: Change) -> str:
    if change.alike:
        return ""
    return (
        "A still or a freeze counts alone and a video by what is sustained, so these two scores are not alike. "
        f"The change that also shows like for like is {change.worst_score_change:+z.2f}."
    )


def _other_changes(was: Summary, now: Summary) -> str:
    sentences = []
    if was.improved_probability is not None and now.improved_probability is not None:
        chances = f"{chance(was.improved_probability)} to {chance(now.improved_probability)}"
        sentences.append(f"The chance of grade {IMPROVED_GRADE} or lower went from {chances}.")
    if was.burden is not None and now.burden is not None:
        sentences.append(f"The burden went from {was.burden:.2f} to {now.burden:.2f}.")
    return " ".join(sentences)


def _order(change: Change) -> str:
    first_day, second_day = change.before.info.day, change.after.info.day
    if first_day is None or second_day is None or first_day == second_day:
        return "Their days do not tell which came first, so the studies are in the order given."
    return f"From day {first_day} to day {second_day}."


def _cautions(was: Summary, now: Summary) -> str:
    """The cautions of two studies. One that both have is said once."""
    before = [f"Before: {caution}" for caution in own_cautions(was, now)]
    after = [f"After: {caution}" for caution in own_cautions(now, was)]
    both = [f"Both: {caution}" for caution in was.cautions if caution in now.cautions]
    return " ".join([*before, *after, *both])
