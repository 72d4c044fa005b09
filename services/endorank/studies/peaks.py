"""The few worst frames of a study."""

from collections.abc import Iterator, Sequence
from statistics import median

from endorank.ranker.calibration import Calibration
from endorank.studies.messages import Evidence
from endorank.studies.smoothing import Point

MAX_PEAKS = 5
SLOT_SECONDS = 3.0  # a peak of a video is the worst of its slot of time, and of the slots on either side


def peaks_of(views: Sequence[Point], calibration: Calibration | None) -> list[Point]:
    """The worst view, and then a few more that are peaks, have other pixels and do not look healthy."""
    if not views:
        return []
    floor = _floor(views, calibration)
    worst, *others = _local_maxima(views)
    chosen = [worst]
    for peak in others:
        if peak.sustained <= floor or len(chosen) == MAX_PEAKS:
            break
        if all(peak.row.key != other.row.key for other in chosen):
            chosen.append(peak)
    return chosen


def _floor(views: Sequence[Point], calibration: Calibration | None) -> float:
    """The score that a peak must pass: the top of the lowest grade, or with no grades the study's median."""
    if calibration:
        return calibration.cuts[0]
    return median(view.sustained for view in views)


def _local_maxima(views: Sequence[Point]) -> Iterator[Point]:
    """Worst first: each still and freeze, and the frames of video that are not on the slope of a worse one."""
    slots_with_worse: set[int] = set()
    for view in sorted(views, key=lambda view: (-view.sustained, -view.score, view.row.index)):
        if view.seconds is None:
            yield view
            continue
        slot = int(view.seconds // SLOT_SECONDS)
        if view.evidence is Evidence.FREEZE or slots_with_worse.isdisjoint([slot - 1, slot, slot + 1]):
            yield view
        slots_with_worse.add(slot)
