"""One clock for a study, from whatever times its sender gave the frames."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from endorank.errors import InvalidInput
from endorank.frames.capture import CLIP_GAP_SECONDS

MAX_JITTER_SECONDS = 0.5  # a clock that goes back further was restarted
MAX_FPS = 65  # no endoscope gives more than 60
MAX_HOURS = 12
MAX_TICK_SECONDS = 1.0  # of a clock whose times are merely rounded
USUAL_STEP_SECONDS = 0.2

Times = Sequence[float | None]  # in capture order; a still has none


def elapsed(times: Times) -> list[float | None]:
    """Each frame's seconds on one clock that runs through the study.

    Sound times stay as they are. Clips that each start their own clock are laid end to end. Frames that are
    too close together for any endoscope are spaced out. Times at which the clock stood still are dropped.
    """
    times = _without_stopped_clock(times)
    joined = _end_to_end(_given(times))
    spaced = _with_steps(joined, _crowded_steps(joined), USUAL_STEP_SECONDS)
    in_order = iter(spaced.tolist())  # one for each frame that has a time
    return [None if time is None else next(in_order) for time in times]


def check_times(times: Times) -> None:
    """Refuse times that cannot be in seconds."""
    given = _given(_without_stopped_clock(times))
    if len(given) < 2:
        return
    joined = _end_to_end(given)
    seconds = np.ptp(joined)
    advice = "time_seconds must be in seconds; delete the study, and send it again"
    if _crowded_steps(joined).mean() > 0.5:
        raise InvalidInput(f"{len(given)} frames span {seconds:.3g} seconds, over 60 a second. {advice}")
    if seconds > 3600 * MAX_HOURS:
        raise InvalidInput(
            f"the frames span {seconds / 3600:.0f} hours, and the limit is {MAX_HOURS}. {advice}"
        )


def _given(times: Times) -> NDArray[np.float64]:
    return np.array([time for time in times if time is not None], float)


def _without_stopped_clock(times: Times) -> Times:
    """The times, with None for each that a run of frames shares, unless rounding explains the run.

    Such frames may be stills that were stamped 0, so each must count on its own.
    """
    given = _given(times)
    if len(given) < 2:
        return times
    starts = np.flatnonzero(np.diff(given, prepend=np.nan))  # of the runs of equal times
    lengths = np.diff(starts, append=len(given))
    steps = np.diff(given[starts])
    ticks = (steps > 0) & (steps <= MAX_TICK_SECONDS)
    is_beside_a_tick = np.append(ticks, False) | np.append(False, ticks)
    usual_length = np.median(lengths)
    is_unset = (given[starts] == 0) & (usual_length == 1)
    is_stopped = (lengths > 1) & (~is_beside_a_tick | (lengths > 2 * usual_length) | is_unset)
    dropped = iter(np.repeat(is_stopped, lengths).tolist())  # one for each frame that has a time
    return [None if time is None or next(dropped) else time for time in times]


def _end_to_end(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """The times, with each clip whose clock starts again moved to follow the one before."""
    steps = np.diff(times)
    back_at_start = (steps < 0) & (times[1:] <= times[:1])
    restarts = back_at_start | (steps < -MAX_JITTER_SECONDS)
    return _with_steps(times, restarts, CLIP_GAP_SECONDS)


def _crowded_steps(times: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each step from a frame to the next: whether it is in a run of frames that is faster than MAX_FPS."""
    run = min(MAX_FPS, len(times) - 1)  # long enough that times in whole seconds pass
    if run < 1:
        return np.zeros(0, bool)
    starts_fast_run = times[run:] - times[:-run] < run / MAX_FPS
    fast_runs_over_step = np.convolve(starts_fast_run, np.ones(run))
    return fast_runs_over_step > 0


def _with_steps(times: NDArray[np.float64], which: NDArray[np.bool_], seconds: float) -> NDArray[np.float64]:
    """The times, shifted so that the chosen steps take `seconds`."""
    shifts = np.where(which, seconds - np.diff(times), 0)
    return times + np.concatenate([[0], np.cumsum(shifts)])
