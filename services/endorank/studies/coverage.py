"""Whether enough of a study could be seen to give it a grade."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from endorank.ranker.card import UNFAMILIAR
from endorank.studies.clock import elapsed
from endorank.studies.messages import BEFORE_WITHDRAWAL, Evidence, FrameResult, NoGrade
from endorank.studies.smoothing import Point
from endorank.studies.unseen import unseen_frames

MIN_SEEN_SHARE = 0.2  # a moving scope often shows a third; under a fifth, most of the bowel went unseen
MAX_UNFAMILIAR_SHARE = 0.5  # of the frames that are not left out for a known reason
NOTABLE_UNFAMILIAR_SHARE = 0.2  # of the same
MIN_VIDEO_VIEWS = 3  # unless one is a freeze
FEW_VIDEO_VIEWS = 10
MIN_DISEASED_VIEWS = 5  # so that disease that was seen again and again is reported, however little else was


class Coverage(NamedTuple):
    """How much of a study was assessable. A freeze counts as one frame, and unseen time as the frames that it lacks."""

    shares_seen: list[float]  # of its stills and of its video, as far as it has them
    views: int
    unfamiliar_share: float
    is_brief_video: bool  # it has no assessable still, and few different views

    @property
    def is_partly_unseen(self) -> bool:
        return any(share < MIN_SEEN_SHARE for share in self.shares_seen)

    @property
    def is_partly_unfamiliar(self) -> bool:
        return self.unfamiliar_share >= NOTABLE_UNFAMILIAR_SHARE

    def why_no_grade(self, diseased_views: int) -> NoGrade | None:
        """What keeps the study from being evaluable, if anything.

        Good stills suffice beside a poor video, and the reverse. A little can show disease, but not rule it out.
        """
        if self.unfamiliar_share >= MAX_UNFAMILIAR_SHARE:
            return NoGrade.MODEL_DOES_NOT_FIT
        if not self.views:
            return NoGrade.NOTHING_ASSESSABLE
        if max(self.shares_seen) < MIN_SEEN_SHARE and diseased_views < MIN_DISEASED_VIEWS:
            return NoGrade.TOO_LITTLE_ASSESSABLE
        return None


def coverage_of(rows: Sequence[FrameResult], views: Sequence[Point], unseen_after: float) -> Coverage:
    """Count what was seen. The rows are in capture order, and `unseen_after` seconds went unseen after them.

    The way in is no part of the reading, so it does not count as unseen. A stretch that is left out does.
    """
    times = elapsed([row.time_seconds for row in rows])
    is_read = [row.excluded != BEFORE_WITHDRAWAL for row in rows]
    stills = list(compress(times, is_read)).count(None)
    rows = list(compress(rows, is_read))
    frozen = [row.freeze_start for row in rows if row.freeze_start is not None]
    repeats = len(frozen) - len(set(frozen))
    video_frames = len(rows) - stills - repeats + unseen_frames(rows, unseen_after)
    stills_seen = sum(view.seconds is None for view in views)
    video_seen = len(views) - stills_seen
    has_freeze = any(view.evidence is Evidence.FREEZE for view in views)
    shares = []
    if stills:
        shares.append(stills_seen / stills)
    if video_frames > 0:
        is_enough = video_seen >= MIN_VIDEO_VIEWS or has_freeze
        shares.append(video_seen / video_frames if is_enough else 0.0)
    unfamiliar = sum(
        row.unusable == UNFAMILIAR and row.freeze_start is None for row in rows if not row.excluded
    )
    unfamiliar_share = unfamiliar / max(unfamiliar + len(views), 1)
    is_brief_video = not stills_seen and video_seen < FEW_VIDEO_VIEWS
    return Coverage(shares, len(views), unfamiliar_share, is_brief_video)
